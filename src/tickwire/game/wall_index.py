# cython: wraparound=False, boundscheck=False, cdivision=True
"""Prepares walls for queries: cuts segments where they meet, and indexes them by position."""

from array import array
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tickwire import math
from tickwire.game.schema.grid import Grid
from tickwire.game.wall_graph import Hull, Segment, WallGraph

_DIGITS = 6
"""Ends are rounded to this many decimals, so that those which are meant to meet are equal."""
_NEAR = 2 * 10.0**-_DIGITS
_FARTHEST = 1e9
_OUTLYING_SHARE = 50
"""One in so many of the walls' ends may lie beyond each side of the grid."""


def checked(segments: Iterable[Any]) -> list[Segment]:
    if isinstance(segments, Grid | str):
        raise TypeError("tw.Walls takes segments. See tw.Walls.from_tiles and tw.Walls.from_grid")
    found = []
    for segment in segments:
        try:
            x1, y1, x2, y2 = [round(float(each), _DIGITS) for each in np.ravel(segment)]
        except (TypeError, ValueError):
            raise ValueError(f"a wall is (x1, y1, x2, y2), not {segment!r}") from None
        if not all([abs(each) <= _FARTHEST for each in (x1, y1, x2, y2)]):
            raise ValueError(f"a wall must lie within {_FARTHEST:,.0f} of zero, not {segment!r}")
        if (x1, y1) != (x2, y2):
            found.append((x1, y1, x2, y2))
    return found


def joined(segments: list[Segment]) -> list[Segment]:
    """The same walls, cut so that they meet only at their ends."""
    grid = SegmentGrid(segments)
    cuts = [{segment[:2], segment[2:]} for segment in segments]
    for index, segment in enumerate(segments):
        for other in set(grid.along(segment[0], segment[1], segment[2], segment[3])):
            if other < index:
                for point in _meetings(segment, segments[other]):
                    cuts[index].add(point)
                    cuts[other].add(point)
    pieces: dict[Segment, None] = {}
    for (x1, y1, x2, y2), points in zip(segments, cuts, strict=True):
        ordered = sorted([(x * (x2 - x1) + y * (y2 - y1), (x, y)) for x, y in points])
        for (_, start), (_, end) in pairwise(ordered):
            pieces[min(start, end) + max(start, end)] = None
    return list(pieces)


def _meetings(one: Segment, other: Segment) -> list[tuple[float, float]]:
    touching = [end for end in (other[:2], other[2:]) if _is_on(one, end[0], end[1])]
    touching += [end for end in (one[:2], one[2:]) if _is_on(other, end[0], end[1])]
    first, second = _side(one, other[0], other[1]), _side(one, other[2], other[3])
    if touching or first * second >= 0:
        return touching
    if _side(other, one[0], one[1]) * _side(other, one[2], one[3]) >= 0:
        return []
    share = first / (first - second)
    x, y = other[0] + (other[2] - other[0]) * share, other[1] + (other[3] - other[1]) * share
    return [(round(x, _DIGITS), round(y, _DIGITS))]


def _side(segment: Segment, x: float, y: float) -> float:
    x1, y1, x2, y2 = segment
    return (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)


def _is_on(segment: Segment, x: float, y: float) -> bool:
    x1, y1, x2, y2 = segment
    if not (min(x1, x2) - _NEAR <= x <= max(x1, x2) + _NEAR):
        return False
    if not (min(y1, y2) - _NEAR <= y <= max(y1, y2) + _NEAR):
        return False
    return abs(_side(segment, x, y)) <= _NEAR * math.hypot(x2 - x1, y2 - y1)


class SegmentGrid:
    """A spatial index of wall segments: a grid with about one cell for each segment.

    The cells are numbered column by column, so those that a line meets in one column are a run.
    The outermost cells have all that lies beyond them, so a few far walls do not stretch the rest.
    """

    def __init__(self, segments: list[Segment]) -> None:
        ends = np.sort(np.reshape(segments or [(0, 0, 1, 1)], (-1, 2)), axis=0)
        outliers, count = len(ends) // _OUTLYING_SHARE, len(ends) // 2
        self._left, self._top = ends[outliers].tolist()
        width, height = (ends[len(ends) - 1 - outliers] - ends[outliers]).tolist()
        self._size = max(math.sqrt(width * height / count), max(width, height) / count, _NEAR)
        self._scale = 1 / self._size
        self._columns, self._rows = int(width * self._scale) + 1, int(height * self._scale) + 1
        cells: list[list[int]] = [[] for _ in range(self._columns * self._rows)]
        for index, (x1, y1, x2, y2) in enumerate(segments):
            for cell in self._crossed(x1, y1, x2, y2):
                cells[cell].append(index)
        self.members = array("i", [index for members in cells for index in members] or [0])
        """The indexes of the segments in each cell, one cell after another."""
        self.starts = array("i", accumulate(map(len, cells), initial=0))

    def along(self, x1: float, y1: float, x2: float, y2: float) -> list[int]:
        """The indexes of the segments that may meet this line. Some may come twice."""
        found = []
        for cell in self._crossed(x1, y1, x2, y2):
            for at in range(self.starts[cell], self.starts[cell + 1]):
                found.append(self.members[at])
        return found

    def _crossed(self, x1: float, y1: float, x2: float, y2: float) -> list[int]:
        if x1 > x2:
            x1, y1, x2, y2 = x2, y2, x1, y1
        cells: list[int] = []
        slope = _slope(x1, y1, x2, y2)
        for column in range(self.column_at(x1 - _NEAR), self.column_at(x2 + _NEAR) + 1):
            enters, leaves = self.entry(column, x1, y1, slope), self.exit(column, x2, y2, slope)
            cells += range(
                self.first(column, enters, leaves), self.last(column, enters, leaves) + 1
            )
        return cells

    def column_at(self, x: float) -> int:
        return _index((x - self._left) * self._scale, self._columns)

    def entry(self, column: int, x1: float, y1: float, slope: float) -> float:
        """The y at which a line comes into a column, given its left end."""
        edge = self._left + column * self._size - _NEAR
        return y1 + slope * max(edge - x1, 0.0) if column else y1

    def exit(self, column: int, x2: float, y2: float, slope: float) -> float:
        """The y at which it leaves, given its right end."""
        edge = self._left + (column + 1) * self._size + _NEAR
        return y2 - slope * max(x2 - edge, 0.0) if column < self._columns - 1 else y2

    def first(self, column: int, enters: float, leaves: float) -> int:
        """The first cell of the line's run in a column."""
        y = min(enters, leaves) - _NEAR
        return column * self._rows + _index((y - self._top) * self._scale, self._rows)

    def last(self, column: int, enters: float, leaves: float) -> int:
        y = max(enters, leaves) + _NEAR
        return column * self._rows + _index((y - self._top) * self._scale, self._rows)


def _slope(x1: float, y1: float, x2: float, y2: float) -> float:
    """A line that is all but upright is given 0, so that each column has the whole of it."""
    return 0.0 if x2 - x1 < _NEAR else (y2 - y1) / (x2 - x1)


def _index(cells: float, count: int) -> int:
    return int(min(cells if cells > 0 else 0.0, count - 1.0))


class SegmentGraph(WallGraph):
    """Walls that never change, made of segments that meet only at their ends."""

    def __init__(self, segments: list[Segment]) -> None:
        self._segments = segments
        self._grid = SegmentGrid(segments)
        corners: dict[Any, int] = {}
        ends = [corners.setdefault(end, len(corners)) for s in segments for end in (s[:2], s[2:])]
        neighbours: list[list[int]] = [[] for _ in corners]
        for at, corner in enumerate(ends):
            neighbours[corner].append(ends[at ^ 1])
        self._ends = array("i", ends or [0])
        """The two corners of each segment."""
        self._xs: array[float] = array("d", [x for x, _ in corners] or [0])
        self._ys: array[float] = array("d", [y for _, y in corners] or [0])
        self._neighbours = array("i", [each for around in neighbours for each in around] or [0])
        self._starts = array("i", accumulate(map(len, neighbours), initial=0))
        boxes = _joined_boxes(list(corners), neighbours)
        self._boxes = array("d", [each for first in ends[::2] for each in boxes[first]] or [0])
        """For each segment, the box round all that is joined to it."""

    def corner_x(self, corner: int) -> float:
        return self._xs[corner]

    def corner_y(self, corner: int) -> float:
        return self._ys[corner]

    def degree(self, corner: int) -> int:
        return self._starts[corner + 1] - self._starts[corner]

    def neighbour(self, corner: int, index: int) -> int:
        return self._neighbours[self._starts[corner] + index]

    def all_segments(self) -> list[Segment]:
        return self._segments

    def segments_within(
        self, left: float, top: float, right: float, bottom: float
    ) -> list[Segment]:
        return [
            (x1, y1, x2, y2)
            for x1, y1, x2, y2 in self._segments
            if x1 <= right and x2 >= left and min(y1, y2) <= bottom and max(y1, y2) >= top
        ]

    def any_cuts(self, hull: Hull, x1: float, y1: float, x2: float, y2: float) -> bool:
        grid, slope = self._grid, _slope(x1, y1, x2, y2)
        for column in range(grid.column_at(x1 - _NEAR), grid.column_at(x2 + _NEAR) + 1):
            enters, leaves = grid.entry(column, x1, y1, slope), grid.exit(column, x2, y2, slope)
            first, last = grid.first(column, enters, leaves), grid.last(column, enters, leaves)
            start, end = grid.starts[first], grid.starts[last + 1]
            for at in range(start, end):
                wall = grid.members[at]
                if self._straddles(hull, wall) and self.cuts(hull, wall):
                    hull.likely_wall = wall
                    return True
        return False

    def _straddles(self, hull: Hull, wall: int) -> bool:
        """Whether its ends are on different sides of AB. Most that lie near the line are not."""
        first, second = self._ends[2 * wall], self._ends[2 * wall + 1]
        x1, y1, x2, y2 = self._xs[first], self._ys[first], self._xs[second], self._ys[second]
        is_left = (y1 - hull.y) * hull.dx - (x1 - hull.x) * hull.dy > 0
        return is_left != ((y2 - hull.y) * hull.dx - (x2 - hull.x) * hull.dy > 0)

    def cuts(self, hull: Hull, wall: int) -> bool:
        if 4 * wall + 4 > len(self._boxes):
            return False
        x, y = self._boxes[4 * wall], self._boxes[4 * wall + 1]
        if hull.passes(x, y, self._boxes[4 * wall + 2], self._boxes[4 * wall + 3]):
            return False
        return self.starts_cut(hull, self._ends[2 * wall], self._ends[2 * wall + 1])

    def repeated(self, width: float, height: float) -> WallGraph:
        copies = []
        for x1, y1, x2, y2 in self.all_segments():
            for dx in _lap_shifts((x1 + x2) / 2, width):
                for dy in _lap_shifts((y1 + y2) / 2, height):
                    copies.append((x1 + dx, y1 + dy, x2 + dx, y2 + dy))
        return SegmentGraph(joined(checked(copies)))


def _joined_boxes(
    corners: list[tuple[float, float]], neighbours: list[list[int]]
) -> dict[int, tuple[float, ...]]:
    """By corner, the centre and the half sides of the box round all the walls joined to it."""
    boxes: dict[int, tuple[float, ...]] = {}
    for start in range(len(corners)):
        if start in boxes:
            continue
        group, boxes[start] = [start], ()
        for corner in group:
            for other in neighbours[corner]:
                if other not in boxes:
                    boxes[other] = ()
                    group.append(other)
        xs, ys = [corners[each][0] for each in group], [corners[each][1] for each in group]
        left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
        box = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
        boxes.update(dict.fromkeys(group, box))
    return boxes


def _lap_shifts(middle: float, length: float) -> list[float]:
    """What to add to a coordinate to put it in each of the first three laps."""
    if not length:
        return [0.0]
    return [(lap - math.floor(middle / length)) * length for lap in range(3)]
