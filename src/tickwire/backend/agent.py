"""Ties a game server to a backend: keeps it on the list, and has it take that backend's tickets."""

import asyncio
import contextlib
import secrets
import ssl
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from tickwire.backend.match_models import NO_SHOW, Heartbeat, Listed, Queue, server_id
from tickwire.backend.models import Board
from tickwire.backend.request_thread import BackendError, BackendRoute, RequestThread
from tickwire.backend.server_client import ServerBackend, line_to_declare
from tickwire.game.closeable import Closeable
from tickwire.game.game import shared_class
from tickwire.game.logs import log
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address
from tickwire.net.server_loop import ServerLoop
from tickwire.transport.ticket_signing import TicketVerifier
from tickwire.transport.tickets import TicketClaims

_BEAT_EVERY, _LOOK_EVERY, _RETRY_EVERY = 5.0, 0.2, 1.0
_SEATED_WITHIN = 2.0
"""A player is seated on the tick after their ticket is taken. Until then, their match still looks
empty, so they do not count as having come."""


class Online:
    """A mixin that gives a game its `backend`, as in `class Ranked(Arena, Online)`."""

    queue: ClassVar[Queue | None] = None
    """If set, the server takes only the matchmaker's players: one match at a time, or a room each.
    """
    boards: ClassVar[Sequence[Board]] = ()
    _tw_backend: ServerBackend | None = None

    @property
    def backend(self) -> ServerBackend | None:
        """The backend's client. None in a simulation, in a lone server's `on_start`, and on a
        server that has no backend."""
        return self._tw_backend


@dataclass(repr=False)  # It holds the token.
class _BackendSetter:
    """Gives each game its `backend`. A copy in another process makes a client of its own."""

    connect: Callable[[], ServerBackend]
    backend: ServerBackend | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _BackendSetter, (self.connect,)

    def __call__(self, game: Online) -> None:
        game._tw_backend = self.backend = self.backend or self.connect()


class Agent(Closeable):
    """Keeps a server on a backend's list, and makes it accept that backend's tickets.

    Make it before the server runs, and close it after. It works on a thread of its own.
    """

    def __init__(
        self,
        server: ServerLoop,
        url: str | BackendRoute,
        token: str = "",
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
        game, secret = server.game_class, secrets.token_bytes(32)
        queue, boards = (game.queue, game.boards) if issubclass(game, Online) else (None, ())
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
            max_players=server.max_players,
            password=server.has_password,
            tickets_only=tickets_only or queue is not None,
            queue=queue.name if queue else None,
        )
        self.id = server_id(secret)
        connect = partial(ServerBackend, url, token, insecure=insecure, tls=tls)
        self.backend = connect()
        self.listed = False
        self.error: BackendError | None = None
        """Why it is not listed."""
        self._server = server
        self._declared: list[Board | Queue] = [*boards, *([queue] if queue else [])]
        self._verifier = AttendanceVerifier(self.id, server, required=self._beat.tickets_only)
        server.take_tickets(self._verifier, secret)
        if issubclass(game, Online):
            server.prepare_games(_BackendSetter(connect, self.backend))
        server.awaits_matches = queue is not None
        # Heartbeats have their own thread and no retries, since a delayed one is out of date.
        self._requests = RequestThread(url, insecure, tls, patience=0)
        self._requests.token = self.backend.token
        self._is_closing = False
        self._beating = self._requests.submit(self._keep_listed, holds_up=False)

    async def _keep_listed(self) -> None:
        last, due = None, 0.0
        with contextlib.suppress(UsageError):  # the server has been closed
            while not self._is_closing:
                # Read this first, or a player who arrived in between would seem to have left.
                arrived = self._verifier.incomplete()
                players, playing, rooms = await asyncio.wrap_future(self._server.occupancy())
                for match in playing:
                    arrived.pop(match, None)
                counts = {"players": players, "playing": playing, "rooms": rooms}
                beat = self._beat.model_copy(update={**counts, "arrived": arrived})
                if beat != last or time.monotonic() >= due:
                    await self._send(beat)
                    pause = _BEAT_EVERY if self.listed and rooms else _RETRY_EVERY
                    last, due = beat, time.monotonic() + pause
                await asyncio.sleep(_LOOK_EVERY)

    async def _send(self, beat: Heartbeat) -> None:
        try:
            for each in () if self.listed else self._declared:
                await self._requests.fetch(None, line_to_declare(each), each)
            listed = await self._requests.fetch(Listed, "PUT /servers", beat)
        except BackendError as error:
            if str(error) != str(self.error):
                log.warning("not on the backend's list: %s", error)
            self.listed, self.error, self._server.awaits_matches = False, error, False
            self._server.has_open_match = bool(beat.playing or beat.arrived)
            return
        self._verifier.clock_offset = listed.now - time.time()
        self._verifier.issuer = bytes.fromhex(listed.issuer)
        self._server.awaits_matches = bool(beat.queue and (beat.rooms or listed.matches))
        self._server.has_open_match = listed.matches > 0
        if not self.listed:
            log.info("on the list at %s", self._requests.name)
        self.listed, self.error = True, None

    def close(self) -> None:
        """Deliver the last results, and leave the list."""
        self.backend.close()
        self._is_closing = True
        with contextlib.suppress(TimeoutError, BackendError):
            self._beating.result(1)  # A heartbeat that is on its way would list it again.
        self._server.has_open_match = False
        if self.listed:
            self.listed = False
            self._requests.ask(None, f"DELETE /servers/{self.id}")
        self._requests.close(2)


@dataclass
class _AwaitedMatch:
    """A match whose players may not all have arrived."""

    made: float
    players: int
    arrivals: dict[str, float] = field(default_factory=dict)
    """By account, when its latest ticket was taken."""


class AttendanceVerifier(TicketVerifier):
    """A `TicketVerifier` that also records which players have come to each match.

    The backend is told, so that it keeps a match open for those who are still loading. Every ticket
    passes through a server's verifier, whichever room or worker it leads to.
    """

    def __init__(self, run: str, server: ServerLoop, *, required: bool) -> None:
        self.clock_offset = 0.0
        """How far the backend's clock is ahead of this machine's."""
        super().__init__(run, lambda: time.time() + self.clock_offset, required=required)
        self._server = server
        self._matches: dict[str, _AwaitedMatch] = {}
        self._lock = threading.Lock()

    def spend(self, claims: TicketClaims) -> None:
        super().spend(claims)
        if (ticket := claims.ticket).match:
            new = _AwaitedMatch(claims.made, ticket.players)
            with self._lock:
                match = self._matches.setdefault(ticket.match, new)
                match.arrivals[ticket.account.id] = self._clock()
            self._server.has_open_match = True

    def refund(self, ticket: bytes) -> TicketClaims:
        claims = super().refund(ticket)
        with self._lock:
            if match := self._matches.get(claims.ticket.match or ""):
                match.arrivals.pop(claims.ticket.account.id, None)
        return claims

    def incomplete(self) -> dict[str, list[str]]:
        """The matches that some players have come to and others may yet, with those who have."""
        found, now = {}, self._clock()
        with self._lock:
            for id, match in list(self._matches.items()):
                seated = [who for who, at in match.arrivals.items() if now - at > _SEATED_WITHIN]
                if now - match.made > NO_SHOW:
                    del self._matches[id]
                elif len(seated) < match.players:
                    found[id] = seated
        return found
