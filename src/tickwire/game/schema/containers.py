"""The base of the kinds of collections: sequences, sets, dicts and bytearrays.

Each is encoded as a count and then its items. The values that can change in place are those of
`tracked_sequences` and `tracked_tables`, whose logs say which items must be encoded again.
"""

import operator
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

from tickwire.codec.buffers import Reader, Writer
from tickwire.codec.rope import Blob, Rope, joined
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.edits import LOOSE_LINKS, EditLog, Link
from tickwire.game.schema.kinds import Access, Decoding, FieldKind, IdResolver, SizedKind
from tickwire.game.schema.references import GONE

ENTRY_WEIGHT = 16
"""How many items an entry of a dict or a set counts as, since keys can be chosen to collide."""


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
        if not (self.names and value):
            return value
        before = list(self.items_of(value))
        items = [self.item.pruned(item, names) for item in before]
        if all(map(operator.is_, items, before)):
            return value
        items = [item for item in items if item is not GONE]
        if not hasattr(value, "edits"):
            return self.make(items, Access.WRITE)
        self._refill(value, items)
        return value

    def refilled(self, value: Any, fresh: Any) -> Any:
        items = self._reused_items(value, fresh)
        if not self.is_tracked:
            return self.make(items, Access.WRITE)
        if getattr(value, "maxlen", None) != getattr(fresh, "maxlen", None):
            return fresh
        self._refill(value, items)
        return value

    def _reused_items(self, value: Any, fresh: Any) -> list[Any]:
        items = list(self.items_of(fresh))
        if self.item.is_mutable:
            items[: len(value)] = list(map(self.item.reuse, value, items))
        return items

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
