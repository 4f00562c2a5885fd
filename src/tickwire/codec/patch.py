"""Patches: the edits from one blob to another, in the form in which they are sent and recorded.

A patch is a series of numbers and of runs of bytes. Each number has a *role*, which is its context
in a snapshot's range coder. In a message or a replay the numbers are varints. In this grammar,
`whole` is a length and that many bytes:

    patch = 0, whole
          | 1 + the number of edits, and for each: gap, removed, added, what is added

`gap` counts the items, or bytes, that are kept since the last edit. In plain bytes, what is added
is bytes. In a rope it is a `patch` for each item that takes the place of another, and then a
`whole` for each of the rest.
"""

import math
from collections.abc import Iterator
from typing import Any, Protocol

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.diff import byte_splices, item_splices
from tickwire.codec.rope import Blob, Rope, Splice

MAX_BLOB_BYTES = (16 << 20) + 8
"""16 MiB, and room for a length. With its header, that still fits in one message."""
_FORM, _LENGTH, _GAP, _REMOVED, _ADDED, _ROLES = range(6)
_DEPTHS = 3
CONTEXTS = _ROLES * _DEPTHS
"""A number's context is its role, and how deep in the value it is, up to a limit."""
_SHORTEST_EDITED = 12
"""An edit to a blob of fewer bytes than this would be no shorter than the blob."""
_LONGEST_TESTED = 4096


class BlobFormat(Protocol):
    """What a patch needs to know of a type, in order to check what it makes."""

    @property
    def blank(self) -> Blob:
        """The blob that a patch starts from when there is no earlier value."""

    def parse(self, data: bytes, exact: bool) -> Blob:
        """The blob with these bytes. Raises `Malformed` if they are not a value of the type."""

    def part(self, rope: Rope, index: int) -> "BlobFormat":
        """The type of one item."""

    def check_items(self, rope: Rope) -> None:
        """Raise `Malformed` if it has too many items."""


class PatchSource(Protocol):
    """Where a patch is read from."""

    def number(self, context: int) -> int: ...
    def raw(self, count: int) -> bytes: ...


class Patch:
    """`steps` holds, in order, each number as a pair with its context, and each run of bytes."""

    __slots__ = ("bits", "steps")

    def __init__(self) -> None:
        self.steps: list[Any] = []
        self.bits = 0
        """The most that it takes in a snapshot that starts from a fresh model."""

    def write(self, writer: Writer) -> None:
        for step in self.steps:
            if type(step) is tuple:
                writer.natural(step[1])
            else:
                writer.raw(bytes(step))

    def _number(self, context: int, value: int) -> None:
        self.steps.append((context, value))
        self.bits += 2 * value.bit_length() + 2

    def _raw(self, data: Any) -> None:
        self.steps.append(data)
        self.bits += 8 * len(data)

    def _whole(self, depth: int, blob: Blob) -> None:
        self._number(depth + _LENGTH, len(blob))
        self._raw(blob)

    def _add(self, depth: int, old: Any, new: Any, most_bits: float) -> None:
        """Add the edits, or the whole of `new` if that is shorter or they pass the limit."""
        steps, bits = len(self.steps), self.bits
        limit = min(most_bits, bits + 8 * len(new))
        splices = _splices(old, new) if 8 * (len(new) - len(old)) < limit - bits else None
        if splices is not None:
            self.steps.append(None)
            if (count := self._edits(depth, old, splices, limit)) is not None:
                self._number(depth + _FORM, count + 1)
                self.steps[steps] = self.steps.pop()
                return
        del self.steps[steps:]
        self.bits = bits
        self._number(depth + _FORM, 0)
        self._whole(depth, new)

    def _edits(self, depth: int, old: Any, splices: Iterator[Splice], limit: float) -> int | None:
        count, kept_from, inner = 0, 0, _deeper(depth)
        for start, stop, items in splices:
            self._number(depth + _GAP, start - kept_from)
            self._number(depth + _REMOVED, stop - start)
            self._number(depth + _ADDED, len(items))
            if type(old) is not Rope:
                self._raw(items)
            for index, item in enumerate(items if type(old) is Rope else (), start):
                if self.bits > limit:
                    break
                if index < stop:
                    self._add(inner, old.item(index), item, limit)
                else:
                    self._whole(inner, item)
            if self.bits > limit:
                return None
            count, kept_from = count + 1, stop
        return count


def make_patch(old: Blob, new: Blob, most_bits: float = math.inf) -> Patch:
    """The patch from `old`, which may be empty. Past `most_bits`, it is just the whole of `new`."""
    patch = Patch()
    patch._add(0, old, new, most_bits)
    return patch


def _deeper(depth: int) -> int:
    return min(depth + _ROLES, CONTEXTS - _ROLES)


def _splices(old: Any, new: Any) -> Iterator[Splice] | None:
    if type(old) is not type(new) or min(len(old), len(new)) < _SHORTEST_EDITED:
        return None
    if type(old) is not Rope:
        return None if _mostly_differ(old, new) else byte_splices(old, new)
    return item_splices(old, new) if old.tag == new.tag else None


def _mostly_differ(old: bytes, new: bytes) -> bool:
    """A quick test for short blobs of one length, such as the chunks of a grid."""
    if not len(old) == len(new) <= _LONGEST_TESTED:
        return False
    differences = (int.from_bytes(old) ^ int.from_bytes(new)).to_bytes(len(new))
    return differences.count(0) < len(new) * 3 // 4


def read_patch(
    source: PatchSource, format: BlobFormat, old: Any, exact: bool = False, depth: int = 0
) -> Blob:
    """Apply a patch that comes from outside. Only what it changes has to be checked."""
    if not (form := source.number(depth + _FORM)):
        return _read_whole(source, format, exact, depth)
    is_rope, inner = type(old) is Rope, _deeper(depth)
    splices: list[Splice] = []
    stop, count = 0, old.count if is_rope else len(old)
    for _ in range(form - 1):
        start = stop + source.number(depth + _GAP)
        stop = start + source.number(depth + _REMOVED)
        added = source.number(depth + _ADDED)
        is_resized = is_rope and not old.is_counted and added != stop - start
        if stop > count or is_resized or not (added or stop > start):
            raise Malformed("a patch does not fit the value that it edits")
        if not is_rope:
            splices.append((start, stop, source.raw(added)))
            continue
        items = [
            read_patch(source, format.part(old, index), old.item(index), exact, inner)
            if index < stop
            else _read_whole(source, format.part(old, index), exact, inner)
            for index in range(start, start + added)
        ]
        splices.append((start, stop, items))
    if not splices and old:
        return old  # type: ignore[no-any-return]
    new = old.edited(splices) if is_rope else _with_bytes(old, splices)
    if len(new) > MAX_BLOB_BYTES:
        raise Malformed("a value is over 16 MiB")
    if not isinstance(new, Rope):
        return format.parse(new, exact)
    format.check_items(new)
    return new


def _read_whole(source: PatchSource, format: BlobFormat, exact: bool, depth: int) -> Blob:
    if (length := source.number(depth + _LENGTH)) > MAX_BLOB_BYTES:
        raise Malformed("a value is over 16 MiB")
    return format.parse(source.raw(length), exact)


def _with_bytes(old: bytes, splices: list[Any]) -> bytes:
    parts: list[bytes] = []
    kept_from = 0
    for start, stop, data in splices:
        parts += old[kept_from:start], data
        kept_from = stop
    return b"".join([*parts, old[kept_from:]])


class VarintSource:
    """Reads a patch that `Patch.write` wrote."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def number(self, context: int) -> int:
        return self._reader.below(MAX_BLOB_BYTES + 1)

    def raw(self, count: int) -> bytes:
        return self._reader.raw(count)


class PatchCache:
    """The patches of one snapshot, so that clients with the same baseline share the work."""

    def __init__(self) -> None:
        self._patches: dict[tuple[int, int, float], tuple[Patch, Blob, Blob]] = {}

    def between(self, old: Blob, new: Blob, most_bits: float) -> Patch:
        key = id(old), id(new), most_bits
        if key not in self._patches:
            # The blobs are kept too, so that no other can take their ids.
            self._patches[key] = make_patch(old, new, most_bits), old, new
        return self._patches[key][0]

    def clear(self) -> None:
        self._patches.clear()
