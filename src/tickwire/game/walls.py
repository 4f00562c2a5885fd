"""`tw.Walls`: what blocks sight, in a plane."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

from tickwire.game.grid_walls import GridSource
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.fields import positive
from tickwire.game.tiles import Tiles, outline, solid_tiles
from tickwire.game.wall_graph import Segment, WallGraph
from tickwire.game.wall_index import SegmentGraph, checked, joined


class Walls:
    """What blocks sight, as segments `(x1, y1, x2, y2)`. Those that touch count as one wall."""

    def __init__(self, segments: Iterable[Sequence[float]]) -> None:
        self._graph: WallGraph = SegmentGraph(joined(checked(segments)))
        self._repeated: dict[tuple[float, float], WallGraph] = {}
        """The same walls in a world that wraps, by its width and height."""
        self._tiles: Tiles | None = None
        self._source: GridSource | None = None
        """The grid field that these walls stand for, until they are read through a game."""

    @classmethod
    def from_tiles(
        cls,
        rows: str | Iterable[Iterable[Any]],
        size: float = 1.0,
        solid: Any = None,
        origin: Sequence[float] = (0.0, 0.0),
    ) -> Self:
        """`rows[y][x]` is a tile. `solid` says which block; by default "#", or all but 0."""
        places = solid_tiles(rows, solid)
        tiles = Tiles(places, size, origin)
        walls = cls(outline(tiles, places))
        walls._tiles = tiles
        return walls

    @classmethod
    def from_grid(cls, field: str, solid: Any = None) -> Self:
        """Walls that follow the `tw.Grid` field of this name. Assign them in the class's body.

        `solid` says which values of a cell block; by default, any above 0.
        """
        walls = cls(())
        walls._source = GridSource(field, solid)
        return walls

    def __get__(self, holder: Any, owner: Any) -> "Walls":
        """Walls from a grid, when they are read from a game, are those of that copy of the game."""
        if holder is None or self._source is None:
            return self
        walls = Walls.__new__(Walls)
        walls._graph, walls._tiles = self._source.read_from(holder)
        walls._source, walls._repeated = None, {}
        return walls

    def _current(self) -> WallGraph:
        if self._source is not None:
            raise UsageError(
                "walls from a grid must be read through a game, as in self.walls or "
                "client.game.walls, so that they know whose grid to follow"
            )
        self._graph.refresh()
        return self._graph

    @property
    def segments(self) -> list[Segment]:
        """All of the segments. For a grid, this reads every cell."""
        return self._current().all_segments()

    def segments_near(self, point: Iterable[float], distance: float) -> list[Segment]:
        """The segments within a distance of a point, and perhaps some that are farther."""
        x, y = point
        graph = self._current()
        return graph.segments_within(x - distance, y - distance, x + distance, y + distance)

    def blocks(
        self, a: Iterable[float], b: Iterable[float], *, wrap: Sequence[float | None] = (None, None)
    ) -> bool:
        """Whether a wall is in the way from one point to another.

        With `wrap`, as in `(800, 600)` or `(800, None)`, that is the short way round.
        """
        (ax, ay), (bx, by) = a, b
        if not (isinstance(wrap, Sequence) and len(wrap) == 2):
            raise TypeError(f"wrap has a length or None for each of two axes, not {wrap!r}")
        width, height = [0.0 if n is None else positive("wrap", n, ValueError) for n in wrap]
        self._current()
        if self._tiles is not None:
            ax, ay = self._tiles.clear_of_edge(ax, ay)
            bx, by = self._tiles.clear_of_edge(bx, by)
        return self._separates(ax, ay, 0.0, bx, by, 0.0, width, height)

    def hides(
        self,
        ax: float,
        ay: float,
        a_reach: float,
        bx: float,
        by: float,
        b_reach: float,
        width: float = 0.0,
        height: float = 0.0,
    ) -> bool:
        """Whether A is sure not to see B, even after each has gone as far as its reach.

        `width` and `height` are the lengths of the world on the axes where it wraps.
        """
        self._current()
        if self._tiles is None:
            return self._separates(ax, ay, a_reach, bx, by, b_reach, width, height)
        for x1, y1 in self._tiles.visible_points(ax, ay):
            for x2, y2 in self._tiles.visible_points(bx, by):
                if not self._separates(x1, y1, a_reach, x2, y2, b_reach, width, height):
                    return False
        return True

    def _separates(
        self,
        ax: float,
        ay: float,
        a_reach: float,
        bx: float,
        by: float,
        b_reach: float,
        width: float,
        height: float,
    ) -> bool:
        if not (width or height):
            return self._graph.separates(ax, ay, a_reach, bx, by, b_reach)
        graph = self._repeated.get((width, height))
        if graph is None:
            graph = self._repeated[width, height] = self._graph.repeated(width, height)
        graph.refresh()
        for x1, x2 in _short_ways(ax, bx, width, a_reach + b_reach):
            for y1, y2 in _short_ways(ay, by, height, a_reach + b_reach):
                if not graph.separates(x1, y1, a_reach, x2, y2, b_reach):
                    return False
        return True


def _short_ways(a: float, b: float, length: float, reach: float) -> list[tuple[float, float]]:
    """The ends of the short way between two coordinates, placed in the middle lap of three.

    If moving by `reach` could make the other way round the shorter, that is given too.
    """
    if not length:
        return [(a, b)]
    changes = [math.remainder(b - a, length)]
    if abs(changes[0]) + reach > length / 2:
        changes.append(changes[0] - math.copysign(length, changes[0]))
    ways = []
    for change in changes:
        start = a + (1 - math.floor((a + change / 2) / length)) * length
        ways.append((start, start + change))
    return ways
