"""The kinds of collections: lists, deques, tuples of any length, sets, dicts and bytearrays.

Each is encoded as a count and then its items. The values that can change in place are those of
`tracked_sequences` and `tracked_tables`, whose logs say which items must be encoded again.
"""

import operator
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.codec.diff import changed_items, common_length, item_splices
from tickwire.codec.rope import Blob, Rope, joined
from tickwire.game.schema.composite import CompositeKind, may_update
from tickwire.game.schema.edits import LOOSE_LINKS, EditLog, Link
from tickwire.game.schema.kinds import Access, Bytes, Decoding, FieldKind, IdResolver, SizedKind
from tickwire.game.schema.list_audit import ListAudit
from tickwire.game.schema.records import TupleKind
from tickwire.game.schema.references import GONE
from tickwire.game.schema.tracked_sequences import TrackedBytes, TrackedDeque, TrackedList
from tickwire.game.schema.tracked_tables import SortedFrozenSet, TrackedDict, TrackedSet

ENTRY_WEIGHT = 16
"""How many items an entry of a dict or a set counts as, since keys can be chosen to collide."""
_MOST_COLLISIONS = 64
_BLOCK_BYTES = 512
_SEQUENCES = (list, tuple, range, deque)
_MAXLEN_TAGS = 1 << 31


class CollectionKind(CompositeKind, SizedKind):
    """The base of the kinds whose values have any number of items of one kind."""

    zero: Any = ()
    cls: Any
    """The type that the game declared."""

    def __init__(self, label: str, description: str, item: FieldKind) -> None:
        super().__init__(label, description, [item])
        self.item, self.item_weight = item, item.weight
        self.is_tracked = self.cls not in (tuple, frozenset)
        self.is_mutable |= self.is_tracked
        self.is_hashable &= not self.is_tracked

    def items_of(self, value: Any) -> Sequence[Any]:
        """The items in the order in which they are encoded."""
        return value  # type: ignore[no-any-return]

    def make(self, items: Iterable[Any], access: Access) -> Any:
        """A value for a field, from items that have been checked."""
        raise NotImplementedError

    def matches(self, value: Any) -> bool:
        if not isinstance(value, self.cls):
            return False
        return not hasattr(value, "edits") or value.edits.kind is self

    def parts(self, value: Any) -> Iterator[tuple[FieldKind, Any]]:
        return zip(repeat(self.item), self.items_of(value))

    def audit(self, value: Any) -> None:
        if self.item.is_audited:
            deque(map(self.item.audit, self.items_of(value)), 0)

    def copy(self, value: Any) -> Any:
        return self.cls(map(self.item.copy, value) if self.item.is_mutable else value)

    def pruned(self, value: Any, names: IdResolver) -> Any:
        before = list(self.items_of(value)) if self.names else []
        items = [self.item.pruned(item, names) for item in before]
        if all(map(operator.is_, items, before)):
            return value
        items = [item for item in items if item is not GONE]
        if not hasattr(value, "edits"):
            return self.make(items, Access.WRITE)
        self._refill(value, items)
        return value

    def _refill(self, value: Any, items: list[Any]) -> None:
        value.splice(0, len(value), items)

    def write(self, writer: Writer, value: Any) -> None:
        writer.count(self.check_count(len(value)), self.item_weight)
        for item in self.items_of(value):
            self.item.write(writer, item)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        return self.make(self._read_items(reader, names, access), access)

    def _read_items(self, reader: Reader, names: IdResolver, access: Access) -> list[Any]:
        count = self.read_length(reader.count(self.item_weight))
        items = [self.item.read(reader, names, access) for _ in range(count)]
        return [item for item in items if item is not GONE] if self.names else items

    def scan(self, reader: Reader) -> Blob:
        return joined(b"", True, self._scan_items(reader))

    def _scan_items(self, reader: Reader) -> list[Blob]:
        count = self.read_length(reader.count(self.item_weight))
        return [self.item.scan(reader) for _ in range(count)]

    def part(self, rope: Rope, index: int) -> FieldKind:
        return self.item

    def check_items(self, rope: Rope) -> None:
        self.read_length(rope.count)

    def freeze(self, value: Any, link: Link, exact: bool) -> Blob:
        if not self.is_tracked:
            return joined(b"", True, [self.item.freeze(item, link, exact) for item in value])
        log: EditLog = value.edits
        if log.blob is not None and log.exact != exact and self.is_rounded:
            log.blob = None
        for changed in log.changed_items if log.blob is not None else ():
            if (index := self._index_of(value, changed)) >= 0:
                log.note_splice(index, index + 1, 1)
        if log.blob is None:
            self._start_tracking(value)
            log.blob = joined(self._tag(value), True, self._freeze_all(value, exact))
        elif log.editor is not None:
            log.blob = log.editor.finish(lambda index: self._freeze_item(value, index, exact))
        log.link, log.exact, log.editor, log.changed_items = link, exact, None, []
        return log.blob  # type: ignore[no-any-return]

    def adopt(self, value: Any, blob: Blob) -> None:
        if self.is_tracked:
            value.edits.blob = blob

    def _tag(self, value: Any) -> bytes:
        return b""

    def _start_tracking(self, value: Any) -> None:
        """Called before every item is encoded. From then on, the value logs its edits."""

    def _freeze_all(self, value: Any, exact: bool) -> list[Blob]:
        if self.item.loose_equality or self.names:
            return [self._freeze_item(value, at, exact) for at in range(len(value))]
        # The many items of a tile map have few values between them.
        items, link = self.items_of(value), LOOSE_LINKS[Access.WRITE]
        blobs = {item: self.item.freeze(item, link, exact) for item in set(items)}
        return list(map(blobs.__getitem__, items))

    def _freeze_item(self, value: Any, index: int, exact: bool) -> Blob:
        item = self.items_of(value)[index]
        link = Link(value.edits, index, item) if self.item.is_mutable else LOOSE_LINKS[0]
        return self.item.freeze(item, link, exact)

    def _index_of(self, value: Any, link: Link) -> int:
        """Where an item is now, or -1. It is looked for outward from where it was encoded."""
        for distance in range(max(link.at, len(value) - link.at) + 1):
            for index in (link.at - distance, link.at + distance):
                if 0 <= index < len(value) and value[index] is link.item:
                    return index  # type: ignore[no-any-return]
        return -1

    def thaw_rope(self, rope: Rope, how: Decoding) -> Any:
        return self.make(self._thaw_items(list(rope.items()), how), how.access)

    def _thaw_items(self, blobs: Sequence[Blob], how: Decoding) -> list[Any]:
        if self.item.loose_equality or self.names:
            items = [self.item.thaw(blob, how) for blob in blobs]
            return [item for item in items if item is not GONE]
        values = {blob: self.item.thaw(blob, how) for blob in set(blobs)}
        return list(map(values.__getitem__, blobs))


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


class ListOf(SequenceOf):
    """The kind of a `list[T]`."""

    cls = list

    def __init__(self, label: str, item: FieldKind) -> None:
        super().__init__(label, f"list[{item.description}]", item)
        self.is_audited, self.list_audit = True, ListAudit(item)

    def make(self, items: Iterable[Any], access: Access) -> TrackedList:
        return TrackedList.of(items, EditLog(self, access))

    def audit(self, value: Any) -> None:
        if not self.list_audit.is_as_logged(value):
            self.check_unlogged(value)
        if self.item.is_audited:
            super().audit(value)

    def check_unlogged(self, value: Any) -> None:
        """Check the items that `heapq` may have added, and have every item encoded again."""
        value.edits.note_all()
        known = {id(each): each for each in value.logged}
        # Each is taken from `known` once, so an item that was pushed a second time is copied.
        items = [known.pop(id(it)) if id(it) in known else self.item.check(it) for it in value]
        list.__setitem__(value, slice(None), self.check_length(items))
        value.logged = items


class TupleOf(SequenceOf):
    """The kind of a `tuple[T, ...]`."""

    cls = tuple

    def __init__(self, label: str, item: FieldKind) -> None:
        super().__init__(label, f"tuple[{item.description}, ...]", item)

    def make(self, items: Iterable[Any], access: Access) -> tuple[Any, ...]:
        return tuple(items)


class DequeOf(SequenceOf):
    """The kind of a `deque[T]`. Its `maxlen` is part of its value, and comes before the count."""

    cls = deque

    def __init__(self, label: str, item: FieldKind) -> None:
        super().__init__(label, f"deque[{item.description}]", item)

    def make(self, items: Iterable[Any], access: Access, maxlen: int | None = None) -> TrackedDeque:
        return TrackedDeque.of(items, maxlen, EditLog(self, access))

    def check(self, value: Any) -> Any:
        if ((maxlen := getattr(value, "maxlen", None)) or 0) + 1 >= _MAXLEN_TAGS:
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
        return tag - 1 if (tag := reader.below(_MAXLEN_TAGS)) else None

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


def _without_collisions(kind: CollectionKind, key: FieldKind, keys: list[Any]) -> None:
    """Tuples can be chosen to have one hash, and a dict of many such takes minutes to fill."""
    can_be_chosen = isinstance(key, CompositeKind) and kind.is_argument
    if can_be_chosen and max(Counter(map(hash, keys)).values(), default=0) > _MOST_COLLISIONS:
        raise Malformed(f"too many keys of {kind.label} have the same hash")


class SetOf(CollectionKind):
    """The kind of a `set[T]` or a `frozenset[T]`. The items are encoded in sorted order."""

    def __init__(self, label: str, item: FieldKind, cls: type) -> None:
        self.cls = cls
        super().__init__(label, f"{cls.__name__}[{item.description}]", item)
        self.item_weight = ENTRY_WEIGHT + item.weight - 1

    def items_of(self, value: Any) -> Sequence[Any]:
        return getattr(value, "ordered", None) or sorted(value, key=self.item.sort_key)

    def make(self, items: Iterable[Any], access: Access) -> Any:
        if self.is_tracked:
            return TrackedSet.of(items, EditLog(self, access))
        return SortedFrozenSet.of(items, self.item.sort_key)

    def check(self, value: Any) -> Any:
        if not isinstance(value, set | frozenset | list | tuple | range):
            raise self.wrong_type(value, "a set")
        return self.check_length(self.make(map(self.item.check, value), Access.WRITE))

    def copy(self, value: Any) -> Any:
        return set(value) if self.is_tracked else value

    def _refill(self, value: Any, items: list[Any]) -> None:
        value.refill(items)

    def _read_items(self, reader: Reader, names: IdResolver, access: Access) -> list[Any]:
        items = super()._read_items(reader, names, access)
        _without_collisions(self, self.item, items)
        return items

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        if not self.is_tracked or len(value) != old.count:
            return self.thaw(new, how)
        value = value if in_place else self.make(value, how.access)
        splices = list(item_splices(old, new))
        removed = [old.item(at) for start, stop, _ in splices for at in range(start, stop)]
        for item in self._thaw_items(removed, how):
            value.take_out(item)
        for item in self._thaw_items([blob for *_, blobs in splices for blob in blobs], how):
            value.put(item)
        return value


class DictOf(CollectionKind):
    """The kind of a `dict[K, V]`. Its items are pairs of a key and a value, in the dict's order."""

    cls = dict
    zero: Mapping[Any, Any] = {}

    def __init__(self, label: str, key: FieldKind, value: FieldKind) -> None:
        entry = TupleKind(label, tuple, {"key": key, "value": value})
        super().__init__(label, f"dict[{key.description}, {value.description}]", entry)
        self.key, self.value = key, value
        self.item_weight = ENTRY_WEIGHT + key.weight + value.weight - 2

    def items_of(self, value: Any) -> Any:
        return value.items()

    def make(self, items: Iterable[Any], access: Access) -> TrackedDict:
        return TrackedDict.of(items, EditLog(self, access))

    def check(self, value: Any) -> TrackedDict:
        if not isinstance(value, Mapping):
            raise self.wrong_type(value, "a dict")
        keys = map(self.key.check, self.check_length(value))
        return self.make(
            zip(keys, map(self.value.check, value.values()), strict=True), Access.WRITE
        )

    def copy(self, value: Any) -> dict[Any, Any]:
        return {key: self.value.copy(item) for key, item in value.items()}

    def audit(self, value: Any) -> None:
        deque(map(self.value.audit, value.values()), 0)

    def _refill(self, value: Any, items: list[Any]) -> None:
        value.refill(items)

    def _read_items(self, reader: Reader, names: IdResolver, access: Access) -> list[Any]:
        entries = super()._read_items(reader, names, access)
        _without_collisions(self, self.key, [key for key, _ in entries])
        return entries

    def _start_tracking(self, value: Any) -> None:
        value.number_keys()

    def _freeze_item(self, value: Any, index: int, exact: bool) -> Blob:
        item = value[key := value.ordered_keys[index]]
        link = Link(value.edits, key, item) if self.value.is_mutable else LOOSE_LINKS[0]
        return self.item.freeze((key, item), link, exact)

    def _index_of(self, value: Any, link: Link) -> int:
        return value.index_of(link.at) if value.get(link.at) is link.item else -1

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        if len(value) != old.count:  # Its encoding has a key twice.
            return self.thaw(new, how)
        value = value if in_place else self.make(value.items(), how.access)
        removed: list[Any] = []
        added: list[tuple[int, Any]] = []
        shift = 0
        for start, stop, blobs in item_splices(old, new):
            before = [old.item(at) for at in range(start, stop)]
            keys = [self._key_in(blob, how) for blob in before]
            if keys == [self._key_in(blob, how) for blob in blobs]:
                for key, was, blob in zip(keys, before, blobs, strict=True):
                    self._update_entry(value, key, was, blob, how, in_place)
            else:
                removed += keys
                added += enumerate(self._thaw_items(blobs, how), start + shift)
            shift += len(blobs) - len(before)
        for key in removed:
            value.take_out(key)
        if added and added[0][0] < len(value):
            entries = list(value.items())
            for at, entry in added:
                entries.insert(at, entry)
            value.refill(entries)
        else:
            for _, entry in added:
                value.put(*entry)
        return value

    def _key_in(self, entry: Blob, how: Decoding) -> Any:
        if isinstance(entry, Rope):
            return self.key.thaw(entry.item(0), how)
        reader = Reader(entry)
        reader.exact = how.exact
        return self.key.read(reader, how.names, how.access)

    def _update_entry(
        self, value: Any, key: Any, old: Blob, new: Blob, how: Decoding, in_place: bool
    ) -> None:
        if isinstance(old, Rope) and isinstance(new, Rope):
            alone = in_place and may_update(value, key, how)
            value.put(key, self.value.update(value[key], old.item(1), new.item(1), how, alone))
        else:
            value.put(key, self.item.thaw(new, how)[1])


class ByteArray(CollectionKind):
    """The kind of a bytearray. Its items are blocks of bytes, all of one length but the last."""

    cls = bytearray
    zero = b""

    def __init__(self, label: str) -> None:
        block = Bytes(label, "bytes")
        block.max_length = _BLOCK_BYTES
        super().__init__(label, "bytearray", block)
        self.is_audited = True

    def items_of(self, value: Any) -> list[bytes]:
        return [bytes(value[at : at + _BLOCK_BYTES]) for at in range(0, len(value), _BLOCK_BYTES)]

    def make(self, items: Iterable[Any], access: Access) -> TrackedBytes:
        return TrackedBytes.of(b"".join(items), EditLog(self, access))

    def check(self, value: Any) -> TrackedBytes:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise self.wrong_type(value, "a bytearray")
        return self.check_length(self.make([bytes(value)], Access.WRITE))  # type: ignore[no-any-return]

    def copy(self, value: Any) -> bytearray:
        return bytearray(value)

    def write(self, writer: Writer, value: Any) -> None:
        writer.count(len(blocks := self.items_of(value)), 1)
        for block in blocks:
            writer.sized(block)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Any:
        blocks = [self.item.read(reader, names, access) for _ in range(reader.count(1))]
        self.read_length(sum(map(len, blocks)))
        return self.make(blocks, access)

    def scan(self, reader: Reader) -> Blob:
        return self.freeze(self.read(reader, None, Access.WRITE), LOOSE_LINKS[0], False)  # type: ignore[arg-type]

    def check_items(self, rope: Rope) -> None:
        last, full = rope.item(rope.count - 1), rope.count - 1
        if rope.size - len(naturals(rope.count)) - len(last) != full * (_BLOCK_BYTES + 2):
            raise Malformed(f"{self.label} has a block of the wrong length")
        self.read_length(full * _BLOCK_BYTES + len(Reader(last).sized()))

    def audit(self, value: Any) -> None:
        if value != value.logged:
            value.edits.link.note_change()

    def freeze(self, value: Any, link: Link, exact: bool) -> Blob:
        log, logged = value.edits, value.logged
        if isinstance(log.blob, Rope) and value != logged:
            shared, at = min(len(value), len(logged)), 0
            while (at := at + common_length(logged, at, value, at)) < shared:
                index = at // _BLOCK_BYTES
                start, at = index * _BLOCK_BYTES, min((index + 1) * _BLOCK_BYTES, shared)
                log.note_splice(index, index + 1, 1)
                logged[start:at] = value[start:at]
            if len(value) != len(logged):
                first = shared // _BLOCK_BYTES
                log.note_splice(first, log.blob.count, -(-len(value) // _BLOCK_BYTES) - first)
                logged[shared:] = value[shared:]
        elif value != logged:
            log.blob = None
        return super().freeze(value, link, exact)

    def _start_tracking(self, value: Any) -> None:
        value.logged = bytearray(value)

    def _freeze_all(self, value: Any, exact: bool) -> list[Blob]:
        return list(map(self.item.encode, self.items_of(value)))

    def _freeze_item(self, value: Any, index: int, exact: bool) -> Blob:
        return self.item.encode(bytes(value[index * _BLOCK_BYTES : (index + 1) * _BLOCK_BYTES]))

    def update_rope(self, value: Any, old: Rope, new: Rope, how: Decoding, in_place: bool) -> Any:
        # One that the game has a memoryview of cannot be resized, even for a moment.
        if len(old) != len(new) or old.count != new.count:
            return self.thaw(new, how)
        value = value if in_place else self.make([value], how.access)
        for index, blob in changed_items(old, new):
            span = slice(index * _BLOCK_BYTES, (index + 1) * _BLOCK_BYTES)
            bytearray.__setitem__(value, span, self.item.thaw(blob, how))
        return value
