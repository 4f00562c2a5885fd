"""The packets between players: how the sender stands, and a run of items for each stream.

A stream has one item for each tick. Every packet repeats all that has not been acknowledged, so a
loss costs only the time until the next one. A long item goes as a reliable message.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.history import MAX_TICK
from tickwire.p2p.turns import MAX_TURN_BYTES

LONG = 200
"""Bytes of the longest item that rides in a packet."""
_MOST_ITEMS, _MOST_BYTES = 16_384, 32 << 20
"""The most that may wait in one incoming stream."""
_ROOM = 550
"""The bytes that one run may take, so that two fit in a packet."""
_SAME, _SKIPPED, _SIZED = range(3)
_EIGHTHS = 8


class PeerStatus(NamedTuple):
    """A player's progress and clock, which begin each of its packets."""

    confirmed: int = 0
    checksum: int = 0
    time: float = 0.0
    """Its clock, in ticks."""
    lead: float = 0.0
    """How far it finds its clock to be ahead of the time in our packets."""
    delay: int = 0
    """The ticks of input delay that its links need."""

    def write(self, writer: Writer) -> None:
        writer.natural(self.confirmed)
        writer.fixed(self.checksum, 4)
        writer.integer(round((self.time - self.confirmed) * _EIGHTHS))
        writer.integer(round(self.lead * _EIGHTHS))
        writer.natural(self.delay)

    @classmethod
    def read(cls, reader: Reader) -> "PeerStatus":
        confirmed, checksum = reader.below(MAX_TICK), reader.fixed(4)
        time, lead = confirmed + reader.integer() / _EIGHTHS, reader.integer() / _EIGHTHS
        return cls(confirmed, checksum, time, lead, reader.natural())


class IncomingStream:
    """The turns, or the commitments, that have come from one player and are not yet used."""

    def __init__(self) -> None:
        self.items: dict[int, bytes] = {}
        self._floor = self._bytes = 0

    def put(self, tick: int, item: bytes) -> None:
        if tick > self._floor and tick not in self.items:
            self.items[tick] = item
            self._bytes += len(item)
            if len(self.items) > _MOST_ITEMS or self._bytes > _MOST_BYTES:
                raise Malformed("its turns are too far ahead")

    def discard_through(self, tick: int) -> None:
        if tick > self._floor:
            self._floor = tick
            for at in [at for at in self.items if at <= tick]:
                self._bytes -= len(self.items.pop(at))


def write_run(
    writer: Writer, base: int, first: int, items: Mapping[int, bytes], *, whole: bool
) -> int:
    """Write the items from the tick `first` on, as many as fit in a packet unless `whole`. Returns
    the last tick written."""
    body, tick, before = Writer(), first, None
    while tick in items and (whole or len(body.data) < _ROOM - LONG):
        item = items[tick]
        if len(item) > LONG and not whole:
            body.byte(_SKIPPED)
        elif item == before:
            body.byte(_SAME)
        else:
            body.natural(_SIZED + len(item))
            body.raw(before := item)
        tick += 1
    writer.natural(tick - first)
    if tick > first:
        writer.integer(first - base)
        writer.raw(body.finish())
    return tick - 1


def read_run(reader: Reader, base: int) -> list[tuple[int, bytes]]:
    found: list[tuple[int, bytes]] = []
    count = reader.below(min(reader.left(), _MOST_ITEMS) + 1)
    first = base + reader.integer() if count else 0
    for tick in range(first, first + count):
        code = reader.below(_SIZED + MAX_TURN_BYTES + 1)
        if code >= _SIZED:
            found.append((tick, reader.raw(code - _SIZED)))
        elif code == _SAME and found:
            found.append((tick, found[-1][1]))
        elif code == _SAME:
            raise Malformed("a run starts by repeating")
    return found


def read_runs(reader: Reader, base: int, incoming: Sequence[IncomingStream]) -> None:
    """Read one run into each stream, until the data ends."""
    for stream in incoming:
        for tick, item in read_run(reader, base) if reader.left() else ():
            stream.put(tick, item)
