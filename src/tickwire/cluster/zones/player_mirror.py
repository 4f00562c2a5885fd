"""What a zone knows of the players who are at home in other zones.

A zone needs a player's fields and attributes to decide what their standby connection is sent, and
whenever game code reads `entity.owner.team`. It gets those of the players who are near it or stand
by in it without asking. If players have fields, it also asks all zones for anyone else whom its
entities name, however far away they are. A player's fields come as the ghost of their record.
"""

import base64
from typing import Any

import numpy as np

from tickwire.cluster.zones.zone_seats import ZoneSeats
from tickwire.game.json_values import whole
from tickwire.game.player import Player
from tickwire.game.player_attributes import attribute_names, restore_attributes, save_attributes
from tickwire.game.schema.references import PLAYER
from tickwire.server.seats import Seats

_ASK_SECONDS = 1.0
_WANTED_SECONDS = 3.0
"""A request lasts for so long, so that one or two may be lost."""


class PlayerMirror:
    """Tells other zones of our players, and keeps what they say of theirs."""

    def __init__(self, zone_seats: ZoneSeats, seats: Seats) -> None:
        self._store = store = zone_seats.store
        self._zone_seats, self._seats = zone_seats, seats
        self._naming = [
            (table, table.columns[index])
            for table in (store.tables[:-1] if store.player_table else ())
            for index, kind in table.shape.references
            if kind.names == {PLAYER}
        ]
        """The columns that each name one player, such as an entity's owner."""
        self._asked: set[int] = set()
        self._ask_at = 0
        self._wanted: dict[int, tuple[int, list[int]]] = {}
        """By zone, until which tick it wants which players."""
        self._told_of: set[int] = set()
        """Our players who have had attributes, so that the loss of their last is news too."""
        self._shown: dict[int, list[Player]] = {}
        """By zone, the players that it last told of. Holding them keeps their attributes."""

    def request(self) -> list[int]:
        """The ids of the players to ask all zones for, if that is due."""
        tick, named = self._store.role.tick, set()
        for table, column in self._naming:
            table.tidy()
            named.update(np.unique(column.cells[: len(table.rows)]).tolist())
        lacking = named - self._seats.taken.keys() - {0}
        if lacking <= self._asked and tick < self._ask_at:
            return []
        self._asked, self._ask_at = lacking, tick + self._store.schema.ticks(_ASK_SECONDS)
        return sorted(lacking)

    def note_wanted(self, zone: int, ids: Any) -> None:
        if ids:
            until = self._store.role.tick + self._store.schema.ticks(_WANTED_SECONDS)
            self._wanted[zone] = until, [whole(id, 1) for id in ids]

    def wanted_by_zone(self) -> dict[int, list[int]]:
        """By zone, those of our players that it has asked for."""
        tick, taken = self._store.role.tick, self._seats.taken
        self._wanted = {zone: each for zone, each in self._wanted.items() if each[0] > tick}
        self._told_of.intersection_update(taken)
        ours = {zone: [id for id in ids if id in taken] for zone, (_, ids) in self._wanted.items()}
        return {zone: ids for zone, ids in ours.items() if ids}

    def records_of(self, ids: list[int]) -> list[Any]:
        table = self._store.player_table
        return list(self._store.owned_by(ids, [table])) if table else []

    def attributes_of(self, ids: list[int]) -> list[list[Any]]:
        """The part of a message that has these players' hellos and attributes."""
        schema, players = self._store.schema, [self._seats.taken[id].player for id in ids]
        self._told_of.update(
            p.id for p in players if schema.hello.kind or attribute_names(p, schema)
        )
        saved = ((p.id, save_attributes(p, schema)) for p in players if p.id in self._told_of)
        return [[id, base64.b64encode(data).decode()] for id, data in saved]

    def show(self, zone: int, attributes: Any) -> None:
        shown = []
        for id, text in attributes:
            if whole(id, 1) not in self._seats.taken:
                shown.append(player := self._zone_seats.player(id))
                restore_attributes(player, base64.b64decode(text, validate=True), self._store)
        self._shown[zone] = shown
