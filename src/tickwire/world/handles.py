# cython: wraparound=False
"""How `ship.x` reaches a column.

An entity holds no values, only a `Place`. While it is in a world the place is a row of a table.
Before and after, the place holds the values itself, so an entity can always be read.
"""

from typing import Any

from tickwire.schema.containers import refusal
from tickwire.schema.dropped import note_dropped
from tickwire.schema.kinds import Access, Kind
from tickwire.world.columns import Column

_WRITE = int(Access.WRITE)


class Place:
    def __init__(self, loose: list[Any]) -> None:
        self.id = 0
        self.row = -1
        self.loose = loose
        self.columns: list[Column] = []
        self.store: Any = None
        self.access = _WRITE
        self.importance = 0.0
        """The entity's own, or 0 for its type's."""


class Handle:
    __slots__ = ("_tw_place",)

    def __init__(self, place: Place) -> None:
        self._tw_place = place


class Attribute:
    """The descriptor of one field."""

    def __init__(self, kind: Kind, index: int) -> None:
        self._kind = kind
        self._index = index

    def __get__(self, handle: Any, owner: Any) -> Any:
        return self if handle is None else self._read(handle)

    def __set__(self, handle: Any, value: Any) -> None:
        self._write(handle, value)

    def _read(self, handle: Handle) -> Any:
        place = handle._tw_place
        if place.row < 0:
            return place.loose[self._index]
        column = place.columns[self._index]
        return column.read(place.row, place.store)

    def _write(self, handle: Handle, value: Any) -> int:
        place = handle._tw_place
        if place.access == _WRITE and place.row >= 0:
            column = place.columns[self._index]
            if column.take(place.row, value):
                return 0
        return self._check_and_write(handle, value)

    def _check_and_write(self, handle: Handle, value: Any) -> int:
        place = handle._tw_place
        if place.access == Access.REFUSE:
            raise refusal(self._kind.label)
        if place.access == Access.DROP:
            note_dropped(self._kind.label)
        elif isinstance(value, (list, dict)) and value is self._read(handle):
            pass  # `items += more` assigns the list to itself, and must not replace it with a copy
        elif place.row < 0:
            place.loose[self._index] = self._kind.check(value)
        else:
            column = place.columns[self._index]
            column.write(place.row, self._kind.check(value), place.store)
        return 0
