"""What one direction of a link does to each packet."""

import heapq
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass
from typing import Any

from tickwire.testing.traces import CapacityTrace, DelayTrace
from tickwire.transport.packets import IP_AND_UDP_BYTES

_NEXT_SEGMENT = 0.03
"""TCP learns of a loss when a later segment is acknowledged."""
_LEAST_TIMEOUT, _MOST_DOUBLINGS = 0.2, 8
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
    """The settings of one direction of a link."""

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
    """The delay of the last packet that got through, before jitter."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            low, high = _RANGES[name]
            raise ValueError(f"a link's {name} must be from {low} to {high}, not {value}")
        object.__setattr__(self, name, value)


class LinkPipe:
    """Decides when each packet arrives, if it does, by a `Direction`'s settings."""

    def __init__(self, settings: Direction, rng: random.Random, now: float) -> None:
        self.settings = settings
        self._rng = rng
        self._began = now
        self._losing = False
        self._busy_until = now
        self._trace_used = 0

    def arrivals(self, datagram: bytes, now: float, spared: bool = False) -> list[float]:
        """When a datagram that is sent now arrives: never, once or twice. If `spared`, chance does
        not lose it.
        """
        link, rng = self.settings, self._rng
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
        loss, burst = self.settings.loss, self.settings.burst
        if burst > 1 and 0 < loss < 1:
            # Gilbert's model: a burst ends with chance 1 / burst, and begins often enough.
            loss = 1 - 1 / burst if self._losing else loss / (1 - loss) / burst
        self._losing = self._rng.random() < loss
        return self._losing

    def _leave_queue(self, size: int, now: float) -> float | None:
        link, used = self.settings, self._trace_used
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

    @property
    def next_time(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def post(self, datagram: Any, arrivals: list[float]) -> None:
        for time in arrivals:
            heapq.heappush(self._heap, (time, next(self._order), datagram))

    def collect(self, now: float) -> list[Any]:
        found = []
        while self._heap and self._heap[0][0] <= now + 1e-9:
            found.append(heapq.heappop(self._heap)[2])
        return found


@dataclass
class _Segment:
    """Bytes of a stream that are on their way."""

    data: bytes
    time: float
    """When it arrives if it is through, and otherwise when it is next sent."""
    tries: int = 0
    through: bool = False


class StreamPipe:
    """What TCP makes of one direction of a link: it sends again what is lost, and holds back all
    that follows. TCP's congestion window is left out, so under heavy loss a real one does worse.
    """

    def __init__(self, pipe: LinkPipe, back: Direction) -> None:
        """`back` is the other direction, by which TCP's acks return."""
        self._pipe, self._forth, self._back = pipe, pipe.settings, back
        self._segments: deque[_Segment] = deque()

    @property
    def next_time(self) -> float:
        """When `collect` next has something to do."""
        times = [s.time for at, s in enumerate(self._segments) if not (at and s.through)]
        return min(times, default=math.inf)

    def post(self, data: bytes, now: float) -> None:
        self._segments.append(_Segment(data, now))
        self._send(self._segments[-1])

    def collect(self, now: float) -> list[bytes]:
        found, segments = [], self._segments
        for segment in segments:
            while not segment.through and segment.time <= now + 1e-9:
                self._send(segment)
        while segments and segments[0].through and segments[0].time <= now + 1e-9:
            found.append(segments.popleft().data)
        return found

    def clear(self) -> None:
        self._segments.clear()

    def _send(self, segment: _Segment) -> None:
        fitting = int(min(len(segment.data), max(self._forth.mtu - IP_AND_UDP_BYTES, 0)))
        if arrivals := self._pipe.arrivals(segment.data[:fitting], segment.time):
            segment.time, segment.through = arrivals[0], True
            return
        rtt = self._forth.delay + self._back.delay
        timeout = (rtt + _LEAST_TIMEOUT) * 2 ** min(segment.tries - 1, _MOST_DOUBLINGS)
        segment.time += timeout if segment.tries else 1.25 * rtt + _NEXT_SEGMENT
        segment.tries += 1
