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
from tickwire.codec.entropy import MISS_SLOTS, RangeCoder
from tickwire.codec.lanes import Layout, State
from tickwire.codec.versions import Versions

# Contexts. A lane that does not trend has only the first three.
_NEW = 0  # no baseline
_STILL = 1  # the same in every baseline
_UNSURE = 2  # one baseline, or just stopped
_YOUNG = 3  # two baselines
_ERRATIC = 4  # last time, holding would have beaten the line
_STEADY = 5  # and four more, by how far the line missed last time
_STEADINESS = [0, 1, 2, 2, 3, 3, 3, 4]

_SCORES = MISS_SLOTS
"""After the slots of its misses, a context has the recent cost of each of the three guesses."""
_CONTEXT_SLOTS = MISS_SLOTS + 3

# What is kept for each lane, in one array.
_SLOT, _PERIOD, _TRENDS, _IS_BLOB, _LANE = range(5)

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
            plan += [self.end_slot, lane.period, lane.trends, lane.blob]
            contexts = _STEADY + 5 if lane.trends else _YOUNG
            self.end_slot += BLOB_SLOTS if lane.blob else contexts * _CONTEXT_SLOTS
        self._plan, self._count = array("q", plan), len(layout.lanes)
        self.bits: list[float] | None = None
        """If this is set to a list, `write` adds to it the bits that it spends on each lane."""

    def write(self, coder: RangeCoder, versions: Versions, version: int, base: Baselines) -> int:
        quiet = base.count > 1
        # If it stays quiet, every lane before `first` is a number that needs no bits.
        first = self._count if quiet else 0
        for at in range(first - 1, -1, -1):
            a, is_blob = versions.values[base.first + at], self._plan[at * _LANE + _IS_BLOB]
            was_still = a == versions.values[base.second + at] == versions.values[base.third + at]
            if is_blob or not was_still:
                first = at
            elif a != versions.values[version + at]:
                quiet = False
        if base.count > 1:
            coder.bit(self._quiet, quiet)
        for at in range(first if quiet else 0, self._count):
            if self.bits is not None:
                self.bits[at] -= coder.written()
            if self._plan[at * _LANE + _IS_BLOB]:
                self._write_blob(coder, versions, version, base, at)
            else:
                a, b = versions.values[base.first + at], versions.values[base.second + at]
                c = versions.values[base.third + at]
                if not (quiet and a == b == c):
                    self._code_lane(coder, at, versions.values[version + at], base, a, b, c)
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

    def _code_lane(
        self, coder: RangeCoder, at: int, value: int, base: Baselines, a: int, b: int, c: int
    ) -> int:
        """Code one numeric lane. `a`, `b` and `c` are its values in the baselines, newest first."""
        slot, period = self._plan[at * _LANE + _SLOT], self._plan[at * _LANE + _PERIOD]
        if base.count == 0:
            return coder.miss(slot + _NEW * _CONTEXT_SLOTS, 0, value, 0, -1, False)
        age, gap = base.age, base.first_gap
        trends = self._plan[at * _LANE + _TRENDS] and age <= _MAX_SPAN and gap <= _MAX_SPAN
        change = _change(a, b, period) if trends else 0
        if change == 0:
            context = _STILL if base.count > 1 and a == b == c else _UNSURE
            return coder.miss(slot + context * _CONTEXT_SLOTS, period, value, a, -1, False)
        line = a + _scale(change, age, gap)
        if base.count == 2 or base.second_gap > _MAX_SPAN:
            return coder.miss(slot + _YOUNG * _CONTEXT_SLOTS, period, value, line, -1, change < 0)

        # The value is moving, and three baselines show how: hold, line and parabola compete.
        bend = change - _scale(_change(b, c, period), gap, base.second_gap)
        parabola = line + _scale(bend, age * (age + gap), gap * (gap + base.second_gap))
        if abs(bend) > abs(change):
            expected = _width(change)
            slot += _ERRATIC * _CONTEXT_SLOTS
        else:
            expected = _width(bend)
            slot += (_STEADY + _STEADINESS[min(expected, 7)]) * _CONTEXT_SLOTS

        scores = slot + _SCORES
        of_line, of_parabola = coder.model[scores], coder.model[scores + 1]
        of_hold = coder.model[scores + 2]
        guess = parabola if of_parabola < of_line else line
        guess = a if of_hold < min(of_line, of_parabola) else guess
        value = coder.miss(slot, period, value, guess, max(expected, 1), bend < 0)
        coder.model[scores] = _scored(of_line, _change(value, line, period))
        coder.model[scores + 1] = _scored(of_parabola, _change(value, parabola, period))
        coder.model[scores + 2] = _scored(of_hold, _change(value, a, period))
        return value


def _scored(score: int, miss: int) -> int:
    """A guess's score is a moving average of the widths of its misses."""
    return score + (_width(miss) << 4) - (score >> 6)


def _width(value: int) -> int:
    return intrinsics.bit_length(abs(value))


def _change(new: int, old: int, period: int) -> int:
    if not (-_MAX_VALUE < new < _MAX_VALUE and -_MAX_VALUE < old < _MAX_VALUE):
        return 0
    change = new - old
    if period:
        change = (change + period // 2) % period - period // 2
    return min(max(change, -_MAX_CHANGE), _MAX_CHANGE)


def _scale(value: int, times: int, over: int) -> int:
    """`value * times / over`, rounded half up."""
    return value if times == over else (2 * value * times + over) // (2 * over)
