"""What one zone says of a player to all the others, since any may have them or their entities.

The bus may lose any, and they do no harm twice, so each is said once a second for a minute.
"""

from collections import deque
from typing import Any

from tickwire.cluster.zones.border_area import owned_by
from tickwire.cluster.zones.entity_json import whole
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.text import shorten
from tickwire.server.seats import Seats

_REPEATED_SECONDS = 60
_LONGEST_REASON = 500


class PlayerNotices:
    """Tells all zones that a player has left, or is to be kicked or banned, and acts on that."""

    def __init__(self, store: ZoneStore, seats: Seats) -> None:
        self._store, self._seats = store, seats
        self._new: list[dict[str, Any]] = []
        self._recent: deque[tuple[int, dict[str, Any]]] = deque()
        self._repeat_at = 0

    def add(self, kind: str, player: int, reason: str = "", *more: object) -> None:
        details = [shorten(reason, _LONGEST_REASON), *more]
        self._new.append({"kind": kind, "player": player, "details": details})

    def due(self) -> list[dict[str, Any]]:
        tick, ticks = self._store.role.tick, self._store.schema.ticks
        due, self._new = self._new, []
        self._recent.extend((tick + ticks(_REPEATED_SECONDS), notice) for notice in due)
        while self._recent and self._recent[0][0] < tick:
            self._recent.popleft()
        if tick < self._repeat_at:
            return due
        self._repeat_at = tick + ticks(1)
        return [notice for _, notice in self._recent]

    def take(self, notices: list[dict[str, Any]]) -> None:
        store, left = self._store, set()
        for notice in notices:
            seat = self._seats.taken.get(id := whole(notice["player"], 1))
            if seat is None and notice["kind"] == "left":
                left.add(id)
            elif seat and not seat.dismissal and notice["kind"] == "kick":
                store.role.kick(seat.player, *map(str, notice["details"]))
            elif seat and not seat.dismissal and notice["kind"] == "ban" and seat.player.key:
                store.role.ban(seat.player, *notice["details"])
        for table in store.tables[1:] if left else ():
            for entity in owned_by(table, list(left)):
                if entity.id not in store.ghosts:
                    store.despawn(entity)
