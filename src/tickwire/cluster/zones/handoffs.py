"""Entities and players changing hands.

The old owner has run them through a tick, and never runs them again. The new one runs any ticks
that it has had since, with the inputs that it has kept. So each tick and each press is run once.
"""

import ipaddress
from typing import Any

from tickwire.cluster.zones.border_area import HandoffGroup
from tickwire.cluster.zones.entity_json import whole
from tickwire.cluster.zones.zone_seats import KEPT_SECONDS, ZoneSeats
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.accessors import (
    status_of,
)
from tickwire.game.logs import log
from tickwire.game.player import Player
from tickwire.replication.input_commands import InputCommand
from tickwire.server.authority import Authority
from tickwire.server.bots import Bot, brain_named, name_of_brain
from tickwire.server.session import Session
from tickwire.transport.handshake import KEY_BYTES


class Handoffs:
    def __init__(self, authority: Authority, store: ZoneStore, seats: ZoneSeats) -> None:
        self.players = self.entities = 0
        """How many have come."""
        self._store, self._seats, self._role = store, seats, authority

    def record_of(self, player: Player) -> dict[str, Any]:
        seat, eyes = self._seats.taken[player.id], status_of(player).eyes
        return {
            "id": -player.id,
            "hops": self._store.hops.get(-player.id, 0),
            "key": player.key.hex() if player.key else None,
            "address": player.address,
            "brain": name_of_brain(self._store.game, seat.play) if isinstance(seat, Bot) else "",
            "anchor": self._store.anchors.get(player.id, 0),
            "eyes": eyes and [eye if isinstance(eye, tuple) else eye.id for eye in eyes],
        }

    def give(self, party: HandoffGroup, zone: int) -> dict[str, Any]:
        """They are ghosts from now on. Returns the item to send."""
        store, player, presses = self._store, party.player, []
        paths = [[e.id, path] for e in party.entities if (path := self._role.fixes.release(e))]
        connected = bool(player and player.connected)
        things = [store.record_of(entity) for entity in party.entities]
        for entity, record in zip(party.entities, things, strict=True):
            record["hops"] += 1
            store.haunt(entity, zone, record["hops"])
        if player:
            things.append(self.record_of(player))
            things[-1]["hops"] = store.hops.pop(-player.id, 0) + 1
            if session := self._seats.session_of(player):
                presses = list(session.inputs.spent_presses)
            self._seats.send_away(player, self._role.tick)
        return {
            "kind": "handoff",
            "tick": self._role.tick,
            "things": things,
            "presses": presses,
            "paths": paths,
            "connected": connected,
        }

    def take(self, item: dict[str, Any]) -> tuple[list[Any], Session | None]:
        """Between two ticks."""
        tick, presses = whole(item["tick"], 0, self._role.tick), list(map(whole, item["presses"]))
        entities, sessions = self.adopt(item["things"], tick, bool(item["connected"]))
        self.entities += len(entities)
        self.players += len(sessions)
        session = sessions[0] if sessions else None
        for id, path in item["paths"]:
            if (entity := self._store.entity(id)) in entities:
                self._role.fixes.resume(entity, path)
        seat = self._seats.taken.get(-item["things"][-1]["id"])
        self._catch_up(list(entities), seat, tick, presses)
        self._store.note_touches()  # before the next letter writes over the ghosts
        return entities, session

    def adopt(
        self, things: list[dict[str, Any]], tick: int, connected: bool = True
    ) -> tuple[list[Any], list[Session]]:
        entities, failures = self._store.adopt([each for each in things if each["id"] > 0])
        for id, error in failures.items():
            log.error(
                "entity %d cannot be read, and is left in the database as it is: %s", id, error
            )
        sessions = [self._welcome(each, tick, connected) for each in things if each["id"] < 0]
        return entities, list(filter(None, sessions))

    def _welcome(self, record: dict[str, Any], tick: int, connected: bool) -> Session | None:
        store, id = self._store, whole(-record["id"], 1)
        if id in self._seats.taken:
            return None
        player = self._seats.people.get(id)
        if record["key"] is not None:
            player.key = bytes.fromhex(record["key"]).ljust(KEY_BYTES)[:KEY_BYTES]
            player.address = str(ipaddress.ip_address(record["address"]))
        store.hops[-id], store.anchors[id] = whole(record["hops"]), whole(record["anchor"])
        store.dead.pop(-id, None)
        if (named := record["eyes"]) is None:
            player.viewpoint = None
        else:
            eyes = [store.entity(eye) if isinstance(eye, int) else eye for eye in named]
            player.viewpoint = eyes[0] if len(eyes) == 1 and eyes[0] else list(filter(None, eyes))
        return self._seats.welcome(
            player, tick, brain_named(store.game, record["brain"]), connected
        )

    def _catch_up(
        self, entities: list[Any], seat: Session | Bot | None, since: int, spent: list[int]
    ) -> None:
        """Run the ticks after `since`. `spent` has the ticks of the presses that have been run."""
        schema, now = self._store.schema, self._role.tick
        session = seat if isinstance(seat, Session) else None
        inputs = self._seats.home_periods[session].inputs if session else ()
        kept = {each.command.tick: each for each in inputs}
        first = max(since, now - schema.ticks(KEPT_SECONDS)) + 1
        owed = [
            InputCommand(press, command.state, command.moment)
            for tick, (command, press) in kept.items()
            if tick < first and press and press not in spent
        ]
        for tick in range(first, now + 1):
            if session and tick in kept:
                command, press = kept[tick]
                if press in spent:
                    command = InputCommand(
                        tick, schema.controls.held(command.state), command.moment
                    )
                elif press:
                    spent.append(press)
                session.inputs.replay(command)
            self._role.run_past_tick(tick, entities, None if session and tick not in kept else seat)
        if session:
            session.inputs.take_over(spent, owed)
