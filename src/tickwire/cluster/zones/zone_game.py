"""What a zone adds to each tick of its `Authority`."""

from collections import deque
from typing import Any

from tickwire.cluster.zones.border import ZoneBorder
from tickwire.cluster.zones.checkpoints import CheckpointWriter
from tickwire.cluster.zones.zone_map import ZoneGrant, ZoneMap
from tickwire.cluster.zones.zone_seats import ZoneSeats
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.handles import id_of
from tickwire.game.role import RpcCall
from tickwire.game.zone import Zone
from tickwire.server.authority import Authority, AuthorityMode

_ID_BITS = 32


class ZoneGame:
    """Runs one zone's copy of the game, and talks to the other zones between its ticks."""

    def __init__(
        self, authority: Authority, grant: ZoneGrant, zone_map: ZoneMap, player_ids: deque[int]
    ) -> None:
        """Starts the authority. Every zone runs `on_start`, for what the game keeps outside its
        fields, but only the zone that founds the world keeps what that spawns.
        """
        store, zone = authority.store, grant.assignment
        assert isinstance(store, ZoneStore)
        self._authority, self.store = authority, store
        store.next_id = zone.fence << _ID_BITS
        self.seats = ZoneSeats(store, authority.seats, player_ids, zone.fence)
        self.checkpoints = CheckpointWriter(store, authority.seats, zone.id)
        self.border = ZoneBorder(authority, store, self.seats, self.checkpoints, zone)
        authority.zone = Zone(zone.id, zone.area, zone.address, (), store.ghosts)
        self.follow(zone_map)
        authority.start(
            AuthorityMode(
                before_tick=self._before_tick,
                step_game=self._step_game,
                after_tick=self._after_tick,
                route_call=self._route_call,
                forward_dismissal=self.border.notices.add,
                seat_policy=self.seats,
            )
        )
        if grant.state is not None:
            for entity in list(store.entities.values()):
                store.despawn(entity)
            self.checkpoints.restore(grant.state, grant.rows)

    def follow(self, zone_map: ZoneMap) -> None:
        self.border.follow(zone_map)
        zones = [each for each in zone_map.assignments.values() if not each.is_retired]
        self._authority.zone.all = [Zone(each.id, each.area, each.address) for each in zones]

    def _before_tick(self) -> None:
        self.border.read()
        self.seats.serve_standbys(self._authority.tick + 1)

    def _after_tick(self) -> None:
        # This is the tick before a snapshot, so that ghosts are always one tick behind in those.
        if self.store.schema.sends_at(self._authority.tick + 1):
            self.border.write()

    def _step_game(self, dt: float) -> None:
        """Every zone runs the game's `step`, so each keeps only what it does to its own part."""
        store, first = self.store, len(self.store.spawned)
        store.note_ghost_writes()
        store.is_in_step = True
        if self.border.has_inherited:
            store.role.guard.run(store.game.step, dt)
        store.is_in_step = False
        for entity in store.spawned[first:]:
            if entity.id in store.entities and not self._keeps_spawn(entity):
                store.despawn(entity)
        self.border.ghosts.end_step()

    def _keeps_spawn(self, entity: Any) -> bool:
        zone, area = self.border.assignment, self.border.area
        if entity.owner:
            return entity.owner.id in self._authority.seats.taken
        is_inside = not area.has_place(entity) or zone.area.contains(*area.place_of(entity))
        return is_inside and not zone.is_retired

    def _route_call(self, call: RpcCall) -> bool:
        """Other zones' steps make their own calls on the game, and on the entities they own."""
        store = self.store
        if store.is_in_step and id_of(call.target) in store.ghosts:
            return False
        if not (store.is_in_step and call.target is store.game):
            self.border.forward(call)
        return True
