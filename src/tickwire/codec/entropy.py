"""An adaptive binary range coder.

`Encoder` and `Decoder` share one interface. Each method takes the value to write, which a decoder
ignores, and returns the value that is on the wire. A format is therefore written once, as a
function of a `Coder`, and its two directions cannot drift apart.

A model is an array of 16-bit slots. A slot holds the chance of a zero bit in 4096ths (high twelve
bits) and how often it has been used, up to 15 (low four). A young slot adapts faster.
"""

from array import array

from tickwire.codec.buffers import Malformed

NUMBER_SLOTS = 16
"""How many slots `Coder.number` uses."""

_EVEN = 2048 << 4
_TOP = 0xFFFFFFFF
_BOTTOM = 1 << 24
_WIDTHS = bytes(value.bit_length() for value in range(256))


def new_model(slots: int) -> "array[int]":
    return array("H", [_EVEN]) * slots


class Coder:
    def __init__(self) -> None:
        self.model = new_model(1)
        self._range = _TOP

    def use(self, model: "array[int]") -> None:
        """Code with this model from here on, adapting it in place."""
        self.model = model

    def _split(self, bound: int, bit: int) -> int:
        """Narrow the range to the part below `bound` for a zero, or the rest for a one."""
        raise NotImplementedError

    def _uniform(self, count: int, value: int) -> int:
        """Narrow the range to one of 2**count equal parts."""
        raise NotImplementedError

    def width(self, value: int) -> int:
        """`int.bit_length`, for a C integer."""
        width = 0
        while value > 0xFF:
            value >>= 8
            width += 8
        return width + _WIDTHS[value]

    def bit(self, slot: int, bit: int) -> int:
        chance = self.model[slot] >> 4
        uses = self.model[slot] & 15
        bit = self._split((self._range >> 12) * chance, bit)
        if bit:
            chance -= chance >> _WIDTHS[uses + 1]
        else:
            chance += (4096 - chance) >> _WIDTHS[uses + 1]
        self.model[slot] = chance << 4 | (uses + (uses < 15))
        return bit

    def bits(self, count: int, value: int) -> int:
        """The low `count` bits of `value`, unmodelled, highest first."""
        result = 0
        while count > 0:
            part = min(count, 8)
            count -= part
            result = result << part | self._uniform(part, value >> count & (1 << part) - 1)
        return result

    def plain(self, value: int) -> int:
        """A number below 2**62, unmodelled: its width in unary, then its lower bits."""
        wanted = self.width(value)
        width = 0
        while self._uniform(1, width < wanted):
            width += 1
            if width > 62:
                raise Malformed("a number is too wide")
        return self._of_width(width, value)

    def number(self, slot: int, value: int) -> int:
        """As `plain`, with the width modelled."""
        wanted = self.width(value)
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

    def _of_width(self, width: int, value: int) -> int:
        if width == 0:
            return 0
        top = 1
        return top << (width - 1) | self.bits(width - 1, value)


class Encoder(Coder):
    def __init__(self) -> None:
        super().__init__()
        self._low = 0
        self._data = bytearray()

    def size(self) -> int:
        """An upper bound on the length of `finish()`."""
        return len(self._data) + 1

    def finish(self) -> bytes:
        """The shortest bytes that, followed by zeros, lie within the range."""
        self._narrow((_BOTTOM - self._low % _BOTTOM) % _BOTTOM, _BOTTOM - 1)
        return bytes(self._data.rstrip(b"\0")) or b"\0"

    def _split(self, bound: int, bit: int) -> int:
        if bit:
            self._narrow(bound, self._range - bound)
        else:
            self._narrow(0, bound)
        return bit

    def _uniform(self, count: int, value: int) -> int:
        part = self._range >> count
        self._narrow(part * value, part)
        return value

    def _narrow(self, start: int, length: int) -> int:
        self._low += start
        self._range = length
        if self._low > _TOP:
            self._low &= _TOP
            at = len(self._data) - 1
            while self._data[at] == 0xFF:
                self._data[at] = 0
                at -= 1
            self._data[at] += 1
        while self._range < _BOTTOM:
            self._data.append(self._low >> 24)
            self._low = self._low << 8 & _TOP
            self._range <<= 8
        return 0


class Decoder(Coder):
    def __init__(self, data: bytes) -> None:
        super().__init__()
        self._data = data
        self._at = 4
        self._code = int.from_bytes(data[:4].ljust(4, b"\0"), "big")
        if self._code == _TOP:
            raise Malformed("outside the coder's range")

    def _split(self, bound: int, bit: int) -> int:
        if self._code < bound:
            self._narrow(0, bound)
            return 0
        self._narrow(bound, self._range - bound)
        return 1

    def _uniform(self, count: int, value: int) -> int:
        part = self._range >> count
        value = self._code // part
        if value >> count:
            raise Malformed("outside the coder's range")
        self._narrow(part * value, part)
        return value

    def _narrow(self, start: int, length: int) -> int:
        self._code -= start
        self._range = length
        while self._range < _BOTTOM:
            self._code <<= 8
            if self._at < len(self._data):
                self._code |= self._data[self._at]
                self._at += 1
            self._range <<= 8
        return 0
