"""One zone of a world, as a room that runs for as long as its node holds its lease."""

import math
from functools import partial
from typing import Any, BinaryIO

from tickwire.cluster.lease_manager import LeaseManager
from tickwire.cluster.zones.border import Post, ZoneBorder
from tickwire.cluster.zones.checkpoints import CheckpointWriter
from tickwire.cluster.zones.zone_map import Checkpoint, ZoneGrant
from tickwire.cluster.zones.zone_seats import HomePeriod, ZoneSeats
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.game import Game
from tickwire.game.handles import id_of
from tickwire.game.logs import log
from tickwire.game.role import RpcCall
from tickwire.game.tick import run_game_step
from tickwire.game.zone import Zone
from tickwire.server.authority import Authority, AuthorityMode
from tickwire.server.room import MAX_CATCH_UP, Room
from tickwire.server.room_context import RoomContext
from tickwire.server.session import Session
from tickwire.server.shutdown import Steps
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient

_ID_BITS = 32
_RETIREMENT_SECONDS = 2.0
"""A zone that has been retired runs on for this long, so that every other zone hears of it."""
_STOPPED = Disconnected(Cause.REDIRECTED, "the zone has stopped on this node")
"""The world goes on, so nobody leaves it. Clients look for their players elsewhere."""


class ZoneRoom:
    """Runs one zone's copy of the game. It keeps to the world's clock, talks to the other zones
    between its ticks, and saves. It is the `RoomMode` of its room.
    """

    def __init__(
        self,
        game: Game,
        context: RoomContext,
        grant: ZoneGrant,
        leases: LeaseManager,
        post: Post,
        record: BinaryIO | None,
    ) -> None:
        self.game, self._leases = game, leases
        self._calendar, zone = leases.database.clock, grant.assignment
        self._authority = authority = Authority(
            game, context, record, store_type=ZoneStore, shared_secret=leases.secret
        )
        authority.begin_tick(max(math.floor((self._calendar() - leases.epoch) * game.tick_rate), 1))
        store = authority.store
        assert isinstance(store, ZoneStore)
        self._store, store.next_id = store, zone.fence << _ID_BITS
        self._seats = ZoneSeats(store, authority.seats, leases.player_ids, zone.fence)
        self._checkpoints = CheckpointWriter(store, authority.seats, zone.id)
        self.border = ZoneBorder(authority, self._seats, zone, post)
        authority.zone = Zone(zone.id, zone.area, zone.address, (), store.ghosts)
        self._follow_map()
        self._start()
        self.room, self._clock = Room(authority, context, self), context.clock
        self._saved_at, self._saved_version, self._retired_at = -math.inf, 0, math.inf
        self.room.lifecycle.when_started(partial(self._restore, grant))

    def _start(self) -> None:
        mode = AuthorityMode(
            before_tick=self._before_tick,
            step_game=lambda store: self._step_game(),
            after_tick=self._after_tick,
            route_call=self._route_call,
            forward_dismissal=self._seats.notices.add,
            seat_policy=self._seats,
        )
        self._authority.start(mode)

    def _restore(self, grant: ZoneGrant) -> None:
        """Every zone runs `on_start`, for what the game keeps outside its fields, but only the zone
        that founds the world keeps what that spawns.
        """
        if grant.state is not None:
            for entity in list(self._store.entities.values()):
                self._store.despawn(entity)
            self._checkpoints.restore(grant.state, grant.rows)
        self.border.grids.start()
        self.set_clock(self._clock())

    def _follow_map(self) -> None:
        self.border.follow(zone_map := self._leases.zone_map)
        zones = [each for each in zone_map.assignments.values() if not each.is_retired]
        self._authority.zone.all = [Zone(each.id, each.area, each.address) for each in zones]

    def set_clock(self, now: float) -> None:
        """All zones count the same ticks, from the calendar."""
        self.room.set_origin(now - (self._calendar() - self._leases.epoch))

    def admitted(self, client: IncomingClient, session: Session) -> None:
        self._seats.home_periods.setdefault(session, HomePeriod())

    def before_ticks(self, now: float) -> bool:
        """A zone stands still while its lease is overdue, since another node may have it now."""
        assignment = self.border.assignment
        lease = self._leases.leases.get(assignment.id)
        if not self.room.lifecycle.is_ending and (lease is None or lease.fence != assignment.fence):
            log.warning("zone %d has been taken over by another node", assignment.id)
            self.room.lifecycle.drop_clients(_STOPPED)
        if self.room.lifecycle.is_ending or lease is None:
            return True
        if self._calendar() > lease.until:
            return False
        self.border.may_hand_over = lease.is_saved
        if self._leases.zone_map is not self.border.zone_map:
            self._follow_map()
        # Its ticks are the world's, so after a stall it skips those that it has no time for.
        if (skipped := self.room.ticks_due(now) - self._store.schema.ticks(MAX_CATCH_UP)) > 0:
            self._authority.begin_tick(self._authority.tick + skipped)
        return True

    def after_ticks(self, now: float) -> None:
        self.save_if_due(now)

    def close(self, reason: str) -> None:
        self.save_if_due(math.inf, is_last=True)

    def save_if_due(self, now: float, *, is_last: bool = False) -> None:
        """A zone stops after its last checkpoint, which a retired one makes once it is empty."""
        border, store, seats = self.border, self._store, self._seats
        if border.assignment.is_retired:
            self._retired_at = min(self._retired_at, now)
            has_any = len(store.entities) > len(store.ghosts) or border.unacked
            is_empty = not (has_any or self._authority.seats.taken or border.has_cells_to_give)
            is_last |= is_empty and now - self._retired_at > _RETIREMENT_SECONDS
        version = border.zone_map.version
        is_urgent = is_last or seats.is_changed or version != self._saved_version
        if not (is_urgent or now - self._saved_at >= store.game.zones.checkpoint):
            return
        self._saved_at, self._saved_version, seats.is_changed = now, version, False
        if is_last:
            self.room.lifecycle.stop_with(self._stop())
        else:
            self._submit_checkpoint(is_last=False)

    def _stop(self) -> Steps:
        yield from self.room.lifecycle.shutdown.run_on_stop()
        self._submit_checkpoint(is_last=True)
        self.room.lifecycle.disconnect(_STOPPED)
        yield from self.room.lifecycle.shutdown.finish_tasks()

    def _submit_checkpoint(self, *, is_last: bool) -> None:
        border, version = self.border, self._saved_version
        places = [(group.x, group.y) for group in border.area.players()]
        state, rows = self._checkpoints.write(border.unacked)
        self._leases.submit(Checkpoint(border.assignment, version, state, rows, places, is_last))

    # Within each tick

    def _before_tick(self) -> None:
        self.border.read()
        self._seats.serve_standbys(self._authority.tick + 1)

    def _after_tick(self) -> None:
        # This is the tick before a snapshot, so that ghosts are always one tick behind in those.
        if self._store.schema.sends_at(self._authority.tick + 1):
            self.border.write()

    def _step_game(self) -> None:
        """Every zone runs the game's `step`, so each keeps only what it does to its own part."""
        store, first = self._store, len(self._store.spawned)
        store.note_ghost_writes()
        self.border.grids.note_writes()
        store.is_in_step = True
        if self.border.has_inherited:
            run_game_step(store)
        store.is_in_step = False
        self.border.grids.note_writes(is_step=True)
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
        store = self._store
        if store.is_in_step and id_of(call.target) in store.ghosts:
            return False
        if not (store.is_in_step and call.target is store.game):
            self.border.forward(call)
        return True
