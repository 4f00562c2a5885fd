"""Codes a wire state against up to three earlier ones that both ends hold.

For each lane the baselines give three guesses (hold, line, parabola) and a context that says how
the value has been moving. The model keeps score of the guesses in each context, so both ends pick
the same one without a word about it. The miss is coded as its width, counted outward from the
width expected, and then its bits.

Everything is integer arithmetic that fits in 64 bits, compiled or not.
"""

from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.codec.entropy import Coder
from tickwire.codec.lanes import Lane, Layout, State

MAX_INLINE = 255
"""The longest blob that can travel inside a state, in bytes."""

# Contexts. A lane that does not trend has only the first three.
_NEW = 0  # no baseline
_STILL = 1  # the same in every baseline
_UNSURE = 2  # one baseline, or just stopped
_YOUNG = 3  # two baselines
_ERRATIC = 4  # last time, holding would have beaten the line
_STEADY = 5  # and four more, by how far the line missed last time
_STEADINESS = bytes([0, 1, 2, 2, 3, 3, 3, 4])

# The slots of one context.
_MISSED = 0
_SIGN = 1
_SECOND_BIT = 2
_WRAPPED = 3
_WRAPPED_ONCE = 4
_WRAP_SIGN = 5
_WIDER = 6
_UP = 7
_DOWN = 15
_SCORES = 23  # not chances: a running cost for each of the three guesses
_LAST_WIDTH = 26  # nor is this
_CONTEXT_SLOTS = 27
_UNARY_STEPS = 8

# Past these bounds nothing is extrapolated, so no product can overflow.
_MAX_SPAN = 255
_MAX_CHANGE = 1 << 30
_MAX_VALUE = 1 << 53


class Parcel(bytes):
    """A blob that was too long for a state and has been delivered by other means."""

    number: int
    tick: int
    """When it was the value."""


class Baselines:
    """Earlier states, newest first. Each gap is the ticks back from the state before."""

    def __init__(self) -> None:
        self.count = 0
        self.first: State = ()
        self.second: State = ()
        self.third: State = ()
        self.age = 0
        self.first_gap = 0
        self.second_gap = 0


class DeltaCoder:
    """Codes states of one layout, in the model's slots from `first_slot` up to `end_slot`."""

    def __init__(self, layout: Layout, first_slot: int) -> None:
        self._lanes = layout.lanes
        self._slots: list[int] = []
        self.end_slot = first_slot
        for lane in layout.lanes:
            self._slots.append(self.end_slot)
            contexts = _STEADY + 5 if lane.trends else _YOUNG
            self.end_slot += 3 if lane.blob else contexts * _CONTEXT_SLOTS
        self.blank = tuple([b"" if lane.blob else 0 for lane in layout.lanes])

    def code(self, coder: Coder, state: State, base: Baselines, parcels: dict[int, bytes]) -> State:
        """To decode, pass `blank` as the state, and the parcels that have arrived."""
        items: list[Any] = []
        for at in range(len(self._lanes)):
            lane = self._lanes[at]
            slot = self._slots[at]
            if lane.blob:
                before = base.first[at] if base.count else b""
                items.append(_code_blob(coder, slot, state[at], before, parcels))
                continue
            value = _code_lane(coder, slot, lane, state[at], base, at)
            if not lane.least <= value <= lane.most:
                raise Malformed("a value is outside its field's range")
            items.append(value)
        return tuple(items)


class MissingParcel(Exception):
    """A late packet names a parcel that has since been replaced."""


def _code_blob(coder: Coder, slot: int, blob: Any, before: Any, parcels: dict[int, bytes]) -> Any:
    if not coder.bit(slot, blob is not before and blob != before):
        return before
    if coder.bit(slot + 1, isinstance(blob, Parcel)):
        if isinstance(blob, Parcel):
            coder.plain(blob.number)
            return blob
        number = coder.plain(0)
        if number not in parcels:
            raise MissingParcel
        return parcels[number]
    size = coder.bits(8 if coder.bit(slot + 2, len(blob) > 15) else 4, len(blob))
    return bytes([coder.bits(8, byte) for byte in blob.ljust(size, b"\0")])


def _code_lane(coder: Coder, slot: int, lane: Lane, value: int, base: Baselines, at: int) -> int:
    if base.count == 0:
        return _code_miss(coder, slot + _NEW * _CONTEXT_SLOTS, 0, value, 0, -1, False)
    first = base.first[at]
    second = base.second[at] if base.count > 1 else first
    third = base.third[at] if base.count > 2 else second
    recent = base.age <= _MAX_SPAN and base.first_gap <= _MAX_SPAN
    change = _change(first, second, lane.period) if lane.trends and recent else 0
    if change == 0:
        context = _STILL if base.count > 1 and first == second == third else _UNSURE
        slot += context * _CONTEXT_SLOTS
        return _code_miss(coder, slot, lane.period, value, first, -1, False)
    if base.count == 2 or base.second_gap > _MAX_SPAN:
        line = first + _scale(change, base.age, base.first_gap)
        slot += _YOUNG * _CONTEXT_SLOTS
        return _code_miss(coder, slot, lane.period, value, line, -1, change < 0)
    earlier = _change(second, third, lane.period)
    return _code_moving(coder, slot, lane.period, value, base, first, change, earlier)


def _code_moving(
    coder: Coder,
    slot: int,
    period: int,
    value: int,
    base: Baselines,
    hold: int,
    change: int,
    earlier: int,
) -> int:
    age, gap = base.age, base.first_gap
    bend = change - _scale(earlier, gap, base.second_gap)
    line = hold + _scale(change, age, gap)
    parabola = line + _scale(bend, age * (age + gap), gap * (gap + base.second_gap))
    if abs(bend) > abs(change):
        expected = coder.width(abs(change))
        slot += _ERRATIC * _CONTEXT_SLOTS
    else:
        expected = coder.width(abs(bend))
        slot += (_STEADY + _STEADINESS[min(expected, 7)]) * _CONTEXT_SLOTS

    scores = slot + _SCORES
    guess, best = line, coder.model[scores]
    if coder.model[scores + 1] < best:
        guess, best = parabola, coder.model[scores + 1]
    if coder.model[scores + 2] < best:
        guess = hold
    value = _code_miss(coder, slot, period, value, guess, max(expected, 1), bend < 0)
    _score(coder, scores, _change(value, line, period))
    _score(coder, scores + 1, _change(value, parabola, period))
    _score(coder, scores + 2, _change(value, hold, period))
    return value


def _score(coder: Coder, slot: int, miss: int) -> int:
    coder.model[slot] += (coder.width(abs(miss)) << 4) - (coder.model[slot] >> 6)
    return 0


def _code_miss(
    coder: Coder, slot: int, period: int, value: int, guess: int, expected: int, flip: bool
) -> int:
    """`expected` is the likely width of the miss, or -1 for the last one seen in this context."""
    if period:
        guess += period * _code_wraps(coder, slot, (value - guess + period // 2) // period)
    if not coder.bit(slot + _MISSED, value != guess):
        return guess
    below = coder.bit(slot + _SIGN, (value < guess) != flip) != flip
    # In two steps, because the distance between two signed 64-bit numbers needs an unsigned one.
    miss = max(value, guess)
    miss -= min(value, guess)
    if expected < 0:
        expected = max(coder.model[slot + _LAST_WIDTH] & 127, 1)
    width = _code_width(coder, slot, coder.width(miss), expected)
    coder.model[slot + _LAST_WIDTH] = width
    known = 1
    if width > 1:
        known = 2 | coder.bit(slot + _SECOND_BIT, miss >> (width - 2) & 1)
        known = known << (width - 2) | coder.bits(width - 2, miss)
    return guess - known if below else guess + known


def _code_width(coder: Coder, slot: int, width: int, expected: int) -> int:
    if coder.bit(slot + _WIDER, width > expected):
        found, direction, last, slot = expected + 1, 1, 64, slot + _UP
    else:
        found, direction, last, slot = expected, -1, 1, slot + _DOWN
    for step in range(_UNARY_STEPS):
        if found == last or not coder.bit(slot + step, width != found):
            break
        found += direction
    else:
        found = coder.bits(6, width - 1 & 63) + 1
    if found > 64:
        raise Malformed("a value is too wide")
    return found


def _code_wraps(coder: Coder, slot: int, wraps: int) -> int:
    """Whole turns between the guess and an angle, as when it passes from 359 to 1."""
    if not coder.bit(slot + _WRAPPED, wraps != 0):
        return 0
    backward = coder.bit(slot + _WRAP_SIGN, wraps < 0)
    count = 1 if coder.bit(slot + _WRAPPED_ONCE, abs(wraps) == 1) else coder.plain(abs(wraps))
    return -count if backward else count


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
