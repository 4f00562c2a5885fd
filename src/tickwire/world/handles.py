"""How `ship.x` reaches a column.

An entity holds no values, only a `Place`. While it is in a world the place is a row of a table.
Before and after, the place holds the values itself, so an entity can always be read.
"""

from typing import Any

from tickwire.schema.containers import refusal
from tickwire.schema.dropped import note_dropped
from tickwire.schema.kinds import Access, Float, Kind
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
        return self if handle is None else self.read(handle)

    def __set__(self, handle: Any, value: Any) -> None:
        self.write(handle, value)

    def read(self, handle: Handle) -> Any:
        place = handle._tw_place
        if place.row < 0:
            return place.loose[self._index]
        column = place.columns[self._index]
        return column.read(place.row, place.store)

    def write(self, handle: Handle, value: Any) -> None:
        place = handle._tw_place
        if place.access != _WRITE:
            if place.access == Access.REFUSE:
                raise refusal(self._kind.label)
            note_dropped(self._kind.label)
        elif not isinstance(value, (list, dict)) or value is not self.read(handle):
            # `items += more` assigns the list to itself, and must not replace it with a copy.
            self._store(place, self.checked(value))

    def checked(self, value: Any) -> Any:
        return self._kind.check(value)

    def _store(self, place: Place, value: Any) -> None:
        if place.row < 0:
            place.loose[self._index] = value
        else:
            column = place.columns[self._index]
            column.write(place.row, value, place.store)


class FloatAttribute(Attribute):
    def __init__(self, kind: Float, index: int) -> None:
        super().__init__(kind, index)
        self._low = kind.low
        self._high = kind.high

    def checked(self, value: Any) -> Any:
        if type(value) is float:
            number = value
            if self._low <= number <= self._high:
                return value
        return self._kind.check(value)


def attribute_for(kind: Kind, index: int) -> Attribute:
    return FloatAttribute(kind, index) if isinstance(kind, Float) else Attribute(kind, index)
