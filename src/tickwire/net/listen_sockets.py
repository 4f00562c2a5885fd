"""The UDP sockets of a listener, which answer from the address that was called.

A socket on the wildcard address sends from whichever address the route suggests. On a machine with
several, a caller's router or firewall then takes the answer for unsolicited traffic, and drops it.

Linux says with each datagram where it was sent to, and takes the same for the answer. Python cannot
ask that of Windows, and macOS has its own rules for it, so those get one socket for each address.
Linux also moves many datagrams in one system call, where the others take a call for each.
"""

import contextlib
import math
import operator
import selectors
import socket
import sys
import threading

from tickwire.net import clock, udp
from tickwire.net.batched_udp import BatchReader, BatchWriter
from tickwire.net.interfaces import local_addresses
from tickwire.net.udp import CallerAddress
from tickwire.transport.datagram_sockets import Datagrams

HAS_BATCHED_UDP = sys.platform == "linux"
WILDCARDS = ("0.0.0.0", "::")

_SCAN_INTERVAL = 1.0
_MOST_ADDRESSES = 64
_ARRIVAL_TIME = operator.itemgetter(1)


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

    def time_arrivals(self) -> bool:
        """Have the system note when each datagram arrives. Returns whether it can."""
        return False

    def receive_timed(self, most: int, spread: float) -> list[tuple[Datagrams, float]]:
        """As `receive`, in batches that each arrived within `spread` seconds, oldest first.

        With each is the `time.time()` at which its last came, or infinity if that is not known.
        """
        return [(self.receive(most), math.inf)]

    def send(self, datagrams: Datagrams) -> None:
        udp.send(self._ipv4, self._ipv6, datagrams)

    def close(self) -> None:
        for sock in self._sockets:
            sock.close()


class BatchedSocket(ListenSocket):
    """Linux's kind, which reads and writes in batches, with each datagram's local address."""

    address_types = (tuple, CallerAddress)

    def __init__(self, sockets: list[socket.socket], *, is_wildcard: bool) -> None:
        super().__init__(sockets)
        self._readers = [BatchReader(sock, is_wildcard) for sock in sockets]
        self._writers = [BatchWriter(sock) for sock in sockets]
        self._lock = threading.Lock()

    def time_arrivals(self) -> bool:
        for reader in self._readers:
            reader.time_arrivals()
        return True

    def receive(self, most: int) -> Datagrams:
        return [each for batch, _ in self.receive_timed(most, math.inf) for each in batch]

    def receive_timed(self, most: int, spread: float) -> list[tuple[Datagrams, float]]:
        batches = []
        with self._lock:
            for reader in self._readers:
                batches += reader.read(most, spread)
        batches.sort(key=_ARRIVAL_TIME)
        return batches

    def send(self, datagrams: Datagrams) -> None:
        with self._lock:
            for writer in self._writers:
                datagrams = datagrams and writer.write(datagrams)
        if datagrams:  # One cause is that the machine no longer has the address that was called.
            super().send(datagrams)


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
    is_wildcard = sockets[0].getsockname()[0] in WILDCARDS
    if HAS_BATCHED_UDP:
        return BatchedSocket(sockets, is_wildcard=is_wildcard)
    return PerAddressSocket(sockets) if is_wildcard and not shared else ListenSocket(sockets)
