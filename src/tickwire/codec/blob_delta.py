"""Codes a blob inside a snapshot: as unchanged, or as a patch.

The patch is on the blob that the baseline has, on its type's blank if there is no baseline, or on a
*large value*: a blob that was too long for a snapshot, and has come as a reliable message.
"""

from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.codec.entropy import NUMBER_SLOTS, RangeCoder
from tickwire.codec.patch import CONTEXTS, Patch, PatchCache, read_patch
from tickwire.codec.rope import Blob

MAX_PATCH_BYTES = 640
"""The longest patch that travels in a snapshot. It is repeated until it is acknowledged."""
_CHANGED, _ON_LARGE_VALUE, _NUMBERS = range(3)
BLOB_SLOTS = _NUMBERS + CONTEXTS * NUMBER_SLOTS
_MOST_READ = 8 * MAX_PATCH_BYTES
"""A model can make numbers nearly free, so a reader limits how many a patch has."""


class LargeValue(NamedTuple):
    """A blob that both ends hold, apart from any snapshot."""

    number: int
    """What snapshots call it. Each connection numbers its large values in the order sent."""
    format: Any
    blob: Blob


class MissingLargeValue(Exception):
    """A late packet names a large value that has since been replaced."""


class BlobCoder:
    """Writes or reads the blobs of one snapshot after another."""

    def __init__(self) -> None:
        self.large_values: dict[int, LargeValue] = {}
        """A reader's are all that have arrived, by number. A writer's are by lane, and are those
        that the present record's patches start from."""
        self.patches = PatchCache()
        self._left = 0

    def patch(self, old: Blob, new: Blob) -> Patch:
        """The patch that `write` uses. It may be too long for a snapshot."""
        return self.patches.between(old, new, 8 * MAX_PATCH_BYTES)

    def write_unchanged(self, coder: RangeCoder, slot: int) -> int:
        coder.bit(slot + _CHANGED, 0)
        return 0

    def write(self, coder: RangeCoder, slot: int, lane: int, before: Blob, blob: Blob) -> int:
        if not coder.bit(slot + _CHANGED, blob is not before and blob != before):
            return 0
        if coder.bit(slot + _ON_LARGE_VALUE, lane in self.large_values):
            coder.plain(self.large_values[lane].number)
            before = self.large_values[lane].blob
        for step in self.patch(before, blob).steps:
            if type(step) is tuple:
                coder.number(slot + _NUMBERS + step[0] * NUMBER_SLOTS, step[1])
            else:
                for byte in bytes(step):
                    coder.bits(8, byte)
        return 0

    def read(self, coder: RangeCoder, slot: int, format: Any, before: Blob) -> Blob:
        """The blob is checked now, since it is next decoded in game code, which must not fail."""
        if not coder.bit(slot + _CHANGED, 0):
            if not before:
                raise Malformed("a new entity lacks a value")
            return before
        if coder.bit(slot + _ON_LARGE_VALUE, 0):
            if (large := self.large_values.get(coder.plain(0))) is None:
                raise MissingLargeValue
            if large.format is not format:
                raise Malformed("a large value is of another field")
            before = large.blob
        self._coder, self._slot, self._left = coder, slot + _NUMBERS, _MOST_READ
        return read_patch(self, format, before)

    def number(self, context: int) -> int:
        """This and `raw` are what `read_patch` reads with."""
        self._spend(1)
        return self._coder.number(self._slot + context * NUMBER_SLOTS, 0)

    def raw(self, count: int) -> bytes:
        self._spend(count)
        return bytes([self._coder.bits(8, 0) for _ in range(count)])

    def _spend(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise Malformed("a patch is too long for a snapshot")
