"""The part of a player's client that lists and joins rooms, on whichever server they are."""

import asyncio
from typing import Any

from tickwire.backend.match_models import Admission
from tickwire.backend.request_thread import BackendError, Call
from tickwire.backend.room_models import ListedRoom, RoomWanted
from tickwire.backend.server_list_client import GameOrName, ServerListCalls
from tickwire.game.room_listing import Details, checked_details, details_json
from tickwire.transport.room_requests import AnyRoom, NewRoom, RoomIntent, request_for
from tickwire.transport.tickets import room_of, with_room

_SERVER_PATIENCE, _RETRY_EVERY = 10.0, 0.5


class RoomCalls(ServerListCalls):
    """The calls of `Backend` for a room browser."""

    def _game_of_rooms(self, game: GameOrName | None) -> dict[str, str | None]:
        name, version = self._name_and_version(game)
        if name is None:
            raise TypeError("give a game's class or name, here or as Backend(url, game=...)")
        return {"game": name, "version": version}

    def rooms(
        self,
        where: Details | None = None,
        *,
        has_room: bool = False,
        after: ListedRoom | None = None,
        region: str | None = None,
        game: GameOrName | None = None,
    ) -> Call[list[ListedRoom]]:
        """Up to 50 rooms whose details match. `after` is the last room of the page before."""
        if not isinstance(after, ListedRoom | None):
            raise TypeError(f"after is the last room of the page before, not {after!r:.80}")
        filters = details_json(checked_details(where or {}, "filters"))
        query: dict[str, Any] = {"where": filters, "has_room": bool(has_room), "region": region}
        query |= {"after": after.slot if after else None, **self._game_of_rooms(game)}
        return self._ask(list[ListedRoom], "GET /rooms", **query)

    def join_room(
        self,
        room: str | ListedRoom | NewRoom | AnyRoom,
        *,
        password: str | None = None,
        region: str | None = None,
        game: GameOrName | None = None,
    ) -> Call[Admission]:
        """A ticket for a room, which is chosen as `tw.connect` would choose it on one server.

        A digest of the room's password goes into the ticket's text, and not to the backend.
        """
        name, request = request_for(room.name if isinstance(room, ListedRoom) else room, password)
        intent, server = request.intent, None
        if isinstance(room, ListedRoom):
            intent, server = RoomIntent.JOIN, room.server
        place = {"name": name, "server": server, "region": region, **self._game_of_rooms(game)}
        shown = {"hidden": request.hidden, "options": request.options, "where": request.where}
        wanted = RoomWanted.model_validate(
            {
                "intent": intent.name.lower(),
                "has_password": bool(request.password),
                **place,
                **shown,
            }
        )

        async def work() -> Admission:
            admission = await self._ticket_for(wanted)
            if request.password and (given := room_of(admission.ticket)):
                secret = given[1]._replace(password=request.password)
                ticket = with_room(admission.ticket, given[0], secret)
                return admission.model_copy(update={"ticket": ticket})
            return admission

        return self._submit(work, holds_up=False)

    async def _ticket_for(self, wanted: RoomWanted) -> Admission:
        """Servers may be only starting, or taking each other's place, so this waits for one."""
        give_up_at = (loop := asyncio.get_running_loop()).time() + _SERVER_PATIENCE
        while True:
            try:
                async with self._requests.turn:
                    return await self._fetch(Admission, "POST /rooms/tickets", wanted)
            except BackendError as error:
                if error.error != "no_server" or loop.time() >= give_up_at:
                    raise
            await asyncio.sleep(_RETRY_EVERY)
