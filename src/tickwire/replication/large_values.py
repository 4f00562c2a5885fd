"""Field values that are too long to go in a snapshot.

Such a *large value* goes as a reliable message, and snapshots refer to it only once it has been
acknowledged. Until then they go on showing the value before it, and a new entity is held back, so a
client never sees half of anything. Each field has one large value on its way at a time, as a patch
on the one before: a field that changes faster than the link can carry skips values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tickwire.codec.buffers import Malformed, Reader, naturals
from tickwire.codec.delta import MAX_INLINE, LargeValue
from tickwire.codec.lanes import Layout, State
from tickwire.game.history import MAX_TICK
from tickwire.replication.backpressure import LARGE, Backpressure
from tickwire.replication.byte_meter import ByteMeter
from tickwire.replication.compression import may_compress
from tickwire.replication.messages import MessageType
from tickwire.transport import channels
from tickwire.transport.channels import BOOKKEEPING_BYTES, Delivery, Message
from tickwire.transport.connection import Connection

_WORST_LANE_BYTES = 11
_SEED_BYTES = 16
_BACKLOG_SHARE, _NEARLY_FULL = 16 << 20, 56 << 20
"""A value of `LARGE` bytes or more waits while the first is queued; any waits past the second."""
_MOST_KEPT = 1 << 30
"""The most bytes that a client keeps. A patch of a few bytes can stand for a value of 16 MiB."""


def inline_limit(layout: Layout) -> int:
    """The longest value that rides in a snapshot, such that a whole state fits in a packet."""
    room = channels.PIECE_BYTES - _SEED_BYTES - _WORST_LANE_BYTES * len(layout.lanes)
    return min(room // max(len(layout.blobs), 1), MAX_INLINE)


@dataclass(slots=True)
class _LargeField:
    """How far one blob field of one entity has been delivered to one client."""

    lane: int
    shown: bytes | None
    """The value that snapshots carry, or None until there is one."""
    shown_at: int = -1
    """The last tick at which that is known to have been the value."""
    last: LargeValue | None = None
    """The latest large value sent."""
    message: Message | None = None
    """Its message, until that is delivered."""
    overtaken: bool = False
    """Whether a short value has been shown since."""


class LargeValueSender:
    """Delivers large values to one client, and tells it when it can forget them."""

    def __init__(
        self, connection: Connection, meter: ByteMeter, backpressure: Backpressure
    ) -> None:
        self._connection, self._meter, self._backpressure = connection, meter, backpressure
        self._entities: dict[int, dict[int, _LargeField]] = {}
        self._leaving: set[int] = set()
        self._count = 0

    def substitute(
        self, captured: Any, wanted: State, shown: State, tick: int
    ) -> tuple[State, int, int]:
        """Start to deliver a state's large values, and put older ones in their place meanwhile.

        Returns the state that can be sent now, if any; a bit for each of its blobs that is behind
        `wanted`; and the tick as of which they were all right.
        """
        id, layout = captured.id, captured.traits.shape.layout
        limit = inline_limit(layout)
        if id not in self._entities and all(len(wanted[at]) <= limit for at in layout.blobs):
            return wanted, 0, tick
        self._leaving.discard(id)
        fields = self._entities.setdefault(id, {})
        items, behind = list(wanted), 0
        for index, at in enumerate(layout.blobs):
            field = fields.setdefault(at, _LargeField(at, shown[at] if shown else None))
            if len(wanted[at]) <= limit:
                field.shown, field.shown_at, field.overtaken = wanted[at], tick, True
            elif not self._deliver(captured, field, wanted[at], tick):
                behind |= 1 << index
            items[at] = field.shown
        as_of = min(field.shown_at for field in fields.values())
        return () if None in items else tuple(items), behind, as_of

    def _deliver(self, captured: Any, field: _LargeField, value: bytes, tick: int) -> bool:
        if field.message:
            if not field.message.delivered:
                return False
            field.message = None
            if field.last is not None and not field.overtaken:
                field.shown, field.shown_at = field.last, field.last.tick
        if field.last == value:
            field.shown, field.shown_at = field.last, tick
            return True
        limit = _BACKLOG_SHARE if len(value) >= LARGE else _NEARLY_FULL
        if self._connection.backlog < limit and self._backpressure.admits_large_value(len(value)):
            self._count += 1
            head, tail = _common_ends(field.last or b"", value)
            header = MessageType.LARGE_VALUE, captured.id, self._count, field.lane, tick, head, tail
            message = self._body(captured, field.lane, value, head, tail).after(naturals(*header))
            field.message = self._connection.send(message, Delivery.UNORDERED)
            self._meter.note_large_value(captured.type, field.lane, len(message))
            field.last, field.overtaken = LargeValue(value), False
            field.last.number, field.last.tick = self._count, tick
        return False

    def _body(self, captured: Any, lane: int, value: bytes, head: int, tail: int) -> Any:
        shape = captured.traits.shape
        field = next(each for each in shape.sent if lane in shape.lanes_of[each.name])
        public = field.audience == "all" and not captured.traits.can_hide
        return captured.patch_body(lane, value, head, tail, may_compress(field.kind, public=public))

    def release(self, id: int) -> None:
        """Note that the client knows this entity to be gone, so `flush` can free its values."""
        if id in self._entities:
            self._leaving.add(id)

    def flush(self) -> None:
        for id in sorted(self._leaving):
            if all(not f.message or f.message.delivered for f in self._entities[id].values()):
                self._leaving.remove(id)
                last = max(f.last.number if f.last else 0 for f in self._entities.pop(id).values())
                message = naturals(MessageType.LARGE_VALUE, id, last)
                self._connection.send(message, Delivery.UNORDERED)


class LargeValueReceiver:
    """Rebuilds large values from patches on a client, and keeps those that snapshots may name."""

    def __init__(self) -> None:
        self.by_number: dict[int, bytes] = {}
        self._numbers: dict[int, dict[int, list[int]]] = {}
        self._kept = 0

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
        tick = reader.below(MAX_TICK)
        head = reader.below(len(old) + 1)
        tail = reader.below(len(old) - head + 1)
        if head + tail + reader.left() > channels.MAX_MESSAGE:
            raise Malformed("a large value is too long")
        self._kept += head + tail + reader.left() + BOOKKEEPING_BYTES
        if self._kept > _MOST_KEPT or number in self.by_number:
            raise Malformed("over 1 GiB of large values, or one sent twice")
        value = LargeValue(old[:head] + reader.rest() + old[len(old) - tail :])
        value.number, value.tick, self.by_number[number] = number, tick, value
        numbers.append(number)
        if len(numbers) > 2:
            # Snapshots name the one before this until this one is acknowledged, and none older.
            self._forget(numbers, numbers[-3])

    def _forget(self, numbers: list[int], up_to: int) -> None:
        while numbers and numbers[0] <= up_to:
            self._kept -= len(self.by_number.pop(numbers.pop(0))) + BOOKKEEPING_BYTES


def _common_ends(old: bytes, new: bytes) -> tuple[int, int]:
    def agreeing(a: bytes, b: bytes) -> int:
        size = min(len(a), len(b))
        differs = np.frombuffer(a, np.uint8, size) != np.frombuffer(b, np.uint8, size)
        return int(differs.argmax()) if differs.any() else size

    head = agreeing(old, new)
    return head, agreeing(old[head:][::-1], new[head:][::-1])
