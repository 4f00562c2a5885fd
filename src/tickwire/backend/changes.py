"""Keeps a backend's copy of one of a server's tables up to date, by sending only what changes.

Each heartbeat carries one numbered `Changes`. The backend applies it only if it has applied the one
before, and otherwise asks for a resync. A resync sends the whole table in the order of its keys,
one range at a time, so no heartbeat is too large and no row that stays is ever missing.
"""

from collections.abc import Collection, Mapping
from typing import Annotated, Generic, TypeVar

from pydantic import Field, StringConstraints

from tickwire.backend.models import LARGEST_NUMBER, RequestModel

T = TypeVar("T")

MOST_CHANGES = 400
RowKey = Annotated[str, StringConstraints(max_length=128, pattern=r"^[^\x00]*$")]


class KeyRange(RequestModel):
    """The keys from `start` up to, but not including, `stop`. With no `stop`, all the rest."""

    start: RowKey = ""
    stop: RowKey | None = None

    def __contains__(self, key: str) -> bool:
        return self.start <= key and (self.stop is None or key < self.stop)


class Changes(RequestModel, Generic[T]):
    """What has changed in a table since the heartbeat before."""

    sequence: Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]
    changed: Annotated[dict[RowKey, T], Field(max_length=MOST_CHANGES)] = {}
    removed: Annotated[list[RowKey], Field(max_length=MOST_CHANGES)] = []
    resync: KeyRange | None = None
    """If set, `changed` has every row in this range, and any other in it is to be removed."""
    more: bool = False
    """Whether further changes did not fit, and follow at once."""

    def follows(self, sequence: int) -> bool:
        """Whether this applies to a copy whose last changes had that number, or 0 for none."""
        if self.resync and not self.resync.start:
            return self.sequence > sequence
        return self.sequence == sequence + 1 and sequence > 0

    def removed_from(self, stored: Collection[str]) -> list[str]:
        """Which of a copy's keys to remove. Only a resync needs `stored` to be all of them."""
        named, span = set(self.removed), self.resync
        dropped = (key for key in stored if key in named or (span is not None and key in span))
        return sorted(key for key in dropped if key not in self.changed)


class ChangeTracker(Generic[T]):
    """A server's side of one table. It remembers what the backend has been sent."""

    def __init__(self, model: type[Changes[T]], at_once: int = MOST_CHANGES) -> None:
        """Lower `at_once` for large rows, since a request's size is limited."""
        self._model, self._at_once = model, at_once
        self._sent: dict[str, T] = {}
        self._sequence = 0
        self._resync_from: str | None = ""

    def is_behind(self, rows: Mapping[str, T]) -> bool:
        return self._resync_from is not None or rows != self._sent

    def take(self, rows: Mapping[str, T]) -> Changes[T]:
        """The next changes to send. Call `resync` unless the backend then applies them."""
        self._sequence += 1
        if self._resync_from is not None:
            return self._next_range(rows, self._resync_from)
        sent, most = self._sent, self._at_once
        new = [key for key, row in rows.items() if key not in sent or sent[key] != row]
        old = [key for key in sent if key not in rows]
        changed, removed = {key: rows[key] for key in new[:most]}, old[:most]
        sent.update(changed)
        for key in removed:
            del sent[key]
        more = max(len(new), len(old)) > most
        return self._model(sequence=self._sequence, changed=changed, removed=removed, more=more)

    def _next_range(self, rows: Mapping[str, T], start: str) -> Changes[T]:
        keys = sorted(key for key in rows if key >= start)
        changed = {key: rows[key] for key in keys[: self._at_once]}
        self._sent.update(changed)
        stop = self._resync_from = keys[self._at_once] if len(keys) > self._at_once else None
        span = KeyRange(start=start, stop=stop)
        more = self.is_behind(rows)
        return self._model(sequence=self._sequence, changed=changed, resync=span, more=more)

    def resync(self) -> None:
        """Begin again with the whole table, since it is not known what the backend has."""
        self._sent, self._resync_from = {}, ""
