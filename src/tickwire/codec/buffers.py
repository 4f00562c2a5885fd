"""Byte-aligned writing and reading.

A reader trusts nothing: input that is cut short or out of range raises `Malformed`, and no
length is believed before the bytes are known to be there.
"""

import struct
from typing import Any

_DOUBLE = struct.Struct("<d")


class Malformed(Exception):
    """The peer sent something that the protocol does not allow."""


def view_of(array: Any) -> Any:
    """A memoryview of an array. Indexing it gives Python numbers, faster than NumPy would."""
    return memoryview(array)


class Writer:
    """Builds a message from numbers and byte strings."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.items = 0
        """How many items of collections have been written, each counted at its weight."""
        self.exact = False
        """Whether floats are written in full, even those that are declared with a step."""

    def byte(self, value: int) -> None:
        self.data.append(value)

    def fixed(self, value: int, count: int) -> None:
        """Write an unsigned number, big-endian, in `count` bytes."""
        for at in range(count - 1, -1, -1):
            self.data.append(value >> 8 * at & 0xFF)

    def natural(self, value: int) -> None:
        """Write an unsigned varint of up to 64 bits: seven bits a byte, lowest first."""
        while value > 0x7F:
            self.data.append(value & 0x7F | 0x80)
            value >>= 7
        self.data.append(value)

    def count(self, count: int, weight: int) -> None:
        self.items += count * weight
        self.natural(count)

    def integer(self, value: int) -> None:
        """Write a signed varint in zigzag order: 0, -1, 1, -2 become 0, 1, 2, 3."""
        magnitude = ~value if value < 0 else value
        self.natural(magnitude << 1 | (value < 0))

    def real(self, value: float) -> None:
        self.data += _DOUBLE.pack(value)

    def raw(self, data: bytes) -> None:
        self.data += data

    def sized(self, data: bytes) -> None:
        self.natural(len(data))
        self.data += data

    def finish(self) -> bytes:
        return bytes(self.data)


def naturals(*numbers: int) -> bytes:
    """Unsigned varints, one after another. A message's type may be the first, as it is one byte."""
    writer = Writer()
    for number in numbers:
        writer.natural(number)
    return writer.finish()


class Reader:
    """Reads what a `Writer` wrote, and raises `Malformed` for anything else."""

    def __init__(self, data: bytes, most_items: int = 1 << 62) -> None:
        self.items = 0
        """How many items of collections have been read, each counted at its weight."""
        self.exact = False
        self._most_items = most_items
        self.begin(data)

    def begin(self, data: bytes) -> None:
        """Start to read this data."""
        self._data, self._at = data, 0

    def left(self) -> int:
        return len(self._data) - self._at

    def position(self) -> int:
        return self._at

    def since(self, position: int) -> bytes:
        """The bytes that have been read since it was at that position."""
        return self._data[position : self._at]

    def byte(self) -> int:
        if self._at >= len(self._data):
            raise Malformed("cut short")
        self._at += 1
        return self._data[self._at - 1]

    def fixed(self, count: int) -> int:
        value = 0
        for _ in range(count):
            value = value << 8 | self.byte()
        return value

    def natural(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            part = self.byte()
            if shift == 63 and part > 1:
                break
            value |= (part & 0x7F) << shift
            if part < 0x80:
                return value
        raise Malformed("a number is wider than 64 bits")

    def below(self, limit: int) -> int:
        value = self.natural()
        if value >= limit:
            raise Malformed(f"{value} is not below {limit}")
        return value

    def count(self, weight: int) -> int:
        """Read the length of a collection. Each item takes a byte or more, which bounds it."""
        count = self.below(self.left())
        if self.items + count * weight > self._most_items:
            raise Malformed(f"there are more than {self._most_items:,} items")
        self.items += count * weight
        return count

    def integer(self) -> int:
        zigzag = self.natural()
        magnitude = zigzag >> 1
        return ~magnitude if zigzag & 1 else magnitude

    def real(self) -> float:
        value: float = _DOUBLE.unpack(self.raw(8))[0]
        return value

    def raw(self, count: int) -> bytes:
        if count > self.left():
            raise Malformed("cut short")
        self._at += count
        return self._data[self._at - count : self._at]

    def sized(self) -> bytes:
        return self.raw(self.below(self.left() + 1))

    def rest(self) -> bytes:
        return self.raw(self.left())

    def end(self) -> None:
        if self.left():
            raise Malformed("bytes left over")
