"""Prepares walls for queries: cuts segments where they meet, and indexes them by position."""

from array import array
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from tickwire import math
from tickwire.game.schema.grid import Grid
from tickwire.game.wall_graph import Hull, Segment, WallGraph

_DIGITS = 6
"""Ends are rounded to this many decimals, so that those which are meant to meet are equal."""
_NEAR = 2 * 10.0**-_DIGITS
_FARTHEST = 1e9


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
    """A spatial index of wall segments: a square grid with about one cell for each segment."""

    def __init__(self, segments: list[Segment]) -> None:
        ends = np.reshape(segments or [(0, 0, 1, 1)], (-1, 2))
        self._left, self._top = ends.min(axis=0).tolist()
        self._count = math.isqrt(len(segments)) + 1
        self._size = float(np.ptp(ends, axis=0).max()) / self._count
        self._cells: list[list[int]] = [[] for _ in range(self._count * self._count)]
        for index, (x1, y1, x2, y2) in enumerate(segments):
            for cell in self._crossed(x1, y1, x2, y2):
                cell.append(index)

    def along(self, x1: float, y1: float, x2: float, y2: float) -> list[int]:
        """The indexes of the segments that may meet this line. Some may come twice."""
        found: list[int] = []
        for cell in self._crossed(x1, y1, x2, y2):
            found += cell
        return found

    def _crossed(self, x1: float, y1: float, x2: float, y2: float) -> list[list[int]]:
        if x1 > x2:
            x1, y1, x2, y2 = x2, y2, x1, y1
        cells, steep = [], x2 - x1 < _NEAR
        slope = 0.0 if steep else (y2 - y1) / (x2 - x1)
        first, last = self._index(x1 - _NEAR - self._left), self._index(x2 + _NEAR - self._left)
        for column in range(first, last + 1):
            edge = self._left + column * self._size
            start = y1 if steep else y1 + slope * (max(edge - _NEAR, x1) - x1)
            end = y2 if steep else y1 + slope * (min(edge + self._size + _NEAR, x2) - x1)
            low, high = min(start, end) - _NEAR - self._top, max(start, end) + _NEAR - self._top
            for row in range(self._index(low), self._index(high) + 1):
                cells.append(self._cells[row * self._count + column])
        return cells

    def _index(self, offset: float) -> int:
        return int(min(max(offset / self._size, 0), self._count - 1))


class SegmentGraph(WallGraph):
    """Walls that never change, made of segments that meet only at their ends."""

    def __init__(self, segments: list[Segment]) -> None:
        self._segments = segments
        self._grid = SegmentGrid(segments)
        corners: dict[Any, int] = {}
        self._ends = [
            [corners.setdefault(end, len(corners)) for end in (segment[:2], segment[2:])]
            for segment in segments
        ]
        self._xs = array("d", [x for x, _ in corners] or [0])
        self._ys = array("d", [y for _, y in corners] or [0])
        self._neighbours: list[list[int]] = [[] for _ in corners]
        for first, second in self._ends:
            self._neighbours[first].append(second)
            self._neighbours[second].append(first)

    def corner_x(self, corner: int) -> float:
        return float(self._xs[corner])

    def corner_y(self, corner: int) -> float:
        return float(self._ys[corner])

    def neighbours(self, corner: int) -> list[int]:
        return self._neighbours[corner]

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

    def any_cuts(
        self, hull: Hull, sides: dict[int, int], x1: float, y1: float, x2: float, y2: float
    ) -> bool:
        for wall in self._grid.along(x1, y1, x2, y2):
            first, second = self._ends[wall]
            if self.starts_cut(hull, sides, first, second):
                return True
        return False

    def repeated(self, width: float, height: float) -> WallGraph:
        copies = []
        for x1, y1, x2, y2 in self.all_segments():
            for dx in _lap_shifts((x1 + x2) / 2, width):
                for dy in _lap_shifts((y1 + y2) / 2, height):
                    copies.append((x1 + dx, y1 + dy, x2 + dx, y2 + dy))
        return SegmentGraph(joined(checked(copies)))


def _lap_shifts(middle: float, length: float) -> list[float]:
    """What to add to a coordinate to put it in each of the first three laps."""
    if not length:
        return [0.0]
    return [(lap - math.floor(middle / length)) * length for lap in range(3)]
