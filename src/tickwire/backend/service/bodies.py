"""Lets a request through if its link is protected, and its whole body is JSON that is safe."""

import asyncio
import json
import math
from typing import Any, NoReturn

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tickwire.backend.service.problems import Problem, forbidden
from tickwire.transport.origins import is_this_machine

MAX_BYTES = 256 << 10
MAX_DEPTH = 64
_PATIENCE = 60


class CheckedBodies:
    """ASGI middleware that refuses plain HTTP, and bodies that are too large or not safe JSON."""

    def __init__(self, app: ASGIApp, insecure: bool) -> None:
        self._app, self._insecure = app, insecure

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            host, _ = scope["client"] or ("localhost", 0)
            if not (scope["scheme"] == "https" or self._insecure or is_this_machine(host)):
                raise forbidden("use https://. A proxy must say so, in X-Forwarded-Proto")
            text = scope["tickwire.body"] = _checked(await _read(Headers(scope=scope), receive))
        except Problem as problem:
            return await problem.response()(scope, receive, send)
        # The body is known to be JSON, even if curl has labelled it as a form.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": text.encode()}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)


async def _read(headers: Headers, receive: Receive) -> bytes:
    too_large = Problem(413, "too_large", f"a body is at most {MAX_BYTES >> 10} KiB")
    if int(headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(_PATIENCE):
            while more:
                if (message := await receive())["type"] != "http.request":
                    raise Problem(400, "malformed", "the body was cut short")
                body += message.get("body", b"")
                more = message.get("more_body", False)
                if len(body) > MAX_BYTES:
                    raise too_large
    except TimeoutError:
        raise Problem(408, "too_slow", f"the body took over {_PATIENCE} s") from None
    return bytes(body)


def _checked(body: bytes) -> str:
    try:
        if text := body.decode("utf-8-sig"):
            _walk([json.loads(text, parse_constant=_refuse)], MAX_DEPTH)
    except RecursionError:
        raise Problem(400, "malformed", f"the body nests over {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise Problem(400, "malformed", f"the body is not JSON in UTF-8: {error}") from None
    return text


def _refuse(number: object) -> NoReturn:
    raise ValueError(f"{number} is not a finite number")


def _walk(values: list[Any], room: int) -> None:
    if room < 0:
        raise RecursionError
    for value in values:
        if isinstance(value, str):
            value.encode()  # raises for half a surrogate pair
        elif isinstance(value, float) and not math.isfinite(value):
            _refuse(value)
        elif isinstance(value, list | dict):
            _walk([*value, *value.values()] if isinstance(value, dict) else value, room - 1)
