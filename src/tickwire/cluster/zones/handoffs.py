"""Entities and players changing zones.

The old owner has run them through a tick, and never runs them again. The new one runs any ticks
that it has had since, with the inputs that it has kept. So each tick, press and delta is run once.
"""

from typing import Any

from tickwire.cluster.zones.border_area import HandoffGroup
from tickwire.cluster.zones.zone_seats import KEPT_SECONDS, ZoneSeats
from tickwire.game.json_values import whole
from tickwire.game.riders import StoredPose, carrier_id, restore_offset, stored_pose
from tickwire.replication.input_commands import InputCommand
from tickwire.server.authority import Authority
from tickwire.server.bots import Bot, ReservedSeat
from tickwire.server.session import Session


def _rider_pose(entity: Any) -> StoredPose | None:
    """A record has a rider's world position, but the two zones have its carrier a tick apart."""
    return stored_pose(entity) if carrier_id(entity) else None


class Handoffs:
    """Makes the item that hands a group to another zone, and takes such items in."""

    def __init__(self, authority: Authority, seats: ZoneSeats) -> None:
        self.players = self.entities = 0
        """How many have been handed to this zone."""
        self._authority, self._store, self._seats = authority, seats.store, seats

    def give(self, group: HandoffGroup, zone: int) -> dict[str, Any]:
        """The group's entities are ghosts from now on. Returns the item to send."""
        authority, store, player = self._authority, self._store, group.player
        paths = [[e.id, path] for e in group.entities if (path := authority.fixes.release(e))]
        records = [store.record_of(entity) for entity in group.entities]
        item = {"kind": "handoff", "tick": authority.tick, "records": records, "paths": paths}
        if poses := [[e.id, pose.cells] for e in group.entities if (pose := _rider_pose(e))]:
            item["poses"] = poses
        for entity, record in zip(group.entities, records, strict=True):
            record["hops"] += 1
            store.make_ghost(entity, zone, record["hops"])
        if player:
            records.append(store.player_record(authority.seats.save_player(player)))
            records[-1]["hops"] = store.hops.pop(-player.id, 0) + 1
            seat = authority.seats.taken[player.id]
            presses = seat.inbox.inputs.spent_presses if isinstance(seat, Session) else ()
            waited = seat.ticks_waited if isinstance(seat, ReservedSeat) else 0
            item |= {"presses": list(presses), "connected": player.connected, "waited": waited}
            if isinstance(seat, Session) and (deltas := seat.inbox.inputs.deltas):
                item["deltas"] = deltas.hand_over()
            self._seats.hand_out(player)
        return item

    def take(self, item: dict[str, Any]) -> tuple[list[Any], Session | None]:
        """Call between two ticks. Returns the entities, and their player's session if any."""
        authority, store, seat = self._authority, self._store, None
        tick, last = whole(item["tick"], 0, authority.tick), item["records"][-1]
        presses, waited = list(map(whole, item.get("presses", ()))), whole(item.get("waited", 0))
        entities = store.adopt([record for record in item["records"] if record["id"] > 0])
        if last["id"] < 0 and -last["id"] not in authority.seats.taken:
            saved = store.adopt_player(last)
            saved.connected &= bool(item["connected"])
            seat = self._seats.take_in(saved, tick)
            if isinstance(seat, ReservedSeat):
                seat.ticks_waited = waited
            store.ensure_record(seat.player)
            saved.restore_references(seat.player, store)
        for id, cells in item.get("poses", ()):
            if (entity := store.entity(id)) in entities:
                restore_offset(entity, cells)
        for id, path in item["paths"]:
            if (entity := store.entity(id)) in entities:
                authority.fixes.resume(entity, path)
        if isinstance(seat, Session) and (deltas := seat.inbox.inputs.deltas):
            deltas.take_over(item.get("deltas", [tick, *(0 for _ in store.schema.controls.deltas)]))
        self._catch_up(list(entities), seat, tick, presses)
        store.note_ghost_writes()  # The next message may overwrite the ghosts.
        self.entities += sum(not store.is_record(entity) for entity in entities)
        self.players += isinstance(seat, Session)
        return entities, seat if isinstance(seat, Session) else None

    def _catch_up(
        self, entities: list[Any], seat: Session | Bot | None, since: int, spent: list[int]
    ) -> None:
        """Run the ticks after `since`. `spent` has the ticks of the presses that have been run."""
        schema, now = self._store.schema, self._authority.tick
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
                    without_press = schema.controls.held(command.state)
                    command, press = InputCommand(tick, without_press, command.moment), 0
                elif press:
                    spent.append(press)
                session.inbox.inputs.make_current(command, press)
            has_input = session is None or tick in kept
            self._authority.run_past_tick(
                tick, entities, seat if has_input else None, self._store.only_changing
            )
        if session:
            session.inbox.inputs.take_over(spent, owed)
