"""Messages between the nodes of a world, over NATS. They are lost while it is down."""

import asyncio
import hashlib
import threading
import time
from collections import deque
from functools import partial

from nats.aio.client import Client
from nats.aio.msg import Msg

from tickwire.cluster.broker import Broker
from tickwire.game.logs import LogThrottle, log

_MOST_WAITING = 8192
_POLL_INTERVAL = 0.25
_LOST = "messages to other nodes are being lost"


class NatsBus:
    """The `Bus` of a real world. A thread of its own talks to NATS."""

    def __init__(self, broker: Broker, world: bytes, node: str) -> None:
        """`world` differs between worlds, and between versions of one world's game."""
        self._node = node
        self._subject = f"tickwire.game.1.{hashlib.sha256(world).hexdigest()[:32]}."
        self._incoming: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._outgoing: deque[tuple[str, bytes]] = deque(maxlen=_MOST_WAITING)
        self._loop, self._woken, self._closed = asyncio.new_event_loop(), asyncio.Event(), False
        self._log_throttle = LogThrottle()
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
            self._incoming.append(message.data)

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
                elif (again := self._log_throttle.suffix(_LOST, time.monotonic())) is not None:
                    said = "%s: one of %d bytes is over NATS's max_payload%s"
                    log.warning(said, _LOST, len(data), again)

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        self._loop.close()
