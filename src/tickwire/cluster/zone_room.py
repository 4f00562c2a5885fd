"""One zone of a world, as a room that runs for as long as its node holds its lease."""

import math
from collections.abc import Callable
from typing import Any, BinaryIO

from tickwire.cluster.lease_manager import LeaseManager
from tickwire.cluster.zones.zone_game import ZoneGame
from tickwire.cluster.zones.zone_map import Checkpoint, ZoneAssignment, ZoneGrant
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game, schema_of
from tickwire.game.logs import log
from tickwire.server.authority import Authority
from tickwire.server.room import MAX_CATCH_UP, Room, RoomContext
from tickwire.server.session import Session
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.listener import IncomingClient

_RETIREMENT_SECONDS = 2.0
"""A zone that has been retired runs on for this long, so that every other zone hears of it."""


class ZoneRoom:
    """The `RoomMode` of a zone: it keeps to the world's clock, talks to other zones, and saves."""

    def __init__(
        self,
        game: Game,
        context: RoomContext,
        grant: ZoneGrant,
        leases: LeaseManager,
        post: Callable[[ZoneAssignment | None, dict[str, Any]], None],
        calendar: Callable[[], float],
        record: BinaryIO | None,
    ) -> None:
        """`post` sends a message to another zone, or to all. `calendar` gives the Unix time."""
        self._leases, self._post, self._calendar = leases, post, calendar
        (secret, epoch), guard = leases.constants, ErrorGuard(context.on_error)
        seed, bans = context.entropy(32), context.bans
        self._authority = Authority(
            game, seed, guard, bans, record, store_type=ZoneStore, shared_secret=secret
        )
        self._authority.tick = max(math.floor((calendar() - epoch) * game.tick_rate), 1)
        self._zone = ZoneGame(self._authority, grant, leases.zone_map, leases.player_ids)
        self.game, self.border = game, self._zone.border
        self.room = Room(self._authority, context, self)
        self._saved_at, self._saved_version = -math.inf, 0
        self._retired_at = math.inf
        self.set_clock(context.clock())

    def set_clock(self, now: float) -> None:
        """All zones count the same ticks, from the calendar."""
        self.room.set_origin(now - (self._calendar() - self._leases.constants.epoch))

    def admitted(self, client: IncomingClient, session: Session) -> None:
        self._zone.seats.admitted(session)

    def before_ticks(self, now: float) -> bool:
        """A zone stands still while its lease is overdue, since another node may have it now."""
        assignment = self.border.assignment
        lease = self._leases.leases.get(assignment.id)
        if not self.room.is_ending and (lease is None or lease.fence != assignment.fence):
            log.warning("zone %d has been taken over by another node", assignment.id)
            self._stop(None)
        if self.room.is_ending or lease is None:
            return True
        if self._calendar() > lease.until:
            return False
        self.border.may_hand_over = lease.is_saved
        if self._leases.zone_map is not self.border.zone_map:
            self._zone.follow(self._leases.zone_map)
        # Its ticks are the world's, so after a stall it skips those that it has no time for.
        most = schema_of(self.game).ticks(MAX_CATCH_UP)
        self._authority.tick += max(self.room.ticks_due(now) - most, 0)
        return True

    def after_ticks(self, now: float) -> None:
        for to, message in self.border.outbox:
            self._post(to, message)
        self.border.outbox.clear()
        if (checkpoint := self.checkpoint(now)) and checkpoint.is_last:
            self._stop(checkpoint)
        elif checkpoint:
            self._leases.submit(checkpoint)

    def close(self, reason: str) -> None:
        self._stop(self.checkpoint(math.inf, is_last=True))

    def _stop(self, last: Checkpoint | None) -> None:
        """The world goes on, so nobody leaves it. Clients look for their players elsewhere."""
        self.room.drop_clients(Disconnected(Cause.REDIRECTED, NOT_HERE))
        if last:
            self._leases.submit(last)

    def checkpoint(self, now: float, *, is_last: bool = False) -> Checkpoint | None:
        """None unless one is due. A retired zone makes its last when it has nothing left."""
        border, zoning = self.border, self.game.zones
        assert zoning
        store, seats = self._zone.store, self._zone.seats
        if border.assignment.is_retired:
            self._retired_at = min(self._retired_at, now)
            has_any = len(store.entities) > len(store.ghosts) or store.players or border.unacked
            is_last |= not has_any and now - self._retired_at > _RETIREMENT_SECONDS
        is_urgent = is_last or seats.is_changed or border.zone_map.version != self._saved_version
        if not (is_urgent or now - self._saved_at >= zoning.checkpoint):
            return None
        self._saved_at, self._saved_version, seats.is_changed = now, border.zone_map.version, False
        store.dead.update((-id, store.hops.get(-id, 0)) for id in seats.departed)
        places = [(group.x, group.y) for group in border.area.players(border.home)]
        state, rows = self._zone.checkpoints.save(border.unacked)
        return Checkpoint(border.assignment, border.zone_map.version, state, rows, places, is_last)
