"""A zone's messages to one other, under one pair of fences.

The bus may lose any. So *items* are numbered, and sent until they are acknowledged.
"""

import math
from collections import deque
from typing import Any

from tickwire.cluster.zones.zone_map import ZoneAssignment
from tickwire.game.json_values import listed, whole

_RESEND_SECONDS = 0.25
_HEARD_SECONDS = 0.5
_MOST_AT_ONCE = 100
_MOST_WAITING = 50_000


class ZoneChannel:
    """A reliable, ordered channel to one other zone, and what that zone last said of itself."""

    def __init__(self, assignment: ZoneAssignment) -> None:
        self.assignment = assignment
        self.unacked: deque[dict[str, Any]] = deque()
        self.ready: frozenset[int] = frozenset()
        """The ids of our players whose standby connections to that zone are ready."""
        self.players: frozenset[int] = frozenset()
        """The ids of that zone's players who are near us."""
        self.mirrored: set[int] = set()
        """The ids of our entities that it has ghosts of."""
        self.lacking: frozenset[int] = frozenset()
        """Those of which it has asked for a whole image."""
        self.has_cells = False
        """Whether it has been sent our part of the game's grids, so that it needs only edits."""
        self.heard_at = self.wanted_at = -math.inf
        self.owes_answer = False
        self.has_more = True
        """For a retired zone, whether it has entities other than players' yet to hand over."""
        self._acked = self._taken = self._sent = 0
        self._progress_at = -math.inf

    def is_alive(self, now: float) -> bool:
        return now - self.heard_at < _HEARD_SECONDS and len(self.unacked) < 4 * _MOST_AT_ONCE

    def is_wanted(self, now: float) -> bool:
        return bool(self.unacked) or now - self.wanted_at < _HEARD_SECONDS

    @property
    def is_behind(self) -> bool:
        return self._sent - self._acked < len(self.unacked)

    def offer(self, item: dict[str, Any]) -> None:
        """Queue an item that may be dropped if the other zone has been silent for long."""
        if len(self.unacked) < _MOST_WAITING:
            self.unacked.append(item)

    def write(self, now: float) -> dict[str, Any]:
        if self._sent == self._acked or now - self._progress_at > _RESEND_SECONDS:
            self._sent, self._progress_at = self._acked, now
        start, self.owes_answer = self._sent - self._acked, False
        end = min(start + _MOST_AT_ONCE, len(self.unacked))
        items, first = [self.unacked[at] for at in range(start, end)], self._sent
        self._sent += len(items)
        return {"first": first, "items": items, "taken": self._taken, "asks": self.is_wanted(now)}

    def read(self, message: dict[str, Any], now: float) -> tuple[list[Any], list[dict[str, Any]]]:
        """Returns the message's new items, and those of ours that it acknowledges."""
        first, items = whole(message["first"]), listed(message["items"])
        taken = whole(message["taken"], 0, self._acked + len(self.unacked))
        self.heard_at, self.owes_answer = now, self.owes_answer or bool(message["asks"])
        arrived = [self.unacked.popleft() for _ in range(taken - self._acked)]
        if arrived:
            self._acked, self._sent, self._progress_at = taken, max(self._sent, taken), now
        new = items[self._taken - first :] if first <= self._taken else []
        self._taken += len(new)
        return new, arrived
