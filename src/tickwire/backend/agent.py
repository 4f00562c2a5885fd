"""Ties a game server to a backend: keeps it on the list, and has it take that backend's tickets."""

import asyncio
import contextlib
import math
import ssl
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, cast

from tickwire.backend.changes import Changes, ChangeTracker
from tickwire.backend.listed_server import ListedServer
from tickwire.backend.match_models import NO_SHOW, Heartbeat, Listed, Queue, Whereabouts, server_id
from tickwire.backend.models import Board
from tickwire.backend.presence_client import NOT_REPEATED
from tickwire.backend.request_thread import (
    BackendError,
    BackendRoute,
    Call,
    RequestThread,
    random_for,
)
from tickwire.backend.room_models import ReportedRoom
from tickwire.backend.server_client import ServerBackend, line_to_declare
from tickwire.backend.ticket_verifier import AgentVerifier
from tickwire.backend.versions import readable_version, version_of
from tickwire.game.closeable import Closeable
from tickwire.game.game import shared_class
from tickwire.game.logs import log, printable
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address

_BEAT_EVERY, _LOOK_EVERY, _RETRY_EVERY = 5.0, 0.2, 1.0
_BUSY_BEAT_EVERY = 2.0
"""A server with players asks this often, since the answer says who has been banned."""
_SEATED_WITHIN = 0.5
"""A player whose ticket was taken counts as there for at least so long, and until the backend has
been told, so that the briefest visit is not mistaken for a player who never came."""
_ROOMS_EVERY, _ROOMS_AT_ONCE = 1.0, 64
"""A change to a room is no reason for more heartbeats than this, since one can come each tick."""
_DETAILS_TRIES = 10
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
        """The backend's client. None on a server that has no backend, and in a plain `on_start`
        of a server of one game."""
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
        server: ListedServer,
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
        game, secret = server.game_class, random_for(url).randbytes(32)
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
            room_seats=game.max_players,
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
        self._room_list = ChangeTracker(Changes[ReportedRoom], _ROOMS_AT_ONCE)
        self._lists_rooms = not (server.has_one_game or queue or server.has_password)
        self._clock_offset, self._last_arrival = 0.0, -math.inf
        required = self._beat.tickets_only
        self._verifier = AgentVerifier(
            self.id, self._now, self._note_match, self._fetch_details, required=required
        )
        server.take_tickets(self._verifier, secret)
        if issubclass(game, Online):
            server.prepare_games(_BackendSetter(connect, self.backend))
        server.awaits_matches, server.on_account_ban = queue is not None, self._ban_for_game
        # Heartbeats have their own thread and no retries, since a delayed one is out of date.
        self._requests = RequestThread(url, insecure, tls, patience=0)
        self._requests.token = self.backend.token
        self._is_closing = self._has_more_rooms = False
        self._beating = self._requests.submit(self._keep_listed, holds_up=False)

    def _now(self) -> float:
        """The backend's time, on any thread. No ticket is taken before the first answer."""
        return self._loop.time() + self._clock_offset

    def _note_match(self) -> None:
        self._server.has_open_match, self._last_arrival = True, self._now()

    async def _keep_listed(self) -> None:
        self._loop = asyncio.get_running_loop()
        last, sent_at, due = None, -math.inf, 0.0
        with contextlib.suppress(UsageError):  # the server has been closed
            while not self._is_closing:
                looked_at = self._now()
                beat, present, rooms = await self._look()
                has_news = beat != last or (self.listed and self._attendance.is_behind(present))
                if self._lists_rooms and self.listed and not has_news:
                    is_due = self._has_more_rooms or self._loop.time() >= sent_at + _ROOMS_EVERY
                    has_news = is_due and self._room_list.is_behind(rooms)
                if has_news or self._loop.time() >= due:
                    await self._send(beat, present, rooms)
                    last, sent_at = beat, self._loop.time()
                    due = sent_at + self._pause(beat)
                if self.listed and not self._attendance.is_behind(present):
                    self._verifier.forget_visits(looked_at - _SEATED_WITHIN)
                await asyncio.sleep(_LOOK_EVERY)

    def _pause(self, beat: Heartbeat) -> float:
        if not (self.listed and beat.rooms):
            return _RETRY_EVERY
        is_busy = beat.players or self._server.has_open_match
        return min(_BEAT_EVERY, _BUSY_BEAT_EVERY) if is_busy else _BEAT_EVERY

    async def _look(self) -> tuple[Heartbeat, dict[str, Whereabouts], Mapping[str, ReportedRoom]]:
        """The server's state, who is there, and its rooms. Those to whom the backend objects are
        put out. Each part is read after the one that it must take into account.
        """
        server, visits = self._server, self._verifier.visits()
        attendees = await asyncio.wrap_future(server.attendees())
        rooms = await asyncio.wrap_future(server.room_reports()) if self._lists_rooms else {}
        occupancy = await asyncio.wrap_future(server.occupancy())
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
            "locked": list(occupancy.locked),
            "draining": server.draining,
        }
        return self._beat.model_copy(update=state), present, cast(Mapping[str, ReportedRoom], rooms)

    async def _send(
        self, beat: Heartbeat, present: dict[str, Whereabouts], rooms: Mapping[str, ReportedRoom]
    ) -> None:
        try:
            for each in () if self.listed else self._declared:
                version = beat.version if isinstance(each, Queue) else None
                await self._requests.fetch(None, line_to_declare(each), each, version=version)
            room_list = self._room_list.take(rooms) if self._lists_rooms else None
            self._has_more_rooms = bool(room_list and room_list.more)
            changes = {"attendance": self._attendance.take(present), "room_list": room_list}
            listed = await self._put(beat.model_copy(update=changes))
        except BackendError as error:
            if str(error) != str(self.error):
                log.warning("not on the backend's list: %s", error)
            self.listed, self.error, self._server.awaits_matches = False, error, False
            may_fill = self._server.has_open_match and self._now() - self._last_arrival < NO_SHOW
            self._server.has_open_match = bool(beat.playing) or may_fill
            self._attendance.resync()
            self._room_list.resync()
            return
        if "attendance" in listed.resync:
            self._attendance.resync()
        if "room_list" in listed.resync:
            self._room_list.resync()
        self._clock_offset = listed.now - self._loop.time()
        self._verifier.heed(listed)
        is_sent_players = beat.queue or self._lists_rooms
        self._server.awaits_matches = bool(is_sent_players and (beat.rooms or listed.matches))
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

    def _fetch_details(self, match: str) -> Call[dict[str, str]]:
        """This waits behind none of the games' calls, since players are waiting for it."""

        async def fetch() -> dict[str, str]:
            return await self._requests.fetch(dict[str, str], f"GET /matches/{match}/details")

        async def work() -> dict[str, str]:
            for _ in range(_DETAILS_TRIES - 1):
                with contextlib.suppress(BackendError):
                    return await fetch()
                await asyncio.sleep(_RETRY_EVERY)
            return await fetch()

        return self._requests.submit(work, holds_up=False)

    def _ban_for_game(self, account: str, reason: str, seconds: float) -> None:
        """The backend refuses this, and the refusal is logged, unless our token is trusted."""
        shown = printable(reason)[:_LONGEST_REASON]
        self.backend.ban(account, shown, None if seconds > _LONGEST_BAN else seconds)

    def close(self) -> None:
        """Deliver the last results, and leave the list."""
        self._server.on_account_ban = None
        self.backend.close()
        with contextlib.suppress(UsageError):  # It has been closed already.
            self._requests.submit(self._leave)
        self._requests.close(3)

    async def _leave(self) -> None:
        self._is_closing = True
        with contextlib.suppress(TimeoutError, BackendError):
            async with asyncio.timeout(1):
                await self._beating  # A heartbeat that is on its way would list it again.
        self._server.has_open_match = False
        if self.listed:
            self.listed = False
            await self._requests.fetch(None, f"DELETE /servers/{self.id}")
