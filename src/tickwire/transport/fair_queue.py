"""A queue in which sending more does not get one served more.

Origins (IP addresses) take turns, and within an origin so do its sockets. A socket has one place at
most. A new origin therefore waits for one turn of each other origin, even during a flood.
"""

from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class FairQueue(Generic[T]):
    """A bounded queue that is served round-robin, by origin and then by socket."""

    def __init__(self, most_origins: int, most_each: int, most: int) -> None:
        self._queues: dict[str, dict[Hashable, T]] = {}
        self._most_origins, self._most_each, self._most = most_origins, most_each, most
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, origin: str, socket: Hashable, item: T) -> bool:
        """False if there is no room. When room is short, it is kept for origins that have none."""
        queue = self._queues.get(origin)
        if queue is None:
            if len(self._queues) >= self._most_origins:
                return False
            queue = self._queues[origin] = {}
        elif socket not in queue and (len(queue) >= self._most_each or self._count >= self._most):
            return False
        self._count += socket not in queue
        queue[socket] = item
        return True

    def pop(self) -> tuple[Hashable, T]:
        origin = next(iter(self._queues))
        queue = self._queues.pop(origin)
        socket = next(iter(queue))
        item = queue.pop(socket)
        if queue:
            self._queues[origin] = queue
        self._count -= 1
        return socket, item
