# cython: cdivision=True
"""Walls that are the edges between the solid and the open cells of a `tw.Grid` field.

Nothing is built from the cells. Each query reads those along its line, so a change to the grid
costs nothing here, and the answer is right whatever made the change: a write, a snapshot, a
rollback or a load. All that is outside the grid is open.
"""

import enum
import sys
from array import array
from collections.abc import Iterable
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.tiles import Place, Tiles
from tickwire.game.wall_graph import Hull, Segment, WallGraph

_NEAR = 1e-6
"""A line is taken to meet the cells that are within this share of a cell from it."""
_LAPS = 3
_MOST_CORNERS = 1 << 31


class GridSource:
    """The name of a grid field, and which of its values are solid."""

    def __init__(self, field: str, solid: Any) -> None:
        if not (isinstance(field, str) and field.isidentifier()):
            raise DeclarationError(
                "tw.Walls.from_grid takes the name of a grid field, as in from_grid('tiles')"
            )
        is_many = isinstance(solid, Iterable) and not isinstance(solid, str | enum.Enum)
        self._field = field
        self._solid = None if solid is None else list(solid) if is_many else [solid]
        self._numbers: dict[GridKind, frozenset[Any] | None] = {}

    def checked_kind(self, shape: Any) -> GridKind:
        """The kind of the grid in this class. Raises `DeclarationError` if it cannot be walls."""
        kind = getattr(shape.declared.get(self._field), "kind", None)
        if not isinstance(kind, GridKind) or len(kind.layout.sizes) != 2:
            raise DeclarationError(
                f"walls need {shape.name}.{self._field} to be a tw.Grid with two dimensions"
            )
        if kind not in self._numbers:
            self._numbers[kind] = self._solid_numbers(kind)
        return kind

    def _solid_numbers(self, kind: GridKind) -> frozenset[Any] | None:
        """What the solid cells hold in the grid's buffer. None stands for any number above 0."""
        if self._solid is not None:
            try:
                return frozenset(map(kind.number_of, self._solid))
            except (TypeError, ValueError) as error:
                raise DeclarationError(f"solid= has a value that no cell can: {error}") from None
        if kind.members is not None:
            zero = kind.members.get(0)
            if getattr(zero, "value", zero) != 0:
                raise DeclarationError(
                    f"no value of {kind.label} is 0, so say which are walls, as in "
                    f"tw.Walls.from_grid({self._field!r}, solid=[...])"
                )
        return None

    def read_from(self, holder: Any) -> tuple["GridGraph", Tiles]:
        kind = self.checked_kind(holder._tw_shape)
        graph = GridGraph(holder, self._field, kind, self._numbers[kind])
        return graph, graph.tiles()


class GridGraph(WallGraph):
    """The corners are those of the cells, numbered column by column."""

    def __init__(self, holder: Any, field: str, kind: GridKind, solid: Any) -> None:
        self._holder, self._field, self._solid = holder, field, solid
        self._kind, code = kind, kind.layout.typecode
        self._item_bytes, self._is_signed = kind.layout.item_bytes, code.islower()
        self._is_little_endian = sys.byteorder == "little"
        self._solid_bits = None if solid is None else _bit_patterns(code, solid)
        self._width, self._height = self._columns, self._rows = kind.layout.sizes
        """The first two are larger than the grid's own sizes, if it is `repeated`."""
        self._x_period = self._y_period = 0
        self._stride = kind.layout.padded[1]
        self._size = kind.cell or 1.0

    def refresh(self) -> None:
        # The grid itself is not kept, since a view would then copy it rather than change it.
        self._bytes = memoryview(getattr(self._holder, self._field)._buffer()).cast("B")

    def repeated(self, width: float, height: float) -> WallGraph:
        graph = GridGraph(self._holder, self._field, self._kind, self._solid)
        graph._x_period, graph._y_period = periods_of(self._kind, width, height)
        graph._width = _LAPS * graph._x_period or self._width
        graph._height = _LAPS * graph._y_period or self._height
        return graph

    def tiles(self) -> Tiles:
        return GridTiles(self, self._size)

    def __contains__(self, place: Any) -> bool:
        """Whether the cell at this column and row is solid."""
        return self.is_solid_at(place[0], place[1])

    def is_solid_at(self, across: float, down: float) -> bool:
        if not (0 <= across < self._width and 0 <= down < self._height):
            return False
        return self._is_solid(int(across), int(down))

    def _is_solid(self, x: int, y: int) -> bool:
        if not (0 <= x < self._width and 0 <= y < self._height):
            return False
        if self._x_period:
            x %= self._x_period
        if self._y_period:
            y %= self._y_period
        if x >= self._columns or y >= self._rows:
            return False
        number = self._number(x * self._stride + y)
        return number > 0 if self._solid_bits is None else number in self._solid_bits

    def _number(self, cell: int) -> int:
        """A cell's bytes as an integer, whatever their type. That is above 0 if a float is."""
        at, step = cell * self._item_bytes, 1
        if self._is_little_endian:
            at, step = at + self._item_bytes - 1, -1
        number = self._bytes[at]
        if self._is_signed and number > 127:
            number -= 256
        for index in range(1, self._item_bytes):
            number = number * 256 + self._bytes[at + step * index]
        return number

    def _has_left_wall(self, x: int, y: int) -> bool:
        return self._is_solid(x, y) != self._is_solid(x - 1, y)

    def _has_top_wall(self, x: int, y: int) -> bool:
        return self._is_solid(x, y) != self._is_solid(x, y - 1)

    def corner_x(self, corner: int) -> float:
        return corner // (self._height + 1) * self._size

    def corner_y(self, corner: int) -> float:
        return corner % (self._height + 1) * self._size

    def degree(self, corner: int) -> int:
        return 4

    def neighbour(self, corner: int, index: int) -> int:
        column, back = self._height + 1, index & 1
        x, y = corner // column, corner % column
        if index < 2:
            return corner + 1 - 2 * back if self._has_left_wall(x, y - back) else -1
        return corner + column * (1 - 2 * back) if self._has_top_wall(x - back, y) else -1

    def any_cuts(self, hull: Hull, x1: float, y1: float, x2: float, y2: float) -> bool:
        x1, y1, x2, y2 = x1 / self._size, y1 / self._size, x2 / self._size, y2 / self._size
        is_steep, column = x2 - x1 < _NEAR, self._height + 1
        slope = 0.0 if is_steep else (y2 - y1) / (x2 - x1)
        first, last = _index(x1 - _NEAR, self._width), _index(x2 + _NEAR, self._width)
        for x in range(first, last + 1):
            start = y1 if is_steep else y1 + slope * (max(x - _NEAR, x1) - x1)
            end = y2 if is_steep else y1 + slope * (min(x + 1 + _NEAR, x2) - x1)
            low = _index(min(start, end) - _NEAR, self._height)
            above = self._is_solid(x, low - 1)
            for y in range(low, _index(max(start, end) + _NEAR, self._height) + 1):
                corner, here = x * column + y, self._is_solid(x, y)
                if here != self._is_solid(x - 1, y) and self.starts_cut(hull, corner, corner + 1):
                    hull.likely_wall = 2 * corner
                    return True
                if here != above and self.starts_cut(hull, corner, corner + column):
                    hull.likely_wall = 2 * corner + 1
                    return True
                above = here
        return False

    def cuts(self, hull: Hull, wall: int) -> bool:
        """A corner's two walls have twice its number, and one more."""
        corner = wall >> 1
        other = self.neighbour(corner, 2 * (wall & 1))
        return other >= 0 and self.starts_cut(hull, corner, other)

    def segments_within(
        self, left: float, top: float, right: float, bottom: float
    ) -> list[Segment]:
        size, width, height = self._size, self._width, self._height
        lefts: set[Place] = set()
        tops: set[Place] = set()
        for x in range(_index(left / size - _NEAR, width), _index(right / size, width) + 1):
            for y in range(_index(top / size - _NEAR, height), _index(bottom / size, height) + 1):
                if self._has_left_wall(x, y):
                    lefts.add((x, y))
                if self._has_top_wall(x, y):
                    tops.add((x, y))
        return self.tiles().segments(lefts, tops)


class GridTiles(Tiles):
    """The cells of a grid, as tiles."""

    def __init__(self, graph: GridGraph, size: float) -> None:
        super().__init__(size, (0.0, 0.0))
        self._graph = graph

    def is_solid(self, across: float, down: float) -> bool:
        return self._graph.is_solid_at(across, down)


def _bit_patterns(typecode: str, numbers: frozenset[Any]) -> frozenset[int]:
    """What `GridGraph._number` gives for cells that hold these numbers."""
    if typecode != "d":
        return numbers
    both_zeros = [-each for each in numbers if not each]
    return frozenset(array("q", bytes(array("d", [*numbers, *both_zeros]))))


def periods_of(kind: GridKind, width: float, height: float) -> list[int]:
    """After how many cells a grid repeats on each axis, in a world that wraps; or 0."""
    cell, periods, corners = kind.cell or 1.0, [], 1
    for length, size in zip((width, height), kind.layout.sizes, strict=True):
        periods.append(round(length / cell))
        corners = corners * (_LAPS * periods[-1] or size) + 1
        if abs(length / cell - round(length / cell)) > _NEAR:
            raise ValueError(f"{length:g} is not a whole number of the cells of {kind.label}")
    if (width or height) and corners >= _MOST_CORNERS:
        raise ValueError(f"the world is too many of the cells of {kind.label} across")
    return periods


def _index(cells: float, most: int) -> int:
    """The nearest column or row, from 0 up to `most`."""
    if not cells > 0:
        return 0
    return int(min(cells, most))
