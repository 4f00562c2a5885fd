"""Messages between the nodes of a world, over NATS. They are lost while it is down.

One that is over NATS's `max_payload` goes in parts.
"""

import asyncio
import hashlib
import struct
import threading
import zlib
from collections import deque
from collections.abc import Iterator
from functools import partial

from nats.aio.client import Client
from nats.aio.msg import Msg

from tickwire.cluster.broker import Broker

_MOST_WAITING = 8192
_MOST_UNFINISHED = 256
_POLL_INTERVAL = 0.25
_LOST = "messages to other nodes are being lost"
_PART_MARK = b"\0"
_PART = struct.Struct("<8sIII")
"""A part starts with its sender, the checksum of the whole message, the number of parts and its own
index. A sender starts with `_PART_MARK`, which a whole message never does.
"""


class MessageParts:
    """Splits one node's long messages into parts, and joins those that other nodes send."""

    def __init__(self, node: str) -> None:
        self._sender = _PART_MARK + hashlib.sha256(node.encode()).digest()[:7]
        self._unfinished: dict[bytes, tuple[bytes, list[bytes]]] = {}
        """By sender, the header that its next part must have, and the parts so far."""

    def split(self, data: bytes, longest: int) -> Iterator[bytes]:
        size = longest - _PART.size
        starts, checksum = range(0, len(data), size), zlib.crc32(data)
        for index, at in enumerate(starts):
            yield _PART.pack(self._sender, checksum, len(starts), index) + data[at : at + size]

    def take(self, data: bytes) -> bytes | None:
        """Returns the message that this part completes, if its checksum is right.

        NATS keeps one sender's order, so a part that is out of turn means that one was lost.
        """
        header = data[: _PART.size]
        if len(header) < _PART.size:
            return None
        sender, checksum, count, index = _PART.unpack(header)
        wanted, parts = self._unfinished.pop(sender, (b"", []))
        if index and header != wanted:
            return None
        parts = [*(parts if index else ()), data[_PART.size :]]
        if len(parts) >= count:
            message = b"".join(parts)
            return message if zlib.crc32(message) == checksum else None
        if len(self._unfinished) >= _MOST_UNFINISHED:  # The longest silent sender is forgotten.
            del self._unfinished[next(iter(self._unfinished))]
        self._unfinished[sender] = _PART.pack(sender, checksum, count, len(parts)), parts
        return None


class NatsBus:
    """The `Bus` of a real world. A thread of its own talks to NATS."""

    def __init__(self, broker: Broker, world: bytes, node: str) -> None:
        """`world` differs between worlds, and between versions of one world's game."""
        self._node = node
        self._subject = f"tickwire.game.1.{hashlib.sha256(world).hexdigest()[:32]}."
        self._incoming: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._outgoing: deque[tuple[str, bytes]] = deque(maxlen=_MOST_WAITING)
        self._loop, self._woken, self._closed = asyncio.new_event_loop(), asyncio.Event(), False
        self._parts = MessageParts(node)
        work = broker.stay_connected(self._carry, _LOST, lambda: self._closed)
        run = partial(self._loop.run_until_complete, work)
        self._thread = threading.Thread(target=run, name="tickwire bus", daemon=True)
        self._thread.start()

    def send(self, node: str | None, data: bytes) -> None:
        self._outgoing.append((node or "all", data))
        if len(self._outgoing) == 1:
            self._loop.call_soon_threadsafe(self._woken.set)

    def receive(self) -> list[bytes]:
        return [self._incoming.popleft() for _ in range(len(self._incoming))]

    async def _carry(self, client: Client) -> None:
        async def take(message: Msg) -> None:
            if not message.data.startswith(_PART_MARK):
                self._incoming.append(message.data)
            elif joined := self._parts.take(message.data):
                self._incoming.append(joined)

        for name in (self._node, "all"):
            await client.subscribe(self._subject + name, cb=take)
        self._outgoing.clear()
        while not (self._closed or client.is_closed):
            timer = self._loop.call_later(_POLL_INTERVAL, self._woken.set)
            await self._woken.wait()
            timer.cancel()
            self._woken.clear()
            while self._outgoing:
                name, data = self._outgoing.popleft()
                if len(data) <= client.max_payload:
                    await client.publish(self._subject + name, data)
                else:
                    for part in self._parts.split(data, client.max_payload):
                        await client.publish(self._subject + name, part)

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        self._loop.close()
