# cython: wraparound=False
"""Containers of 64-bit integers, each in one array, for code that must make no Python objects."""

from array import array
from typing import Any

from tickwire.codec import intrinsics

_EMPTY = -1
_MULTIPLIER, _LOW_BITS = 0x9E3779B1, 0xFFFFFFFF
"""Fibonacci hashing multiplies by 2**32 over the golden ratio, and takes the top bits."""


def _longer(items: Any, start: int, end: int, capacity: int) -> Any:
    """A new array that begins with those items, and is 0 after them."""
    longer = array("q", [0]) * capacity
    for at in range(start, end):
        longer[at - start] = items[at]
    return longer


class IntList:
    """A list whose values are `items[start:end]`. Add to `start` to take values off the front."""

    def __init__(self) -> None:
        self.items = array("q", [0]) * 8
        self.start = self.end = 0

    def clear(self) -> None:
        self.start = self.end = 0

    def append(self, value: int) -> int:
        if self.end == len(self.items):
            self.reserve(1)
        self.items[self.end] = value
        self.end += 1
        return 0

    def reserve(self, more: int) -> int:
        """Make room after `end`. That may move the values to the front of `items`."""
        if self.end + more <= len(self.items):
            return 0
        count = self.end - self.start
        capacity = count + more + count // 2
        if capacity <= len(self.items) <= 4 * capacity + 64:
            for at in range(count):
                self.items[at] = self.items[self.start + at]
        else:
            self.items = _longer(self.items, self.start, self.end, capacity + count // 4)
        self.start, self.end = 0, count
        return 0


class BitSet:
    """A set of small numbers. `n` is a member if bit `n % 32` of `words[n // 32]` is set."""

    def __init__(self) -> None:
        self.words = array("q", [0]) * 8
        self.count = 0
        self._first_word = 0
        """No word before this one has a member."""

    def add(self, member: int) -> bool:
        """Returns whether it is a new member."""
        word, bit = member >> 5, 1
        if word >= len(self.words):
            self.words = _longer(self.words, 0, len(self.words), word + word // 4 + 1)
        bit <<= member & 31
        if self.words[word] & bit:
            return False
        self.words[word] |= bit
        self.count, self._first_word = self.count + 1, min(self._first_word, word)
        return True

    def discard(self, member: int) -> int:
        word, bit = member >> 5, 1
        bit <<= member & 31
        if word < len(self.words) and self.words[word] & bit:
            self.words[word] ^= bit
            self.count -= 1
        return 0

    def pop_lowest(self) -> int:
        """Remove and return the lowest member. The set must not be empty."""
        while not self.words[self._first_word]:
            self._first_word += 1
        member = self._first_word << 5 | intrinsics.lowest_bit(self.words[self._first_word])
        self.discard(member)
        return member


class IntMap:
    """A hash table with linear probing. Neither a key nor a value may be negative."""

    def __init__(self) -> None:
        self.count = 0
        self._make(4)

    def _make(self, bits: int) -> None:
        self.cells = array("q", [_EMPTY]) * (2 << bits)
        """Each key is followed by its value."""
        self._shift, self._mask = 32 - bits, len(self.cells) - 1

    def _home(self, key: int) -> int:
        folded = (key ^ key >> 31) & _LOW_BITS >> 1
        return ((folded * _MULTIPLIER & _LOW_BITS) >> self._shift) * 2

    def _find(self, key: int) -> int:
        """The cell of this key, or else the empty one where it would go."""
        at = self._home(key)
        while self.cells[at] != key and self.cells[at] != _EMPTY:
            at = at + 2 & self._mask
        return at

    def get(self, key: int) -> int:
        """The value, or -1 if there is none."""
        return self.cells[self._find(key) + 1]

    def add(self, key: int, value: int) -> int:
        """The key must be a new one."""
        if 3 * self.count >= len(self.cells):
            old, self.count = self.cells, 0
            self._make(33 - self._shift)
            for at in range(0, len(old), 2):
                if old[at] != _EMPTY:
                    self.add(old[at], old[at + 1])
        at = self._find(key)
        self.cells[at], self.cells[at + 1], self.count = key, value, self.count + 1
        return 0

    def remove(self, key: int) -> int:
        """Remove a key that is there. Later keys move back, so that no search stops short."""
        hole = self._find(key)
        at = hole + 2 & self._mask
        while self.cells[at] != _EMPTY:
            if at - self._home(self.cells[at]) & self._mask >= at - hole & self._mask:
                self.cells[hole], self.cells[hole + 1] = self.cells[at], self.cells[at + 1]
                hole = at
            at = at + 2 & self._mask
        self.cells[hole] = self.cells[hole + 1] = _EMPTY
        self.count -= 1
        return 0
