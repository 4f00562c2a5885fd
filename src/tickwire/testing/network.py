"""The simulator's network: virtual time, and machines that have addresses, links and UDP sockets.

Things that fall due at the same instant happen in this order: datagrams reach a server, the server
ticks, and clients or peers run their frames in the order in which they joined.
"""

import heapq
import itertools
import math
import random
from collections.abc import Callable
from typing import Any, Protocol

from tickwire.testing.link import Link
from tickwire.testing.pipes import LinkPipe, Mailbox
from tickwire.transport.datagram_sockets import Datagrams, DatagramSocket
from tickwire.transport.origins import address_of

DATAGRAM, SERVER, FRAME = range(3)
_INSTANT = 1e-9


class Destination(Protocol):
    """What is at an address: a socket, or the client's end of a stream."""

    def take(self, datagram: bytes, sender: "VirtualSocket", to: Any) -> None:
        """Carry a datagram that is being sent now over the links on its way here."""

    def deliver(self, datagram: bytes, source: Any, times: list[float]) -> None: ...


class VirtualNetwork:
    """The clock, the events that are due, and what is at each address."""

    def __init__(self) -> None:
        self.now = 0.0
        self.destinations: dict[Any, Destination] = {}
        self.taps: list[Callable[[bytes, Any, Any], object]] = []
        """Each sees every datagram as it is sent, with its source and its destination. One that
        returns true keeps the datagram from going any further.
        """
        self.ports = itertools.count(1)
        self.stopwatch: Callable[[], float] = float
        """The real clock by which servers time themselves. This one always reads 0."""
        self._heap: list[tuple[int, int, int, float, Callable[[], object]]] = []
        self._order = itertools.count()

    def schedule(self, time: float, rank: int, action: Callable[[], object]) -> None:
        heapq.heappush(self._heap, (round(time / _INSTANT), rank, next(self._order), time, action))

    def run_next(self, end: float) -> bool:
        """Returns false, with the time moved to `end`, if nothing is due by then."""
        if not self._heap or self._heap[0][3] > end + _INSTANT:
            self.now = max(self.now, end)
            return False
        _, _, _, time, action = heapq.heappop(self._heap)
        self.now = max(self.now, time)
        action()
        return True

    def is_intercepted(self, datagram: bytes, source: Any, to: Any) -> bool:
        return any([tap(datagram, source, to) for tap in self.taps])

    def inject(self, datagram: bytes, source: Any, to: Any) -> None:
        """Make a datagram arrive now, as if from `source`."""
        self.destinations[to].deliver(datagram, source, [self.now])


class Machine:
    """Where a client, a peer or a server runs. One with no `link` has a perfect connection."""

    def __init__(
        self,
        network: VirtualNetwork,
        host: str,
        link: Link | None = None,
        rng: random.Random | None = None,
    ) -> None:
        self.network, self.host = network, host
        self.link, self.has_link = link or Link(), link is not None
        rng = rng or random.Random(0)
        self.down = LinkPipe(self.link.down, rng, network.now)
        self.up = LinkPipe(self.link.up, rng, network.now)
        self.frozen_until = 0.0
        """It runs no frames until then. If that is never, it has crashed."""
        self.cut_until: dict[Machine, float] = {}
        """Until when nothing passes between it and each of these."""
        self.clock: Callable[[], float] = lambda: network.now
        self.clock_offset = 0.0
        """How far its calendar is ahead of its clock."""
        self.hears_resets = True
        """Whether it is told when a stream breaks. If not, the stream only falls silent."""
        self.addresses: set[Any] = set()
        self.closing: list[tuple[Callable[[], bool], Callable[[], None]]] = []
        """For each socket that is closing: whether it has finished, and how to free it then."""

    @property
    def has_crashed(self) -> bool:
        return self.frozen_until == math.inf

    def is_cut_off_from(self, host: str) -> bool:
        now = self.network.now
        return any(other.host == host and now < until for other, until in self.cut_until.items())

    def lose_time(self, seconds: float) -> None:
        """Its clock has stood still for so long, as a sleeping machine's does on Linux or macOS."""
        clock = self.clock
        self.clock, self.clock_offset = lambda: clock() - seconds, self.clock_offset + seconds

    def bind(self, address: Any, destination: Destination) -> None:
        self.addresses.add(address)
        self.network.destinations[address] = destination

    def unbind(self, *addresses: Any) -> None:
        for address in self.addresses.intersection(addresses):
            self.addresses.remove(address)
            self.network.destinations.pop(address, None)

    def finish_closing(self) -> None:
        closing, self.closing = self.closing, []
        for finish, free in closing:
            if finish():
                free()
            else:
                self.closing.append((finish, free))

    def arrivals_from(self, sender: "Machine", datagram: bytes) -> list[float]:
        """Between two machines with links, a datagram fares as on the worse of the two."""
        now = self.network.now
        if not sender.has_link:
            return self.down.arrivals(datagram, now)
        if not self.has_link:
            return sender.up.arrivals(datagram, now)
        if now < sender.cut_until.get(self, 0):
            sender.up.arrivals(datagram, now)
            return []
        ours_is_worse = self.link.down.loss > sender.link.up.loss
        sent = sender.up.arrivals(datagram, now, spared=ours_is_worse)
        got = self.down.arrivals(datagram, now, spared=not ours_is_worse)
        slower = sent if sender.link.up.last_delay >= self.link.down.last_delay else got
        copies = max(len(sent), len(got)) if sent and got else 0
        return (slower * copies)[:copies]


class VirtualSocket(DatagramSocket):
    """A UDP socket on a machine. Its port changes whenever the machine's link is rebound."""

    def __init__(self, machine: Machine, contact: Any = None, port: int = 0) -> None:
        """`contact` is the address that it is to join, if any."""
        self.machine, self._network, self._contact = machine, machine.network, contact
        self.contact = f"{contact[0]}:{contact[1]}" if contact else ""
        self.on_arrival: Callable[[], None] | None = None
        self._port, self._mailbox = port or next(machine.network.ports), Mailbox()
        self._bound, self.local_address = self.address, ("127.0.0.1", self._port)
        for address in (self.local_address, self._bound):
            machine.bind(address, self)

    @property
    def address(self) -> Any:
        port = 1 + (self._port - 1 + 251 * self.machine.link.rebinds) % 65535
        return address_of(self.machine.host, port)

    def now(self) -> float:
        return self.machine.clock()

    def clock_offset(self) -> float:
        return self.machine.clock_offset

    def contact_addresses(self) -> list[Any]:
        return [self._contact]

    def has_left(self, address: Any) -> bool:
        """When a process crashes, its machine stays up and reports that the port is closed."""
        is_cut_off = self.machine.link.loss == 1 or self.machine.is_cut_off_from(address[0])
        return not is_cut_off and address not in self._network.destinations

    def send(self, datagrams: Datagrams) -> None:
        network, machine = self._network, self.machine
        if machine.has_link and self._bound in machine.addresses and self._bound != self.address:
            machine.unbind(self._bound)  # As with NAT, a new address works once it has been used.
            self._bound = self.address
            machine.bind(self._bound, self)
        for datagram, to in datagrams:
            if network.taps and network.is_intercepted(datagram, self._bound, to):
                continue
            if destination := network.destinations.get(to):
                destination.take(datagram, self, to)
            elif machine.has_link:
                machine.up.arrivals(datagram, network.now)

    def take(self, datagram: bytes, sender: "VirtualSocket", to: Any) -> None:
        if sender.machine is self.machine:
            self.deliver(datagram, sender.local_address, [self._network.now])
        elif (times := self.machine.arrivals_from(sender.machine, datagram)) and to == self.address:
            self.deliver(datagram, sender._bound, times)

    def deliver(self, datagram: bytes, source: Any, times: list[float]) -> None:
        self._mailbox.post((datagram, source), times)
        if self.on_arrival:
            for time in times:
                self._network.schedule(time, DATAGRAM, self.on_arrival)

    def receive(self) -> Datagrams:
        return self._mailbox.collect(self._network.now)

    def close(self, finish: Callable[[], bool]) -> None:
        self.machine.closing.append((finish, self.free))

    def free(self) -> None:
        self.machine.unbind(self._bound, self.local_address)
