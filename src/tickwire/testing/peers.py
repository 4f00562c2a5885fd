"""Simulated peers. Between two of them, a datagram fares as on the worse of their two links."""

import math
import random
from typing import Any, TypeVar

from tickwire.game.game import Game
from tickwire.net.peer import Peer
from tickwire.p2p.peer_core import PeerCore, PeerSetup
from tickwire.testing.link import Link
from tickwire.testing.scheduler import Machine, Scheduler
from tickwire.transport.datagram_sockets import Datagrams, DirectSocket
from tickwire.transport.origins import address_of

G = TypeVar("G", bound=Game)


class PeerMachine(Machine, DirectSocket):
    def __init__(
        self,
        events: Scheduler,
        machines: dict[int, Any],
        host: str,
        number: int,
        link: Link,
        rng: random.Random,
    ) -> None:
        super().__init__(events, host, number, link, rng)
        self.contact = ""
        self.contact_address: Any = None
        self.cut_until: dict[PeerMachine, float] = {}
        self._machines: dict[int, PeerMachine] = machines

    @property
    def address(self) -> Any:
        port = 1 + (self.number + 251 * self.link.rebinds) % 65535
        return address_of(self.host, port)

    @property
    def unreachable(self) -> list["PeerMachine"]:
        return [machine for machine, time in self.cut_until.items() if self._events.now < time]

    def contact_addresses(self) -> list[Any]:
        return [self.contact_address]

    def has_left(self, address: Any) -> bool:
        """A crash leaves the machine running, so it says that the port is closed."""
        there = [m for m in self._machines.values() if m.address == address]
        is_cut_off = self.link.loss == 1 or any(m.address == address for m in self.unreachable)
        return not is_cut_off and all(machine.frozen_until == math.inf for machine in there)

    def send(self, datagrams: Datagrams) -> None:
        now, others = self._events.now, {each.address: each for each in self._machines.values()}
        for datagram, address in datagrams:
            if (other := others.get(address)) is None or other in self.unreachable:
                self.up.arrivals(datagram, now)
                continue
            theirs_is_worse = other.link.down.loss > self.link.up.loss
            sent = self.up.arrivals(datagram, now, spared=theirs_is_worse)
            got = other.down.arrivals(datagram, now, spared=not theirs_is_worse)
            if sent and got:
                slower = sent if self.link.up.last_delay >= other.link.down.last_delay else got
                copies = max(len(sent), len(got))
                other.mailbox.post((datagram, self.address), (slower * copies)[:copies])


class SimulatedPeer(Peer[G]):
    def __init__(self, game: type[G] | G, machine: PeerMachine, setup: PeerSetup) -> None:
        self.port, self.invite = machine.address[1], ""
        PeerCore.__init__(self, game, machine, setup)
