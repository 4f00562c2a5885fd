"""Runs the game in one zone."""

import itertools
from collections import deque
from typing import Any, BinaryIO, NamedTuple

from tickwire.cluster.zones.border import ZoneBorder
from tickwire.cluster.zones.zone_map import ZoneGrant, ZoneMap
from tickwire.cluster.zones.zone_seats import ZoneSeats
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game
from tickwire.game.handles import id_of
from tickwire.game.player import Player
from tickwire.game.role import RpcCall
from tickwire.game.schema.ids import PLAYER_SLOTS
from tickwire.game.zone import Zone
from tickwire.replication.messages import MessageType, begin
from tickwire.server.authority import Authority
from tickwire.server.ban_list import BanList, check_ban
from tickwire.server.session import Session

_ID_BITS, _FIRST_BOT = 32, 1 << 26


class WorldConstants(NamedTuple):
    """What is the same for all the zones of a world."""

    secret: bytes
    epoch: float
    """When its tick 0 was, by the calendar."""


class ZoneStart(NamedTuple):
    constants: WorldConstants
    grant: ZoneGrant
    zone_map: ZoneMap
    tick: int
    player_ids: deque[int]


class ZoneAuthority(Authority):
    _STORE, _SEATS = ZoneStore, ZoneSeats
    store: ZoneStore
    seats: ZoneSeats

    def __init__(
        self,
        game: Game,
        seed: bytes,
        guard: ErrorGuard,
        bans: BanList,
        given: ZoneStart,
        record: BinaryIO | None,
    ) -> None:
        self._given, self._seed = given, seed
        # The world's secret, so that a client's prediction draws the same numbers in every zone.
        super().__init__(game, given.constants.secret, guard, bans, record)

    def _start(self) -> None:
        """Every zone runs `on_start`, for what the game keeps outside its fields. What that
        spawns is kept only once.
        """
        (_, grant, zone_map, self.tick, player_ids), store, seats = (
            self._given,
            self.store,
            self.seats,
        )
        assert self.game.zones
        self._own_random.seed(self._seed)
        store.next_id, seats.player_ids = grant.assignment.fence << _ID_BITS, player_ids
        # All in one slot, which no human is given.
        first_bot = _FIRST_BOT + (grant.assignment.fence << 16)
        seats.bot_ids = itertools.count(first_bot * PLAYER_SLOTS, PLAYER_SLOTS)
        self.border = ZoneBorder(
            self, store, seats, self._broadcast, self.game.zones, grant.assignment
        )
        self.zone = Zone(
            grant.assignment.id, grant.assignment.area, grant.assignment.address, (), store.ghosts
        )
        self.follow(zone_map)
        super()._start()
        if grant.state is not None:
            for entity in list(store.entities.values()):
                store.despawn(entity)
            seats.inherit([], 0)
            store.players = []
            self.border.saver.restore(grant.state, grant.rows)

    def follow(self, zone_map: ZoneMap) -> None:
        self.border.follow(zone_map)
        self.zone.all = [
            Zone(p.id, p.area, p.address) for p in zone_map.assignments.values() if not p.is_retired
        ]

    def player(self, id: int) -> Player:
        """One who is at home elsewhere is known only by their id."""
        return self.seats.people.get(id)

    def run_tick(self, slipped: int) -> None:
        self.border.read()
        self.seats.keep_inputs(self.tick + 1)
        for session in self.seats.standby.values():
            self._return_calls(session)
        super().run_tick(slipped)
        if self._schema.sends_at(self.tick + 1):  # so that ghosts are always one tick behind
            self.border.write()

    def _return_calls(self, session: Session) -> None:
        """Tell a standby's client which of its requests it must send again to its home."""
        while session.has_requests and (call := session.next_call()):
            if call.tick:
                writer = begin(MessageType.NOT_HOME)
                writer.natural(call.tick)
                session.send_message(writer.finish())

    def _step_game(self, dt: float) -> None:
        store, first = self.store, len(self.store.spawned)
        store.note_touches()
        store.is_in_step = True
        if self.border.is_furnished:
            super()._step_game(dt)
        store.is_in_step = False
        for entity in store.spawned[first:]:
            if entity.id in store.entities and not self._is_ours_to_make(entity):
                store.despawn(entity)
        self.border.ghost_replicator.end_step()

    def _is_ours_to_make(self, entity: Any) -> bool:
        """Of all the zones whose step spawned it, one keeps it."""
        assignment, border_area = self.border.assignment, self.border.border_area
        if entity.owner:
            return entity.owner.id in self.seats.taken
        is_ours = not border_area.has_place(entity) or assignment.area.contains(
            *border_area.place_of(entity)
        )
        return is_ours and not assignment.is_retired

    def _call_clients(self, call: RpcCall) -> None:
        if self.store.is_in_step and id_of(call.target) in self.store.ghosts:
            return
        super()._call_clients(call)
        if not (self.store.is_in_step and call.target is self.game):
            self.border.pass_on(call)

    def kick(self, player: Player, reason: str) -> None:
        if player.id in self.seats.taken:
            super().kick(player, reason)
        else:
            self.border.notices.add("kick", player.id, str(reason))

    def ban(self, player: Player, reason: str, seconds: float, address: bool) -> None:
        if player.id in self.seats.taken:
            super().ban(player, reason, seconds, address)
        else:
            check_ban(reason, seconds)
            self.border.notices.add("ban", player.id, reason, seconds, bool(address))
