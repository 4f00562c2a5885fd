"""Loads one client's objects into the CPU's cache all at once.

A server comes back to each client once a tick, by when the client's objects have left the cache.
Reaching them one through another would wait for memory dozens of times in turn. Asked for together,
they arrive in about the time of a few.
"""

from typing import Any

from tickwire.codec import intrinsics

_MOST_LINES = 96
_MOST_BYTES = 256
"""Only so much of each object is loaded. Beyond that are arrays, of which little is used."""


class WorkingSet:
    """The addresses of the cache lines that hold some objects."""

    def __init__(self, objects: list[Any]) -> None:
        lines: dict[int, None] = {}
        for each in objects:
            start, size = id(each), min(type(each).__basicsize__, _MOST_BYTES)
            first = start - start % intrinsics.CACHE_LINE
            lines.update(dict.fromkeys(range(first, start + size, intrinsics.CACHE_LINE)))
        self._count = min(len(lines), _MOST_LINES)
        self._lines = (list(lines) + [0] * _MOST_LINES)[:_MOST_LINES]

    def prefetch(self) -> int:
        for at in range(self._count):
            intrinsics.prefetch(self._lines[at])
        return 0
