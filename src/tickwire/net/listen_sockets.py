"""The UDP sockets of a listener, which answer from the address that was called.

A socket on the wildcard address sends from whichever address the route suggests. On a machine with
several, a caller's router or firewall then takes the answer for unsolicited traffic, and drops it.

Linux says with each datagram where it was sent to, and takes the same for the answer. Python cannot
ask that of Windows, and macOS has its own rules for it, so those get one socket for each address.
"""

import contextlib
import functools
import math
import selectors
import socket
import sys
from typing import Any

from tickwire.net import clock, udp
from tickwire.net.interfaces import local_addresses
from tickwire.transport.datagram_sockets import Datagrams

HAS_PACKET_INFO = sys.platform == "linux"
WILDCARDS = ("0.0.0.0", "::")

_IP_PKTINFO, _IPV6_RECVPKTINFO, _IPV6_PKTINFO = 8, 49, 50
"""Linux's numbers. Python has no name for the first before 3.12."""
_INFO_BYTES = 64
_SCAN_INTERVAL = 1.0
_MOST_ADDRESSES = 64


class CallerAddress(tuple[Any, ...]):
    """A remote address, equal to the plain tuple, which also knows which of ours it called."""

    local: bytes
    """The local IP address that it sent to, packed."""


class ListenSocket:
    """An IPv4 socket and perhaps an IPv6 one, which leave the source address to the system."""

    address_types: tuple[type, ...] = (tuple,)
    """The kinds of address to which it sends from the right one of ours."""

    def __init__(self, sockets: list[socket.socket]) -> None:
        self._sockets = list(sockets)
        self._ipv4, self._ipv6 = sockets[0], sockets[-1]

    def watch(self, selector: selectors.BaseSelector) -> None:
        """Have the selector wake when there is something to receive."""
        for sock in self._sockets:
            selector.register(sock, selectors.EVENT_READ)

    def receive(self, most: int) -> Datagrams:
        """Up to `most` from each socket."""
        return [each for sock in self._sockets for each in udp.receive(sock, most)]

    def send(self, datagrams: Datagrams) -> None:
        udp.send(self._ipv4, self._ipv6, datagrams)

    def close(self) -> None:
        for sock in self._sockets:
            sock.close()


class PacketInfoSocket(ListenSocket):
    """Learns and sets each datagram's local address, on Linux. See IP_PKTINFO in ip(7)."""

    address_types = (tuple, CallerAddress)

    def __init__(self, sockets: list[socket.socket]) -> None:
        super().__init__(sockets)
        for sock in sockets:
            if sock.family == socket.AF_INET:
                sock.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
            else:
                sock.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVPKTINFO, 1)
        # An in_pktinfo has the local address after an index, and an in6_pktinfo has it first.
        self._readers = [
            (sock.recvmsg, slice(4, 8) if sock.family == socket.AF_INET else slice(16))
            for sock in sockets
        ]

    def receive(self, most: int) -> Datagrams:
        found: Datagrams = []
        for read, where in self._readers:
            for _ in range(most):
                try:
                    datagram, info, _, address = read(udp.MOST_BYTES, _INFO_BYTES)
                except BlockingIOError:
                    break
                except OSError:
                    continue
                if info:
                    address = CallerAddress(address)
                    address.local = info[0][2][where]
                found.append((datagram, address))
        return found

    def send(self, datagrams: Datagrams) -> None:
        unsent = []
        for each in datagrams:
            datagram, address = each
            if type(address) is not CallerAddress:
                unsent.append(each)
                continue
            sock = self._ipv6 if len(address) == 4 else self._ipv4
            try:
                sock.sendmsg((datagram,), _packet_info(address.local), 0, address)
            except OSError:  # The machine may no longer have that address.
                unsent.append(each)
        super().send(unsent)


@functools.lru_cache
def _packet_info(local: bytes) -> list[tuple[int, int, bytes]]:
    """The ancillary data that sets a source address, and leaves the interface to the route."""
    if len(local) == 4:
        return [(socket.IPPROTO_IP, _IP_PKTINFO, bytes(4) + local + bytes(4))]
    return [(socket.IPPROTO_IPV6, _IPV6_PKTINFO, local + bytes(4))]


class PerAddressSocket(ListenSocket):
    """Binds each of the machine's addresses as well as the wildcard, on the same port.

    A datagram goes to the socket whose address fits it best. So one that comes to the wildcard
    shows that the machine has a new address, and only then are the addresses listed again.
    """

    address_types = (tuple, CallerAddress)

    def __init__(self, sockets: list[socket.socket]) -> None:
        super().__init__(sockets)
        self._bound: dict[bytes, socket.socket] = {}
        self._ready = selectors.DefaultSelector()
        self._selectors: list[selectors.BaseSelector] = [self._ready]
        self._scan_at = -math.inf
        super().watch(self._ready)
        if sys.platform != "win32":
            # This is set only after binding, so a port that was busy has still been refused.
            for sock in sockets:
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._scan()

    def watch(self, selector: selectors.BaseSelector) -> None:
        self._selectors.append(selector)
        for sock in (*self._sockets, *self._bound.values()):
            selector.register(sock, selectors.EVENT_READ)

    def receive(self, most: int) -> Datagrams:
        found: Datagrams = []
        if not (ready := {key.fileobj for key, _ in self._ready.select(0)}):
            return found
        for local, sock in self._bound.items():
            for datagram, plain in udp.receive(sock, most) if sock in ready else ():
                address = CallerAddress(plain)
                address.local = local
                found.append((datagram, address))
        if not ready.isdisjoint(self._sockets):
            found += super().receive(most)
            if clock.now() >= self._scan_at:
                self._scan_at = clock.now() + _SCAN_INTERVAL
                self._scan()
        return found

    def send(self, datagrams: Datagrams) -> None:
        unsent = []
        for each in datagrams:
            try:
                self._bound[each[1].local].sendto(*each)
            # It called the wildcard, or a lost address.
            except (AttributeError, KeyError, OSError):
                unsent.append(each)
        super().send(unsent)

    def _scan(self) -> None:
        families, port = {sock.family for sock in self._sockets}, self._ipv4.getsockname()[1]
        hosts = {
            socket.inet_pton(family, host.partition("%")[0]): (family, host)
            for family, host in local_addresses()
            if family in families
        }
        for local in self._bound.keys() - hosts.keys():
            sock = self._bound.pop(local)
            for selector in self._selectors:
                selector.unregister(sock)
            sock.close()
        for local, (family, host) in hosts.items():
            if local not in self._bound and len(self._bound) < _MOST_ADDRESSES:
                # One that cannot be bound yet is left to the wildcard until the next scan.
                with contextlib.suppress(OSError):
                    sock = self._bound[local] = _bind_beside_wildcard(family, host, port)
                    for selector in self._selectors:
                        selector.register(sock, selectors.EVENT_READ)

    def close(self) -> None:
        self._ready.close()
        for sock in self._bound.values():
            sock.close()
        super().close()


def _bind_beside_wildcard(family: int, host: str, port: int) -> socket.socket:
    with contextlib.ExitStack() as unless_bound:
        sock = unless_bound.enter_context(udp.open_socket(family))
        if sys.platform == "win32":
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        else:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(socket.getaddrinfo(host, port, family, flags=socket.AI_NUMERICHOST)[0][4])
        unless_bound.pop_all()
    return sock


def open_listen_socket(sockets: list[socket.socket], *, shared: bool = False) -> ListenSocket:
    """Takes over sockets that are bound. A port that is `shared` with other processes gets no more
    sockets, since those would take the others' datagrams.
    """
    if sockets[0].getsockname()[0] not in WILDCARDS:
        return ListenSocket(sockets)
    if HAS_PACKET_INFO:
        return PacketInfoSocket(sockets)
    return ListenSocket(sockets) if shared else PerAddressSocket(sockets)
