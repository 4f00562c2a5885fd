"""A grid of tiles, as walls."""

import reprlib
import textwrap
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tickwire.game.schema.fields import positive
from tickwire.game.schema.grid import Grid
from tickwire.game.wall_graph import Segment

_EPSILON = 0.001
"""How near to a tile's edge a point counts as being on it, as a share of the tile's size."""
Place = tuple[int, int]
"""The column and the row of a tile."""


class TilePoint:
    """A place that a thing is seen at. If it is `is_buried` in a solid tile, as a door is, it is
    seen at each of that tile's open faces in turn.
    """

    def __init__(self) -> None:
        self.x = self.y = 0.0
        self.across = self.down = 0.0
        """Where the thing itself is, measured in tiles."""
        self.is_buried = False


class Tiles:
    """Where the tiles of a map are in the world. A subclass says which of them are solid."""

    def __init__(self, size: float, origin: Sequence[float]) -> None:
        self._size = positive("the size of a tile", size, ValueError)
        self._left, self._top = origin

    def is_solid(self, across: float, down: float) -> bool:
        """Whether a point, which is measured in tiles, is in a solid one."""
        raise NotImplementedError

    def segments(self, lefts: set[Place], tops: set[Place]) -> list[Segment]:
        """The left edges of some tiles and the top edges of others, with straight runs joined."""
        columns, rows = _runs(lefts), _runs({(y, x) for x, y in tops})
        vertical = [self._at(x, start) + self._at(x, end) for x, start, end in columns]
        return vertical + [self._at(start, y) + self._at(end, y) for y, start, end in rows]

    def _at(self, column: float, row: float) -> tuple[float, float]:
        return self._left + column * self._size, self._top + row * self._size

    def locate(self, point: TilePoint, x: float, y: float) -> int:
        """Put the point here. On a solid tile's edge, where collisions leave things, it is moved to
        the open side.
        """
        self._move(point, x, y)
        across, down = point.across, point.down
        if not (_is_clear_of_edges(across) and _is_clear_of_edges(down)):
            first, solid = -1, 0
            for corner in range(3, -1, -1):
                if self.is_solid(_nudged(across, corner >> 1), _nudged(down, corner & 1)):
                    solid += 1
                else:
                    first = corner
            if 0 < solid < 4:
                x = self._left + _nudged(across, first >> 1) * self._size
                self._move(point, x, self._top + _nudged(down, first & 1) * self._size)
        point.is_buried = self.is_solid(point.across, point.down)
        return 0

    def _move(self, point: TilePoint, x: float, y: float) -> int:
        point.x, point.y = x, y
        point.across, point.down = (x - self._left) / self._size, (y - self._top) / self._size
        return 0

    def move_to_face(self, point: TilePoint, face: int) -> bool:
        """Put a buried point just outside one of its tile's four faces. False if that is solid."""
        across, down = point.across, point.down
        if face < 2:
            across = _nudged(across // 1 + face, face)
        else:
            down = _nudged(down // 1 + (face - 2), face - 2)
        point.x, point.y = self._left + across * self._size, self._top + down * self._size
        return not self.is_solid(across, down)


def _is_clear_of_edges(tiles: float) -> bool:
    return _EPSILON < tiles - tiles // 1 < 1 - _EPSILON


def _nudged(tiles: float, forward: int) -> float:
    return tiles + _EPSILON if forward else tiles - _EPSILON


class FixedTiles(Tiles):
    """A map that never changes."""

    def __init__(self, solid: set[Place], size: float, origin: Sequence[float]) -> None:
        super().__init__(size, origin)
        self._columns = max([x for x, _ in solid], default=0) + 1
        self._rows = max([y for _, y in solid], default=0) + 1
        self._solid = bytearray(self._columns * self._rows)
        for x, y in solid:
            self._solid[x * self._rows + y] = 1

    def is_solid(self, across: float, down: float) -> bool:
        if not (0 <= across < self._columns and 0 <= down < self._rows):
            return False
        column, row = int(across), int(down)
        return self._solid[column * self._rows + row] != 0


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
