"""What one direction of a link does to each packet."""

import heapq
import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tickwire.mesh.switchboard import Datagrams, Socket
from tickwire.play.line import Port
from tickwire.testing.traces import CapacityTrace, DelayTrace
from tickwire.transport.packets import IP_AND_UDP_BYTES

_RANGES = {
    "delay": (0, 3600),
    "jitter": (0, 3600),
    "loss": (0, 1),
    "burst": (1, math.inf),
    "duplicate": (0, 1),
    "rate": (1, math.inf),
    "queue": (0, math.inf),
    "mtu": (0, math.inf),
}


@dataclass(slots=True)
class Direction:
    delay: float = 0.0
    """Seconds, one way."""
    jitter: float = 0.0
    """Each packet's delay varies by up to this much either way, which can reorder them."""
    loss: float = 0.0
    burst: float = 1.0
    """The average number of packets lost in a row. At 1, losses are independent."""
    duplicate: float = 0.0
    """The share of packets that arrive twice."""
    rate: float = math.inf
    """Bits a second."""
    queue: float = 1.0
    """A packet that would wait longer than this many seconds for `rate` is dropped."""
    mtu: float = math.inf
    """Longer packets, counting IP and UDP, are dropped."""
    trace: DelayTrace | CapacityTrace | None = None
    bytes: int = 0
    last_delay: float = 0.0
    """Of the last packet that got through, before jitter."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            low, high = _RANGES[name]
            raise ValueError(f"a link's {name} must be from {low} to {high}, not {value}")
        object.__setattr__(self, name, value)


class Pipe:
    def __init__(self, settings: Direction, rng: random.Random, now: float) -> None:
        self._settings = settings
        self._rng = rng
        self._began = now
        self._losing = False
        self._busy_until = now
        self._trace_used = 0

    def arrivals(self, datagram: bytes, now: float, spared: bool = False) -> list[float]:
        """When a datagram that is sent now arrives: never, once or twice. If `spared`, chance does
        not lose it.
        """
        link, rng = self._settings, self._rng
        size = len(datagram) + IP_AND_UDP_BYTES
        link.bytes += size
        if size > link.mtu or (left := self._leave_queue(size, now)) is None:
            return []
        if not spared and self._is_lost():
            return []
        link.last_delay = left - now + link.delay
        copies = 2 if link.duplicate and rng.random() < link.duplicate else 1
        return [left + max(link.delay + rng.uniform(-1, 1) * link.jitter, 0) for _ in range(copies)]

    def _is_lost(self) -> bool:
        loss, burst = self._settings.loss, self._settings.burst
        if burst > 1 and 0 < loss < 1:
            # Gilbert's model: a burst ends with chance 1 / burst, and begins often enough.
            loss = 1 - 1 / burst if self._losing else loss / (1 - loss) / burst
        self._losing = self._rng.random() < loss
        return self._losing

    def _leave_queue(self, size: int, now: float) -> float | None:
        link, used = self._settings, self._trace_used
        left = max(now, self._busy_until) + size * 8 / link.rate
        if isinstance(link.trace, CapacityTrace):
            left, used = link.trace.departure(now - self._began, size, used)
            left = max(left + self._began, now)
        if left - now > link.queue + size * 8 / link.rate:
            return None
        if isinstance(link.trace, DelayTrace):
            left = max(left, now + link.trace.delay(now - self._began))
        self._busy_until, self._trace_used = left, used
        return left


class Mailbox:
    """Datagrams that are on their way."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Any]] = []
        self._order = itertools.count()

    def post(self, datagram: Any, arrivals: list[float]) -> None:
        for time in arrivals:
            heapq.heappush(self._heap, (time, next(self._order), datagram))

    def collect(self, now: float) -> list[Any]:
        found = []
        while self._heap and self._heap[0][0] <= now + 1e-9:
            found.append(heapq.heappop(self._heap)[2])
        return found


class ConditionedPort:
    """A real port, made worse. A delayed packet goes out at the first frame after it is due."""

    def __init__(self, port: Port, up: Direction, down: Direction, rng: random.Random) -> None:
        self.name = port.name
        self._port = port
        self._up, self._down = Pipe(up, rng, port.now()), Pipe(down, rng, port.now())
        self._outgoing, self._incoming = Mailbox(), Mailbox()

    def now(self) -> float:
        return self._port.now()

    def send(self, datagram: bytes) -> None:
        self._outgoing.post(datagram, self._up.arrivals(datagram, self.now()))
        self._flush()

    def receive(self) -> list[bytes]:
        self._flush()
        for datagram in self._port.receive():
            self._incoming.post(datagram, self._down.arrivals(datagram, self.now()))
        return self._incoming.collect(self.now())

    def try_anew(self) -> None:
        self._port.try_anew()

    def close(self, finish: Callable[[], bool]) -> None:
        self._port.close(finish)

    def _flush(self) -> None:
        for datagram in self._outgoing.collect(self.now()):
            self._port.send(datagram)


class ConditionedSocket:
    """The same for a peer, whose datagrams come with addresses."""

    def __init__(self, socket: Socket, up: Direction, down: Direction, rng: random.Random) -> None:
        self.contact, self.now = socket.contact, socket.now
        self.contact_addresses, self.close = socket.contact_addresses, socket.close
        self._socket = socket
        self._up, self._down = Pipe(up, rng, socket.now()), Pipe(down, rng, socket.now())
        self._outgoing, self._incoming = Mailbox(), Mailbox()

    def send(self, datagrams: Datagrams) -> None:
        for each in datagrams:
            self._outgoing.post(each, self._up.arrivals(each[0], self.now()))
        self._socket.send(self._outgoing.collect(self.now()))

    def receive(self) -> Datagrams:
        for each in self._socket.receive():
            self._incoming.post(each, self._down.arrivals(each[0], self.now()))
        return self._incoming.collect(self.now())
