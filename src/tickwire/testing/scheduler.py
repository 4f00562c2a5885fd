"""Virtual time.

Things that fall due at the same instant happen in this order: datagrams reach a server, the server
ticks, and clients or peers run their frames in the order in which they joined.
"""

import heapq
import itertools
import random
from collections.abc import Callable
from typing import Any

from tickwire.net.game_lock import game_lock
from tickwire.testing.link import Link
from tickwire.testing.pipes import LinkPipe, Mailbox

DATAGRAM, SERVER, FRAME = range(3)
_INSTANT = 1e-9


class Scheduler:
    def __init__(self) -> None:
        self.now = 0.0
        self._heap: list[tuple[int, int, int, float, Callable[[], None]]] = []
        self._order = itertools.count()

    def schedule(self, time: float, rank: int, action: Callable[[], None]) -> None:
        heapq.heappush(self._heap, (round(time / _INSTANT), rank, next(self._order), time, action))

    def run_next(self, end: float) -> bool:
        """False, with the time moved to `end`, if nothing is due by then."""
        if not self._heap or self._heap[0][3] > end + _INSTANT:
            self.now = max(self.now, end)
            return False
        *_, time, action = heapq.heappop(self._heap)
        self.now = max(self.now, time)
        with game_lock:
            action()
        return True


class Machine:
    """Where one client or peer runs."""

    def __init__(
        self, events: Scheduler, host: str, number: int, link: Link, rng: random.Random
    ) -> None:
        self.link = link
        self.host, self.number = host, number
        self.down, self.up = (
            LinkPipe(link.down, rng, events.now),
            LinkPipe(link.up, rng, events.now),
        )
        self.mailbox = Mailbox()
        self.frozen_until = 0.0
        self.finish: Callable[[], bool] | None = None
        self._events = events

    def now(self) -> float:
        return self._events.now

    def receive(self) -> list[Any]:
        return self.mailbox.collect(self._events.now)

    def close(self, finish: Callable[[], bool]) -> None:
        self.finish = finish
