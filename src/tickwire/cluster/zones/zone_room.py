"""The server of one zone."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tickwire.cluster.zones.border import ZoneBorder
from tickwire.cluster.zones.zone_map import Checkpoint, ZoneGrant, ZoneMap
from tickwire.cluster.zones.zone_seats import ZoneSeats
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game
from tickwire.game.handles import id_of
from tickwire.game.player import Player
from tickwire.game.schema.ids import PLAYER_SLOTS
from tickwire.game.schema.kinds import Bytes
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.game.zone import Zone
from tickwire.replication.call_sender import OutgoingCall
from tickwire.replication.messages import CallReply
from tickwire.server.authority import Authority
from tickwire.server.ban_list import BanList, check_ban
from tickwire.server.room import MAX_CATCH_UP, ServerCore
from tickwire.server.session import Session
from tickwire.transport.closing import Cause
from tickwire.transport.handshake import Entropy
from tickwire.transport.listener import IncomingClient
from tickwire.transport.redirects import ELSEWHERE, NOT_HERE
from tickwire.transport.room_names import write_room

_ID_BITS, _FIRST_BOT = 32, 1 << 26
_RETIREMENT_SECONDS = 2.0
"""By then, every other zone has heard of it."""


class WorldConstants(NamedTuple):
    """What is the same for all the zones of a world."""

    secret: bytes
    epoch: float
    """When its tick 0 was, by the calendar."""


class _ZoneStart(NamedTuple):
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
        self, game: Game, seed: bytes, guard: ErrorGuard, bans: BanList, given: _ZoneStart
    ) -> None:
        self._given, self._seed = given, seed
        # The world's secret, so that a client's prediction draws the same numbers in every zone.
        super().__init__(game, given.constants.secret, guard, bans, None)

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
        self.border = ZoneBorder(store, seats, self._broadcast, self.game.zones, grant.assignment)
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
            self._turn_away(session)
        super().run_tick(slipped)
        if self._schema.sends_at(self.tick + 1):  # so that ghosts are always one tick behind
            self.border.write()

    def _turn_away(self, session: Session) -> None:
        while session.has_requests and (call := session.next_call()):
            if call.tick:
                why = RpcArguments([(Bytes("a reason", "bytes"), ELSEWHERE)], [])
                self._broadcast.add(OutgoingCall(CallReply(call.tick, True), None, why, [session]))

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

    def _send(self, slipped: int, last: bool) -> None:
        """A zone gives up no ticks, so that number says instead whether it is the player's home."""
        calls, home_periods = self._broadcast.calls, self.seats.home_periods
        for session in self.seats.audience:
            session.send(self.tick, calls, home_periods[session].changes, last)

    def call(
        self, target: Any, rpc: RpcSignature, arguments: RpcArguments, to: Sequence[Player] | None
    ) -> None:
        if self.store.is_in_step and id_of(target) in self.store.ghosts:
            return
        super().call(target, rpc, arguments, to)
        if self.store.is_in_step and target is self.game:
            return
        if to is None and rpc.to == "owner":
            to = [target.owner] if target.owner else []
        self.border.pass_on(target, rpc, arguments, to)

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


class ZoneCore(ServerCore[Any]):
    _authority: ZoneAuthority

    def __init__(
        self,
        game: Game,
        clock: Callable[[], float],
        calendar: Callable[[], float],
        entropy: Entropy,
        bans: BanList,
        constants: WorldConstants,
        grant: ZoneGrant,
        zone_map: ZoneMap,
        player_ids: deque[int],
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        self._calendar, self._epoch = calendar, constants.epoch
        tick = max(math.floor((calendar() - constants.epoch) * game.tick_rate), 1)
        self._given = _ZoneStart(constants, grant, zone_map, tick, player_ids)
        super().__init__(game, clock, entropy, entropy(32), bans, None, on_error)
        self.border = self._authority.border
        self._saved_at, self._saved_version = -math.inf, 0
        self._retired_at = math.inf

    def _make_authority(self, seed: bytes, bans: BanList, record: Any) -> ZoneAuthority:
        return ZoneAuthority(self.game, seed, self._guard, bans, self._given)

    def _begin(self, now: float) -> None:
        self._polled_at = now
        self.set_clock(now)

    def set_clock(self, now: float) -> None:
        self._began = self._peers.origin = now - (self._calendar() - self._epoch)

    def follow(self, zone_map: ZoneMap) -> None:
        if zone_map is not self.border.zone_map:
            self._authority.follow(zone_map)

    def admit_to(self, arrival: IncomingClient, mark: str) -> None:
        self._admission.has_rooms = True
        arrival.introduction = self._schema.fingerprint + write_room(mark)
        self.admit(arrival)

    def advance(self, now: float) -> None:
        """Its ticks are the world's, so those that it has no time for are left out."""
        behind = math.floor(self._time(now) + 1e-6) - self._authority.tick
        if not self._closing:
            self._authority.tick += max(behind - self._schema.ticks(MAX_CATCH_UP), 0)
        super().advance(now)

    def checkpoint(self, now: float, *, is_last: bool = False) -> Checkpoint | None:
        """If one is due. A retired zone's is its last once it has nothing left."""
        border, authority, zoning = self.border, self._authority, self.game.zones
        assert zoning
        store, seats = authority.store, authority.seats
        if border.assignment.is_retired:
            self._retired_at = min(self._retired_at, now)
            has_any = len(store.entities) > len(store.ghosts) or seats.taken or border.unacked
            is_last |= not has_any and now - self._retired_at > _RETIREMENT_SECONDS
        is_urgent = is_last or seats.is_changed or border.zone_map.version != self._saved_version
        if not (is_urgent or now - self._saved_at >= zoning.checkpoint):
            return None
        self._saved_at, self._saved_version, seats.is_changed = now, border.zone_map.version, False
        store.dead.update((-id, store.hops.get(-id, 0)) for id in seats.left)
        places = [(party.x, party.y) for party in border.border_area.players(border.home)]
        state, rows = border.saver.state(), border.saver.rows(border.unacked)
        return Checkpoint(border.assignment, border.zone_map.version, state, rows, places, is_last)

    def close(self, reason: str) -> None:
        """The world goes on, so nobody leaves it."""
        if not self._closing:
            self._closing = True
            for peer in self._peers.by_id.values():
                peer.connection.close(Cause.MIGRATED, NOT_HERE)
