"""Non-blocking UDP sockets that no error from the network can break."""

import contextlib
import errno
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from tickwire.net.address import Address
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.packets import MAX_DATAGRAM

LINGER = 1.0
"""The longest that closing waits for the last messages to be acknowledged."""
_BUFFER_BYTES = 4 << 20
_MOST_A_FRAME = 2048
_PORT_TRIES = 10
_MOST_BYTES = MAX_DATAGRAM + 1

clock = time.perf_counter
"""Not `time.monotonic`, which moves in steps of 15.6 ms on Windows before Python 3.13."""


class CannotListen(OSError):
    """The port is busy, or not allowed."""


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
            found.append(read(_MOST_BYTES))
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


def listen(port: int, public: bool) -> list[socket.socket]:
    """An IPv4 socket, and an IPv6 one on the same port where the machine has IPv6."""
    if not 0 <= port <= 65535:
        raise ValueError(f"a port must be from 0 to 65535, not {port}")
    tries = _PORT_TRIES if port == 0 else 1
    while True:
        tries -= 1
        try:
            return _bind_both(port, public)
        except OSError as error:
            if error.errno == errno.EADDRINUSE and tries:
                continue
            why = "it is already in use" if error.errno == errno.EADDRINUSE else error.strerror
            message = f"cannot listen on UDP port {port}: {why}. Choose another port"
            raise CannotListen(error.errno, message) from None


def _bind_both(port: int, public: bool) -> list[socket.socket]:
    sockets = [_bind(socket.AF_INET, "0.0.0.0" if public else "127.0.0.1", port)]
    try:
        sockets.append(
            _bind(socket.AF_INET6, "::" if public else "::1", sockets[0].getsockname()[1])
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            sockets[0].close()
            raise
    return sockets


def _bind(family: int, host: str, port: int) -> socket.socket:
    sock = open_socket(family)
    try:
        if family == socket.AF_INET6:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        if sys.platform == "win32":
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        sock.bind((host, port))
    except OSError:
        sock.close()
        raise
    return sock


def outward_address() -> str:
    """This machine's address on its network. Connecting a UDP socket only looks up a route."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        try:
            sock.connect(("192.0.2.1", 9))  # reserved for documentation, so on no special route
        except OSError:
            return socket.gethostname()
        return str(sock.getsockname()[0])


def linger(finish: Callable[[], bool]) -> None:
    deadline = clock() + LINGER
    while not finish() and clock() < deadline:
        time.sleep(0.002)


class Lookup:
    """The system's resolver blocks, so a name gets a thread of its own for that long."""

    def __init__(self, address: Address) -> None:
        self._host = address.host
        self._result: Future[list[Any]] = Future()
        try:
            self._result.set_result(_resolve(address, socket.AI_NUMERICHOST))
        except (OSError, UnicodeError):
            threading.Thread(target=_look_up, args=(address, self._result), daemon=True).start()

    def found(self) -> list[Any]:
        """Each family and address, or nothing yet. Raises `Disconnected` if there are none."""
        if not self._result.done():
            return []
        if error := self._result.exception():
            raise Disconnected(Cause.ADDRESS, f"the name {self._host} does not resolve ({error})")
        return self._result.result()


class UdpPort:
    """A client's sockets. It calls every address of the name, and keeps the first to answer."""

    def __init__(self, address: Address) -> None:
        self.name = address.host_and_port
        self._routes: dict[socket.socket, Any] = {}
        self._lookup: Lookup | None = Lookup(address)

    def now(self) -> float:
        return clock()

    def send(self, datagram: bytes) -> None:
        for sock, address in self._routes.items():
            send(sock, sock, [(datagram, address)])

    def receive(self) -> list[bytes]:
        if self._lookup and (addresses := self._lookup.found()):
            self._lookup = None
            self._open(addresses)
        for sock, address in self._routes.items():
            # Only the port is compared: a server with several addresses may answer from another.
            found = [
                data for data, source in receive(sock, _MOST_A_FRAME) if source[1] == address[1]
            ]
            if found:
                self._close_all_but(sock)
                return found
        return []

    def try_anew(self) -> None:
        """A new socket has a new port, and so a new mapping in each router on the way."""
        for sock, address in list(self._routes.items())[:1]:
            with contextlib.suppress(OSError):
                self._routes[open_socket(sock.family)] = address

    def close(self, finish: Callable[[], bool]) -> None:
        linger(finish)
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


def _resolve(address: Address, flags: int) -> list[Any]:
    found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_DGRAM, flags=flags)
    return list(dict.fromkeys((family, where) for family, _, _, _, where in found))


def _look_up(address: Address, lookup: Future[list[Any]]) -> None:
    try:
        lookup.set_result(_resolve(address, 0))
    except (OSError, UnicodeError) as error:
        lookup.set_exception(error)
