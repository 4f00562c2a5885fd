"""The calls that one client has made, until the server runs them.

A little compressed data can stand for a lot. So only so much is unpacked in a tick, and the rest
waits as it came.
"""

from collections import deque

from tickwire.codec.buffers import Malformed
from tickwire.replication.messages import CallMessage, Topic
from tickwire.replication.packing import unpacked
from tickwire.schema.schema import Schema
from tickwire.transport.channels import BOOKKEEPING_BYTES, MAX_BACKLOG, MAX_MESSAGE, Backlog

_MOST_WAITING = 2 * MAX_BACKLOG
"""What an honest client can have on its two channels."""


class Requests:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._waiting: deque[tuple[bytes, bool]] = deque()
        """Each with whether its sender is still there to be answered."""
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, message: bytes, answer: bool = True) -> None:
        self._bytes += len(message) + BOOKKEEPING_BYTES
        if self._bytes > _MOST_WAITING:
            raise Backlog("over 128 MiB of its calls are waiting to be run")
        self._waiting.append((message, answer))

    def hand_to(self, other: "Requests") -> None:
        """The player has connected again."""
        for message, _ in self._waiting:
            other.add(message, answer=False)
        self.clear()

    def clear(self) -> None:
        self._waiting.clear()
        self._bytes = 0

    def take(self, calls: list[CallMessage]) -> None:
        """Append those for one tick. May raise `Malformed`, after those that were sound."""
        size = 0
        while self._waiting and size < MAX_MESSAGE:
            message, answer = self._waiting.popleft()
            self._bytes -= len(message) + BOOKKEEPING_BYTES
            reader = unpacked(message)
            size += reader.left()
            if reader.byte() != Topic.CALL:
                raise Malformed("a client may send only calls")
            call = CallMessage.decode(reader, self._schema)
            call.tick = call.tick if answer else 0
            calls.append(call)
