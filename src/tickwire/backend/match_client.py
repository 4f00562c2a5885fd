"""The part of a player's client that finds a game: servers, parties, lobbies and the matchmaker."""

import asyncio
import contextlib
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import RootModel

from tickwire.backend import match_models as models
from tickwire.backend.common_calls import CommonCalls, segment
from tickwire.backend.models import Notice
from tickwire.backend.presence_client import PresenceSender
from tickwire.backend.request_thread import BackendError, Call, RequestThread
from tickwire.game.game import Game
from tickwire.net.address import Address
from tickwire.net.ping import ping

_RENEW_EVERY, _LEAVE_TIMEOUT = 10, 2
_PINGED_A_REGION = 3
_MOST_REGIONS = 32
_MOST_SERVERS = 5000


class Matchmaking(CommonCalls):
    """The calls of `Backend` that find a game."""

    _search = 0
    """The number of the latest search. One that finds a newer number has been cancelled."""

    def __init__(self, requests: RequestThread, game: type[Game] | None) -> None:
        super().__init__(requests)
        self._game, self._presence = game, PresenceSender(requests)

    def servers(
        self,
        game: str | None = None,
        *,
        region: str | None = None,
        queue: str | None = None,
        has_room: bool | None = None,
    ) -> Call[list[models.GameServer]]:
        """The listed servers, with their pings, the nearest first."""

        async def work() -> list[models.GameServer]:
            found = await self._listed(game=game, region=region, queue=queue, has_room=has_room)
            return await _pinged(found)

        return self._submit(work, holds_up=False)

    async def _listed(self, **filters: Any) -> list[models.GameServer]:
        page_type = list[models.GameServer]
        found = page = await self._fetch(page_type, "GET /servers", **filters)
        while len(page) >= models.SERVERS_A_PAGE and len(found) < _MOST_SERVERS:
            page = await self._fetch(page_type, "GET /servers", after=page[-1].id, **filters)
            found = found + page
        return found

    def ticket(self, server: str) -> Call[models.Admission]:
        """A ticket with which your account can join the listed server of this id."""
        return self._ask(models.Admission, f"POST /servers/{segment(server)}/tickets")

    def find_match(self, queue: str, *, region: str | None = None) -> Call[models.Match]:
        """Wait for a match, with any group that you lead. If you have one already, it is that.

        With no `region`, the servers are pinged. This holds up no other call while it waits.
        """
        search = models.Search(queue=queue, region=region)
        self._search += 1
        mine = self._search

        async def renew(wanted: models.Search, first: bool) -> models.QueueStatus:
            async with self._requests.turn:
                if mine == self._search:
                    status = await self._fetch(models.QueueStatus, "GET /matchmaking")
                    if first or status.state == "waiting":
                        status = await self._fetch(models.QueueStatus, "PUT /matchmaking", wanted)
                    if status.state != "idle":
                        return status
            raise BackendError(0, "cancelled", "the search was cancelled")

        async def work() -> models.Match:
            pings = {} if region else await self._pings(queue)
            wanted = search.model_copy(update={"pings": pings})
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
        """The milliseconds to each region that serves a queue. Empty if there is no choice."""
        counts: Counter[str] = Counter()
        sample = []
        for server in await self._listed(queue=queue):
            counts[server.region] += 1
            if counts[server.region] <= _PINGED_A_REGION:
                sample.append(server)
        pings: dict[str, float] = {}
        for server in await _pinged(sample) if len(counts) > 1 else ():
            if server.ping and len(pings) < _MOST_REGIONS:
                pings.setdefault(server.region, 1000 * server.ping)
        return pings

    def wait_for_match(self) -> Call[models.Match]:
        """Wait for the match that your group's leader asks for. Fails once you are in no group."""
        mine = self._search

        async def work() -> models.Match:
            while mine == self._search:
                status = await self._fetch(models.QueueStatus, "GET /matchmaking")
                if status.match:
                    return status.match
                await self._fetch(models.PlayerGroup, "GET /group")
                await self._notices(status.notices, _RENEW_EVERY)
            raise BackendError(0, "cancelled", "the search was cancelled")

        return self._submit(work, holds_up=False)

    def cancel_search(self) -> Call[models.Match | None]:
        """Stop searching. Gives the match, if it had been made already."""
        self._search += 1

        async def work() -> models.Match | None:
            return (await self._fetch(models.QueueStatus, "DELETE /matchmaking")).match

        return self._submit(work)

    def leave_match(self) -> Call[None]:
        return self._ask(None, "DELETE /matchmaking/match")

    async def _notices(self, after: int, wait: float) -> list[Notice]:
        return await self._fetch(list[Notice], "GET /notices", after=after, wait=wait)

    def new_party(self, seats: int = 4) -> Call[models.PlayerGroup]:
        return self._ask(models.PlayerGroup, "POST /parties", models.NewParty(seats=seats))

    def new_lobby(
        self,
        game: str,
        name: str = "",
        *,
        seats: int = 4,
        listed: bool = True,
        details: Mapping[str, str] | None = None,
    ) -> Call[models.PlayerGroup]:
        lobby = models.NewLobby(
            game=game, name=name, seats=seats, listed=listed, details=dict(details or {})
        )
        return self._ask(models.PlayerGroup, "POST /lobbies", lobby)

    def lobbies(self, game: str) -> Call[list[models.Lobby]]:
        return self._ask(list[models.Lobby], "GET /lobbies", game=game)

    def join_group(self, code: str) -> Call[models.PlayerGroup]:
        return self._ask(models.PlayerGroup, "POST /group/join", {"code": code})

    def group(self) -> Call[models.PlayerGroup]:
        return self._ask(models.PlayerGroup, "GET /group")

    def set_ready(self, ready: bool = True) -> Call[models.PlayerGroup]:
        return self._ask(models.PlayerGroup, "PUT /group/ready", models.Readiness(ready=ready))

    def set_details(self, details: Mapping[str, str]) -> Call[models.PlayerGroup]:
        checked = RootModel[dict[str, str]](dict(details))
        return self._ask(models.PlayerGroup, "PUT /group/details", checked)

    def remove_member(self, account: str) -> Call[None]:
        return self._ask(None, f"DELETE /group/members/{segment(account)}")

    def leave_group(self) -> Call[None]:
        return self._ask(None, "DELETE /group")


async def _pinged(servers: list[models.GameServer]) -> list[models.GameServer]:
    """These servers with their pings, the nearest first."""
    times = await asyncio.to_thread(ping, [Address.parse(server.invite) for server in servers])
    timed = [s.model_copy(update={"ping": time}) for s, time in zip(servers, times, strict=True)]
    return sorted(timed, key=lambda server: server.ping or math.inf)
