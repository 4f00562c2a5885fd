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

from tickwire.codec.blob_delta import BLOB_SLOTS, BlobCoder
from tickwire.codec.buffers import Malformed
from tickwire.codec.entropy import CHOICE_SLOTS, MISS_SLOTS, RangeCoder
from tickwire.codec.lanes import Lane, Layout, State
from tickwire.codec.versions import FIRST_LANE, LAST_LABEL, Versions

# Contexts. A lane that does not trend has only the first three.
_NEW = 0  # no baseline
_STILL = 1  # the same in every baseline
_UNSURE = 2  # one baseline, or just stopped
_YOUNG = 3  # two baselines
_ERRATIC = 4  # last time, holding would have beaten the line
_STEADY = 5  # and four more, by how far the line missed last time
_STEADINESS = [0, 1, 2, 2, 3, 3, 3, 4]

_SCORES = MISS_SLOTS
_CONTEXT_SLOTS = MISS_SLOTS + CHOICE_SLOTS
_WIDTHS = [value.bit_length() for value in range(256)]

# In the coder's cache, a label before each recording says which baselines it was made against. A
# version points to its newest label, and each label to the one before.
_FIRST, _SECOND, _THIRD, _TICKS, _EARLIER, _LABEL = range(6)
_MOST_RECORDINGS = 6
_MOST_CACHED, _LABEL_BITS, _TICK_MASK = 1 << 22, 23, (1 << 40) - 1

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
        self._quiet, self.end_slot, slots = first_slot, first_slot + 1, []
        for lane in layout.lanes:
            slots.append(self.end_slot)
            contexts = _STEADY + 5 if lane.trends else _YOUNG
            self.end_slot += BLOB_SLOTS if lane.blob else contexts * _CONTEXT_SLOTS
        self._slots = array("i", slots)
        self._numeric = bytearray([not lane.blob for lane in layout.lanes])
        self.bits: list[float] | None = None
        """If this is set to a list, `write` adds to it the bits that it spends on each lane."""

    def write_cached(
        self, coder: RangeCoder, versions: Versions, version: int, base: Baselines
    ) -> int:
        """As `write`, but replays a recording if another client has had the same baselines.

        The caller clears the coder's cache for each snapshot.
        """
        if base.count < 3 or (base.age | base.first_gap | base.second_gap) > _MAX_SPAN:
            return self.write(coder, versions, version, base)
        ticks = base.age << 16 | base.first_gap << 8 | base.second_gap
        stamped, now = versions.values[version + LAST_LABEL], versions.tick & _TICK_MASK
        label = last = stamped & (1 << _LABEL_BITS) - 1 if stamped >> _LABEL_BITS == now else 0
        tried = 0
        while label:
            same = coder.cache[label + _TICKS] == ticks
            same &= coder.cache[label + _FIRST] == base.first
            same &= coder.cache[label + _SECOND] == base.second
            if same and coder.cache[label + _THIRD] == base.third and coder.replay(label + _LABEL):
                return 0
            label, tried = coder.cache[label + _EARLIER], tried + 1
        if tried == _MOST_RECORDINGS or coder.cache_end > _MOST_CACHED:
            return self.write(coder, versions, version, base)
        label = coder.begin_recording(_LABEL)
        self.write(coder, versions, version, base)
        if coder.end_recording():
            coder.cache[label + _FIRST], coder.cache[label + _SECOND] = base.first, base.second
            coder.cache[label + _THIRD], coder.cache[label + _TICKS] = base.third, ticks
            coder.cache[label + _EARLIER] = last
            versions.values[version + LAST_LABEL] = now << _LABEL_BITS | label
        return 0

    def write(self, coder: RangeCoder, versions: Versions, version: int, base: Baselines) -> int:
        new, first = version + FIRST_LANE, base.first + FIRST_LANE
        second, third = base.second + FIRST_LANE, base.third + FIRST_LANE
        quiet = base.count > 1
        for at in range(len(self._slots) if quiet else 0):
            a = versions.values[first + at]
            if versions.values[new + at] != a and self._numeric[at]:
                quiet &= a != versions.values[second + at] or a != versions.values[third + at]
        if base.count > 1:
            coder.bit(self._quiet, quiet)
        for at in range(len(self._slots)):
            if self.bits is not None:
                self.bits[at] -= coder.written()
            value, a = versions.values[new + at], versions.values[first + at]
            if self._numeric[at]:
                b, c = versions.values[second + at], versions.values[third + at]
                if not (quiet and a == b == c):
                    _code_lane(coder, self._slots[at], self._lanes[at], value, base, a, b, c)
            elif base.count and value == a:
                self._blobs.write_unchanged(coder, self._slots[at])
            else:
                before = self._formats[at].blank
                if base.count:
                    before = versions.state(self._layout, base.first)[at]
                blob = versions.state(self._layout, version)[at]
                self._blobs.write(coder, self._slots[at], at, before, blob)
            if self.bits is not None:
                self.bits[at] += coder.written()
        return 0

    def read(self, coder: RangeCoder, base: Baselines) -> State:
        items: list[Any] = []
        first, second, third = base.states if base.count else ((), (), ())
        quiet = base.count > 1 and coder.bit(self._quiet, 0) != 0
        a = b = c = 0
        for at in range(len(self._slots)):
            lane, slot = self._lanes[at], self._slots[at]
            if lane.blob:
                before = first[at] if first else self._formats[at].blank
                items.append(self._blobs.read(coder, slot, self._formats[at], before))
                continue
            if first:
                a, b, c = first[at], second[at], third[at]
            value = a if quiet and a == b == c else _code_lane(coder, slot, lane, 0, base, a, b, c)
            if not lane.least <= value <= lane.most:
                raise Malformed("a value is outside its field's range")
            items.append(value)
        return tuple(items)


def _code_lane(
    coder: RangeCoder, slot: int, lane: Lane, value: int, base: Baselines, a: int, b: int, c: int
) -> int:
    """Code one numeric lane. `a`, `b` and `c` are its values in the baselines, newest first."""
    if base.count == 0:
        return coder.miss(slot + _NEW * _CONTEXT_SLOTS, 0, value, 0, -1, False)
    recent = base.age <= _MAX_SPAN and base.first_gap <= _MAX_SPAN
    change = _change(a, b, lane.period) if lane.trends and recent else 0
    if change == 0:
        context = _STILL if base.count > 1 and a == b == c else _UNSURE
        return coder.miss(slot + context * _CONTEXT_SLOTS, lane.period, value, a, -1, False)
    if base.count == 2 or base.second_gap > _MAX_SPAN:
        line = a + _scale(change, base.age, base.first_gap)
        return coder.miss(slot + _YOUNG * _CONTEXT_SLOTS, lane.period, value, line, -1, change < 0)

    # The value is moving, and three baselines show how: hold, line and parabola compete.
    age, gap, period = base.age, base.first_gap, lane.period
    bend = change - _scale(_change(b, c, period), gap, base.second_gap)
    line = a + _scale(change, age, gap)
    parabola = line + _scale(bend, age * (age + gap), gap * (gap + base.second_gap))
    if abs(bend) > abs(change):
        expected = _width(change)
        slot += _ERRATIC * _CONTEXT_SLOTS
    else:
        expected = _width(bend)
        slot += (_STEADY + _STEADINESS[min(expected, 7)]) * _CONTEXT_SLOTS

    way = coder.choice(slot + _SCORES)
    guess = line if way == 0 else parabola if way == 1 else a
    value = coder.miss(slot, period, value, guess, max(expected, 1), bend < 0)
    costs = _width(_change(value, line, period)) | _width(_change(value, parabola, period)) << 8
    coder.score(slot + _SCORES, costs | _width(_change(value, a, period)) << 16)
    return value


def _width(value: int) -> int:
    """As `RangeCoder.width`, which the C compiler cannot inline from here."""
    size, width = abs(value), 0
    while size > 0xFF:
        size >>= 8
        width += 8
    return width + _WIDTHS[size]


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
