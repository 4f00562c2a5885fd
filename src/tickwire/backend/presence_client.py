"""Tells a backend that a player's client is still running."""

import asyncio
import contextlib

from tickwire.backend.match_models import BUSY_INTERVAL, IDLE_INTERVAL, Presence
from tickwire.backend.request_thread import BackendError, RequestThread
from tickwire.game.schema.errors import UsageError

NOT_REPEATED = {"Idempotency-Key": ""}
"""The headers of a call that may safely take effect twice, so that its answer is not stored."""
_TIMEOUT, _GOODBYE_TIMEOUT, _RETRY_AFTER = 5.0, 1.0, 1.0


class PresenceSender:
    """Sends the heartbeats of one client, for as long as it is signed in."""

    def __init__(self, requests: RequestThread) -> None:
        self._requests = requests
        self.id: str | None = None
        """What this client is called in its heartbeats, once it has signed in."""
        self._token = self._account = ""
        self._interval = BUSY_INTERVAL
        self._is_due = asyncio.Event()
        self._sending = asyncio.Lock()
        """This is held for each request, so that no heartbeat can overtake a goodbye."""

    async def start(self) -> None:
        """Call when the client has signed in."""
        if self.id is None:
            try:
                self._requests.submit(self._run, holds_up=False)
            except UsageError:  # The client is closing.
                return
            self.id = self._requests.random.randbytes(16).hex()
        async with self._sending:
            token, account = self._token, self._account
            self._token = self._requests.token
            await self._beat()
            if account and account != self._account:
                await self._say_goodbye(token)

    async def stop(self) -> None:
        """Call before the client's token is given up."""
        async with self._sending:
            token, self._token, self._account = self._token, "", ""
            if token:
                await self._say_goodbye(token)

    def renew_soon(self) -> None:
        """Call on any thread, after a call that has made others wait on this player."""
        with contextlib.suppress(UsageError):
            self._requests.submit(self._wake, holds_up=False)

    async def _wake(self) -> None:
        self._is_due.set()

    async def _run(self) -> None:
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._interval):
                        await self._is_due.wait()
                self._is_due.clear()
                async with self._sending:
                    if self._token:
                        await self._beat()
        except asyncio.CancelledError:  # The client is closing.
            await self.stop()
            raise

    async def _beat(self) -> None:
        """A failure is not reported, since the player's own calls will meet with it too."""
        try:
            async with asyncio.timeout(_TIMEOUT):
                answer = Presence.model_validate_json(await self._send("PUT", self._token))
        except (BackendError, TimeoutError, ValueError) as error:
            is_refused = isinstance(error, BackendError) and error.status in (401, 403, 404)
            self._interval = IDLE_INTERVAL if is_refused else _RETRY_AFTER
        else:
            self._account, self._interval = answer.account, answer.interval

    async def _say_goodbye(self, token: str) -> None:
        with contextlib.suppress(BackendError, TimeoutError):
            async with asyncio.timeout(_GOODBYE_TIMEOUT):
                await self._send("DELETE", token)

    async def _send(self, method: str, token: str) -> bytes:
        headers = NOT_REPEATED | {"Authorization": f"Bearer {token}"}
        return (await self._requests.send(f"{method} /presence/{self.id}", headers=headers)).content
