# cython: wraparound=False, cdivision=True
"""Decides whether walls are sure to keep two things from seeing each other.

The question is not whether A sees B now, but whether they could after each has moved some way. All
such moves and sight lines lie within the hull of two discs. So they are impossible if walls cut
that hull in two, with A on one side and B on the other.

Take all that is outside the hull as one corner. Then walls make such a cut exactly when some of
them form a loop that crosses the line from A to B an odd number of times. Only walls that are
joined to one which crosses the line need be looked at.
"""

import math
from array import array
from math import inf

Segment = tuple[float, float, float, float]

_TOUCHING = 1e-9
_CLEARANCE = 1e-6
"""A share of a hull's size, far above any rounding."""
_MOST_SEARCHES = 1 << 30


class CornerSearch:
    """The corners that a search has reached, each with its side of AB, and those yet to explore.

    The sides are in a hash table, each stamped with the number of its search. So a new search
    neither clears nor allocates anything.
    """

    def __init__(self) -> None:
        self._search = self._count = self._capacity = self.waiting = 0

    def restart(self) -> None:
        self._search, self._count = self._search + 1, 0
        if self._search == _MOST_SEARCHES:
            self._search, self._capacity = 1, 0

    def side_of(self, corner: int) -> int:
        """0 or 1, or -1 if it has not been reached."""
        if not self._count:
            return -1
        entry = self._entries[self._slot(corner)]
        return entry & 1 if entry >> 32 == self._search else -1

    def reach(self, corner: int, side: int) -> int:
        if 2 * self._count >= self._capacity:
            self._grow()
        entry = corner
        self._entries[self._slot(corner)] = self._search << 32 | entry << 1 | side
        self._unexplored[self.waiting] = corner
        self._count, self.waiting = self._count + 1, self.waiting + 1
        return 0

    def take(self) -> int:
        self.waiting -= 1
        return self._unexplored[self.waiting]

    def _slot(self, corner: int) -> int:
        slot = corner
        slot = slot * 0x2545F491 >> 20 & self._capacity - 1
        while True:
            entry = self._entries[slot]
            if entry >> 32 != self._search or entry >> 1 & 0x7FFFFFFF == corner:
                return slot
            slot = slot + 1 & self._capacity - 1

    def _grow(self) -> None:
        entries = [self._entries[slot] for slot in range(self._capacity)]
        waiting = [self._unexplored[at] for at in range(self.waiting)]
        self._capacity = max(2 * self._capacity, 64)
        self._entries: array[int] = array("q", [0]) * self._capacity
        self._unexplored: array[int] = array("i", waiting + [0] * self._capacity)
        for entry in entries:
            if entry >> 32 == self._search:
                self._entries[self._slot(entry >> 1 & 0x7FFFFFFF)] = entry


class Hull:
    """The convex hull of a disc at A and one at B. Points are measured along and across AB.

    It holds all that a test changes, so walls can be shared between threads. One that is kept for
    many tests saves making any object for each.
    """

    def __init__(self) -> None:
        self.search = CornerSearch()
        self.likely_wall = -1
        """The number of a wall to try first, or -1. A test leaves here the one that made the cut.

        It only saves time: any number gives the same answer.
        """

    def join(
        self, ax: float, ay: float, a_radius: float, bx: float, by: float, b_radius: float
    ) -> int:
        self.x, self.y, self.radius = ax, ay, a_radius
        length = math.sqrt((bx - ax) * (bx - ax) + (by - ay) * (by - ay))
        self.length = length if length else _TOUCHING
        self.dx, self.dy = (bx - ax) / self.length, (by - ay) / self.length
        self.taper = (a_radius - b_radius) / self.length
        self._slant = math.sqrt(max(1 - self.taper * self.taper, 1e-30))
        self.search.restart()
        return 0

    def along(self, x: float, y: float) -> float:
        return (x - self.x) * self.dx + (y - self.y) * self.dy

    def across(self, x: float, y: float) -> float:
        return (y - self.y) * self.dx - (x - self.x) * self.dy

    def holds(self, x: float, y: float) -> bool:
        along, across, taper = self.along(x, y), abs(self.across(x, y)), self.taper
        centre = along - across * taper / self._slant
        centre = min(max(centre if abs(taper) < 1 else -taper * self.length, 0), self.length)
        reach = self.radius - taper * centre
        return (along - centre) * (along - centre) + across * across <= reach * reach

    def passes(self, x: float, y: float, half_width: float, half_height: float) -> bool:
        """Whether all that is in a box is sure to leave a way from A to B, since the box lies
        between them and stays within the hull on one side. It is given by its centre.
        """
        along, dx, dy = self.along(x, y), abs(self.dx), abs(self.dy)
        clearance = _CLEARANCE * (self.length + self.radius)
        half_along = half_width * dx + half_height * dy + clearance
        if not half_along < along < self.length - half_along:
            return False
        narrowest = self.radius - self.taper * along - abs(self.taper) * half_along
        return half_width * dy + half_height * dx - abs(self.across(x, y)) + clearance < narrowest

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

    def degree(self, corner: int) -> int:
        """How many indexes `neighbour` takes for this corner."""
        raise NotImplementedError

    def neighbour(self, corner: int, index: int) -> int:
        """A corner that has a wall to this one, or -1 if that index has none."""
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
        """Call before a query, if the walls may have changed since the last."""

    def any_cuts(self, hull: Hull, x1: float, y1: float, x2: float, y2: float) -> bool:
        """Whether `starts_cut` is true of any wall that meets a line. `x1` is at most `x2`.

        If so, that becomes the hull's `likely_wall`.
        """
        raise NotImplementedError

    def cuts(self, hull: Hull, wall: int) -> bool:
        """Whether there is a wall with this number, and `starts_cut` is true of it."""
        raise NotImplementedError

    def separates(
        self, hull: Hull, ax: float, ay: float, a_reach: float, bx: float, by: float, b_reach: float
    ) -> bool:
        hull.join(ax, ay, a_reach, bx, by, b_reach)
        if hull.likely_wall >= 0 and self.cuts(hull, hull.likely_wall):
            return True
        hull.likely_wall = -1
        if ax > bx:
            return self.any_cuts(hull, bx, by, ax, ay)
        return self.any_cuts(hull, ax, ay, bx, by)

    def starts_cut(self, hull: Hull, first: int, second: int) -> bool:
        """Whether the wall between two corners crosses AB, and is part of a cut of the hull."""
        x1, y1 = self.corner_x(first), self.corner_y(first)
        x2, y2 = self.corner_x(second), self.corner_y(second)
        if hull.crossings(x1, y1, x2, y2) != 1:
            return False
        start = first
        if not hull.holds(x1, y1):
            if not hull.holds(x2, y2):
                return True
            start = second
        return hull.search.side_of(start) < 0 and self._has_odd_loop(hull, hull.search, start)

    def _has_odd_loop(self, hull: Hull, search: CornerSearch, start: int) -> bool:
        """Search the walls joined to `start` for a loop that crosses AB an odd number of times.

        A corner's side is the parity of the crossings on the way to it.
        """
        search.waiting, outside = 0, -1
        search.reach(start, 0)
        while search.waiting:
            corner = search.take()
            x1, y1, own_side = self.corner_x(corner), self.corner_y(corner), search.side_of(corner)
            for index in range(self.degree(corner)):
                other = self.neighbour(corner, index)
                if other < 0:
                    continue
                x2, y2 = self.corner_x(other), self.corner_y(other)
                crossings = hull.crossings(x1, y1, x2, y2)
                if crossings < 0:
                    continue
                side, known = own_side ^ crossings, search.side_of(other)
                if known >= 0:
                    if known != side:
                        return True
                elif hull.holds(x2, y2):
                    search.reach(other, side)
                elif outside == 1 - side:
                    return True
                else:
                    outside = side
        return False
