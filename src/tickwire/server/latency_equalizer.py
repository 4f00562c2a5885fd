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


class DelayLine:
    """Holds datagrams that go one way. They leave in order, and a duplicate is not kept."""

    def __init__(self) -> None:
        self._items: deque[tuple[float, bytes, Any]] = deque()
        self._held: set[bytes] = set()

    @property
    def next_release(self) -> float:
        return self._items[0][0] if self._items else float("inf")

    def add(self, datagram: bytes, address: Any, until: float) -> None:
        if datagram not in self._held and len(self._held) < _MOST_HELD:
            self._held.add(datagram)
            self._items.append((until, datagram, address))

    def release(self, now: float) -> list[tuple[bytes, Any]]:
        due = []
        while self._items and self._items[0][0] <= now + 1e-9:
            due.append(self._items.popleft()[1:])
            self._held.remove(due[-1][0])
        return due


class AddedDelay:
    """The delay that is added to one client's round trip, and its two delay lines."""

    def __init__(self) -> None:
        self.delay = 0.0
        self.buffers = 0.0
        self.incoming, self.outgoing = DelayLine(), DelayLine()

    @property
    def next_release(self) -> float:
        return min(self.incoming.next_release, self.outgoing.next_release)

    def until(self, now: float) -> float:
        return now + self.delay / 2


def even_out(players: Sequence[tuple[AddedDelay, float, float]], cap: float, dt: float) -> None:
    """One tick's adjustment. Each player comes with their RTT and their time from tick to input."""
    for added, rtt, whole in players:
        added.buffers += (whole - rtt - added.buffers) * dt / _BUFFER_SECONDS
    slowest = max((rtt + added.buffers - added.delay for added, rtt, _ in players), default=0.0)
    for added, rtt, _ in players:
        change = (slowest - rtt - added.buffers) * min(dt / _SETTLING_SECONDS, 0.3)
        added.delay = min(max(added.delay + change, 0.0), cap)
