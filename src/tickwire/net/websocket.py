"""WebSocket as a `Layer`, on the `websockets` library. Its binary messages carry the same bytes
as a TCP stream would, wherever they are cut.
"""

import logging
from collections.abc import Callable
from http import HTTPStatus

from websockets.client import ClientProtocol
from websockets.datastructures import Headers
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import Protocol, State
from websockets.server import ServerProtocol
from websockets.uri import WebSocketURI

from tickwire.game.logs import printable
from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.static_files import HttpRequest, HttpResponse
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.token_bucket import TokenBucket

_FRAME_RATE, _FRAME_BURST, _SMALL_FRAME = 6000, 4096, 512
"""The limit on small frames from a client. An empty frame costs as much to parse as a full one."""
_LONGEST_FROM_CLIENT, _LONGEST_FROM_SERVER = 1 << 16, 1 << 23
_CHUNK_BYTES = 1 << 16
_LONGEST_REASON = 300

_quiet = logging.getLogger("tickwire.websockets")
_quiet.setLevel(logging.WARNING)


class _WebSocket:
    """What the two ends of a WebSocket share: framing, and the handling of errors."""

    def __init__(self, protocol: Protocol) -> None:
        self.is_open = False
        self.ending: Disconnected | None = None
        self._protocol = protocol

    def unwrap(self, data: bytes) -> bytes:
        protocol, parts = self._protocol, []
        protocol.receive_data(data)
        events = protocol.events_received()
        if events and not self.is_open:
            self._open(events)
        for frame in events if self.is_open else ():
            if isinstance(frame, Frame) and self._takes(frame):
                parts.append(frame.data)
        if not self.ending and (protocol.close_expected() or protocol.handshake_exc):
            why = protocol.handshake_exc or protocol.parser_exc or "it was closed"
            self.ending = Disconnected(Cause.PROTOCOL, printable(f"the WebSocket failed: {why}"))
        return b"".join(parts)

    def _open(self, events: list[Request | Response | Frame]) -> None:
        raise NotImplementedError

    def _takes(self, frame: Frame) -> bool:
        if frame.opcode is Opcode.TEXT:
            self._fail(CloseCode.UNSUPPORTED_DATA, "Tickwire's messages are binary")
        return not self.ending and frame.opcode in (Opcode.BINARY, Opcode.CONT)

    def _fail(self, code: CloseCode, reason: str) -> None:
        if self._protocol.state is State.OPEN:
            self._protocol.fail(code, reason)
        self.ending = Disconnected(Cause.PROTOCOL, reason)

    def wrap(self, data: bytes) -> bytes:
        if data and self._protocol.state is State.OPEN:
            self._protocol.send_binary(data)
        return b"".join(self._protocol.data_to_send())


class ClientWebSocket(_WebSocket):
    """The end of a WebSocket that dials."""

    def __init__(self, address: Address) -> None:
        host = address.host.encode("idna").decode()
        uri = WebSocketURI(address.scheme == "wss", host, address.port, address.resource, "")
        protocol = ClientProtocol(uri, max_size=_LONGEST_FROM_SERVER, logger=_quiet)
        protocol.send_request(protocol.connect())
        super().__init__(protocol)

    def _open(self, events: list[Request | Response | Frame]) -> None:
        response = events[0]
        self.is_open = self._protocol.handshake_exc is None
        if isinstance(response, Response) and response.status_code != 101:
            words = " ".join(response.body[:_LONGEST_REASON].decode(errors="replace").split())
            reason = printable(f"it answered with HTTP {response.status_code}: {words}")
            self.ending = Disconnected(Cause.ADDRESS, reason)


class ServerWebSocket(_WebSocket):
    """The end of a WebSocket that accepts, or an answer to a plain HTTP request.

    It becomes a WebSocket if `answer` gives None. Otherwise it sends that response, and ends.
    """

    def __init__(self, answer: Callable[[HttpRequest], HttpResponse | None]) -> None:
        self._server = ServerProtocol(max_size=_LONGEST_FROM_CLIENT, logger=_quiet)
        self._answer = answer
        self._body = memoryview(b"")
        self._frames = TokenBucket(_FRAME_RATE, _FRAME_BURST)
        super().__init__(self._server)

    def _open(self, events: list[Request | Response | Frame]) -> None:
        request, server = events[0], self._server
        if not isinstance(request, Request) or len(events) > 1 or server.eof_sent:
            self.ending = Disconnected(Cause.PROTOCOL, "it did not wait for an answer")
            return
        headers = {name: ", ".join(request.headers.get_all(name)) for name in request.headers}
        if (reply := self._answer(HttpRequest(request.method, request.path, headers))) is None:
            server.send_response(server.accept(request))
            self.is_open = server.state is State.OPEN
            return
        fields = Headers(reply.headers, Connection="close")
        if reply.status is not HTTPStatus.NOT_MODIFIED:
            fields["Content-Length"] = str(len(reply.body))
        server.send_response(Response(reply.status, reply.status.phrase, fields))
        self._body = memoryview(b"" if request.method == "HEAD" else reply.body)

    def _takes(self, frame: Frame) -> bool:
        if len(frame.data) < _SMALL_FRAME and not self._frames.take(clock.now()):
            self._fail(CloseCode.POLICY_VIOLATION, "too many frames")
        return super()._takes(frame)

    def wrap(self, data: bytes) -> bytes:
        chunk, self._body = self._body[:_CHUNK_BYTES], self._body[_CHUNK_BYTES:]
        return super().wrap(data) + chunk
