"""The kinds of sets and dicts."""

from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tickwire.codec.buffers import Malformed, Reader
from tickwire.codec.diff import item_splices
from tickwire.codec.rope import Blob, Rope
from tickwire.game.schema.composite import CompositeKind, may_update
from tickwire.game.schema.containers import ENTRY_WEIGHT, CollectionKind
from tickwire.game.schema.edits import LOOSE_LINKS, EditLog, Link
from tickwire.game.schema.kinds import Access, Decoding, FieldKind, IdResolver
from tickwire.game.schema.list_audit import Audit, ItemsAudit
from tickwire.game.schema.records import TupleKind
from tickwire.game.schema.sorted_sets import SortedFrozenSet, SortedSet
from tickwire.game.schema.tracked_tables import TrackedDict, TrackedSet

_MOST_COLLISIONS = 64


def _without_collisions(kind: CollectionKind, key: FieldKind, keys: list[Any]) -> None:
    """Tuples can be chosen to have one hash, and a dict of many such takes minutes to fill."""
    can_be_chosen = isinstance(key, CompositeKind) and kind.is_argument
    if can_be_chosen and max(Counter(map(hash, keys)).values(), default=0) > _MOST_COLLISIONS:
        raise Malformed(f"too many keys of {kind.label} have the same hash")


class SetOf(CollectionKind):
    """The kind of a `set[T]` or a `frozenset[T]`. The items are encoded in sorted order."""

    weight = ENTRY_WEIGHT

    def __init__(self, label: str, item: FieldKind, cls: type) -> None:
        self.cls = cls
        super().__init__(label, f"{cls.__name__}[{item.description}]", item)
        self.item_weight = ENTRY_WEIGHT + item.weight - 1

    def items_of(self, value: Any) -> Sequence[Any]:
        return getattr(value, "ordered", None) or sorted(value, key=self.item.sort_key)

    def make(self, items: Iterable[Any], access: Access) -> Any:
        if self.is_tracked:
            return TrackedSet.of(items, EditLog(self, access))
        return SortedFrozenSet.sorted_by(items, self.item.sort_key)

    def check(self, value: Any) -> Any:
        if not isinstance(value, set | frozenset | list | tuple | range):
            raise self.wrong_type(value, "a set")
        return self.check_length(self.make(map(self.item.check, value), Access.WRITE))

    def copy(self, value: Any) -> Any:
        return SortedSet.sorted_by(value, self.item.sort_key) if self.is_tracked else value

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

    def _make_audit(self) -> Audit:
        return ItemsAudit(dict.values, self.value.quick_audit or Audit())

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
        if how.access is Access.WRITE:  # An entry that has only moved keeps its objects.
            added = [
                (at, (key, self.value.reuse(value[key], item) if key in value else item))
                for at, (key, item) in added
            ]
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

    def _reused_items(self, value: Any, fresh: Any) -> list[Any]:
        return [(k, self.value.reuse(value[k], v) if k in value else v) for k, v in fresh.items()]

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
            fresh = self.item.thaw(new, how)[1]
            value.put(key, fresh if how.access else self.value.reuse(value[key], fresh))
