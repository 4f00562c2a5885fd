# cython: wraparound=False
"""An adaptive range coder.

A coder either writes or reads. Each method takes the value to write, which a reader ignores, and
returns the value that is on the wire. A format is therefore written once, as a function of a
`RangeCoder`, and its two directions cannot drift apart.

A writer with many bits and symbols to code may put them in the `queue`, to be coded in one loop by
`flush`. The bytes are the same as if it had made a call for each.

A *model* is an array of 16-bit *slots*. The slot of a bit holds the chance of a zero in 4096ths
(high twelve bits) and how often it has been used, up to 15 (low four). What is coded most often is
not bits but *symbols*, one of 16 at a time, whose slots hold cumulative frequencies. Either kind
adapts faster while it is little used.
"""

from array import array
from math import log2

from tickwire.codec import intrinsics
from tickwire.codec.buffers import Malformed

NUMBER_SLOTS, MISS_SLOTS, SYMBOL_SLOTS = 16, 24, 18
"""How many slots `RangeCoder.number`, `RangeCoder.miss` and `RangeCoder.symbol` use."""
MOST_QUEUED = 512

# The slots that `RangeCoder.miss` uses, as offsets from the first.
_MISSED, _SIGN, _SECOND_BIT, _WIDER = range(4)
_WRAPPED, _WRAPPED_ONCE, _WRAP_SIGN = range(4, 7)
_UP, _DOWN, _UNARY_STEPS = 7, 15, 8
_LAST_WIDTH = 23  # holds the last width that was coded, and not a probability

_MOST_USES = 60
"""After a symbol's 17 totals is a count of its uses, which stops once the pace is slowest."""
_EVEN = 2048 << 4
_TOP, _BOTTOM = (1 << 56) - 1, 1 << 24
"""The range is seven bytes wide at most. When it is under three, the coder moves on by four."""
_MOST_BYTES = 1 << 14
"""The output buffer's size. A writer stops long before: within one record of filling a packet."""


class ProbabilityModel:
    """The bit probabilities that a coder has learned. Both ends must start from the same ones."""

    def __init__(self, slots: int) -> None:
        self.slots = array("H", [_EVEN]) * slots

    def copy_from(self, other: "ProbabilityModel") -> None:
        intrinsics.copy_items(other.slots, self.slots)


class RangeCoder:
    """Writes or reads the bits of one packet after another. Begin each with `write` or `read`."""

    def __init__(self, slots: int) -> None:
        self.learned = ProbabilityModel(slots)
        """The model in use, which is adapted in place as bits are coded."""
        self.model = self.learned.slots
        self._output = self._buffer = bytearray(_MOST_BYTES)
        self.queue, self.queued = array("q", [0]) * MOST_QUEUED, 0
        """An item is `~(slot << 1 | bit)`, or else a symbol: `slot << 32 | symbol << 24`. For up
        to 16 unmodelled bits after that, add `(32 + count) << 16 | bits`.
        """
        self.write()

    def write(self) -> None:
        self.writing, self._range, self.at, self.queued = True, _TOP, 0, 0
        """`at` is how many whole bytes have been written or read."""
        self.states = 0
        """How many states of entities have been coded in this packet. `DeltaCoder` counts them."""
        self._low = 0
        """For a writer, the start of the range. For a reader, how far the data is into it."""

    def read(self, data: bytes) -> None:
        self.writing, self._range, self._input, self.states = False, _TOP, data, 0
        self.at, self._low = 7, int.from_bytes(data[:7].ljust(7, b"\0"), "big")
        if self._low == _TOP:
            raise Malformed("outside the coder's range")

    def exchange(self, model: ProbabilityModel) -> ProbabilityModel:
        """Return the learned model, and use this one from now on. It will be overwritten."""
        learned, self.learned, self.model = self.learned, model, model.slots
        return learned

    def size(self) -> int:
        """An upper bound on the length of `finish()`."""
        return self.at + (64 - intrinsics.bit_length(self._range) >> 3)

    def written(self) -> float:
        """How many bits have been written, including the fraction of one."""
        return 8 * self.at + 56 - log2(self._range)

    def finish(self) -> bytes:
        """The shortest bytes that, followed by zeros, lie within the range."""
        count = self.size() - self.at
        self._low += _TOP >> 8 * count
        self._put_bytes(count)
        while self.at > 1 and not self._output[self.at - 1]:
            self.at -= 1
        return intrinsics.bytes_at(self._buffer, 0, self.at)

    def bit(self, slot: int, bit: int) -> int:
        return self._bit(slot, bit, self.writing)

    def symbol(self, slot: int, symbol: int) -> int:
        return self._symbol(slot, symbol, self.writing)

    # The methods that are given `is_writing` are compiled into `flush` with no test of it.

    def _bit(self, slot: int, bit: int, is_writing: bool) -> int:
        chance, uses = self.model[slot] >> 4, self.model[slot] & 15
        bound = (self._range >> 12) * chance
        if not is_writing:
            bit = self._low >= bound
        pace = intrinsics.bit_length(uses + 1)
        chance = chance - (chance >> pace) if bit else chance + ((4096 - chance) >> pace)
        self.model[slot] = chance << 4 | (uses + (uses < 15))
        self._narrow(bound if bit else 0, self._range - bound if bit else bound, is_writing)
        return bit

    def _symbol(self, slot: int, symbol: int, is_writing: bool) -> int:
        """Each symbol has one more than its frequency in 32768ths, so that none is impossible."""
        model = intrinsics.slots_at(self.model, slot, 18)
        uses, part = model[slot + 17], self._range >> 15
        if intrinsics.seldom(uses != _MOST_USES):
            for at in range(17 if uses == _EVEN else 0):
                model[slot + at] = intrinsics.CERTAIN * at >> 4
            uses &= 0xFF
            model[slot + 17] = uses + 1
        if not is_writing:
            symbol, found = 0, self._low // part
            if found >> 15:
                raise Malformed("outside the coder's range")
            while symbol < 15 and model[slot + symbol + 1] + symbol < found:
                symbol += 1
        start, end = model[slot + symbol], model[slot + symbol + 1]
        intrinsics.adapt(model, slot, symbol, intrinsics.bit_length(uses + 4) - 1)
        self._narrow(part * (start + symbol), part * (end - start + 1), is_writing)
        return symbol

    def flush(self) -> int:
        """Code what is in the queue. That must be done before anything else is coded."""
        queue, count, self.queued = intrinsics.unchecked(self.queue), self.queued, 0
        for at in range(count):
            item = queue[at]
            if item < 0:
                self._bit(~item >> 1, ~item & 1, True)
            else:
                self._symbol(item >> 32, item >> 24 & 15, True)
                if item & 1 << 21:
                    self._uniform(item >> 16 & 31, item & 0xFFFF, True)
        return 0

    def bits(self, count: int, value: int) -> int:
        """The low `count` bits of `value`, unmodelled, highest first."""
        result = 0
        while count > 0:
            part = min(count, 16)
            count -= part
            result <<= part
            result |= self._uniform(part, value >> count & (1 << part) - 1, self.writing)
        return result

    def plain(self, value: int) -> int:
        """Code a number below 2**62, unmodelled: its width in unary, then its lower bits."""
        wanted = intrinsics.bit_length(value)
        width = 0
        while self._uniform(1, width < wanted, self.writing):
            width += 1
            if width > 62:
                raise Malformed("a number is too wide")
        return self._of_width(width, value)

    def number(self, slot: int, value: int) -> int:
        """As `plain`, with the width modelled."""
        wanted = intrinsics.bit_length(value)
        width = 0
        while self.bit(slot + min(width, 15), width < wanted):
            width += 1
            if width > 62:
                raise Malformed("a number is too wide")
        return self._of_width(width, value)

    def offset(self, slot: int, value: int) -> int:
        """A signed `number`, in zigzag order."""
        zigzag = self.number(slot, -2 * value - 1 if value < 0 else 2 * value)
        return ~(zigzag >> 1) if zigzag & 1 else zigzag >> 1

    def miss(
        self, slot: int, period: int, value: int, guess: int, expected: int, flip: bool
    ) -> int:
        """Code a value by its *miss*, or distance from a guess: first its width, then its bits.

        `expected` is the likely width, or -1 for the last one seen in these slots. `flip` swaps
        above and below. A value with a `period` may be whole turns from the guess.
        """
        if period:
            guess += period * self._wraps(slot, (value - guess + period // 2) // period)
        if not self.bit(slot + _MISSED, value != guess):
            return guess
        below = self.bit(slot + _SIGN, (value < guess) != flip) != flip
        # In two steps, since the distance between two signed 64-bit numbers needs an unsigned one.
        miss = max(value, guess)
        miss -= min(value, guess)
        last = max(self.model[slot + _LAST_WIDTH] & 127, 1) if expected < 0 else expected
        width = self._outward(slot, intrinsics.bit_length(miss), last)
        if expected < 0:
            self.model[slot + _LAST_WIDTH] = width
        known = 1
        if width > 1:
            known = 2 | self.bit(slot + _SECOND_BIT, miss >> (width - 2) & 1)
        if width > 2:
            known = known << (width - 2) | self.bits(width - 2, miss)
        return guess - known if below else guess + known

    def _outward(self, slot: int, width: int, expected: int) -> int:
        """Code a width as the number of steps up or down from the one that is expected."""
        if self.bit(slot + _WIDER, width > expected):
            found, direction, last, slot = expected + 1, 1, 64, slot + _UP
        else:
            found, direction, last, slot = expected, -1, 1, slot + _DOWN
        for step in range(_UNARY_STEPS):
            if found == last or not self.bit(slot + step, width != found):
                break
            found += direction
        else:
            found = self.bits(6, width - 1 & 63) + 1
        if found > 64:
            raise Malformed("a value is too wide")
        return found

    def _wraps(self, slot: int, wraps: int) -> int:
        """Whole turns between the guess and an angle, as when it passes from 359 to 1."""
        if not self.bit(slot + _WRAPPED, wraps != 0):
            return 0
        backward = self.bit(slot + _WRAP_SIGN, wraps < 0)
        count = 1 if self.bit(slot + _WRAPPED_ONCE, abs(wraps) == 1) else self.plain(abs(wraps))
        return -count if backward else count

    def _of_width(self, width: int, value: int) -> int:
        if width == 0:
            return 0
        top = 1
        return top << (width - 1) | self.bits(width - 1, value)

    def _uniform(self, count: int, value: int, is_writing: bool) -> int:
        """Narrow the range to one of 2**count equal parts."""
        part = self._range >> count
        if not is_writing:
            value = self._low // part
            if value >> count:
                raise Malformed("outside the coder's range")
        self._narrow(part * value, part, is_writing)
        return value

    def _narrow(self, start: int, length: int, is_writing: bool) -> int:
        self._low = self._low + start if is_writing else self._low - start
        self._range = length
        return self._widen() if intrinsics.seldom(length < _BOTTOM) else 0

    def _widen(self) -> int:
        """Move on by four bytes, so that the range is wide enough to split."""
        if self.writing:
            self._put_bytes(4)
        self._low, self._range = (self._low & _BOTTOM - 1) << 32, self._range << 32
        if not self.writing:
            for at in range(self.at, min(self.at + 4, len(self._input))):
                byte = self._input[at]
                self._low |= byte << 8 * (self.at + 3 - at)
            self.at += 4
        return 0

    def _put_bytes(self, count: int) -> int:
        """Write the top bytes of `_low`, after adding any carry to the bytes before them."""
        at, carries = self.at, self._low > _TOP
        while carries:
            at -= 1
            self._output[at] = self._output[at] + 1 & 0xFF
            carries = not self._output[at]
        for at in range(count):
            self._output[self.at + at] = self._low >> 48 - 8 * at & 0xFF
        self.at += count
        return 0
