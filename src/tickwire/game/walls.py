"""`tw.Walls`: what blocks sight, in a plane.

The question is not whether A sees B now, but whether they could after each has moved some way. All
such moves and sight lines lie within the hull of two discs. So they are impossible if walls cut
that hull in two, with A on one side and B on the other.

Take all that is outside the hull as one corner. Then walls make such a cut exactly when some of
them form a loop that crosses the line from A to B an odd number of times. Only walls that are
joined to one which crosses the line need be looked at.
"""

from array import array
from collections.abc import Iterable, Sequence
from math import sqrt
from typing import Any, Self

from tickwire.game.tiles import Tiles
from tickwire.game.wall_index import SegmentGrid, checked, joined

_TOUCHING = 1e-9


class Hull:
    """The convex hull of a disc at A and one at B. Points are measured along and across AB."""

    def __init__(
        self, ax: float, ay: float, a_radius: float, bx: float, by: float, b_radius: float
    ) -> None:
        self.x, self.y, self.radius = ax, ay, a_radius
        self.length = sqrt((bx - ax) * (bx - ax) + (by - ay) * (by - ay)) or _TOUCHING
        self.dx, self.dy = (bx - ax) / self.length, (by - ay) / self.length
        self.taper = (a_radius - b_radius) / self.length

    def along(self, x: float, y: float) -> float:
        return (x - self.x) * self.dx + (y - self.y) * self.dy

    def across(self, x: float, y: float) -> float:
        return (y - self.y) * self.dx - (x - self.x) * self.dy

    def holds(self, x: float, y: float) -> bool:
        along, across, taper = self.along(x, y), abs(self.across(x, y)), self.taper
        centre = along - across * taper / sqrt(max(1 - taper * taper, 1e-30))
        centre = min(max(centre if abs(taper) < 1 else -taper * self.length, 0), self.length)
        reach = self.radius - taper * centre
        return (along - centre) * (along - centre) + across * across <= reach * reach

    def crossings(self, x1: float, y1: float, x2: float, y2: float) -> int:
        """How often a wall crosses the line AB: 0 or 1, or -1 if A or B is on the wall."""
        first, second = self.across(x1, y1), self.across(x2, y2)
        if (first > 0) == (second > 0):
            return 0
        at = (self.along(x1, y1) * second - self.along(x2, y2) * first) / (second - first)
        if min(abs(at), abs(at - self.length)) < _TOUCHING:
            return -1
        return 1 if 0 < at < self.length else 0


class Walls:
    """What blocks sight, as segments `(x1, y1, x2, y2)`. Those that touch count as one wall."""

    def __init__(self, segments: Iterable[Sequence[float]]) -> None:
        self.segments = joined(checked(segments))
        """The segments, cut wherever they meet."""
        self._tiles: Tiles | None = None
        self._grid = SegmentGrid(self.segments)
        corners: dict[Any, int] = {}
        self._ends = [
            [corners.setdefault(end, len(corners)) for end in (segment[:2], segment[2:])]
            for segment in self.segments
        ]
        self._xs = array("d", [x for x, _ in corners] or [0])
        self._ys = array("d", [y for _, y in corners] or [0])
        self._neighbours: list[list[int]] = [[] for _ in corners]
        for first, second in self._ends:
            self._neighbours[first].append(second)
            self._neighbours[second].append(first)

    @classmethod
    def from_tiles(
        cls,
        rows: str | Iterable[Iterable[Any]],
        size: float = 1.0,
        solid: Any = None,
        origin: Sequence[float] = (0.0, 0.0),
    ) -> Self:
        """`rows[y][x]` is a tile. `solid` says which block; by default "#", or all but 0."""
        tiles = Tiles(rows, size, solid, origin)
        walls = cls(tiles.outline())
        walls._tiles = tiles
        return walls

    def blocks(self, a: Iterable[float], b: Iterable[float]) -> bool:
        """Whether a wall is in the way from one point to another."""
        (ax, ay), (bx, by) = a, b
        if self._tiles is not None:
            ax, ay = self._tiles.clear_of_edge(ax, ay)
            bx, by = self._tiles.clear_of_edge(bx, by)
        return self._cut(ax, ay, 0.0, bx, by, 0.0)

    def hides(
        self, ax: float, ay: float, a_reach: float, bx: float, by: float, b_reach: float
    ) -> bool:
        """Whether A is sure not to see B, even after each has gone as far as its reach."""
        if self._tiles is None:
            return self._cut(ax, ay, a_reach, bx, by, b_reach)
        for x1, y1 in self._tiles.visible_points(ax, ay):
            for x2, y2 in self._tiles.visible_points(bx, by):
                if not self._cut(x1, y1, a_reach, x2, y2, b_reach):
                    return False
        return True

    def _cut(
        self, ax: float, ay: float, a_reach: float, bx: float, by: float, b_reach: float
    ) -> bool:
        hull = Hull(ax, ay, a_reach, bx, by, b_reach)
        sides: dict[int, int] = {}
        for wall in self._grid.along(ax, ay, bx, by):
            first, second = self._ends[wall]
            if self._crossings(hull, first, second) != 1:
                continue
            start = first if self._is_within(hull, first) else second
            if not self._is_within(hull, start):
                return True
            if start not in sides and self._has_odd_loop(hull, start, sides):
                return True
        return False

    def _has_odd_loop(self, hull: Hull, start: int, sides: dict[int, int]) -> bool:
        """Search the walls joined to `start` for a loop that crosses AB an odd number of times.

        `sides` gets, for each corner, the parity of the crossings on the way to it.
        """
        sides[start], outside, unexplored = 0, -1, [start]
        while unexplored:
            corner = unexplored.pop()
            for other in self._neighbours[corner]:
                crossings = self._crossings(hull, corner, other)
                if crossings < 0:
                    continue
                side = sides[corner] ^ crossings
                if not self._is_within(hull, other):
                    if outside == 1 - side:
                        return True
                    outside = side
                elif other not in sides:
                    sides[other] = side
                    unexplored.append(other)
                elif sides[other] != side:
                    return True
        return False

    def _is_within(self, hull: Hull, corner: int) -> bool:
        return hull.holds(self._xs[corner], self._ys[corner])

    def _crossings(self, hull: Hull, first: int, second: int) -> int:
        return hull.crossings(self._xs[first], self._ys[first], self._xs[second], self._ys[second])
