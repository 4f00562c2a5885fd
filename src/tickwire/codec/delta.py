# cython: wraparound=False
"""Codes a wire state against its *baselines*: up to three earlier states that both ends hold.

For each lane (see `lanes`) the baselines give three guesses (hold, line, parabola) and a context
that says how the value has been moving. The model keeps score of the guesses in each context, so
both ends pick the same one without sending the choice, and only the guess's error is coded. Most
lanes of most entities have been still; one bit says that all of those still are.

A server writes from rows of `Versions` and a client reads into tuples, so there are two loops over
the lanes. Both call the same function for each lane.

Everything is integer arithmetic that fits in 64 bits, compiled or not.
"""

from array import array
from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.blob_delta import BLOB_SLOTS, BlobCoder
from tickwire.codec.buffers import Malformed
from tickwire.codec.entropy import FAR, MISS_SLOTS, NEAR_MISS_SLOTS, RangeCoder
from tickwire.codec.lanes import Lane, Layout, State
from tickwire.codec.versions import Versions

# The contexts whose misses are coded bit by bit. A lane that does not trend has only three.
_NEW = 0  # It has no baseline.
_STILL = 1  # It is the same in every baseline.
_UNSURE = 2  # It has one baseline, or has just stopped.
_YOUNG = 3  # It has two baselines.
_JUMPED = 4  # It is in one of the contexts below, and has missed by more or less than they expect.
_MOVING = 5

# The contexts of a value that is moving, in three baselines. Their slots follow those of the others.
_ERRATIC = 5  # Last time, holding would have beaten the line.
_STEADINESS = [0, 1, 2, 2, 3, 3, 3, 4]  # The other five are by how far the line missed last time.
_SCORES = NEAR_MISS_SLOTS
"""After the slots of its misses, such a context has the recent cost of each of the three guesses."""
_MOVING_SLOTS = NEAR_MISS_SLOTS + 3
_SCORED_FIRST, _SCORED_EVERY = 8, 8
"""Scoring the guesses takes as long as coding does. So it is done for the first few states of a
packet, and after that for only some.
"""

# What is kept for each lane, in one array.
_SLOT, _KIND, _PERIOD, _LANE = range(4)
_STEPS, _TRENDS, _TRENDS_WITH_CARE, _BLOB = range(4)
"""The kinds of lane. One that has a period, or can be very large, needs care in subtracting."""

# Past these bounds nothing is extrapolated, so no product can overflow.
_MAX_SPAN = 255
_MAX_CHANGE = 1 << 30
_MAX_VALUE = 1 << 53


class Baselines:
    """The earlier states that a new one is coded against, newest first.

    `age` is the ticks back to the first, and each gap the ticks back to the next. If there are
    fewer than three, the oldest is repeated.
    """

    def __init__(self) -> None:
        self.count = self.age = self.first_gap = self.second_gap = 0
        self.first = self.second = self.third = 0
        """A writer gives the baselines as versions."""
        self.states: tuple[State, ...] = ()
        """A reader gives them as states."""


class DeltaCoder:
    """Codes states of one layout, in the model's slots from `first_slot` up to `end_slot`."""

    def __init__(self, layout: Layout, first_slot: int, blobs: BlobCoder) -> None:
        self._layout, self._lanes, self._blobs = layout, layout.lanes, blobs
        self._formats: list[Any] = [getattr(lane, "format", None) for lane in layout.lanes]
        self._quiet, self.end_slot, plan = first_slot, first_slot + 1, []
        for lane in layout.lanes:
            plan += [self.end_slot, _kind_of(lane), lane.period]
            slots = _MOVING * MISS_SLOTS + 6 * _MOVING_SLOTS if lane.trends else _YOUNG * MISS_SLOTS
            self.end_slot += BLOB_SLOTS if lane.blob else slots
        self._plan, self._count = array("q", plan or [0]), len(layout.lanes)
        self._timing = 0
        self._ahead = self._stretch = self._curve = 0
        """For the baselines' `_timing`, in 65536ths: what to multiply the last change by for the
        line, the change before it by to compare the two, and their difference by for the parabola.
        """
        self.bits: list[float] | None = None
        """If this is set to a list, `write` adds to it the bits that it spends on each lane."""

    def write(self, coder: RangeCoder, versions: Versions, version: int, base: Baselines) -> int:
        values, plan = intrinsics.unchecked(versions.values), intrinsics.unchecked(self._plan)
        first, second, third = base.first, base.second, base.third
        quiet, start = base.count > 1, 0
        # While it stays quiet, the lanes before `start` are numbers that need no bits.
        for at in range(self._count if quiet else 0):
            a = values[first + at]
            if a == values[second + at] == values[third + at] and plan[at * _LANE + _KIND] != _BLOB:
                quiet &= a == values[version + at]
                start += start == at
        if base.count > 1:
            coder.bit(self._quiet, quiet)
        self._begin_state(coder, base)
        for at in range(start if quiet else 0, self._count):
            if self.bits is not None:
                self.bits[at] -= coder.written()
            a, b, c = values[first + at], values[second + at], values[third + at]
            if plan[at * _LANE + _KIND] == _BLOB:
                self._write_blob(coder, versions, version, base, at)
            elif not (quiet and a == b == c):
                self._code_lane(coder, at, values[version + at], base, a, b, c)
            if self.bits is not None:
                self.bits[at] += coder.written()
        return 0

    def _write_blob(
        self, coder: RangeCoder, versions: Versions, version: int, base: Baselines, at: int
    ) -> int:
        slot = self._plan[at * _LANE + _SLOT]
        if base.count and versions.values[version + at] == versions.values[base.first + at]:
            return self._blobs.write_unchanged(coder, slot)
        before = self._formats[at].blank
        if base.count:
            before = versions.state(self._layout, base.first)[at]
        return self._blobs.write(coder, slot, at, before, versions.state(self._layout, version)[at])

    def read(self, coder: RangeCoder, base: Baselines) -> State:
        items: list[Any] = []
        first, second, third = base.states if base.count else ((), (), ())
        quiet = base.count > 1 and coder.bit(self._quiet, 0) != 0
        a = b = c = 0
        self._begin_state(coder, base)
        for at in range(self._count):
            lane = self._lanes[at]
            if lane.blob:
                before = first[at] if first else self._formats[at].blank
                slot = self._plan[at * _LANE + _SLOT]
                items.append(self._blobs.read(coder, slot, self._formats[at], before))
                continue
            if first:
                a, b, c = first[at], second[at], third[at]
            value = a if quiet and a == b == c else self._code_lane(coder, at, 0, base, a, b, c)
            if not lane.least <= value <= lane.most:
                raise Malformed("a value is outside its field's range")
            items.append(value)
        return tuple(items)

    def _begin_state(self, coder: RangeCoder, base: Baselines) -> int:
        """Work out what is the same for all its lanes. Most states have the timing of the last."""
        age, gap, earlier = base.age, base.first_gap, base.second_gap
        self._has_three = base.count == 3 and age | gap | earlier <= _MAX_SPAN
        self._is_scored = coder.states < _SCORED_FIRST or coder.states & _SCORED_EVERY - 1 == 0
        coder.states += 1
        if self._has_three and age << 16 | gap << 8 | earlier != self._timing:
            self._timing = age << 16 | gap << 8 | earlier
            self._ahead, self._stretch = (age << 16) // gap, (gap << 16) // earlier
            self._curve = (age * (age + gap) << 16) // (gap * (gap + earlier))
        return 0

    def _code_lane(
        self, coder: RangeCoder, at: int, value: int, base: Baselines, a: int, b: int, c: int
    ) -> int:
        """Code one numeric lane. `a`, `b` and `c` are its values in the baselines, newest first."""
        plan = intrinsics.unchecked(self._plan)
        slot, kind = plan[at * _LANE + _SLOT], plan[at * _LANE + _KIND]
        period = plan[at * _LANE + _PERIOD]
        change = _change(a, b, kind, period)
        if not (change and self._has_three):
            return _code_without_three(coder, slot, period, value, base, a, change, a == b == c)

        # The value is moving, and three baselines show how: hold, line and parabola compete.
        bend = _limited(change - _scaled(_change(b, c, kind, period), self._stretch))
        line = a + _scaled(change, self._ahead)
        parabola = line + _scaled(bend, self._curve)
        expected = intrinsics.bit_length(min(abs(bend), abs(change)))
        context = _ERRATIC if abs(bend) > abs(change) else _STEADINESS[min(expected, 7)]
        misses = slot + _MOVING * MISS_SLOTS + context * _MOVING_SLOTS
        scores = misses + _SCORES
        of_hold, of_parabola = coder.model[scores + 2], coder.model[scores + 1]
        of_line = coder.model[scores]
        guess = parabola if of_parabola < of_line else line
        guess = a if of_hold < min(of_line, of_parabola) else guess

        # A miss counts as positive if it is in the direction in which the path has been bending.
        sign = -1 if bend < 0 else 1
        miss = value - guess if kind == _TRENDS or -_MAX_VALUE < value < _MAX_VALUE else FAR
        miss = coder.near_miss(misses, miss * sign, expected)
        if miss == FAR:
            slot += _JUMPED * MISS_SLOTS
            value = coder.miss(slot, period, value, guess, max(expected, 1), bend < 0)
        else:
            value = guess + miss * sign
        if self._is_scored:
            coder.model[scores] = _scored(of_line, _change(value, line, kind, period))
            coder.model[scores + 1] = _scored(of_parabola, _change(value, parabola, kind, period))
            coder.model[scores + 2] = _scored(of_hold, _change(value, a, kind, period))
        return value


def _kind_of(lane: Lane) -> int:
    if not lane.trends:
        return _BLOB if lane.blob else _STEPS
    needs_care = lane.period or lane.least <= -_MAX_VALUE or lane.most >= _MAX_VALUE
    return _TRENDS_WITH_CARE if needs_care else _TRENDS


def _code_without_three(
    coder: RangeCoder,
    slot: int,
    period: int,
    value: int,
    base: Baselines,
    last: int,
    change: int,
    is_still: bool,
) -> int:
    """Code a lane that is not moving, or that lacks three recent baselines."""
    if base.count == 0:
        return coder.miss(slot + _NEW * MISS_SLOTS, 0, value, 0, -1, False)
    if change == 0 or base.age > _MAX_SPAN or base.first_gap > _MAX_SPAN:
        context = _STILL if base.count > 1 and is_still else _UNSURE
        return coder.miss(slot + context * MISS_SLOTS, period, value, last, -1, False)
    line = last + _scaled(change, (base.age << 16) // base.first_gap)
    return coder.miss(slot + _YOUNG * MISS_SLOTS, period, value, line, -1, change < 0)


def _scored(score: int, miss: int) -> int:
    """A guess's score is a moving average of the widths of its misses."""
    return score + (intrinsics.bit_length(abs(miss)) << 5) - (score >> 5)


def _change(new: int, old: int, kind: int, period: int) -> int:
    if kind == _TRENDS:
        return _limited(new - old)
    if kind == _STEPS or not (-_MAX_VALUE < new < _MAX_VALUE and -_MAX_VALUE < old < _MAX_VALUE):
        return 0
    return _limited((new - old + period // 2) % period - period // 2 if period else new - old)


def _limited(change: int) -> int:
    return min(max(change, -_MAX_CHANGE), _MAX_CHANGE)


def _scaled(value: int, ratio: int) -> int:
    """The value times a ratio in 65536ths, rounded half up."""
    return value * ratio + 32768 >> 16
