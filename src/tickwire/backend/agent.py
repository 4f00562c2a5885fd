"""Ties a game server to a backend: keeps it on the list, and has it take that backend's tickets."""

import asyncio
import contextlib
import secrets
import ssl
import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from tickwire.backend.courier import BackendError, Courier
from tickwire.backend.models.boards import Board
from tickwire.backend.models.matches import Heartbeat, Listed, Queue, server_id
from tickwire.backend.server_client import ServerBackend, line_to_declare
from tickwire.net.address import Address
from tickwire.net.server import Server
from tickwire.schema.errors import UsageError
from tickwire.transport.gate import Gate
from tickwire.world.game import Game, count_humans, shared_class
from tickwire.world.logs import log

_BEAT_EVERY, _LOOK_EVERY, _RETRY_EVERY = 5.0, 0.2, 1.0


class Online:
    """Mix this into the class that the server runs, as in `class Ranked(Arena, Online)`."""

    queue: ClassVar[Queue | None] = None
    """With one, the server plays one match at a time, and takes only whom the matchmaker sends."""
    boards: ClassVar[Sequence[Board]] = ()
    _tw_backend: ServerBackend | None = None

    @property
    def backend(self) -> ServerBackend | None:
        """None in a simulation, in `on_start`, and on a server that has none."""
        return self._tw_backend


class Agent:
    """Make it before the server runs, and close it after. It works on a thread of its own."""

    def __init__(
        self,
        server: Server[Any],
        url: str,
        token: str,
        *,
        name: str = "",
        region: str = "default",
        address: str | None = None,
        details: Mapping[str, str] | None = None,
        tickets_only: bool = False,
        insecure: bool = False,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """`address` is HOST or HOST:PORT, if players do not reach it where the backend sees it."""
        game, secret = server.game, secrets.token_bytes(32)
        queue, boards = (game.queue, game.boards) if isinstance(game, Online) else (None, ())
        outside = Address.parse(address, server.port) if address else None
        self._beat = Heartbeat(
            secret=secret.hex(),
            key=server.key.hex(),
            host=outside.host if outside else None,
            port=outside.port if outside else server.port,
            game=shared_class(game).__name__,
            name=name,
            region=region,
            details=dict(details or {}),
            max_players=game.max_players,
            password=server.has_password,
            tickets_only=tickets_only or queue is not None,
            queue=queue.name if queue else None,
        )
        self.id = server_id(secret)
        self.backend = ServerBackend(url, token, insecure=insecure, tls=tls)
        self.listed = False
        self.error: BackendError | None = None
        """Why it is not listed."""
        self._server = server
        self._declared: list[Board | Queue] = [*boards, *([queue] if queue else [])]
        self._offset = 0.0
        self._gate = Gate(
            self.id, lambda: time.time() + self._offset, required=self._beat.tickets_only
        )
        server.take_tickets(self._gate, secret)
        if isinstance(game, Online):
            game._tw_backend = self.backend
        # Of its own, since a heartbeat that has waited is out of date.
        self._courier = Courier(url, insecure, tls, patience=0)
        self._courier.token = self.backend.token
        self._courier.submit(self._keep_listed, holds_up=False)

    async def _keep_listed(self) -> None:
        last, due = None, 0.0
        with contextlib.suppress(UsageError):  # the server has been closed
            while True:
                counts = await asyncio.wrap_future(self._server.call(_counts))
                if counts != last or time.monotonic() >= due:
                    await self._send(self._beat.model_copy(update=counts))
                    last, due = (
                        counts,
                        time.monotonic() + (_BEAT_EVERY if self.listed else _RETRY_EVERY),
                    )
                await asyncio.sleep(_LOOK_EVERY)

    async def _send(self, beat: Heartbeat) -> None:
        try:
            for each in () if self.listed else self._declared:
                await self._courier.fetch(None, line_to_declare(each), each)
            listed: Listed = await self._courier.fetch(Listed, "PUT /servers", beat)
        except BackendError as error:
            if str(error) != str(self.error):
                log.warning("not on the backend's list: %s", error)
            self.listed, self.error = False, error
            return
        self._offset, self._gate.issuer = listed.now - time.time(), bytes.fromhex(listed.issuer)
        if not self.listed:
            log.info("on the list at %s", self._courier.url)
        self.listed, self.error = True, None

    def close(self) -> None:
        """Deliver the last results, and leave the list."""
        self.backend.close()
        if self.listed:
            self.listed = False
            self._courier.ask(None, f"DELETE /servers/{self.id}")
        self._courier.close(2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _counts(game: Game) -> dict[str, Any]:
    playing = {player.ticket.match for player in game.players if player.ticket}
    return {"players": count_humans(game), "playing": sorted(filter(None, playing))}
