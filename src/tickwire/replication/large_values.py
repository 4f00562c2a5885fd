"""Changes to fields that are too long to go in a snapshot.

A snapshot carries each blob as a patch on one that the client is known to have. Where that patch
would be too long, the new blob goes as a reliable message, called a *large value*, and snapshots
patch that once it has been acknowledged. Until then the entity is *held*: none of its fields is
sent, so a client never sees half of a tick.

An entity has one set of large values on its way at a time. If it has changed too much again by
when they arrive, it would be held for ever. So then it is sent *late*: the fields that glide are as
they are now, and all the others are as they were when those large values were sent.
"""

from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from tickwire.codec.blob_delta import MAX_PATCH_BYTES, BlobCoder, LargeValue
from tickwire.codec.buffers import naturals
from tickwire.codec.lanes import Layout, State
from tickwire.codec.rope import Blob
from tickwire.game.schema.shape import OWNER, spliced
from tickwire.replication.backpressure import LARGE, Backpressure
from tickwire.replication.byte_meter import ByteMeter
from tickwire.replication.compression import may_compress
from tickwire.replication.messages import MessageType
from tickwire.transport import channels
from tickwire.transport.channels import Delivery, Message
from tickwire.transport.connection import Connection

MAX_SHARED = 255
"""A state whose blobs are no longer than this, in bytes, suits any client as it is."""
_WORST_LANE_BYTES = 11
_SEED_BYTES = 16
_BACKLOG_SHARE, _NEARLY_FULL = 16 << 20, 56 << 20
"""A message of `LARGE` bytes or more waits while the first is queued; any waits past the second."""
_LONGEST_COPIED = 1 << 20
"""A client copies a str or bytes to patch it, and a snapshot's patch comes many times."""


def _room(layout: Layout) -> int:
    """The bytes that a state's blobs can take, such that the whole state fits in a packet."""
    return channels.PIECE_BYTES - _SEED_BYTES - _WORST_LANE_BYTES * len(layout.lanes)


def inline_limit(layout: Layout) -> int:
    """The length up to which blobs fit in a snapshot, whatever the client already has."""
    return min(_room(layout) // max(len(layout.blobs), 1), MAX_SHARED)


class Baseline(NamedTuple):
    """What a record would be coded against in this snapshot."""

    state: State
    tick: int


NO_BASELINE = Baseline((), -1)


class Sendable(NamedTuple):
    """A state that fits in a snapshot. It is empty if the entity is held."""

    state: State
    sources: dict[int, LargeValue]
    """By lane, the large values that its patches start from."""
    as_of: int
    """The tick of the fields that do not glide."""


@dataclass(slots=True)
class _Transfer:
    """The large values of one entity, for one client."""

    sent: dict[int, LargeValue] = field(default_factory=dict)
    """By lane, the latest one. The next is sent as a patch on it."""
    usable: dict[int, tuple[LargeValue, int]] = field(default_factory=dict)
    """By lane, the latest that has been delivered, and the tick at which that became known."""
    messages: list[Message] = field(default_factory=list)
    awaited: Baseline = NO_BASELINE
    """The state for which `messages` are on their way."""
    delivered: Baseline = NO_BASELINE

    def is_idle(self, tick: int) -> bool:
        if self.messages and all(message.delivered for message in self.messages):
            news = [at for at, v in self.sent.items() if self.usable.get(at, [0])[0] is not v]
            self.usable |= {at: (self.sent[at], tick) for at in news}
            self.messages, self.delivered, self.awaited = [], self.awaited, NO_BASELINE
        return not self.messages


class LargeValueSender:
    """Delivers large values to one client, and tells it when it can forget them."""

    def __init__(
        self, connection: Connection, blobs: BlobCoder, meter: ByteMeter, backpressure: Backpressure
    ) -> None:
        self._connection, self._meter, self._backpressure = connection, meter, backpressure
        self._blobs = blobs
        self._transfers: dict[int, _Transfer] = {}
        self.leaving: Final[set[int]] = set()
        """The ids of the entities whose values are to be freed. `flush` has no other work."""
        self._count = 0

    def sendable(
        self, captured: Any, wanted: State, base: Baseline, tick: int, shown_at: int
    ) -> Sendable:
        """What can be sent of a state now. If that is not all, its large values are started.

        The result is never as of a tick before `shown_at`.
        """
        self.leaving.discard(captured.id)
        shape, transfer = captured.traits.shape, self._transfers.get(captured.id) or _Transfer()
        is_idle = transfer.is_idle(tick)
        sources, missing = self._plan(shape.layout, wanted, base, transfer)
        if not missing:
            return Sendable(wanted, sources, tick)
        if is_idle and self._send(captured, {at: wanted[at] for at in missing}):
            self._transfers[captured.id].awaited = Baseline(wanted, tick)
        # A state that was made for another owner has the wrong fields hidden.
        if transfer.delivered.tick >= shown_at and transfer.delivered.state[OWNER] == wanted[OWNER]:
            late = spliced(wanted, transfer.delivered.state, shape.stepped_lanes)
            sources, missing = self._plan(shape.layout, late, base, transfer)
            if not missing:
                return Sendable(late, sources, transfer.delivered.tick)
        return Sendable((), {}, shown_at)

    def is_idle(self, id: int, tick: int) -> bool:
        """Whether none of this entity's large values is on its way."""
        return id not in self._transfers or self._transfers[id].is_idle(tick)

    def prefetch(self, captured: Any, lane: int, blob: Blob, tick: int) -> bool:
        """Send a value that snapshots will soon be near to. Returns whether there was room."""
        return self.is_idle(captured.id, tick) and self._send(captured, {lane: blob})

    def _plan(
        self, layout: Layout, state: State, base: Baseline, transfer: _Transfer
    ) -> tuple[dict[int, LargeValue], list[int]]:
        """The large values that a state's patches start from, and the lanes that do not fit."""
        sources: dict[int, LargeValue] = {}
        sizes, missing = [], []
        for at in layout.blobs:
            lane: Any = layout.lanes[at]
            before = base.state[at] if base.state else lane.format.blank
            if state[at] is before or state[at] == before:
                continue
            starts: list[LargeValue | None] = [None]
            if at in transfer.usable:
                large, since = transfer.usable[at]
                starts.insert(since <= base.tick, large)
            for start in starts:
                if bits := self._bits(before if start is None else start.blob, state[at]):
                    sources |= {} if start is None else {at: start}
                    sizes.append((bits, at))
                    break
            else:
                missing.append(at)
        room = 8 * _room(layout)
        for bits, at in sorted(sizes):
            if (room := room - bits) < 0:
                missing.append(at)
        return sources, missing

    def _bits(self, old: Blob, new: Blob) -> int:
        """The size of a patch, or 0 if it cannot go in a snapshot."""
        if type(new) is bytes and len(new) > _LONGEST_COPIED and old != new:
            return 0
        bits = self._blobs.patch(old, new).bits
        return bits if bits <= 8 * MAX_PATCH_BYTES else 0

    def _send(self, captured: Any, blobs: dict[int, Blob]) -> bool:
        transfer = self._transfers.get(captured.id) or _Transfer()
        numbered = list(enumerate(blobs.items(), self._count + 1))
        messages = [self._message(captured, transfer, n, *each) for n, each in numbered]
        size = max(map(len, messages))
        if self._connection.backlog >= (_BACKLOG_SHARE if size >= LARGE else _NEARLY_FULL):
            return False
        if not self._backpressure.admits_large_value(size):
            return False
        for (number, (lane, blob)), data in zip(numbered, messages, strict=True):
            if transfer.messages and self._connection.backlog + len(data) > _NEARLY_FULL:
                break  # The entity stays held, and the rest are sent when these have arrived.
            if message := self._connection.send(data, Delivery.UNORDERED):
                transfer.messages.append(message)
            transfer.sent[lane], self._count = LargeValue(number, None, blob), number
            self._meter.note_large_value(captured.type, lane, len(data))
        self._transfers[captured.id] = transfer
        return True

    def _message(
        self, captured: Any, transfer: _Transfer, number: int, lane: int, blob: Blob
    ) -> bytes:
        shape, last = captured.traits.shape, transfer.sent.get(lane)
        field = next(each for each in shape.sent if lane in shape.lanes_of[each.name])
        public = field.audience == "all" and not captured.traits.can_hide
        old = last.blob if last else field.kind.blank
        body = captured.patch_body(lane, old, blob, may_compress(field.kind, public=public))
        header = captured.id, number, captured.type, lane, last.number if last else 0
        message: bytes = body.after(naturals(MessageType.LARGE_VALUE, *header))
        return message

    def release(self, id: int) -> None:
        """Note that the client knows this entity to be gone, so `flush` can free its values."""
        if id in self._transfers:
            self.leaving.add(id)

    def flush(self, tick: int) -> None:
        for id in sorted(self.leaving):
            if self._transfers[id].is_idle(tick):
                self.leaving.remove(id)
                last = max(value.number for value in self._transfers.pop(id).sent.values())
                message = naturals(MessageType.LARGE_VALUE, id, last)
                self._connection.send(message, Delivery.UNORDERED)
