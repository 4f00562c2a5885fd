"""Values that are too long to ride in a snapshot.

Such a value goes as a reliable message, a *parcel*, and snapshots name it only once it has been
acknowledged. Until then they go on showing the value before it, and a new entity is held back, so
a client never sees half of anything. One parcel a field is on its way at a time, as a patch on the
one before: a value that changes faster than the link can carry skips versions.
"""

from dataclasses import dataclass

import numpy as np

from tickwire.codec.buffers import Malformed, Reader
from tickwire.codec.delta import MAX_INLINE, Parcel
from tickwire.codec.lanes import Layout, State
from tickwire.replication.messages import Topic, begin
from tickwire.transport.channels import MAX_MESSAGE, PIECE_BYTES, Delivery, Message
from tickwire.transport.connection import Connection

_WORST_LANE_BYTES = 11
_BACKLOG_SHARE = 16 << 20
"""Parcels wait while this much is queued, so that they cannot overflow the connection."""


def inline_limit(layout: Layout) -> int:
    """The longest value that rides in a snapshot, such that a whole state fits in a packet."""
    room = PIECE_BYTES - _WORST_LANE_BYTES * len(layout.lanes)
    return min(room // max(len(layout.blobs), 1), MAX_INLINE)


@dataclass(slots=True)
class _Field:
    shown: bytes | None
    """What snapshots say."""
    last: Parcel | None = None
    """The latest parcel sent."""
    message: Message | None = None
    """Its message, until that is delivered."""
    overtaken: bool = False
    """Whether a short value has been shown since."""


class ParcelSender:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._entities: dict[int, dict[int, _Field]] = {}
        self._leaving: set[int] = set()
        self._count = 0

    def substitute(
        self, id: int, layout: Layout, wanted: State, shown: State
    ) -> tuple[State, bool]:
        """The state that can be sent now, if any, and whether that is all of `wanted`."""
        limit = inline_limit(layout)
        if id not in self._entities and all(len(wanted[at]) <= limit for at in layout.blobs):
            return wanted, True
        self._leaving.discard(id)
        fields = self._entities.setdefault(id, {})
        items, complete = list(wanted), True
        for at in layout.blobs:
            field = fields.setdefault(at, _Field(shown[at] if shown else None))
            if len(wanted[at]) <= limit:
                field.shown, field.overtaken = wanted[at], True
            else:
                complete &= self._deliver(id, at, field, wanted[at])
            items[at] = field.shown
        return () if None in items else tuple(items), complete

    def _deliver(self, id: int, lane: int, field: _Field, value: bytes) -> bool:
        if field.message:
            if not field.message.delivered:
                return False
            field.message = None
            if not field.overtaken:
                field.shown = field.last
        if field.last == value:
            field.shown = field.last
            return True
        if self._connection.backlog < _BACKLOG_SHARE:
            self._count += 1
            head, tail = _common_ends(field.last or b"", value)
            writer = begin(Topic.PARCEL)
            for number in (id, self._count, lane, head, tail):
                writer.natural(number)
            writer.raw(value[head : len(value) - tail])
            field.message = self._connection.send(writer.finish(), Delivery.UNORDERED)
            field.last, field.overtaken = Parcel(value), False
            field.last.number = self._count
        return False

    def release(self, id: int) -> None:
        """The client has heard that this entity is gone."""
        if id in self._entities:
            self._leaving.add(id)

    def flush(self) -> None:
        for id in sorted(self._leaving):
            if all(not f.message or f.message.delivered for f in self._entities[id].values()):
                self._leaving.remove(id)
                last = max(f.last.number if f.last else 0 for f in self._entities.pop(id).values())
                writer = begin(Topic.PARCEL)
                writer.natural(id)
                writer.natural(last)
                self._connection.send(writer.finish(), Delivery.UNORDERED)


class ParcelReceiver:
    def __init__(self) -> None:
        self.by_number: dict[int, bytes] = {}
        self._numbers: dict[int, dict[int, list[int]]] = {}

    def read(self, reader: Reader) -> None:
        id, number = reader.natural(), reader.natural()
        lanes = self._numbers.setdefault(id, {})
        if not reader.left():
            for numbers in lanes.values():
                self._forget(numbers, number)
            if not any(lanes.values()):
                del self._numbers[id]
            return
        numbers = lanes.setdefault(reader.natural(), [])
        old = self.by_number.get(numbers[-1], b"") if numbers else b""
        head = reader.below(len(old) + 1)
        tail = reader.below(len(old) - head + 1)
        if head + tail + reader.left() > MAX_MESSAGE:
            raise Malformed("a parcel is too long")
        self.by_number[number] = old[:head] + reader.rest() + old[len(old) - tail :]
        numbers.append(number)
        if len(numbers) > 2:
            # Snapshots name the one before this until this one is acknowledged, and none older.
            self._forget(numbers, numbers[-3])

    def _forget(self, numbers: list[int], up_to: int) -> None:
        while numbers and numbers[0] <= up_to:
            self.by_number.pop(numbers.pop(0), None)


def _common_ends(old: bytes, new: bytes) -> tuple[int, int]:
    def agreeing(a: bytes, b: bytes) -> int:
        size = min(len(a), len(b))
        differs = np.frombuffer(a, np.uint8, size) != np.frombuffer(b, np.uint8, size)
        return int(differs.argmax()) if differs.any() else size

    head = agreeing(old, new)
    return head, agreeing(old[head:][::-1], new[head:][::-1])
