"""A simulated client on TCP or a WebSocket."""

import math
import random
from typing import Any

from tickwire.testing.link import Link
from tickwire.testing.pipes import StreamPipe
from tickwire.testing.scheduler import DATAGRAM, Machine
from tickwire.testing.star import ClientMachine, Star
from tickwire.transport.client_transports import Stream, StreamTransport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.stream_framing import Deframer, StreamAddress, TransportName, framed


class StreamMachine(Machine, StreamTransport):
    def __init__(
        self,
        star: Star,
        transport: TransportName,
        host: str,
        number: int,
        link: Link,
        rng: random.Random,
    ) -> None:
        Machine.__init__(self, star.events, host, number, link, rng)
        StreamTransport.__init__(self, ClientMachine.name, transport, self.now)
        self._star = star
        self._last: _SimulatedStream | None = None

    def dial(self) -> Stream:
        serial = self._last.address.serial + 1 if self._last else 0
        address = StreamAddress(self.host, self.number, serial, self.transport)
        self._last = _SimulatedStream(self._star, self, address)
        return self._last

    def receive(self) -> list[bytes]:
        return StreamTransport.receive(self)

    def take(self, packet: bytes, address: Any) -> None:
        """From the server."""
        if self._last and self._last.address == address and self.frozen_until < math.inf:
            self._last.down.post(framed([packet]), self._events.now)


class _SimulatedStream:
    """Opens after a round trip. If the link is rebound, it breaks, and loses what it holds."""

    def __init__(self, star: Star, machine: Machine, address: StreamAddress) -> None:
        link = self._link = machine.link
        self.address = address
        self.down = StreamPipe(machine.down, link.down, link.up)
        self._up = StreamPipe(machine.up, link.up, link.down)
        self._star, self._events = star, star.events
        self._rebinds = link.rebinds
        self._opens_at = star.events.now + link.rtt
        self._deframer = Deframer()
        self._wakes_at = math.inf
        self._closed = False

    @property
    def is_open(self) -> bool:
        return self._events.now >= self._opens_at

    def read(self) -> bytes:
        if self._link.rebinds != self._rebinds:
            raise Disconnected(Cause.CLOSED, "connection reset")
        return b"".join(self.down.collect(self._events.now))

    def write(self, data: bytes) -> None:
        self._up.post(data, self._events.now)
        self._wake()

    def close(self) -> None:
        self._closed = True

    def _wake(self) -> None:
        if (time := self._up.next_time) < self._wakes_at:
            self._wakes_at = time
            self._events.schedule(time, DATAGRAM, self._deliver)

    def _deliver(self) -> None:
        if self._closed or self._link.rebinds != self._rebinds:
            return
        for packet in self._deframer.feed(b"".join(self._up.collect(self._events.now))):
            self._star.deliver(packet, self.address)
        if self._wakes_at <= self._events.now + 1e-9:
            self._wakes_at = math.inf
        self._wake()
