# cython: wraparound=False, cdivision=True
"""Finds which of many axis-aligned boxes a ray or a shape may touch.

The answer may have too many, but never too few: every box is grown by more than rounding could move
a hit, and a comparison with a NaN counts as touching.
"""

from array import array
from math import inf
from typing import Any

from tickwire.game.schema.wraps import Wraps

MOST_LAPS = 16
"""A ray or a shape reaches at most this many times round a coordinate that wraps."""
_ROUNDING = 1e-7
"""A share of the coordinates' size. A ray at a ball is the least exact test, and loses half of a
float's digits.
"""
_FAR = 1e300
"""Stands for infinity, whose products and differences could be NaN."""
_LEAF_BOXES = 4
_SCANS_PER_SORT = 8
"""Sorting the boxes into a tree takes about as long as testing each of them this many times."""


def ray_length(wraps: Wraps, heading: tuple[float, ...], distance: float) -> float:
    """With no distance of its own, a ray ends when it has gone once round on any axis."""
    laps = [wrap.length / abs(heading[wrap.at]) for wrap in wraps if heading[wrap.at]]
    lap = min(min(laps), _FAR) if laps else _FAR
    return lap if distance == inf else min(distance, lap * MOST_LAPS)


class SweepAxis:
    """One coordinate of a `Sweep`."""

    def __init__(self, start: float, speed: float, half: float, next: "SweepAxis | None") -> None:
        self.start, self.speed, self.half, self.next = start, speed, half, next
        self.period = 0.0
        """The length after which this coordinate wraps, or 0."""
        self.low = self.high = 0.0
        """The stretch, measured from `start`, in which the sweep touches the box under test."""

    def aim(self, low: float, high: float, margin: float) -> None:
        self.low = low - self.start - self.half - margin
        self.high = high - self.start + self.half + margin

    def passes(self, near: float, far: float) -> bool:
        """Whether it is in the box, on this axis and the later ones, between these distances."""
        if not self.period:
            return self._crosses(self.low, self.high, near, far)
        if not self.high - self.low < self.period:
            return self.next is None or self.next.passes(near, far)
        first, last = self.speed * near, self.speed * far
        shift = -((self.high - min(first, last)) // self.period) * self.period
        while self.low + shift <= max(first, last):
            if self._crosses(self.low + shift, self.high + shift, near, far):
                return True
            shift += self.period
        return False

    def _crosses(self, low: float, high: float, near: float, far: float) -> bool:
        if self.speed:
            enter, leave = low / self.speed, high / self.speed
            if self.speed < 0:
                enter, leave = leave, enter
            if enter > far or leave < near:
                return False
            near, far = enter if enter > near else near, leave if leave < far else far
        elif low > 0 or high < 0:
            return False
        return self.next is None or self.next.passes(near, far)


class Sweep:
    """The space that a query covers: a box that is moved along a unit heading.

    A ray's box is a point, and an overlap's does not move.
    """

    def __init__(
        self, dimensions: int, start: Any, heading: Any, distance: float, half: Any
    ) -> None:
        self._heading, self._distance = heading, distance if distance > 0 else 0.0
        self.length = min(self._distance, _FAR)
        self.z = SweepAxis(start[2], heading[2], half[2], None)
        self.y = SweepAxis(start[1], heading[1], half[1], self.z if dimensions == 3 else None)
        self.x = SweepAxis(start[0], heading[0], half[0], self.y)
        self._size = abs(self.x.start) + abs(self.y.start) + abs(self.z.start)
        self._size += self.x.half + self.y.half + self.z.half

    def set_wraps(self, wraps: Wraps) -> None:
        """Give the wraps of the boxes that are to be tested next."""
        self.x.period = self.y.period = self.z.period = 0.0
        self.length = min(self._distance, _FAR)
        if wraps:
            self.length = ray_length(wraps, self._heading, self._distance)
            for wrap in wraps:
                axis = (self.x, self.y, self.z)[wrap.at]
                axis.period = wrap.length

    def margin(self, size: float) -> float:
        """How much to allow for rounding, with a box whose coordinates sum to this much."""
        return _ROUNDING * (self._size + size)

    def meets(self, x1: float, x2: float, y1: float, y2: float, z1: float, z2: float) -> bool:
        margin = self.margin(max(-x1, x2) + max(-y1, y2) + max(-z1, z2))
        self.x.aim(x1, x2, margin)
        self.y.aim(y1, y2, margin)
        self.z.aim(z1, z2, margin)
        return self.x.passes(0.0, self.length)


class BoxTree:
    """Boxes, each with a number. They are tested one by one at first, and are sorted into a tree of
    bounding boxes once that has taken as long as the sorting will.
    """

    def __init__(self, capacity: int) -> None:
        self.count = self._scans = 0
        self._numbers = array("i", [0]) * (capacity + 1)
        self._boxes = array("d", [0.0]) * (6 * capacity + 1)
        """For each box, the least and the most of x, then of y, and then of z."""
        self._is_sorted = False

    def add(
        self, number: int, x1: float, x2: float, y1: float, y2: float, z1: float, z2: float
    ) -> int:
        """Add every box before the first `find`."""
        at, self._numbers[self.count] = 6 * self.count, number
        if not (x2 - x1) + (y2 - y1) + (z2 - z1) < _FAR:
            x1 = y1 = z1 = -_FAR
            x2 = y2 = z2 = _FAR
        self._boxes[at], self._boxes[at + 1], self._boxes[at + 2] = x1, x2, y1
        self._boxes[at + 3], self._boxes[at + 4], self._boxes[at + 5] = y2, z1, z2
        self.count += 1
        return 0

    def find(self, sweep: Sweep, found: list[int]) -> None:
        """Append the numbers of the boxes that the sweep may touch, in any order."""
        self._scans += 1
        if self._scans > _SCANS_PER_SORT and not self._is_sorted:
            self.sort()
        if self._is_sorted:
            self._search(sweep, 1, 0, self.count, found)
        else:
            self._scan(sweep, 0, self.count, found)

    def _scan(self, sweep: Sweep, start: int, end: int, found: list[int]) -> int:
        for index in range(start, end):
            if self._meets(sweep, 6 * index):
                found.append(self._numbers[index])
        return 0

    def _search(self, sweep: Sweep, node: int, start: int, end: int, found: list[int]) -> int:
        if end - start <= _LEAF_BOXES:
            return self._scan(sweep, start, end, found)
        if self._meets(sweep, 6 * (self.count + node)):
            self._search(sweep, 2 * node, start, (start + end) >> 1, found)
            self._search(sweep, 2 * node + 1, (start + end) >> 1, end, found)
        return 0

    def _meets(self, sweep: Sweep, at: int) -> bool:
        x1, x2, y1 = self._boxes[at], self._boxes[at + 1], self._boxes[at + 2]
        y2, z1, z2 = self._boxes[at + 3], self._boxes[at + 4], self._boxes[at + 5]
        return sweep.meets(x1, x2, y1, y2, z1, z2)

    def sort(self) -> None:
        """Make the tree. Each node has a run of the boxes, and the halves of that run are the nodes
        with twice its number and one more. Its bounds are kept after the boxes.
        """
        boxes = array("d", [0.0]) * (6 * (self.count + 2 * self.count // _LEAF_BOXES + 2))
        for at in range(6 * self.count):
            boxes[at] = self._boxes[at]
        self._boxes, self._is_sorted = boxes, True
        self._split(1, 0, self.count)

    def _split(self, node: int, start: int, end: int) -> int:
        if end - start <= _LEAF_BOXES:
            return 0
        widest, widest_side = -1.0, 0
        for side in range(0, 6, 2):
            low, high, least, most = _FAR, -_FAR, _FAR, -_FAR
            for index in range(start, end):
                first, second = self._boxes[6 * index + side], self._boxes[6 * index + side + 1]
                low, high = min(low, first), max(high, second)
                least, most = min(least, first + second), max(most, first + second)
            at = 6 * (self.count + node) + side
            self._boxes[at], self._boxes[at + 1] = low, high
            if most - least > widest:
                widest, widest_side = most - least, side
        self._partition(start, end - 1, (start + end) >> 1, widest_side)
        self._split(2 * node, start, (start + end) >> 1)
        return self._split(2 * node + 1, (start + end) >> 1, end)

    def _partition(self, first: int, last: int, middle: int, side: int) -> int:
        """Quickselect: put the boxes whose centres are lower on one axis before the middle one."""
        while first < last:
            pivot, left, right = self._centre(middle, side), first, last
            while left <= right:
                while self._centre(left, side) < pivot:
                    left += 1
                while self._centre(right, side) > pivot:
                    right -= 1
                if left <= right:
                    self._swap(left, right)
                    left, right = left + 1, right - 1
            if right < middle:
                first = left
            if middle < left:
                last = right
        return 0

    def _centre(self, index: int, side: int) -> float:
        return self._boxes[6 * index + side] + self._boxes[6 * index + side + 1]

    def _swap(self, one: int, other: int) -> int:
        self._numbers[one], self._numbers[other] = self._numbers[other], self._numbers[one]
        for side in range(6):
            a, b = 6 * one + side, 6 * other + side
            self._boxes[a], self._boxes[b] = self._boxes[b], self._boxes[a]
        return 0
