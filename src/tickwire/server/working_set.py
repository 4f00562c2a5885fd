"""Loads one client's objects into the CPU's cache all at once.

A server comes back to each client once a tick, by when the client's objects have left the cache.
Reaching them one through another would wait for memory dozens of times in turn. Asked for together,
they arrive in about the time of a few.
"""

from typing import Any

from tickwire.codec import intrinsics

_MOST_LINES = 96
_MOST_BYTES = 192
"""Only so much of each object is loaded. Beyond that are arrays, of which little is used."""
_LONGEST_LIFE = 512
_NO_LINES = [0] * _MOST_LINES


class WorkingSet:
    """The cache lines that hold some objects. Its owner fills it again whenever it `is_stale`."""

    def __init__(self) -> None:
        self._count = self._uses_left = 0
        self._life = 4
        self._lines = _NO_LINES.copy()
        self._objects: list[Any] = []
        """Holding these keeps their memory in use."""

    def is_stale(self) -> bool:
        """Packets and inputs are reused, but not for ever, so which of them are in use drifts."""
        return self._uses_left <= 0

    def fill(self, objects: list[Any]) -> None:
        self._objects, self._count = objects, 0
        self._life = min(2 * self._life, _LONGEST_LIFE)
        # Clients who joined together must not all fill theirs on one tick.
        self._uses_left = self._life + (intrinsics.address_of(self) >> 6) % self._life
        for each in objects:
            address = intrinsics.address_of(each)
            end = address + min(intrinsics.size_of(each), _MOST_BYTES)
            while address < end and self._count < _MOST_LINES:
                self._lines[self._count], self._count = address, self._count + 1
                address = (address | intrinsics.CACHE_LINE - 1) + 1

    def prefetch(self) -> None:
        self._uses_left -= 1
        for at in range(self._count):
            intrinsics.prefetch(self._lines[at])
