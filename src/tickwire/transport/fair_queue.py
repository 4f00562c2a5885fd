"""A queue in which sending more does not get one served more.

Origins take turns, and within an origin so do its sockets. A socket has one place at most. A
newcomer therefore waits for one turn of each other origin, however hard those are flooding.
"""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class FairQueue(Generic[T]):
    def __init__(self, most_origins: int, most_each: int, most: int) -> None:
        self._lines: dict[str, dict[Hashable, T]] = {}
        self._most_origins, self._most_each, self._most = most_origins, most_each, most
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, origin: str, socket: Hashable, item: T) -> bool:
        """False if there is no room. When room is short, it is kept for origins that have none."""
        line = self._lines.get(origin)
        if line is None:
            if len(self._lines) >= self._most_origins:
                return False
            line = self._lines[origin] = {}
        elif socket not in line and (len(line) >= self._most_each or self._count >= self._most):
            return False
        self._count += socket not in line
        line[socket] = item
        return True

    def pop(self) -> tuple[Hashable, T]:
        origin = next(iter(self._lines))
        line = self._lines.pop(origin)
        socket = next(iter(line))
        item = line.pop(socket)
        if line:
            self._lines[origin] = line
        self._count -= 1
        return socket, item
