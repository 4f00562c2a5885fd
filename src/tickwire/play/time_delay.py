"""Evens out latency by holding back the datagrams of near players, half of the time each way.

Holding whole datagrams keeps inputs, snapshots and calls in step with one another, and the client's
clocks adapt as they would to a longer link. What is evened is the whole way round, from a tick to
the tick of the input that answers it: the RTT, plus the buffers that the link makes a client keep.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

_SETTLING_SECONDS = 1.0
_BUFFER_SECONDS = 6.0
"""Buffers are averaged for this long, because they also swell while a delay is being changed."""
_MOST_HELD = 8192


class Hold:
    """For one client."""

    def __init__(self) -> None:
        self.delay = 0.0
        self.buffers = 0.0
        self.incoming: deque[tuple[float, Any]] = deque(maxlen=_MOST_HELD)
        self.outgoing: deque[tuple[float, Any]] = deque(maxlen=_MOST_HELD)

    @property
    def next_release(self) -> float:
        return min((q[0][0] for q in (self.incoming, self.outgoing) if q), default=float("inf"))

    def add(self, queue: deque[tuple[float, Any]], item: Any, now: float) -> None:
        queue.append((now + self.delay / 2, item))

    def release(self, queue: deque[tuple[float, Any]], now: float) -> list[Any]:
        due = []
        while queue and queue[0][0] <= now + 1e-9:
            due.append(queue.popleft()[1])
        return due


def even_out(players: Sequence[tuple[Hold, float, float]], cap: float, dt: float) -> None:
    """One tick's adjustment. Each player comes with their RTT and their whole way round."""
    for hold, rtt, whole in players:
        hold.buffers += (whole - rtt - hold.buffers) * dt / _BUFFER_SECONDS
    slowest = max((rtt + hold.buffers - hold.delay for hold, rtt, _ in players), default=0.0)
    for hold, rtt, _ in players:
        change = (slowest - rtt - hold.buffers) * min(dt / _SETTLING_SECONDS, 0.3)
        hold.delay = min(max(hold.delay + change, 0.0), cap)
