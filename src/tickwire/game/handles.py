# cython: wraparound=False, boundscheck=False
"""How `ship.x` reaches a column.

An entity holds only a `StoragePlace`. While it is in a world the place is a row of a table. Before
and after, the place holds the values itself, so an entity can always be read.

In a world the place still caches the objects that were last read or written, since making a new
float is a third of the cost of a read. Whatever else changes a cell sets its cached value to None,
and a column that the user has been handed as an array is not cached at all. Nor is the pose of an
entity that is attached to another, which `riders` converts to and from world coordinates.
"""

from typing import Any

from tickwire.game.columns import Column
from tickwire.game.schema.edits import may_write
from tickwire.game.schema.kinds import Access, FieldKind
from tickwire.game.schema.number_kinds import Float
from tickwire.game.thread_owner import ThreadOwner

_WRITE = int(Access.WRITE)
_ANY_THREAD = ThreadOwner()


class StoragePlace:
    """Where one entity's field values are: in a row of a table, or in `values` if `row` is -1."""

    def __init__(self, values: list[Any]) -> None:
        self.id = 0
        self.row = -1
        self.values = values
        self.columns: list[Column] = []
        self.carriers: Any = None
        """Its table's `CarrierColumn`, if its type has one."""
        self.store: Any = None
        self.thread_owner = _ANY_THREAD
        self.access = _WRITE
        self.importance = 0.0
        """The importance that was set on this entity, or 0 if it has that of its type."""
        self.structures: Any = None
        """By descriptor, the `StructureLink` of each flat field that has been read."""


class Handle:
    """The base of entities and games, through which compiled code reaches their storage."""

    __slots__ = ("_tw_place",)

    def __init__(self, place: StoragePlace) -> None:
        self._tw_place = place


def id_of(handle: Handle) -> int:
    """The id of an entity, or `GAME_ID` for the game. It is 0 until the entity is spawned."""
    return handle._tw_place.id


def row_of(handle: Handle) -> int:
    """The entity's row in its table, or -1 if it has not been spawned or has been despawned."""
    return handle._tw_place.row


def importance_of(handle: Handle) -> float:
    """The importance that was set on this one entity, or 0 if it has that of its type."""
    return handle._tw_place.importance


class FieldDescriptor:
    """Reads and writes one field of an entity, and checks each value that is assigned."""

    def __init__(self, kind: FieldKind, index: int, world_leaf: Any = None) -> None:
        """A coordinate or an orientation has a `WorldLeaf`."""
        self._kind, self._world_leaf = kind, world_leaf
        self._index = index
        self._is_float = isinstance(kind, Float)

    def __get__(self, handle: Any, owner: Any) -> Any:
        return self if handle is None else self._read(handle)

    def __set__(self, handle: Any, value: Any) -> None:
        self._write(handle, value)

    def _read(self, handle: Handle) -> Any:
        if self._index >= len(handle._tw_place.values):
            raise TypeError(f"{self._kind.label} is not a field of a {type(handle).__name__}")
        value = handle._tw_place.values[self._index]
        return self._read_cell(handle._tw_place) if value is None else value

    def _read_cell(self, place: StoragePlace) -> Any:
        if place.row < 0:
            return None
        if self._converts(place):
            return self._world_leaf.read(place)
        column = place.columns[self._index]
        value = column.read(place.row, place.store)
        if column.is_cached:
            place.values[self._index] = value
        return value

    def _converts(self, place: StoragePlace) -> bool:
        if self._world_leaf is None or place.carriers is None or not place.carriers.in_use:
            return False
        return place.carriers.converts(place.row)  # type: ignore[no-any-return]

    def _write(self, handle: Handle, value: Any) -> int:
        place = handle._tw_place
        if place.thread_owner.is_foreign():
            place.thread_owner.check(self._kind.label)
        if self._index >= len(place.values) or place.access != _WRITE or place.row < 0:
            return self._check_and_write(handle, value)
        column = place.columns[self._index]
        if self._converts(place) or not column.try_write(place.row, value):
            return self._check_and_write(handle, value)
        converted = self._is_float and type(value) is not float
        place.values[self._index] = value if column.is_cached and not converted else None
        return 0

    def _check_and_write(self, handle: Handle, value: Any) -> int:
        place, before = handle._tw_place, self._read(handle)
        # `items += more` assigns the list to itself, and must not replace it with a copy.
        is_same = value is before and self._kind.is_mutable
        if may_write(place.access, self._kind.label) and not is_same:
            self.store(place, self._kind.check(value))
        return 0

    def store(self, place: StoragePlace, value: Any) -> None:
        """Write a value that has been checked, whatever the access."""
        if place.row < 0:
            place.values[self._index] = value
            return
        if self._converts(place):
            self._world_leaf.write(place, value)
            return
        if self._kind.indirect:
            value = self._kind.pruned(value, place.store)  # This may move the row: see `Table`.
        column = place.columns[self._index]
        column.write(place.row, value)
        place.values[self._index] = None
