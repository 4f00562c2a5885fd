"""The sockets at which a server or a peer is reached."""

import contextlib
import errno
import socket
import sys

from tickwire.net.listen_sockets import WILDCARDS
from tickwire.net.udp import open_socket

UDP, TCP = socket.SOCK_DGRAM, socket.SOCK_STREAM
_PORT_TRIES = 10


class CannotListen(OSError):
    """The port is busy, or not allowed."""


def listen(port: int, public: bool, *kinds: int) -> list[list[socket.socket]]:
    """For each kind, an IPv4 socket, and an IPv6 one where the machine has IPv6; on one port."""
    if not 0 <= port <= 65535:
        raise ValueError(f"a port must be from 0 to 65535, not {port}")
    for _ in range(_PORT_TRIES - 1 if port == 0 else 0):
        with contextlib.suppress(CannotListen):
            return _bind_all(port, public, kinds)
    return _bind_all(port, public, kinds)


def _bind_all(port: int, public: bool, kinds: tuple[int, ...]) -> list[list[socket.socket]]:
    groups = []
    with contextlib.ExitStack() as opened:
        for kind in kinds:
            try:
                ipv4 = _bind(kind, socket.AF_INET, "0.0.0.0" if public else "127.0.0.1", port)
                groups.append([opened.enter_context(ipv4)])
                port = ipv4.getsockname()[1]
                groups[-1] += map(opened.enter_context, _bind_ipv6(kind, public, port))
            except OSError as error:
                why = "it is already in use" if error.errno == errno.EADDRINUSE else error.strerror
                where = f"{'UDP' if kind == UDP else 'TCP'} port {port}"
                message = f"cannot listen on {where}: {why}. Choose another port"
                raise CannotListen(error.errno, message) from None
        opened.pop_all()
    return groups


def _bind_ipv6(kind: int, public: bool, port: int) -> list[socket.socket]:
    try:
        return [_bind(kind, socket.AF_INET6, "::" if public else "::1", port)]
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise
        return []


def _bind(kind: int, family: int, host: str, port: int) -> socket.socket:
    # Without the protocol's number, asyncio would leave Nagle's algorithm on.
    sock = open_socket(family) if kind == UDP else socket.socket(family, kind, socket.IPPROTO_TCP)
    try:
        if family == socket.AF_INET6:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        if sys.platform == "win32":
            # An exclusive wildcard would refuse the sockets that `PerAddressSocket` adds, which
            # are exclusive themselves. Windows keeps other users off the port in either case.
            if kind == TCP or host not in WILDCARDS:
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        elif kind == TCP:  # or the last run's connections would hold the port for a minute
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind((host, port))
        if kind == TCP:
            sock.setblocking(False)
            sock.listen(socket.SOMAXCONN)
    except OSError:
        sock.close()
        raise
    return sock
