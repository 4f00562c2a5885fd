"""`tw.Walls`: what blocks sight, in a plane."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from tickwire.game.grid_walls import GridSource
from tickwire.game.schema.errors import UsageError
from tickwire.game.tiles import Tiles, outline, solid_tiles
from tickwire.game.wall_graph import Segment, WallGraph
from tickwire.game.wall_index import SegmentGraph, checked, joined


class Walls:
    """What blocks sight, as segments `(x1, y1, x2, y2)`. Those that touch count as one wall."""

    def __init__(self, segments: Iterable[Sequence[float]]) -> None:
        self._graph: WallGraph = SegmentGraph(joined(checked(segments)))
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
        walls._source = None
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

    def blocks(self, a: Iterable[float], b: Iterable[float]) -> bool:
        """Whether a wall is in the way from one point to another."""
        (ax, ay), (bx, by) = a, b
        graph = self._current()
        if self._tiles is not None:
            ax, ay = self._tiles.clear_of_edge(ax, ay)
            bx, by = self._tiles.clear_of_edge(bx, by)
        return graph.separates(ax, ay, 0.0, bx, by, 0.0)

    def hides(
        self, ax: float, ay: float, a_reach: float, bx: float, by: float, b_reach: float
    ) -> bool:
        """Whether A is sure not to see B, even after each has gone as far as its reach."""
        graph = self._current()
        if self._tiles is None:
            return graph.separates(ax, ay, a_reach, bx, by, b_reach)
        for x1, y1 in self._tiles.visible_points(ax, ay):
            for x2, y2 in self._tiles.visible_points(bx, by):
                if not graph.separates(x1, y1, a_reach, x2, y2, b_reach):
                    return False
        return True
