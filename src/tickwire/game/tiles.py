"""A grid of tiles, as walls."""

import math
import reprlib
import textwrap
from collections.abc import Container, Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tickwire.game.schema.fields import positive
from tickwire.game.schema.grid import Grid
from tickwire.game.wall_graph import Segment

_EPSILON = 0.001
"""How near to a tile's edge a point counts as being on it, as a share of the tile's size."""
Point = tuple[float, float]
Place = tuple[int, int]
"""The column and the row of a tile."""


class Tiles:
    """Where the tiles of a map are in the world, and which of them are solid."""

    def __init__(self, solid: Container[Any], size: float, origin: Sequence[float]) -> None:
        self._solid = solid
        self._size = positive("the size of a tile", size, ValueError)
        self._left, self._top = origin

    def segments(self, lefts: set[Place], tops: set[Place]) -> list[Segment]:
        """The left edges of some tiles and the top edges of others, with straight runs joined."""
        columns, rows = _runs(lefts), _runs({(y, x) for x, y in tops})
        vertical = [self._at(x, start) + self._at(x, end) for x, start, end in columns]
        return vertical + [self._at(start, y) + self._at(end, y) for y, start, end in rows]

    def _at(self, column: float, row: float) -> tuple[float, float]:
        return self._left + column * self._size, self._top + row * self._size

    def clear_of_edge(self, x: float, y: float) -> Point:
        """Move a point on a solid tile's edge, where collisions leave it, to the open side."""
        across, down = (x - self._left) / self._size, (y - self._top) / self._size
        if _EPSILON < across % 1 < 1 - _EPSILON and _EPSILON < down % 1 < 1 - _EPSILON:
            return x, y
        nudges = (-_EPSILON, _EPSILON)
        near = [(across + a, down + d) for a in nudges for d in nudges]
        clear = self._open(near)
        return clear[0] if 0 < len(clear) < len(near) else (x, y)

    def visible_points(self, x: float, y: float) -> list[Point]:
        """The points at which a thing can be seen: in a solid tile, such as a door, its faces."""
        x, y = self.clear_of_edge(x, y)
        across, down = (x - self._left) / self._size, (y - self._top) / self._size
        column, row = math.floor(across), math.floor(down)
        if (column, row) not in self._solid:
            return [(x, y)]
        beside = [(column - _EPSILON, down), (column + 1 + _EPSILON, down)]
        return self._open([*beside, (across, row - _EPSILON), (across, row + 1 + _EPSILON)])

    def _open(self, places: list[Point]) -> list[Point]:
        return [self._at(a, d) for a, d in places if (a // 1, d // 1) not in self._solid]


def solid_tiles(rows: Any, solid: Any) -> set[Place]:
    if isinstance(rows, Grid):
        raise TypeError(
            "these walls would not follow the grid's changes. In the body of the game's class, "
            f"write: walls = tw.Walls.from_grid({rows.kind.label.rpartition('.')[2]!r})"
        )
    try:
        tiles = {(x, y): tile for y, row in enumerate(_rows(rows)) for x, tile in enumerate(row)}
        kinds = set(tiles.values())
    except TypeError:
        raise TypeError(f"tiles are rows of single values, not {reprlib.repr(rows)}") from None
    chosen = _solid_kinds(kinds, solid)
    return {place for place, tile in tiles.items() if tile in chosen}


def outline(tiles: Tiles, solid: set[Place]) -> list[Segment]:
    """The edges between solid and open tiles."""
    # A tile has an edge on its left if it or the tile to its left is solid, but not both.
    lefts = solid ^ {(x + 1, y) for x, y in solid}
    return tiles.segments(lefts, solid ^ {(x, y + 1) for x, y in solid})


def _rows(rows: Any) -> Any:
    if not isinstance(rows, str):
        return rows
    text = "\n".join(rows.lstrip("\ufeff").splitlines())
    # A first line that is empty marks a string in triple quotes, which may be indented.
    return (textwrap.dedent(text[1:]) if text.startswith("\n") else text).splitlines()


def _solid_kinds(kinds: set[Any], solid: Any) -> set[Any]:
    """Which tile values are walls. A wrong guess would ruin the map, so any doubt is an error."""
    shown = ", ".join(sorted(map(repr, kinds))[:8])
    texts = {kind for kind in kinds if isinstance(kind, str)}
    if solid is not None:
        chosen = set(solid) if isinstance(solid, Iterable) else {solid}
        if kinds and not {isinstance(each, str) for each in chosen} & {bool(texts)}:
            raise ValueError(f"solid={solid!r} can match none of these tiles: {shown}")
        return chosen
    if "#" in texts:
        return {"#"}
    numbers = all(isinstance(kind, int | float | np.number | np.bool_) for kind in kinds)
    if not (numbers and 0 in kinds and all(kind >= 0 for kind in kinds)):
        raise ValueError(f"say with solid= which of these tiles are walls: {shown}")
    return kinds - {0}


def _runs(edges: set[tuple[int, int]]) -> list[tuple[int, int, int]]:
    """Merge unit edges, each (line, position along it), into runs of (line, start, end)."""
    keyed = [(line, at - index, at) for index, (line, at) in enumerate(sorted(edges))]
    runs = [list(run) for _, run in groupby(keyed, key=lambda edge: edge[:2])]
    return [(run[0][0], run[0][2], run[-1][2] + 1) for run in runs]
