"""A client's transport over TCP, with or without TLS and WebSocket."""

import contextlib
import errno
import importlib
import os
import selectors
import socket
import ssl
from collections.abc import Callable

from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.layered_socket import Layer, LayeredSocket
from tickwire.net.resolver import HostLookup
from tickwire.net.tls import Tls
from tickwire.net.web_options import NO_WEBSOCKETS, has_websockets
from tickwire.transport.client_transports import Stream, StreamTransport
from tickwire.transport.closing import Cause, Disconnected

REFUSED = "connection refused"
_REASONS = {
    errno.ECONNREFUSED: REFUSED,
    errno.ETIMEDOUT: "connection timed out",
    errno.EHOSTUNREACH: "no route to the host",
    errno.ENETUNREACH: "the network is unreachable",
}
"""On Windows, `os.strerror` does not know the errors of sockets."""


class TcpTransport(clock.RealTime, StreamTransport):
    """Reaches a server at a tcp://, ws:// or wss:// address."""

    def __init__(self, address: Address, tls: ssl.SSLContext | None = None) -> None:
        name = str(address) if address.is_web else f"{address.host_and_port} by TCP"
        super().__init__(name, "websocket" if address.is_web else "tcp", clock.now)
        if address.is_web and not has_websockets():
            raise ModuleNotFoundError(NO_WEBSOCKETS, name="websockets")
        self._address = address
        self._lookup = HostLookup(address)
        self._tls = (tls or ssl.create_default_context()) if address.scheme == "wss" else None
        self._websocket = address.is_web and importlib.import_module("tickwire.net.websocket")

    def open_stream(self) -> Stream:
        return _TcpStream(self._lookup, self._layers)

    def _layers(self) -> list[Layer]:
        layers: list[Layer] = [Tls(self._tls, self._address.host)] if self._tls else []
        if self._websocket:
            layers.append(self._websocket.ClientWebSocket(self._address))
        return layers

    def close(self, finish: Callable[[], bool]) -> None:
        clock.linger(finish)
        self.close_stream()


class _TcpStream:
    """A `Stream` that connects to every address of a name, and keeps the first to answer."""

    def __init__(self, lookup: HostLookup, layers: Callable[[], list[Layer]]) -> None:
        self._lookup, self._layers = lookup, layers
        self._has_started = False
        self._connecting: list[socket.socket] = []
        self._wire: LayeredSocket | None = None
        self._failure = ""

    @property
    def is_open(self) -> bool:
        return self._wire is not None and self._wire.is_open

    def read(self) -> bytes:
        if not self._has_started and (addresses := self._lookup.found()):
            self._has_started = True
            for family, address in addresses:
                self._start_connecting(family, address)
        if self._has_started and self._wire is None:
            self._check_connecting()
        return self._wire.read() if self._wire else b""

    def _start_connecting(self, family: int, address: tuple[str, int]) -> None:
        try:
            with contextlib.ExitStack() as opened:
                sock = opened.enter_context(socket.socket(family, socket.SOCK_STREAM))
                sock.setblocking(False)
                with contextlib.suppress(BlockingIOError):
                    sock.connect(address)
                opened.pop_all()
            self._connecting.append(sock)
        except OSError as error:
            self._failure = str(error.strerror)

    def _check_connecting(self) -> None:
        for sock in [sock for sock in self._connecting if _has_connect_ended(sock)]:
            self._connecting.remove(sock)
            if error := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                self._failure = _REASONS.get(error) or os.strerror(error)
                sock.close()
            else:
                self.close()
                self._wire = LayeredSocket(sock, self._layers())
                return
        if not self._connecting:
            raise Disconnected(
                Cause.ADDRESS,
                f"{self._failure.lower()}. Check the address and port, that the server is running, "
                "and that it is public if it is on another machine",
            )

    def write(self, data: bytes) -> None:
        if self._wire:
            self._wire.write(data)

    def close(self) -> None:
        while self._connecting:
            self._connecting.pop().close()
        if self._wire:
            self._wire.close()


def _has_connect_ended(sock: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_WRITE)
        return bool(selector.select(0))
