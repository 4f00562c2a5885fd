"""A connected TCP socket that never blocks, with any layers over it, such as TLS and WebSocket."""

import contextlib
import socket
from typing import Protocol

from tickwire.transport.closing import Cause, Disconnected

MAX_UNSENT = 4 << 20
"""Far more than a connection has in flight, unless its peer acknowledges what it has not read."""
_MOST_A_READ = 256 << 10


class Layer(Protocol):
    """A protocol over a stream, such as TLS or WebSocket. It does no I/O, and raises nothing."""

    is_open: bool
    ending: Disconnected | None
    """Once this is set it reads no more, though it may still have bytes to send."""

    def unwrap(self, data: bytes) -> bytes: ...
    def wrap(self, data: bytes) -> bytes:
        """Encode `data`, and add whatever the layer has to send for itself."""


class LayeredSocket:
    """A `Stream` on a non-blocking TCP socket, whose bytes pass through some `Layer`s."""

    def __init__(self, sock: socket.socket, layers: list[Layer]) -> None:
        """The layer that is nearest to the socket comes first."""
        sock.setblocking(False)
        with contextlib.suppress(OSError):  # on macOS, if it has been reset already
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = sock
        self.layers = layers
        self.unsent = bytearray()
        self.bytes_read = 0

    @property
    def is_open(self) -> bool:
        return all(layer.is_open for layer in self.layers)

    @property
    def ending(self) -> Disconnected | None:
        return next((layer.ending for layer in self.layers if layer.ending), None)

    @property
    def is_stuck(self) -> bool:
        return len(self.unsent) > MAX_UNSENT

    def read(self, most: int = _MOST_A_READ) -> bytes:
        if self.is_stuck:
            raise Disconnected(Cause.BACKLOG, "the other end has stopped reading")
        if ending := self.ending:
            if not self._send(b""):
                raise ending
            return b""
        data = self._receive(most)
        self.bytes_read += len(data)
        for layer in self.layers:
            data = layer.unwrap(data) if data else data
        self._send(b"")
        return data

    def _receive(self, most: int) -> bytes:
        try:
            data = self.socket.recv(most)
        except BlockingIOError:
            return b""
        except OSError as error:
            raise Disconnected(Cause.CLOSED, str(error.strerror).lower()) from None
        if not data:
            raise Disconnected(Cause.CLOSED, "the other end closed the connection")
        return data

    def write(self, data: bytes) -> None:
        if not self.ending:
            self._send(data)

    def _send(self, data: bytes) -> bool:
        """Returns whether there was anything to send. A layer's own bytes wait for room."""
        if data or not self.unsent:
            for layer in reversed(self.layers):
                data = layer.wrap(data)
            self.unsent += data
        if not self.unsent:
            return False
        try:
            del self.unsent[: self.socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:  # The next read reports it, after any data that has already arrived.
            self.unsent.clear()
            return False
        return True

    def close(self) -> None:
        self.socket.close()
