"""Describes values to values.js, which builds them.

A *recipe* is a JavaScript primitive or object, which stands for itself, or else a list of an
operation and its arguments. All the recipes of a frame cross to JavaScript together. A field's
recipe may refer to the value that the page had for it, so that only what has changed is converted.

That relies on a rule of the view: a value that has been read from it never changes, and a later
value shares with it the parts that are the same.
"""

import enum
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any

from tickwire.codec.diff import changed_items, differing_spans
from tickwire.codec.rope import Rope
from tickwire.game.js_forms import TYPE_KEY, is_object, names_types
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.choice_kinds import Bool
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import ABSENT_KEY, FieldKind
from tickwire.game.schema.number_kinds import Number
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.table_kinds import DictOf, SetOf
from tickwire.game.schema.text_kinds import Text
from tickwire.game.schema.unions import UnionOf

SAME, ABSENT, ARRAY, EDITS, OBJECT, MAP, SET, GRID = range(8)
"""The operations, as values.js numbers them."""
UNCHANGED = [SAME]
NO_VALUE: Any = object()
"""Stands for the old value when the page has none."""
_ITEM_RUN = 2
"""How many items in a row must be the same for two lists to be back in step."""


def is_primitive(kind: FieldKind | None) -> bool:
    """Whether its values are their own recipes."""
    return isinstance(kind, Number | Bool | Text)


class RecipeWriter:
    """Makes the recipes of values, given their kinds."""

    def __init__(self, object_for: Callable[[Any], Any]) -> None:
        """`object_for` gives what JavaScript has for None, an entity, a player or an effect."""
        self._object_for = object_for

    def of(self, kind: FieldKind | None, value: Any, old: Any = NO_VALUE) -> Any:
        """`old` is the value that the page has. For a grid, both values are its ropes."""
        if value is ABSENT_KEY:
            return [ABSENT]
        if not isinstance(kind, CompositeKind | GridKind):
            return self.of_simple(value)
        if value is old:
            return UNCHANGED
        match kind:
            case GridKind():
                return self._grid(kind, value, old)
            case UnionOf():
                option = kind.option_for(value)
                if old is not NO_VALUE and kind.option_for(old) is not option:
                    old = NO_VALUE
                if isinstance(option, RecordKind):
                    return self._record(option, value, old, names_types(kind))
                return self.of(option, value, old)
            case RecordKind():
                return self._record(kind, value, old, False)
            case ByteArray():
                return bytes(value)
            case DictOf():
                keys = self._items(kind.key, list, value, old)
                return [MAP, keys, self._items(kind.value, lambda it: [*it.values()], value, old)]
            case SetOf():
                return [SET, self._items(kind.item, lambda it: [*kind.items_of(it)], value, old)]
        assert isinstance(kind, CollectionKind)
        return self._items(kind.item, _sliceable, value, old)

    def of_simple(self, value: Any) -> Any:
        """The recipe of a value whose own type says how it is converted."""
        match value:
            case enum.Flag():
                return [ARRAY, [member.name for member in value]]
            case enum.Enum():
                return value.name
            case int() | float() | str() | bytes():
                return value
            case list() | tuple():
                return [ARRAY, [self.of_simple(item) for item in value]]
        return self._object_for(value)

    def _record(self, kind: RecordKind, value: Any, old: Any, names_type: bool) -> Any:
        before = repeat(NO_VALUE) if old is NO_VALUE else kind.values_of(old)
        parts = list(map(self.of, kind.inner, kind.values_of(value), before))
        if not is_object(kind):
            return [ARRAY, parts]
        if names_type:
            return [OBJECT, [TYPE_KEY, *kind.members], [kind.cls.__name__, *parts]]
        return [OBJECT, list(kind.members), parts]

    def _items(self, item: FieldKind, listed: Callable[[Any], Any], value: Any, old: Any) -> Any:
        new = listed(value)
        if old is NO_VALUE:
            return [ARRAY, self._each(item, new, ())]
        old, edits = listed(old), []
        spans = differing_spans(_comparable(item, old), _comparable(item, new), _ITEM_RUN)
        for start, stop, new_start, new_stop in spans:
            edits.append([start, stop, self._each(item, new[new_start:new_stop], old[start:stop])])
        return [EDITS, edits]

    def _each(self, item: FieldKind, values: Sequence[Any], olds: Sequence[Any]) -> list[Any]:
        if is_primitive(item):
            return list(values)
        return list(map(self.of, repeat(item), values, chain(olds, repeat(NO_VALUE))))

    def _grid(self, kind: GridKind, rope: Rope, old: Any) -> Any:
        chunks = list(changed_items(kind.blank if old is NO_VALUE else old, rope))
        if old is not NO_VALUE:
            return [GRID, chunks] if chunks else UNCHANGED
        layout, members = kind.layout, kind.members or {}
        names = [ARRAY, [self.of_simple(pair) for pair in members.items()]]
        cell = self.of_simple(kind.cell)
        return [
            GRID,
            chunks,
            layout.sizes,
            layout.side,
            layout.typecode,
            kind.blank_chunk,
            cell,
            names,
        ]


def _sliceable(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else list(value)


def _comparable(item: FieldKind, values: Sequence[Any]) -> Sequence[Any]:
    """Something for each item that is equal only where a page could not tell the items apart.

    The items' own `==` will not do for those with parts: it ignores the order of a dict, and a
    dataclass may define it.
    """
    if not (isinstance(item, CompositeKind) or item.loose_equality) or is_primitive(item):
        return values
    if item.names:  # A view decodes these anew each time that their entity changes.
        return [(item.encode(each), *map(id, item.referents(each))) for each in values]
    return list(map(id, values))
