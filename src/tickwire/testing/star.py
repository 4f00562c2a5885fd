"""A simulated server, and the links of its clients to it."""

import math
import random
from functools import partial
from typing import Any

from tickwire.testing.link import Link
from tickwire.testing.scheduler import DATAGRAM, SERVER, Machine, Scheduler
from tickwire.testing.servers import SimulatedServer
from tickwire.transport.client_transports import DirectTransport
from tickwire.transport.stream_framing import TransportName

Address = tuple[str, int, int]
"""A host, the number of the client, and how often its link has been rebound."""


class ClientMachine(Machine, DirectTransport):
    name = "the simulated server"
    transport: TransportName = "udp"
    openings = 0

    def __init__(
        self, star: "Star", host: str, number: int, link: Link, rng: random.Random
    ) -> None:
        super().__init__(star.events, host, number, link, rng)
        self._star = star

    @property
    def address(self) -> Address:
        return self.host, self.number, self.link.rebinds

    def send(self, datagram: bytes) -> None:
        for time in self.up.arrivals(datagram, self._events.now):
            self._events.schedule(
                time, DATAGRAM, partial(self._star.deliver, datagram, self.address)
            )

    def try_anew(self) -> None:
        """A link treats all of a client's sockets alike."""

    def take(self, datagram: bytes, address: Any) -> None:
        """From the server."""
        arrivals = self.down.arrivals(datagram, self._events.now)
        if address == self.address and self.frozen_until < math.inf:
            self.mailbox.post(datagram, arrivals)


class Star:
    def __init__(
        self, events: Scheduler, server: SimulatedServer, machines: dict[int, Any]
    ) -> None:
        self.events = events
        self.server = server
        self.stalled_until = 0.0
        self._machines = machines
        self._wakes_at = math.inf
        self._wake()

    def stall(self, until: float) -> None:
        self.stalled_until = until

    def deliver(self, datagram: bytes, address: Any) -> None:
        if self.events.now < self.stalled_until:
            again = partial(self.deliver, datagram, address)
            self.events.schedule(self.stalled_until, DATAGRAM, again)
            return
        self.server.handle_datagrams([(datagram, address)], self.events.now)
        self._transmit()
        self._wake()

    def _wake(self) -> None:
        if (time := max(self.server.wake_at, self.stalled_until)) < self._wakes_at:
            self._wakes_at = time
            self.events.schedule(time, SERVER, partial(self._serve, time))

    def _serve(self, time: float) -> None:
        if time != self._wakes_at:
            return
        self._wakes_at = math.inf
        if self.events.now >= self.stalled_until:
            self.server.advance(self.events.now)
            self._transmit()
        self._wake()

    def _transmit(self) -> None:
        for datagram, address in self.server.poll_datagrams():
            if machine := self._machines.get(address[1]):
                machine.take(datagram, address)
