"""The part of a player's client that finds a game: servers, parties, lobbies and the matchmaker."""

import asyncio
import contextlib
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import RootModel

from tickwire.backend.common_calls import CommonCalls, segment
from tickwire.backend.models.base_models import Notice
from tickwire.backend.models.match_models import (
    SERVERS_A_PAGE,
    Code,
    GameServer,
    Lobby,
    Match,
    NewLobby,
    NewParty,
    PlayerGroup,
    QueueStatus,
    Readiness,
    Search,
    ServerTicket,
)
from tickwire.backend.request_thread import BackendError, Call, RequestThread
from tickwire.net.address import Address
from tickwire.net.ping import ping

_RENEW_EVERY, _LEAVE_TIMEOUT = 10, 2
_PINGED_A_REGION = 3
_MOST_REGIONS = 32
_MOST_SERVERS = 5000


class Matchmaking(CommonCalls):
    """The calls of `Backend` that find a game."""

    def __init__(self, request_thread: RequestThread) -> None:
        super().__init__(request_thread)
        self._search = 0

    def servers(
        self,
        game: str | None = None,
        *,
        region: str | None = None,
        queue: str | None = None,
        has_room: bool | None = None,
    ) -> Call[list[GameServer]]:
        """The listed servers, with their pings, the nearest first."""

        async def work() -> list[GameServer]:
            found = await self._listed(game=game, region=region, queue=queue, has_room=has_room)
            return sorted(await _pinged(found), key=lambda server: server.ping or math.inf)

        return self._submit(work, holds_up=False)

    async def _listed(self, **filters: Any) -> list[GameServer]:
        found: list[GameServer] = []
        while len(found) < _MOST_SERVERS:
            after = found[-1].id if found else None
            page = await self._fetch(list[GameServer], "GET /servers", after=after, **filters)
            found += page
            if len(page) < SERVERS_A_PAGE:
                break
        return found

    def ticket(self, server: str) -> Call[ServerTicket]:
        """A ticket with which your account can join the listed server of this id."""
        return self._ask(ServerTicket, f"POST /servers/{segment(server)}/tickets")

    def find_match(self, queue: str, *, region: str | None = None) -> Call[Match]:
        """Wait for a match, with any group that you lead. If you have one already, it is that.

        With no `region`, the servers are pinged. This holds up no other call while it waits.
        """
        search = Search(queue=queue, region=region)
        self._search += 1
        mine = self._search

        async def renew(wanted: Search, first: bool) -> QueueStatus:
            async with self._requests.turn:
                if mine == self._search:
                    status: QueueStatus = await self._fetch(QueueStatus, "GET /matchmaking")
                    if first or status.state == "waiting":
                        status = await self._fetch(QueueStatus, "PUT /matchmaking", wanted)
                    if status.state != "idle":
                        return status
            raise BackendError(0, "cancelled", "the search was cancelled")

        async def work() -> Match:
            wanted = search if region else Search(queue=queue, pings=await self._pings(queue))
            try:
                status = await renew(wanted, True)
                while status.match is None:
                    await self._notices(status.notices, _RENEW_EVERY)
                    status = await renew(wanted, False)
            except asyncio.CancelledError:  # The client is closing, so leave the queue.
                with contextlib.suppress(BackendError, TimeoutError):
                    await asyncio.wait_for(self._fetch(None, "DELETE /matchmaking"), _LEAVE_TIMEOUT)
                raise
            return status.match

        return self._submit(work, holds_up=False)

    async def _pings(self, queue: str) -> dict[str, float]:
        counts: Counter[str] = Counter()
        sample = []
        for server in await self._listed(queue=queue):
            counts[server.region] += 1
            sample += [server] * (counts[server.region] <= _PINGED_A_REGION)
        pings: dict[str, float] = {}
        answered = [s for s in await _pinged(sample) if s.ping] if len(counts) > 1 else []
        for server in sorted(answered, key=lambda server: server.ping or 0):
            if len(pings) < _MOST_REGIONS:
                pings.setdefault(server.region, 1000 * (server.ping or 0))
        return pings

    def wait_for_match(self) -> Call[Match]:
        """Wait for the match that your group's leader asks for. Fails once you are in no group."""
        mine = self._search

        async def work() -> Match:
            while mine == self._search:
                status: QueueStatus = await self._fetch(QueueStatus, "GET /matchmaking")
                if status.match:
                    return status.match
                await self._fetch(PlayerGroup, "GET /group")
                await self._notices(status.notices, _RENEW_EVERY)
            raise BackendError(0, "cancelled", "the search was cancelled")

        return self._submit(work, holds_up=False)

    def cancel_search(self) -> Call[Match | None]:
        """Stop searching. Gives the match, if it had been made already."""
        self._search += 1

        async def work() -> Match | None:
            status: QueueStatus = await self._fetch(QueueStatus, "DELETE /matchmaking")
            return status.match

        return self._submit(work)

    def leave_match(self) -> Call[None]:
        return self._ask(None, "DELETE /matchmaking/match")

    async def _notices(self, after: int, wait: float) -> list[Notice]:
        found: list[Notice] = await self._fetch(
            list[Notice], "GET /notices", after=after, wait=wait
        )
        return found

    def new_party(self, seats: int = 4) -> Call[PlayerGroup]:
        return self._ask(PlayerGroup, "POST /parties", NewParty(seats=seats))

    def new_lobby(
        self,
        game: str,
        name: str = "",
        *,
        seats: int = 4,
        listed: bool = True,
        details: Mapping[str, str] | None = None,
    ) -> Call[PlayerGroup]:
        lobby = NewLobby(
            game=game, name=name, seats=seats, listed=listed, details=dict(details or {})
        )
        return self._ask(PlayerGroup, "POST /lobbies", lobby)

    def lobbies(self, game: str) -> Call[list[Lobby]]:
        return self._ask(list[Lobby], "GET /lobbies", game=game)

    def join_group(self, code: str) -> Call[PlayerGroup]:
        return self._ask(PlayerGroup, "POST /group/join", Code.model_construct(code=code))

    def group(self) -> Call[PlayerGroup]:
        return self._ask(PlayerGroup, "GET /group")

    def set_ready(self, ready: bool = True) -> Call[PlayerGroup]:
        return self._ask(PlayerGroup, "PUT /group/ready", Readiness(ready=ready))

    def set_details(self, details: Mapping[str, str]) -> Call[PlayerGroup]:
        return self._ask(
            PlayerGroup, "PUT /group/details", RootModel[dict[str, str]](dict(details))
        )

    def remove_member(self, account: str) -> Call[None]:
        return self._ask(None, f"DELETE /group/members/{segment(account)}")

    def leave_group(self) -> Call[None]:
        return self._ask(None, "DELETE /group")


async def _pinged(servers: list[GameServer]) -> list[GameServer]:
    times = await asyncio.to_thread(ping, [Address.parse(server.invite) for server in servers])
    return [s.model_copy(update={"ping": time}) for s, time in zip(servers, times, strict=True)]
