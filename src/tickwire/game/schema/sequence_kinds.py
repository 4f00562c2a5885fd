"""The kinds of lists, deques and tuples of any length."""

import operator
from collections import deque
from collections.abc import Iterable
from itertools import compress, count
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.codec.diff import differing_spans, item_splices
from tickwire.codec.rope import Blob, Rope, joined, with_splices
from tickwire.game.schema.composite import CompositeKind, may_update
from tickwire.game.schema.containers import ENTRY_WEIGHT, CollectionKind
from tickwire.game.schema.edits import EditLog, Link
from tickwire.game.schema.kinds import Access, Decoding, FieldKind, IdResolver
from tickwire.game.schema.list_audit import Audit, ItemsAudit, ListAudit
from tickwire.game.schema.tracked_sequences import TrackedDeque, TrackedList

_SEQUENCES = (list, tuple, range, deque)
MAXLEN_TAGS = 1 << 31
_RUN = 2
"""How many items in a row must be the same for two tuples to be back in step."""


class SequenceOf(CollectionKind):
    """The base of the kinds of `list[T]`, `deque[T]` and `tuple[T, ...]`."""

    def check(self, value: Any) -> Any:
        if not isinstance(value, _SEQUENCES) and not (
            hasattr(value, "__array__") and getattr(value, "ndim", 0) > 0
        ):
            raise self.wrong_type(value, f"a {self.cls.__name__}")
        return self.make(map(self.item.check, self.check_length(value)), Access.WRITE)

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        # The lengths differ if `heapq` has been used on a list that cannot be written to.
        if not self.is_tracked or len(value) != old.count:
            return self.thaw(new, how)
        value = value if in_place else self._shallow_copy(value)
        splices, shift = list(item_splices(old, new)), 0
        # Items are removed before any is added, so that a deque never passes its maxlen.
        for start, stop, blobs in reversed(splices):
            if stop - start > len(blobs):
                value.splice(start + len(blobs), stop, [])
        for start, stop, blobs in splices:
            if stop - start == len(blobs) and self.item.is_mutable:
                for at, blob in enumerate(blobs, start + shift):
                    alone = in_place and may_update(value, at, how)
                    item = self.item.update(value[at], old.item(at - shift), blob, how, alone)
                    value.splice(at, at + 1, [item])
            else:
                end = min(stop, start + len(blobs))
                value.splice(start + shift, end + shift, self._thaw_items(blobs, how))
            shift += len(blobs) - (stop - start)
        return value

    def _shallow_copy(self, value: Any) -> Any:
        return self.make(value, value.edits.access)

    def _make_audit(self) -> Audit:
        return ItemsAudit(iter, self.item.quick_audit or Audit())


class ListOf(SequenceOf):
    """The kind of a `list[T]`."""

    cls = list

    def __init__(self, label: str, item: FieldKind) -> None:
        super().__init__(label, f"list[{item.description}]", item)
        self.is_audited, self._audit = True, ListAudit(item)

    def make(self, items: Iterable[Any], access: Access) -> TrackedList:
        return TrackedList.of(items, EditLog(self, access))

    def _make_audit(self) -> Audit:
        return self._audit

    def audit(self, value: Any) -> None:
        if not self._audit.is_as_logged(value):
            self.check_unlogged(value)
        if self.item.is_audited:
            super().audit(value)

    def is_wholly_as_logged(self, value: Any) -> bool:
        return value.logged is None or self._audit.are_same(value, value.logged)

    def check_unlogged(self, value: Any) -> None:
        """Check and log the items that `heapq` has added, moved or removed."""
        logged, length = value.logged, len(self.check_length(value))
        shared = min(length, before := len(logged))
        moved = list(compress(count(), map(operator.is_not, value, logged)))
        known = {id(logged[at]): logged[at] for at in (*moved, *range(shared, before))}
        places = [*moved, *range(shared, length)]
        # Each is taken from `known` once, so an item that was pushed a second time is copied.
        found = map(value.__getitem__, places)
        items = [known.pop(id(it)) if id(it) in known else self.item.check(it) for it in found]
        for at, item in zip(places, items, strict=True):
            list.__setitem__(value, at, item)
            logged[at : at + 1] = [item]
        del logged[length:]
        if 4 * len(moved) > length:
            value.edits.note_all()
            return
        for at in moved:
            value.edits.note_splice(at, at + 1, 1)
        value.edits.note_splice(shared, before, length - shared)


class TupleOf(SequenceOf):
    """The kind of a `tuple[T, ...]`."""

    cls = tuple

    def __init__(self, label: str, item: FieldKind) -> None:
        super().__init__(label, f"tuple[{item.description}, ...]", item)

    def make(self, items: Iterable[Any], access: Access) -> tuple[Any, ...]:
        return tuple(items)

    def refreeze(self, value: Any, before: Any, old: Blob, link: Link, exact: bool) -> Blob:
        if not isinstance(old, Rope):
            return self.freeze(value, link, exact)
        # Where equal items can differ in what is sent, only the very same object is unchanged.
        keys = [[*map(id, it)] if self.item.loose_equality else it for it in (before, value)]
        splices = [
            (start, stop, [self.item.freeze(item, link, exact) for item in value[first:end]])
            for start, stop, first, end in differing_spans(keys[0], keys[1], _RUN)
        ]
        return old.edited(splices)

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        if self.is_mutable or self.names or len(value) != old.count:
            return self.thaw(new, how)
        edits = [(at, stop, self._thaw_items(its, how)) for at, stop, its in item_splices(old, new)]
        return tuple(with_splices(value, edits))


class DequeOf(SequenceOf):
    """The kind of a `deque[T]`. Its `maxlen` is part of its value, and comes before the count."""

    cls = deque
    weight = ENTRY_WEIGHT
    """Even an empty deque takes over 600 bytes."""

    def __init__(self, label: str, item: FieldKind) -> None:
        super().__init__(label, f"deque[{item.description}]", item)

    def make(self, items: Iterable[Any], access: Access, maxlen: int | None = None) -> TrackedDeque:
        return TrackedDeque.of(items, maxlen, EditLog(self, access))

    def check(self, value: Any) -> Any:
        if ((maxlen := getattr(value, "maxlen", None)) or 0) + 1 >= MAXLEN_TAGS:
            raise ValueError(f"{self.label} cannot have a maxlen as large as {maxlen:,}")
        return self.make(super().check(value), Access.WRITE, maxlen)

    def copy(self, value: Any) -> Any:
        return deque(map(self.item.copy, value), value.maxlen)

    def _shallow_copy(self, value: Any) -> Any:
        return self.make(value, value.edits.access, value.maxlen)

    def _tag(self, value: Any) -> bytes:
        return _maxlen_tag(value.maxlen)

    def write(self, writer: Writer, value: Any) -> None:
        writer.raw(self._tag(value))
        super().write(writer, value)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        maxlen = self._read_maxlen(reader)
        items = self._read_items(reader, names, access)
        self._check_maxlen(len(items), maxlen)
        return self.make(items, access, maxlen)

    def _read_maxlen(self, reader: Reader) -> int | None:
        return tag - 1 if (tag := reader.below(MAXLEN_TAGS)) else None

    def _check_maxlen(self, count: int, maxlen: int | None) -> None:
        if maxlen is not None and count > maxlen:
            raise Malformed(f"{self.label} has more items than its maxlen")

    def scan(self, reader: Reader) -> Blob:
        maxlen = self._read_maxlen(reader)
        self._check_maxlen(len(items := self._scan_items(reader)), maxlen)
        return joined(_maxlen_tag(maxlen), True, items)

    def check_items(self, rope: Rope) -> None:
        super().check_items(rope)
        self._check_maxlen(rope.count, self._read_maxlen(Reader(rope.tag)))

    def thaw_rope(self, rope: Rope, how: Decoding) -> Any:
        return CompositeKind.thaw_rope(self, rope, how)


def _maxlen_tag(maxlen: int | None) -> bytes:
    return naturals(0 if maxlen is None else maxlen + 1)
