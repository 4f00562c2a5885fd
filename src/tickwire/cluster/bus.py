"""Letters between the nodes of a world, over NATS. They are lost while it is down."""

import asyncio
import hashlib
import threading
import time
from collections import deque

from nats.aio.client import Client
from nats.aio.msg import Msg

from tickwire.cluster.broker import ERRORS, Broker
from tickwire.game.logs import LogThrottle, log

_MOST_WAITING = 8192
_RETRY = 0.25


class NatsBus:
    def __init__(self, broker: Broker, world: bytes, node: str) -> None:
        """`world` tells it from any other, and from another version of its game."""
        self._broker, self._node = broker, node
        self._subject = f"tickwire.game.1.{hashlib.sha256(world).hexdigest()[:32]}."
        self._incoming: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._outgoing: deque[tuple[str, bytes]] = deque(maxlen=_MOST_WAITING)
        self._loop, self._has_mail, self._closed = asyncio.new_event_loop(), asyncio.Event(), False
        self._log_throttle = LogThrottle()
        self._thread = threading.Thread(target=self._run, name="tickwire bus", daemon=True)
        self._thread.start()

    def send(self, node: str | None, data: bytes) -> None:
        self._outgoing.append((node or "all", data))
        if len(self._outgoing) == 1:
            self._loop.call_soon_threadsafe(self._has_mail.set)

    def receive(self) -> list[bytes]:
        return [self._incoming.popleft() for _ in range(len(self._incoming))]

    def _run(self) -> None:
        self._loop.run_until_complete(self._stay())

    def _warn(self, error: Exception) -> None:
        if (again := self._log_throttle.suffix(type(error).__name__, time.monotonic())) is not None:
            log.warning("letters to other nodes are being lost: %s%s", error, again)

    async def _stay(self) -> None:
        while not self._closed:
            try:
                async with await self._broker.connect() as client:
                    await self._carry(client)
            except ERRORS as error:
                self._warn(error)
                await asyncio.sleep(_RETRY)

    async def _carry(self, client: Client) -> None:
        async def take(message: Msg) -> None:
            self._incoming.append(message.data)

        for name in (self._node, "all"):
            await client.subscribe(self._subject + name, cb=take)
        self._outgoing.clear()
        while not (self._closed or client.is_closed):
            timer = self._loop.call_later(_RETRY, self._has_mail.set)
            await self._has_mail.wait()
            timer.cancel()
            self._has_mail.clear()
            while self._outgoing:
                name, data = self._outgoing.popleft()
                if len(data) > client.max_payload:
                    self._warn(ValueError(f"one of {len(data):,} bytes is over NATS's max_payload"))
                else:
                    await client.publish(self._subject + name, data)

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        self._loop.close()
