"""Ties a game server to a backend: keeps it on the list, and has it take that backend's tickets."""

import asyncio
import contextlib
import math
import secrets
import ssl
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from tickwire.backend.changes import Changes, ChangeTracker
from tickwire.backend.match_models import NO_SHOW, Heartbeat, Listed, Queue, Whereabouts, server_id
from tickwire.backend.models import Board
from tickwire.backend.presence_client import NOT_REPEATED
from tickwire.backend.request_thread import BackendError, BackendRoute, Call, RequestThread
from tickwire.backend.server_client import ServerBackend, line_to_declare
from tickwire.backend.ticket_verifier import AgentVerifier
from tickwire.backend.versions import readable_version, version_of
from tickwire.game.closeable import Closeable
from tickwire.game.game import shared_class
from tickwire.game.logs import log, printable
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address
from tickwire.net.server_loop import ServerLoop

_BEAT_EVERY, _LOOK_EVERY, _RETRY_EVERY = 5.0, 0.2, 1.0
_BUSY_BEAT_EVERY = 2.0
"""A server with players asks this often, since the answer says who has been banned."""
_SEATED_WITHIN = 0.5
"""A player whose ticket was taken counts as there for at least so long, and until the backend has
been told, so that the briefest visit is not mistaken for a player who never came."""
_LONGEST_REASON, _LONGEST_BAN = 500, 1e10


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
            version=version_of(game),
            game_version=readable_version(game),
            name=name,
            region=region,
            details=dict(details or {}),
            max_players=server.max_players,
            password=server.has_password,
            tickets_only=tickets_only or queue is not None,
            queue=queue.name if queue else None,
            one_game=server.has_one_game,
        )
        self.id = server_id(secret)
        connect = partial(ServerBackend, url, token, insecure=insecure, tls=tls)
        self.backend = connect()
        self.listed = False
        self.error: BackendError | None = None
        """Why it is not listed."""
        self._server = server
        self._declared: list[Board | Queue] = [*boards, *([queue] if queue else [])]
        self._attendance = ChangeTracker(Changes[Whereabouts])
        self._clock_offset, self._last_arrival = 0.0, -math.inf
        required = self._beat.tickets_only
        self._verifier = AgentVerifier(self.id, self._now, self._note_match, required=required)
        server.take_tickets(self._verifier, secret)
        if issubclass(game, Online):
            server.prepare_games(_BackendSetter(connect, self.backend))
        server.awaits_matches = queue is not None
        # Heartbeats have their own thread and no retries, since a delayed one is out of date.
        self._requests = RequestThread(url, insecure, tls, patience=0)
        self._requests.token = self.backend.token
        self._is_closing = False
        self._beating = self._requests.submit(self._keep_listed, holds_up=False)

    def _now(self) -> float:
        """The backend's time, on any thread. No ticket is taken before the first answer."""
        return self._loop.time() + self._clock_offset

    def _note_match(self) -> None:
        self._server.has_open_match, self._last_arrival = True, self._now()

    async def _keep_listed(self) -> None:
        self._loop = asyncio.get_running_loop()
        last, due = None, 0.0
        with contextlib.suppress(UsageError):  # the server has been closed
            while not self._is_closing:
                looked_at = self._now()
                beat, present = await self._look()
                has_news = beat != last or (self.listed and self._attendance.is_behind(present))
                if has_news or self._loop.time() >= due:
                    await self._send(beat, present)
                    last, due = beat, self._loop.time() + self._pause(beat)
                if self.listed and not self._attendance.is_behind(present):
                    self._verifier.forget_visits(looked_at - _SEATED_WITHIN)
                await asyncio.sleep(_LOOK_EVERY)

    def _pause(self, beat: Heartbeat) -> float:
        if not (self.listed and beat.rooms):
            return _RETRY_EVERY
        is_busy = beat.players or self._server.has_open_match
        return min(_BEAT_EVERY, _BUSY_BEAT_EVERY) if is_busy else _BEAT_EVERY

    async def _look(self) -> tuple[Heartbeat, dict[str, Whereabouts]]:
        """The server's state and who is there. Those to whom the backend objects are put out."""
        server, visits = self._server, self._verifier.visits()
        occupancy = await asyncio.wrap_future(server.occupancy())
        attendees = await asyncio.wrap_future(server.attendees())
        present = {
            account: Whereabouts("" if server.has_one_game else match, match)
            for account, match in visits.items()
        }
        for connection, (account, room, match) in attendees.items():
            present[account] = Whereabouts(room, match)
            if why := self._verifier.objection(account, match):
                server.disconnect(connection, why)
        playing = {*occupancy.matches, *(match for _, match in present.values() if match)}
        state = {
            "players": occupancy.players,
            "playing": sorted(playing),
            "rooms": occupancy.capacity,
            "draining": server.draining,
        }
        return self._beat.model_copy(update=state), present

    async def _send(self, beat: Heartbeat, present: dict[str, Whereabouts]) -> None:
        try:
            for each in () if self.listed else self._declared:
                version = beat.version if isinstance(each, Queue) else None
                await self._requests.fetch(None, line_to_declare(each), each, version=version)
            listed = await self._put(
                beat.model_copy(update={"attendance": self._attendance.take(present)})
            )
        except BackendError as error:
            if str(error) != str(self.error):
                log.warning("not on the backend's list: %s", error)
            self.listed, self.error, self._server.awaits_matches = False, error, False
            may_fill = self._server.has_open_match and self._now() - self._last_arrival < NO_SHOW
            self._server.has_open_match = bool(beat.playing) or may_fill
            self._attendance.resync()
            return
        if "attendance" in listed.resync:
            self._attendance.resync()
        self._clock_offset = listed.now - self._loop.time()
        self._verifier.heed(listed)
        self._server.awaits_matches = bool(beat.queue and (beat.rooms or listed.matches))
        self._server.has_open_match = listed.matches > 0
        if not self.listed:
            log.info("on the list at %s", self._requests.name)
        self.listed, self.error = True, None

    async def _put(self, beat: Heartbeat) -> Listed:
        answer = await self._requests.send("PUT /servers", beat.model_dump_json(), {}, NOT_REPEATED)
        try:
            return Listed.model_validate_json(answer.content)
        except ValueError:
            words = f"what answers at {self._requests.name} is not a Tickwire backend"
            raise BackendError(answer.status_code, "unreachable", words) from None

    def ban(self, account: str, reason: str = "", seconds: float = math.inf) -> Call[None]:
        """Ban an account from every server of the backend, as a game has asked. Safe on any thread.

        The backend refuses this, and the refusal is logged, unless the server's token is trusted.
        """
        shown = printable(reason)[:_LONGEST_REASON]
        return self.backend.ban(account, shown, None if seconds > _LONGEST_BAN else seconds)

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
