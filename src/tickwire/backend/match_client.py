"""The part of a player's client that finds a match: parties, lobbies and the matchmaker."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping

from pydantic import RootModel

from tickwire.backend import match_models as models
from tickwire.backend.common_calls import segment
from tickwire.backend.models import Notice
from tickwire.backend.presence_client import PresenceSender
from tickwire.backend.request_thread import BackendError, Body, Call, RequestThread
from tickwire.backend.room_client import RoomCalls
from tickwire.backend.server_list_client import GameOrName
from tickwire.game.game import Game

_RENEW_EVERY, _LEAVE_TIMEOUT = 10, 2


def _cancelled() -> BackendError:
    return BackendError(0, "cancelled", "the search was cancelled")


class Matchmaking(RoomCalls):
    """The calls of `Backend` that find a match."""

    _search = 0
    """The number of the latest search. One that finds a newer number has been cancelled."""

    def __init__(self, requests: RequestThread, game: type[Game] | None) -> None:
        super().__init__(requests, game)
        self._presence = PresenceSender(requests)

    def find_match(
        self, queue: str, *, region: str | None = None, game: type[Game] | None = None
    ) -> Call[models.Match]:
        """Wait for a match, with any group that you lead. If you have one already, it is that.

        With no `region`, the servers are pinged. With a `game`, only the servers that it can join
        are considered. This holds up no other call while it waits.
        """
        search = models.Search(queue=queue, region=region, version=self._version(game))
        self._search += 1
        mine = self._search

        async def renew(wanted: models.Search, seen: int | None) -> models.QueueStatus:
            async with self._requests.turn:
                if mine == self._search:
                    status = await self._fetch(models.QueueStatus, "GET /matchmaking")
                    if seen is None or await self._is_still_searching(status, seen):
                        status = await self._fetch(models.QueueStatus, "PUT /matchmaking", wanted)
                    if status.state != "idle":
                        return status
            raise _cancelled()

        async def work() -> models.Match:
            pings = {} if region else await self._pings(queue, search.version)
            wanted = search.model_copy(update={"pings": pings, "client": self._presence.id})
            async with self._searching():
                status = await renew(wanted, None)
                self._presence.renew_soon()
                while status.match is None:
                    await self._notices(status.notices, _RENEW_EVERY)
                    status = await renew(wanted, status.notices)
            return status.match

        return self._submit(work, holds_up=False)

    async def _is_still_searching(self, status: models.QueueStatus, seen: int) -> bool:
        """A client that was out of touch has been taken out of the queue, and joins it again."""
        if status.state == "idle":
            return any(notice.kind == "absent" for notice in await self._notices(seen, 0))
        return status.state == "waiting"

    @contextlib.asynccontextmanager
    async def _searching(self, on_update: str = "DELETE /matchmaking") -> AsyncIterator[None]:
        """Leave the queue if the client closes, or is told to update, during this block."""
        try:
            yield
        except asyncio.CancelledError:
            await self._withdraw("DELETE /matchmaking")
            raise
        except BackendError as error:
            if error.error == "update":
                await self._withdraw(on_update)
            raise

    async def _withdraw(self, line: str) -> None:
        with contextlib.suppress(BackendError, TimeoutError):
            await asyncio.wait_for(self._fetch(None, line), _LEAVE_TIMEOUT)

    def wait_for_match(self) -> Call[models.Match]:
        """Wait for the match that your group's leader asks for. Fails once you are in no group."""
        mine = self._search

        async def work() -> models.Match:
            while mine == self._search:
                status = await self._fetch(models.QueueStatus, "GET /matchmaking")
                if status.match:
                    return status.match
                if status.state == "waiting":  # A heartbeat confirms any seat that is proposed.
                    self._presence.renew_soon()
                await self._fetch(models.PlayerGroup, "GET /group")
                await self._notices(status.notices, _RENEW_EVERY)
            raise _cancelled()

        return self._submit(work, holds_up=False)

    def cancel_search(self) -> Call[models.Match | None]:
        """Stop searching, or waiting for a rematch. Gives the match, if it has been made."""
        self._search += 1

        async def work() -> models.Match | None:
            return (await self._fetch(models.QueueStatus, "DELETE /matchmaking")).match

        return self._submit(work)

    def leave_match(self) -> Call[None]:
        return self._ask(None, "DELETE /matchmaking/match")

    def rematch(self, *, game: type[Game] | None = None) -> Call[models.Match]:
        """Ask to play your last match again, and wait until all its players have asked.

        It fails with "no_rematch" as soon as one of them declines, leaves or goes away.
        """
        version = self._version(game)
        self._search += 1
        mine = self._search

        async def ask(of: str | None) -> models.RematchStatus:
            async with self._requests.turn:
                if mine != self._search:
                    raise _cancelled()
                wanted = models.RematchRequest(of=of, version=version)
                return await self._fetch(models.RematchStatus, "PUT /rematch", wanted)

        async def work() -> models.Match:
            async with self._searching(on_update="DELETE /rematch"):
                status = await ask(None)
                self._presence.renew_soon()
                while status.match is None:
                    await self._notices(status.notices, _RENEW_EVERY)
                    status = await ask(status.of)
            return status.match

        return self._submit(work, holds_up=False)

    def decline_rematch(self) -> Call[None]:
        """Tell the players of your last match that you will not play it again."""
        return self._ask(None, "DELETE /rematch")

    async def _notices(self, after: int, wait: float) -> list[Notice]:
        return await self._fetch(list[Notice], "GET /notices", after=after, wait=wait)

    def new_party(
        self, seats: int = 4, *, game: type[Game] | None = None
    ) -> Call[models.PlayerGroup]:
        party = models.NewParty(seats=seats, version=self._version(game))
        return self._enter_group("POST /parties", party)

    def new_lobby(
        self,
        game: GameOrName | None = None,
        name: str = "",
        *,
        seats: int = 4,
        listed: bool = True,
        details: Mapping[str, str] | None = None,
    ) -> Call[models.PlayerGroup]:
        label, version = self._lobby_game(game)
        settings = {"name": name, "seats": seats, "listed": listed, "details": dict(details or {})}
        lobby = models.NewLobby.model_validate({"game": label, "version": version, **settings})
        return self._enter_group("POST /lobbies", lobby)

    def lobbies(self, game: GameOrName | None = None) -> Call[list[models.Lobby]]:
        label, version = self._lobby_game(game)
        return self._ask(list[models.Lobby], "GET /lobbies", game=label, version=version)

    def _lobby_game(self, game: GameOrName | None) -> tuple[str, str | None]:
        """A lobby may be listed under any name, and still has the version of the client's game."""
        name, version = self._name_and_version(game)
        if name is None:
            raise TypeError("give a game's class or name, here or as Backend(url, game=...)")
        return name, version or self._version(None)

    def join_group(self, code: str, *, game: type[Game] | None = None) -> Call[models.PlayerGroup]:
        stated = {"version": version} if (version := self._version(game)) else {}
        return self._enter_group("POST /group/join", {"code": code, **stated})

    def _enter_group(self, line: str, body: Body) -> Call[models.PlayerGroup]:
        call = self._ask(models.PlayerGroup, line, body)
        self._presence.renew_soon()
        return call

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
