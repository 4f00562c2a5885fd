"""A node's calls to the backend. They go by NATS, so a node needs no URL and no token."""

import asyncio
from typing import Annotated, Literal

import httpx
from nats.aio.client import Client
from pydantic import Field, StringConstraints

from tickwire.backend.models import ResponseModel
from tickwire.cluster.broker import ERRORS, Broker

SUBJECT = "tickwire.backend.1"
HEADERS = ("idempotency-key", "if-match", "if-none-match", "etag", "retry-after")
_PATIENCE = 10.0

Headers = dict[str, Annotated[str, StringConstraints(max_length=256, pattern=r"^[ -~]*$")]]


class BackendRequest(ResponseModel):
    """An HTTP request to the backend, as a NATS message."""

    method: Literal["GET", "PUT", "POST", "DELETE"]
    target: Annotated[str, StringConstraints(max_length=4096, pattern=r"^/v1/[!-~]*$")]
    headers: Headers
    body: str


class BackendResponse(ResponseModel):
    """The backend's HTTP response, as a NATS message."""

    status: Annotated[int, Field(ge=200, le=599)]
    headers: Headers
    body: str


def kept_headers(headers: httpx.Headers) -> dict[str, str]:
    return {name: headers[name] for name in HEADERS if name in headers}


class NatsHttpTransport(httpx.AsyncBaseTransport):
    """Sends each HTTP request over NATS, and reconnects if it must."""

    def __init__(self, broker: Broker) -> None:
        self._broker, self._lock = broker, asyncio.Lock()
        self._client: Client | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        line = {"method": request.method, "target": request.url.raw_path.decode()}
        rest = {"headers": kept_headers(request.headers), "body": request.content.decode()}
        call = BackendRequest.model_validate(line | rest)
        try:
            async with self._lock:
                if self._client is None or self._client.is_closed:
                    self._client = await self._broker.connect()
            reply = await self._client.request(SUBJECT, call.model_dump_json().encode(), _PATIENCE)
            response = BackendResponse.model_validate_json(reply.data)
        except ERRORS as error:
            raise httpx.ConnectError(str(error)) from None
        except ValueError:
            raise httpx.RemoteProtocolError("the answer is not a Tickwire backend's") from None
        return httpx.Response(response.status, headers=response.headers, text=response.body)

    async def aclose(self) -> None:
        if self._client:
            await self._client.close()
