"""`tw.Walls`: what blocks sight, in a plane."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

from tickwire.game.grid_walls import GridSource
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.fields import positive
from tickwire.game.tiles import FixedTiles, TilePoint, Tiles, outline, solid_tiles
from tickwire.game.wall_graph import Hull, Segment, WallGraph
from tickwire.game.wall_index import SegmentGraph, checked, joined


class SightScratch:
    """The objects that a test of sight works in. A caller that makes many tests keeps one."""

    def __init__(self) -> None:
        self.hull, self.a, self.b = Hull(), TilePoint(), TilePoint()
        self.walls: Walls | None = None
        self.width = self.height = 0.0
        self.repeated: Any = None
        """The graph of those walls in a world of that size, as it was last looked up."""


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
        tiles = FixedTiles(places, size, origin)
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
        """Bring walls that follow a grid up to date."""
        if self._source is not None:
            raise UsageError(
                "walls from a grid must be read through a game, as in self.walls or "
                "client.game.walls, so that they know whose grid to follow"
            )
        self._graph.refresh()
        for graph in list(self._repeated.values()):
            graph.refresh()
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
        scratch = SightScratch()
        if self._tiles is not None:
            self._tiles.locate(scratch.a, ax, ay)
            self._tiles.locate(scratch.b, bx, by)
            ax, ay, bx, by = scratch.a.x, scratch.a.y, scratch.b.x, scratch.b.y
        return self._separates(scratch, ax, ay, 0.0, bx, by, 0.0, width, height)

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
        return self._hides(SightScratch(), ax, ay, a_reach, bx, by, b_reach, width, height)

    def _hides(
        self,
        scratch: SightScratch,
        ax: float,
        ay: float,
        a_reach: float,
        bx: float,
        by: float,
        b_reach: float,
        width: float,
        height: float,
    ) -> bool:
        """As `hides`, for a caller that has called `_current` since the grid last changed."""
        tiles, a, b = self._tiles, scratch.a, scratch.b
        if tiles is None:
            return self._separates(scratch, ax, ay, a_reach, bx, by, b_reach, width, height)
        tiles.locate(a, ax, ay)
        tiles.locate(b, bx, by)
        for a_face in range(4 if a.is_buried else 1):
            if a.is_buried and not tiles.move_to_face(a, a_face):
                continue
            for b_face in range(4 if b.is_buried else 1):
                if b.is_buried and not tiles.move_to_face(b, b_face):
                    continue
                if not self._separates(
                    scratch, a.x, a.y, a_reach, b.x, b.y, b_reach, width, height
                ):
                    return False
        return True

    def _separates(
        self,
        scratch: SightScratch,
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
            return self._graph.separates(scratch.hull, ax, ay, a_reach, bx, by, b_reach)
        if scratch.walls is not self or scratch.width != width or scratch.height != height:
            scratch.repeated = self._repeated_graph(width, height)
            scratch.walls, scratch.width, scratch.height = self, width, height
        dx, dy = _short_way(bx - ax, width), _short_way(by - ay, height)
        for _ in range(_ways(dx, width, a_reach + b_reach)):
            x1 = _in_middle_lap(ax, dx, width)
            for y_way in range(_ways(dy, height, a_reach + b_reach)):
                change = _other_way(dy, height) if y_way else dy
                y1 = _in_middle_lap(ay, change, height)
                x2, y2 = x1 + dx if width else bx, y1 + change if height else by
                if not scratch.repeated.separates(scratch.hull, x1, y1, a_reach, x2, y2, b_reach):
                    return False
            dx = _other_way(dx, width)
        return True

    def _repeated_graph(self, width: float, height: float) -> WallGraph:
        if (width, height) not in self._repeated:
            graph = self._graph.repeated(width, height)
            graph.refresh()
            self._repeated[width, height] = graph
        return self._repeated[width, height]


def _short_way(change: float, length: float) -> float:
    """`length` is that of the world along the same axis, or 0 if it does not wrap."""
    if length and abs(change) > length / 2:
        return math.remainder(change, length)
    return change


def _ways(change: float, length: float, reach: float) -> int:
    """Two, if moving by `reach` could make the other way round the shorter."""
    return 2 if length and abs(change) + reach > length / 2 else 1


def _other_way(change: float, length: float) -> float:
    return change + length if change < 0 else change - length


def _in_middle_lap(start: float, change: float, length: float) -> float:
    """Where a way must start, for its middle to be in the second lap of three."""
    return start + (1 - (start + change / 2) / length // 1) * length if length else start
