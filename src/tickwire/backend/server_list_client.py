"""The part of a player's client that reads the server list."""

import math
from collections import Counter
from typing import Any

from tickwire.backend import match_models as models
from tickwire.backend.common_calls import CommonCalls, segment
from tickwire.backend.request_thread import Call, RequestThread
from tickwire.backend.versions import version_of
from tickwire.game.game import Game, shared_class
from tickwire.net.address import Address

GameOrName = type[Game] | str

_PINGED_A_REGION = 3
_MOST_REGIONS = 32
_MOST_SERVERS = 5000


class ServerListCalls(CommonCalls):
    """The calls of `Backend` that list servers. It also knows which game the client plays."""

    def __init__(self, requests: RequestThread, game: type[Game] | None) -> None:
        super().__init__(requests)
        self._game = game
        self._version(game)  # This raises at once for what is not a game.

    def _version(self, game: type[Game] | None) -> str | None:
        """The version of this game, or else of the client's own. None if neither is given."""
        game = self._game if game is None else game
        return None if game is None else version_of(game)

    def _name_and_version(self, game: GameOrName | None) -> tuple[str | None, str | None]:
        """A name has the version of the client's own game, if it is the name of that game."""
        if isinstance(game, str):
            name, version = self._name_and_version(None)
            return game, version if game == name else None
        version, game = self._version(game), game or self._game
        return shared_class(game).__name__ if game else None, version

    def servers(
        self,
        game: GameOrName | None = None,
        *,
        region: str | None = None,
        queue: str | None = None,
        has_room: bool | None = None,
    ) -> Call[list[models.GameServer]]:
        """The listed servers, with their pings, the nearest first.

        Given a game's class, it lists only those that it can join, or fails with "update".
        """
        name, version = self._name_and_version(game)
        filters = {"region": region, "queue": queue, "has_room": has_room}

        async def work() -> list[models.GameServer]:
            return await self._pinged(await self._listed(game=name, version=version, **filters))

        return self._submit(work, holds_up=False)

    async def _listed(self, **filters: Any) -> list[models.GameServer]:
        page_type = list[models.GameServer]
        found = page = await self._fetch(page_type, "GET /servers", **filters)
        while len(page) >= models.SERVERS_A_PAGE and len(found) < _MOST_SERVERS:
            page = await self._fetch(page_type, "GET /servers", after=page[-1].id, **filters)
            found = found + page
        return found

    def ticket(self, server: str, *, game: type[Game] | None = None) -> Call[models.Admission]:
        """A ticket with which your account can join the listed server of this id."""
        line = f"POST /servers/{segment(server)}/tickets"
        return self._ask(models.Admission, line, version=self._version(game))

    async def _pings(self, queue: str, version: str | None) -> dict[str, float]:
        """The milliseconds to each region that serves a queue. Empty if there is no choice."""
        counts: Counter[str] = Counter()
        sample = []
        for server in await self._listed(queue=queue):
            if version in (None, server.version):
                counts[server.region] += 1
                if counts[server.region] <= _PINGED_A_REGION:
                    sample.append(server)
        pings: dict[str, float] = {}
        for server in await self._pinged(sample) if len(counts) > 1 else ():
            if server.ping and len(pings) < _MOST_REGIONS:
                pings.setdefault(server.region, 1000 * server.ping)
        return pings

    async def _pinged(self, servers: list[models.GameServer]) -> list[models.GameServer]:
        """These servers with their pings, the nearest first."""
        times = await self._requests.ping([Address.parse(server.invite) for server in servers])
        timed = [s.model_copy(update={"ping": t}) for s, t in zip(servers, times, strict=True)]
        return sorted(timed, key=lambda server: server.ping or math.inf)
