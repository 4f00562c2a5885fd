"""A client's transport over the browser's own WebSocket."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import js
from pyodide.ffi import JsException, create_once_callable, create_proxy, to_js

from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.transport.client_transports import Stream, StreamTransport
from tickwire.transport.closing import Cause, Disconnected

_OPEN, _CLOSED = 1, 3
_CLOSING_POLL_MS = 20


class _BrowserWebSocket:
    """The browser's WebSocket, as a `Stream`."""

    def __init__(self, url: str, on_data: Callable[[], None]) -> None:
        try:
            self._socket = js.WebSocket.new(url)
        except JsException as error:  # such as ws:// from an https:// page
            raise Disconnected(Cause.ADDRESS, error.message) from None
        self._socket.binaryType = "arraybuffer"
        self._socket.onmessage = self._listener = create_proxy(self._take)
        self._on_data = on_data
        self._arrived = bytearray()

    def _take(self, event: Any) -> None:
        if not isinstance(data := event.data, str):
            self._arrived += data.to_bytes()
            self._on_data()

    @property
    def is_open(self) -> bool:
        return bool(self._socket.readyState == _OPEN)

    def read(self) -> bytes:
        data, self._arrived = bytes(self._arrived), bytearray()
        if not data and self._socket.readyState == _CLOSED:
            raise Disconnected(
                Cause.ADDRESS,
                "the WebSocket did not open, and a browser does not say why. If the server is "
                "running, its log does: it may not accept this page's origin, or a plain link",
            )
        return data

    def write(self, data: bytes) -> None:
        if self.is_open:
            self._socket.send(to_js(data))

    def close(self) -> None:
        self._socket.onmessage = None
        self._socket.close()
        self._listener.destroy()


class BrowserTransport(StreamTransport):
    """Reaches a server by WebSocket, and calls `on_data` whenever something arrives."""

    def __init__(self, address: Address, on_data: Callable[[], None]) -> None:
        super().__init__(str(replace(address, room="")), "websocket", clock.now)
        self._on_data = on_data

    def clock_offset(self) -> float:
        return clock.offset()

    def open_stream(self) -> Stream:
        return _BrowserWebSocket(self.name, self._on_data)

    def close(self, finish: Callable[[], bool]) -> None:
        self._linger(finish, self.now() + clock.LINGER)

    def _linger(self, finish: Callable[[], bool], deadline: float) -> None:
        """A page cannot block, so closing goes on from a timer."""
        if finish() or self.now() > deadline:
            self.close_stream()
        else:
            again = create_once_callable(lambda: self._linger(finish, deadline))
            js.setTimeout(again, _CLOSING_POLL_MS)
