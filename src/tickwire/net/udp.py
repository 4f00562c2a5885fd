"""Non-blocking UDP sockets that no error from the network can break."""

import contextlib
import socket
from collections.abc import Callable
from typing import Any

from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.resolver import HostLookup
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.packets import MAX_DATAGRAM
from tickwire.transport.traversal.relay_messages import RELAYED_BYTES

_BUFFER_BYTES = 4 << 20
_MOST_A_FRAME = 2048
MOST_BYTES = MAX_DATAGRAM + RELAYED_BYTES + 1


class CallerAddress(tuple[Any, ...]):
    """A remote address, equal to the plain tuple, which also knows which of ours it called."""

    local: bytes
    """The local IP address that it sent to, packed."""


def open_socket(family: int) -> socket.socket:
    sock = socket.socket(family, socket.SOCK_DGRAM)
    sock.setblocking(False)
    for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        with contextlib.suppress(OSError):  # macOS refuses a size that Linux would just cap
            sock.setsockopt(socket.SOL_SOCKET, option, _BUFFER_BYTES)
    return sock


def receive(sock: socket.socket, most: int) -> list[tuple[bytes, Any]]:
    found, read = [], sock.recvfrom
    for _ in range(most):
        try:
            found.append(read(MOST_BYTES))
        except BlockingIOError:
            break
        except OSError:
            # Windows reports here that an earlier send met a closed port, or that a datagram was
            # too long. Anyone can cause either, and neither says anything about a connection.
            continue
    return found


def send(ipv4: socket.socket, ipv6: socket.socket, datagrams: list[tuple[bytes, Any]]) -> None:
    for datagram, address in datagrams:
        try:  # noqa: SIM105 - `suppress` would cost a tenth as much as the sending
            (ipv6 if len(address) == 4 else ipv4).sendto(datagram, address)
        except OSError:
            pass  # a full buffer or a missing route is one more lost packet


class UdpTransport(clock.RealTime, ClientTransport):
    """A client's UDP sockets. It tries every address of the name, and keeps the first to answer."""

    def __init__(self, address: Address) -> None:
        self.name = address.host_and_port
        self._routes: dict[socket.socket, Any] = {}
        self._lookup: HostLookup | None = HostLookup(address)

    def send(self, datagram: bytes) -> None:
        for sock, address in self._routes.items():
            send(sock, sock, [(datagram, address)])

    def receive(self) -> list[bytes]:
        if self._lookup and (addresses := self._lookup.found()):
            self._lookup = None
            self._open(addresses)
        for sock, address in self._routes.items():
            # Only the port is compared: a server with several addresses may answer from another.
            if found := [data for data, at in receive(sock, _MOST_A_FRAME) if at[1] == address[1]]:
                self._close_all_but(sock)
                return found
        return []

    def try_anew(self) -> None:
        """A new socket has a new port, and so a new mapping in each router on the way."""
        for sock, address in list(self._routes.items())[:1]:
            with contextlib.suppress(OSError):
                self._routes[open_socket(sock.family)] = address

    def close(self, finish: Callable[[], bool]) -> None:
        clock.linger(finish)
        self._lookup = None
        self._close_all_but(None)

    def _open(self, addresses: list[Any]) -> None:
        for family, address in addresses:
            with contextlib.suppress(OSError):  # this machine may have no IPv6
                sock = open_socket(family)
                self._routes[sock] = address
        if not self._routes:
            raise Disconnected(Cause.ADDRESS, "this machine cannot open a socket for that address")

    def _close_all_but(self, keep: socket.socket | None) -> None:
        for sock in [sock for sock in self._routes if sock is not keep]:
            del self._routes[sock]
            sock.close()
