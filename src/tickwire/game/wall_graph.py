"""Decides whether walls are sure to keep two things from seeing each other.

The question is not whether A sees B now, but whether they could after each has moved some way. All
such moves and sight lines lie within the hull of two discs. So they are impossible if walls cut
that hull in two, with A on one side and B on the other.

Take all that is outside the hull as one corner. Then walls make such a cut exactly when some of
them form a loop that crosses the line from A to B an odd number of times. Only walls that are
joined to one which crosses the line need be looked at.
"""

from math import inf, sqrt

Segment = tuple[float, float, float, float]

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


class WallGraph:
    """Walls as numbered corners, with a straight wall between each corner and its neighbours.

    A subclass says where the corners are, and finds the walls along a line.
    """

    def corner_x(self, corner: int) -> float:
        raise NotImplementedError

    def corner_y(self, corner: int) -> float:
        raise NotImplementedError

    def neighbours(self, corner: int) -> list[int]:
        raise NotImplementedError

    def segments_within(
        self, left: float, top: float, right: float, bottom: float
    ) -> list[Segment]:
        """The walls in a box, and perhaps some beside it."""
        raise NotImplementedError

    def all_segments(self) -> list[Segment]:
        return self.segments_within(-inf, -inf, inf, inf)

    def repeated(self, width: float, height: float) -> "WallGraph":
        """Three laps of these walls, starting at 0, along each axis whose length is not 0."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Called before each query, for walls that can change."""

    def any_cuts(
        self, hull: Hull, sides: dict[int, int], x1: float, y1: float, x2: float, y2: float
    ) -> bool:
        """Whether `starts_cut` is true of any wall that meets the line between these points."""
        raise NotImplementedError

    def separates(
        self, ax: float, ay: float, a_reach: float, bx: float, by: float, b_reach: float
    ) -> bool:
        return self.any_cuts(Hull(ax, ay, a_reach, bx, by, b_reach), {}, ax, ay, bx, by)

    def starts_cut(self, hull: Hull, sides: dict[int, int], first: int, second: int) -> bool:
        """Whether the wall between two corners crosses AB, and is part of a cut of the hull."""
        if self._crossings(hull, first, second) != 1:
            return False
        start = first if self._is_within(hull, first) else second
        if not self._is_within(hull, start):
            return True
        return start not in sides and self._has_odd_loop(hull, start, sides)

    def _has_odd_loop(self, hull: Hull, start: int, sides: dict[int, int]) -> bool:
        """Search the walls joined to `start` for a loop that crosses AB an odd number of times.

        `sides` gets, for each corner, the parity of the crossings on the way to it.
        """
        sides[start], outside, unexplored = 0, -1, [start]
        while unexplored:
            corner = unexplored.pop()
            for other in self.neighbours(corner):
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
        return hull.holds(self.corner_x(corner), self.corner_y(corner))

    def _crossings(self, hull: Hull, first: int, second: int) -> int:
        return hull.crossings(
            self.corner_x(first), self.corner_y(first), self.corner_x(second), self.corner_y(second)
        )
