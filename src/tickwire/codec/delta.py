# cython: wraparound=False
"""Codes a wire state against its *baselines*: up to three earlier states that both ends hold.

For each lane (see `lanes`) the baselines give three guesses (hold, line, parabola) and a context
that says how the value has been moving. A steady value is guessed by the line. For any other, the
model keeps score of the guesses in each context, so both ends pick the same one without sending the
choice. Only the guess's error is coded. Most lanes of most entities have been still. They are left
until last, where one bit says that all of them still are.

A server writes from rows of `Versions` and a client reads into tuples, so each has its own loops
over the lanes. All of them call the same function for each lane.

Everything is integer arithmetic that fits in 64 bits, compiled or not.
"""

from array import array
from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.blob_delta import BLOB_SLOTS, BlobCoder
from tickwire.codec.buffers import Malformed
from tickwire.codec.containers import IntList
from tickwire.codec.entropy import MISS_SLOTS, MOST_QUEUED, SYMBOL_SLOTS, RangeCoder
from tickwire.codec.lanes import MOST_OUTSIDE_BODY, Lane, Layout, State
from tickwire.codec.versions import Versions

# The contexts whose misses are coded bit by bit. A lane that does not trend has only three.
_NEW = 0  # It has no baseline.
_STILL = 1  # It is the same in every baseline.
_UNSURE = 2  # It has one baseline, or has just stopped.
_YOUNG = 3  # It has two baselines.
_JUMPED = 4  # It is in one of the contexts below, and has missed by more or less than they expect.
_MOVING = 5
_STEPPING_SLOTS = _YOUNG * MISS_SLOTS
COMMON_SLOTS = MOST_OUTSIDE_BODY * _STEPPING_SLOTS
"""The slots for the lanes outside a layout's body."""

# A value that moves in three baselines has one of six contexts, whose slots follow those above. In
# the first two it is *steady*: the line's last miss was 0 or 1, which rounding alone can cause. The
# next three are by the width of that miss. The last is for an erratic value, for which holding
# would have beaten the line.
_STEADINESS = [0, 1, 2, 2, 3, 3, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5]
_SCORES = SYMBOL_SLOTS
"""After the slots of its symbols, an unsteady context has the recent cost of each guess."""
_MOVING_SLOTS = SYMBOL_SLOTS + 3
_SCORED_FIRST, _SCORED_EVERY = 8, 8
"""Scoring the guesses takes as long as coding does. So it is done for the first few states of a
packet, and after that for only some.
"""

# A moving value's miss is a symbol. Symbol 0 is no miss, and the last is one that is coded as
# `_JUMPED`. For a steady value, those between are the misses up to 7, by two signs. For any other
# they are seven widths round the expected one, by two signs, and the miss's lower bits follow.
_WIDTHS, _WIDTHS_BELOW, _FAR = 7, 3, 15
_STEADY_JUMP_WIDTH = 4
"""The width to expect of a steady value's miss that is too large for a symbol, as 8 is."""

_STEPS, _TRENDS, _TRENDS_WITH_CARE = range(3)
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
    """Codes states of one layout, in the model's slots from `first_slot` up to `end_slot`.

    The lanes outside its body are never extrapolated. They use the `COMMON_SLOTS` slots from
    `common_slot`, which all layouts can share, and that keeps the model of many types small.
    """

    def __init__(self, layout: Layout, common_slot: int, first_slot: int, blobs: BlobCoder) -> None:
        self._layout, self._lanes, self._blobs = layout, layout.lanes, blobs
        self._formats: list[Any] = [getattr(lane, "format", None) for lane in layout.lanes]
        self._quiet, self.end_slot, plan = first_slot, first_slot + 1, []
        for at, lane in enumerate(layout.lanes):
            if not layout.body_start <= at < layout.body_end:
                plan += [common_slot, _STEPS, lane.period, 0]
                common_slot += _STEPPING_SLOTS
                continue
            kind = _kind_of(lane)
            plan += [self.end_slot, kind, lane.period, lane.blob]
            slots = _STEPPING_SLOTS if kind == _STEPS else _MOVING * MISS_SLOTS + 6 * _MOVING_SLOTS
            self.end_slot += BLOB_SLOTS if lane.blob else slots
        self._plan, self._count = array("q", plan or [0]), len(layout.lanes)
        """Each lane's plan is its first slot, its kind, its period, and whether it is a blob."""
        self._zeros: State = (0,) * len(layout.lanes)
        self._one, self._timing = IntList(), 0
        self._ahead = self._stretch = self._curve = 0
        """For the baselines' `_timing`, in 65536ths: what to multiply the last change by for the
        line, the change before it by to compare the two, and their difference by for the parabola.
        """
        self.bits: list[float] | None = None
        """If this is set to a list, `write` adds to it the bits that it spends on each lane."""

    def write(self, coder: RangeCoder, versions: Versions, version: int, base: Baselines) -> int:
        rows = intrinsics.unchecked(self._one.items)
        rows[0], rows[1], rows[2], rows[3] = version, base.first, base.second, base.third
        self._one.end = 4
        return self.write_run(coder, versions, self._one, base, -1, 0)

    def write_run(
        self,
        coder: RangeCoder,
        versions: Versions,
        run: IntList,
        base: Baselines,
        lead: int,
        limit: int,
    ) -> int:
        """Write several states whose baselines are all of the ticks in `base`.

        For each, `run` has its version and then its three baselines. Unless `lead` is -1, each
        follows a 1 that is coded in that slot. It stops once the coder's size is over `limit`, and
        returns how many it has written, which is at least one.
        """
        values, plan = intrinsics.unchecked(versions.values), intrinsics.unchecked(self._plan)
        rows = intrinsics.unchecked(run.items)
        start, end = self._layout.body_start, self._layout.body_end
        is_unusual = self.bits is not None or base.count < 2
        self._take_timing(base)
        for row in range(0, run.end, 4):
            # No item in the queue takes more than four bytes, nor the coder's range over eight.
            if intrinsics.seldom(coder.at + 8 + 4 * coder.queued > limit):
                coder.flush()
                if row and coder.size() > limit:
                    return row >> 2
            if lead >= 0:
                _queue(coder, ~(lead << 1 | 1))
            new, first, second, third = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
            is_scored, header, still_changes = _count_state(coder), values[new], 0
            differs = header ^ values[first] | header ^ values[second] | header ^ values[third]
            if intrinsics.seldom(differs != 0 or is_unusual):
                still_changes = self._write_lanes(coder, versions, run, row, base, is_scored, False)
            else:  # No lane outside the body has changed.
                for at in range(start, end):
                    cell = 1 + at - start  # as in `Versions.number`, but once for all four
                    value, a = values[new + cell], values[first + cell]
                    b, c = values[second + cell], values[third + cell]
                    if intrinsics.seldom(plan[4 * at + 3]):
                        self._write_blob(coder, versions, new, first, at)
                    elif a ^ b | a ^ c:
                        self._code_lane(coder, at, value, base, a, b, c, is_scored, True)
                    else:
                        still_changes |= a ^ value
            if base.count > 1:
                _queue(coder, ~(self._quiet << 1 | (still_changes == 0)))
            if intrinsics.seldom(still_changes != 0):
                self._write_lanes(coder, versions, run, row, base, is_scored, True)
        coder.flush()
        return run.end >> 2

    def _write_lanes(
        self,
        coder: RangeCoder,
        versions: Versions,
        run: IntList,
        row: int,
        base: Baselines,
        is_scored: bool,
        are_still: bool,
    ) -> bool:
        """Of the state at `row` in the run, write the lanes that `are_still` in its baselines, or
        the others. Returns whether any that it has left out has changed.
        """
        rows, layout, has_changed = intrinsics.unchecked(run.items), self._layout, False
        new, first, second, third = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
        for at in range(self._count):
            value, a = versions.number(layout, new, at), versions.number(layout, first, at)
            b = versions.number(layout, second, at) if base.count > 1 else a
            c = versions.number(layout, third, at) if base.count > 2 else b
            is_blob = self._plan[4 * at + 3] != 0
            if (base.count > 1 and a == b == c and not is_blob) != are_still:
                has_changed |= value != a
                continue
            self._meter(coder, at, -1)
            if is_blob:
                self._write_blob(coder, versions, new, first if base.count else 0, at)
            else:
                self._code_lane(coder, at, value, base, a, b, c, is_scored, True)
            self._meter(coder, at, 1)
        return has_changed

    def _meter(self, coder: RangeCoder, at: int, sign: int) -> int:
        if self.bits is not None:
            coder.flush()
            self.bits[at] += sign * coder.written()
        return 0

    def _write_blob(
        self, coder: RangeCoder, versions: Versions, version: int, baseline: int, at: int
    ) -> int:
        """`baseline` is a version, or 0 for none."""
        slot, stamp = self._plan[4 * at], versions.number(self._layout, version, at)
        coder.flush()
        if baseline and stamp == versions.number(self._layout, baseline, at):
            return self._blobs.write_unchanged(coder, slot)
        before = versions.state(self._layout, baseline)[at] if baseline else self._formats[at].blank
        return self._blobs.write(coder, slot, at, before, versions.state(self._layout, version)[at])

    def read(self, coder: RangeCoder, base: Baselines) -> State:
        first, second, third = base.states if base.count else (self._zeros,) * 3
        items, is_scored = list(first), _count_state(coder)
        self._take_timing(base)
        for at in range(self._count):
            if self._plan[4 * at + 3]:
                before = first[at] if base.count else self._formats[at].blank
                items[at] = self._blobs.read(coder, self._plan[4 * at], self._formats[at], before)
                continue
            a, b, c = first[at], second[at], third[at]
            if base.count < 2 or not a == b == c:
                items[at] = self._read_lane(coder, at, base, a, b, c, is_scored)
        if base.count > 1 and not coder.bit(self._quiet, 0):
            for at in range(self._count):
                if not self._plan[4 * at + 3] and first[at] == second[at] == third[at]:
                    a = first[at]
                    items[at] = self._read_lane(coder, at, base, a, a, a, is_scored)
        return tuple(items)

    def _read_lane(
        self, coder: RangeCoder, at: int, base: Baselines, a: int, b: int, c: int, is_scored: bool
    ) -> int:
        lane = self._lanes[at]
        value = self._code_lane(coder, at, 0, base, a, b, c, is_scored, False)
        if not lane.least <= value <= lane.most:
            raise Malformed("a value is outside its field's range")
        return value

    def _take_timing(self, base: Baselines) -> int:
        """Work out what is the same for all lanes. Most states have the timing of the last."""
        age, gap, earlier = base.age, base.first_gap, base.second_gap
        self._has_three = base.count == 3 and age | gap | earlier <= _MAX_SPAN
        if self._has_three and age << 16 | gap << 8 | earlier != self._timing:
            self._timing = age << 16 | gap << 8 | earlier
            self._ahead, self._stretch = (age << 16) // gap, (gap << 16) // earlier
            self._curve = (age * (age + gap) << 16) // (gap * (gap + earlier))
        return 0

    def _code_lane(
        self,
        coder: RangeCoder,
        at: int,
        value: int,
        base: Baselines,
        a: int,
        b: int,
        c: int,
        is_scored: bool,
        is_writing: bool,
    ) -> int:
        """Code one numeric lane. `a`, `b` and `c` are its values in the baselines, newest first."""
        plan = intrinsics.unchecked(self._plan)
        slot, kind, period = plan[4 * at], plan[4 * at + 1], plan[4 * at + 2]
        change = _change(a, b, kind, period)
        if intrinsics.seldom(not (change and self._has_three)):
            return _code_without_three(coder, slot, period, value, base, a, change, a == b == c)

        bend = change - _scaled(_change(b, c, kind, period), self._stretch)
        line = a + _scaled(change, self._ahead)
        is_sane = kind == _TRENDS or -_MAX_VALUE < value < _MAX_VALUE
        if -1 <= bend <= 1:
            symbols = slot + _MOVING * MISS_SLOTS + (bend & 1) * _MOVING_SLOTS
            if is_writing:
                symbol = _write_small_miss(coder, symbols, value - line if is_sane else _FAR, bend)
            else:
                symbol = coder.symbol(symbols, 0)
                value = line + _signed_miss(symbol + 1 >> 1, symbol, bend)
            if intrinsics.seldom(symbol == _FAR):
                return _code_jump(coder, slot, period, value, line, _STEADY_JUMP_WIDTH, bend)
            return value

        # The value is not steady, so hold, line and parabola compete.
        bend = _limited(bend)
        parabola = line + _scaled(bend, self._curve)
        expected = intrinsics.bit_length(min(abs(bend), abs(change)))
        context = _STEADINESS[min(expected, 7) + 8 * (abs(bend) > abs(change))]
        symbols = slot + _MOVING * MISS_SLOTS + context * _MOVING_SLOTS
        scores = symbols + _SCORES
        model = intrinsics.slots_at(coder.model, scores, 3)
        of_line, of_parabola, of_hold = model[scores], model[scores + 1], model[scores + 2]
        guess = parabola if of_parabola < of_line else line
        guess = a if of_hold < min(of_line, of_parabola) else guess

        # A parabola wins by missing by much less than the line, whose miss is the expected one.
        least = max(expected - _WIDTHS_BELOW - 2 * (of_parabola < min(of_line, of_hold)), 1)
        if is_writing:
            symbol = _write_miss(
                coder, symbols, value - guess if is_sane else _MAX_VALUE, least, bend
            )
        else:
            symbol = coder.symbol(symbols, 0)
            value = guess + _read_miss(coder, symbol, least, bend)
        if intrinsics.seldom(symbol == _FAR):
            value = _code_jump(coder, slot, period, value, guess, expected, bend)
        if intrinsics.seldom(is_scored):
            model[scores] = _scored(of_line, _change(value, line, kind, period))
            model[scores + 1] = _scored(of_parabola, _change(value, parabola, kind, period))
            model[scores + 2] = _scored(of_hold, _change(value, a, kind, period))
        return value


def _write_small_miss(coder: RangeCoder, slot: int, miss: int, bend: int) -> int:
    """Returns its symbol, which is odd if it goes the way that the path has been bending."""
    against = miss if bend < 0 else -miss
    symbol = min(2 * against ^ against >> 63, _FAR)
    _queue(coder, slot << 32 | symbol << 24)
    return symbol


def _signed_miss(size: int, symbol: int, bend: int) -> int:
    """An odd symbol means that the miss goes the way that the path has been bending."""
    return size if (symbol & 1) != (bend < 0) else -size


def _code_jump(
    coder: RangeCoder, slot: int, period: int, value: int, guess: int, expected: int, bend: int
) -> int:
    """Code a moving value whose miss no symbol stands for."""
    coder.flush()
    return coder.miss(slot + _JUMPED * MISS_SLOTS, period, value, guess, expected, bend < 0)


def _write_miss(coder: RangeCoder, slot: int, miss: int, least: int, bend: int) -> int:
    """Returns its symbol, whose sign says whether it goes the way that the path has been bending.

    Nothing here branches on a small miss, since the CPU could not predict that.
    """
    size = abs(miss)
    width = intrinsics.bit_length(size)
    symbol = (2 * (width - least) + 1 + (miss ^ bend < 0)) * (size != 0)
    count = intrinsics.bit_length(size >> 1)
    if intrinsics.seldom((size != 0) & ((width < least) | (width >= least + _WIDTHS))):
        symbol, count = _FAR, 0
    if intrinsics.seldom(count > 16):
        coder.flush()
        coder.symbol(slot, symbol)
        coder.bits(count, size)
    else:
        _queue(coder, slot << 32 | symbol << 24 | 32 + count << 16 | size & (1 << count) - 1)
    return symbol


def _read_miss(coder: RangeCoder, symbol: int, least: int, bend: int) -> int:
    if symbol in (0, _FAR):
        return 0
    count, size = least + (symbol - 1 >> 1) - 1, 1
    return _signed_miss(size << count | coder.bits(count, 0), symbol, bend)


def _queue(coder: RangeCoder, item: int) -> int:
    queue = intrinsics.unchecked(coder.queue)
    queue[coder.queued] = item
    coder.queued += 1
    return coder.flush() if intrinsics.seldom(coder.queued == MOST_QUEUED) else 0


def _count_state(coder: RangeCoder) -> bool:
    """Returns whether the guesses for this state are to be scored."""
    coder.states += 1
    return coder.states <= _SCORED_FIRST or coder.states & _SCORED_EVERY - 1 == 0


def _kind_of(lane: Lane) -> int:
    if not lane.trends:
        return _STEPS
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
    coder.flush()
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
    if intrinsics.seldom(kind != _TRENDS):
        return _careful_change(new, old, kind, period)
    return _limited(new - old)


def _careful_change(new: int, old: int, kind: int, period: int) -> int:
    if kind == _STEPS or not (-_MAX_VALUE < new < _MAX_VALUE and -_MAX_VALUE < old < _MAX_VALUE):
        return 0
    return _limited((new - old + period // 2) % period - period // 2 if period else new - old)


def _limited(change: int) -> int:
    return min(max(change, -_MAX_CHANGE), _MAX_CHANGE)


def _scaled(value: int, ratio: int) -> int:
    """The value times a ratio in 65536ths, rounded half up."""
    return value * ratio + 32768 >> 16
