"""A node's calls to the backend. They go by NATS, so a node needs no URL and no token."""

from typing import Annotated, Literal

import httpx
from pydantic import Field, StringConstraints

from tickwire.backend.models.common import ResponseModel
from tickwire.cluster.broker import ERRORS, Broker, NatsConnection

SUBJECT = "tickwire.backend.1"
HEADERS = ("idempotency-key", "if-match", "if-none-match", "etag", "retry-after")
_PATIENCE = 10.0

Headers = dict[str, Annotated[str, StringConstraints(max_length=256, pattern=r"^[ -~]*$")]]


class BackendRequest(ResponseModel):
    method: Literal["GET", "PUT", "POST", "DELETE"]
    target: Annotated[str, StringConstraints(max_length=4096, pattern=r"^/v1/[!-~]*$")]
    headers: Headers
    body: str


class BackendResponse(ResponseModel):
    status: Annotated[int, Field(ge=200, le=599)]
    headers: Headers
    body: str


def passed_on(headers: httpx.Headers) -> dict[str, str]:
    return {name: headers[name] for name in HEADERS if name in headers}


class NatsRoute:
    """A `BackendRoute`."""

    def __init__(self, broker: Broker) -> None:
        self.name, self._broker = f"the backend, through {broker.name}", broker

    def transport(self) -> httpx.AsyncBaseTransport:
        return _NatsHttpTransport(self._broker)


class _NatsHttpTransport(httpx.AsyncBaseTransport):
    def __init__(self, broker: Broker) -> None:
        self._line = NatsConnection(broker)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        backend_call = BackendRequest.model_validate(
            {
                "method": request.method,
                "target": request.url.raw_path.decode(),
                "headers": passed_on(request.headers),
                "body": request.content.decode(),
            }
        )
        try:
            client = await self._line.client()
            reply = await client.request(
                SUBJECT, backend_call.model_dump_json().encode(), _PATIENCE
            )
            outcome = BackendResponse.model_validate_json(reply.data)
        except ERRORS as error:
            raise httpx.ConnectError(str(error)) from None
        except ValueError:
            raise httpx.RemoteProtocolError("the answer is not a Tickwire backend's") from None
        return httpx.Response(outcome.status, headers=outcome.headers, text=outcome.body)

    async def aclose(self) -> None:
        await self._line.close()
