"""The zones of one node: a room set whose rooms are opened by leases, and not by players."""

import contextlib
import math
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from pydantic_core import from_json, to_json

from tickwire.cluster.lease_manager import LeaseManager
from tickwire.cluster.zones.zone_map import Checkpoint, ZoneAssignment, ZoneGrant
from tickwire.cluster.zones.zone_room import ZoneCore
from tickwire.game.game import Game
from tickwire.game.logs import log
from tickwire.server.room_set import Room, RoomId, RoomSet
from tickwire.transport.closing import Cause
from tickwire.transport.handshake import Entropy
from tickwire.transport.listener import IncomingClient
from tickwire.transport.redirects import NEWCOMER, NOT_HERE, REFERRAL, STANDBY

_PAUSE = 0.02
_PATIENCE = 4.0
"""With a database that does not say where a player is."""


class Bus(Protocol):
    """It may lose messages, but keeps the order of those from one node."""

    def send(self, node: str | None, data: bytes) -> None:
        """None is every other node."""

    def receive(self) -> list[bytes]: ...


class ZoneHost(RoomSet):
    _NOUN = "zone"

    def __init__(
        self,
        game: type[Game],
        clock: Callable[[], float],
        calendar: Callable[[], float],
        entropy: Entropy,
        lease_manager: LeaseManager,
        bus: Bus | None,
        on_error: Callable[[Exception], None] | None = None,
    ) -> None:
        super().__init__(game, clock, entropy, lease_manager.bans)
        self.zones: dict[str, ZoneCore] = {}
        """Those that are running, by name."""
        self.failure: Exception | None = None
        """Why one could not be started."""
        self._calendar, self._lease_manager, self._bus, self._on_error = (
            calendar,
            lease_manager,
            bus,
            on_error,
        )
        self._asking: list[tuple[IncomingClient, Future[int | None], float]] = []
        self._leases: Any = None
        self._is_closing = False

    def admit(self, id: RoomId, arrival: IncomingClient) -> None:
        name = id.name.rstrip(NEWCOMER + STANDBY)
        if core := self.zones.get(name):
            room = self._enter(RoomId(name, False), arrival)
            self._within(room, core.admit_to, arrival, id.name.removeprefix(name))
            return
        self._keep_outside(arrival)
        if name:
            arrival.connection.close(Cause.MIGRATED, NOT_HERE)
        else:
            self._asking.append((arrival, self._lease_manager.find(arrival.key), self._clock()))

    def _refer(self, arrival: IncomingClient, zone: int | None) -> None:
        assignments, mark = self._lease_manager.zone_map.assignments, ""
        assignment: ZoneAssignment | None = assignments.get(zone or 0)
        if zone is None:
            running = [each for each in assignments.values() if each.node and not each.is_retired]
            # Every node picks the same, so one who joins through two of them is one player.
            assignment = running[int.from_bytes(arrival.key) % len(running)] if running else None
            mark = NEWCOMER
        reason = REFERRAL + assignment.invite + mark if assignment and assignment.node else NOT_HERE
        arrival.connection.close(Cause.MIGRATED, reason)

    def advance(self, now: float) -> None:
        lease_manager = self._lease_manager
        for each in list(self._asking):
            arrival, answer, since = each
            if answer.done() or now - since > _PATIENCE:
                self._asking.remove(each)
                self._refer(arrival, answer.result() if answer.done() else 0)
        while not (lease_manager.grants.empty() or self._is_closing):
            self._start(lease_manager.grants.get())
        for data in self._bus.receive() if self._bus else ():
            self._deliver(data)
        if self._leases is not lease_manager.leases:
            self._leases = lease_manager.leases
            for core in self.zones.values():
                core.set_clock(self._clock())
        super().advance(now)

    def _start(self, grant: ZoneGrant) -> None:
        lease_manager, assignment = self._lease_manager, grant.assignment
        given = self._clock, self._calendar, self._entropy, self._bans, lease_manager.constants
        try:
            core = ZoneCore(
                self._game(),
                *given,
                grant,
                lease_manager.zone_map,
                lease_manager.player_ids,
                self._on_error,
            )
        except Exception as error:
            log.exception("zone %d could not be started", assignment.id)
            self.failure = error
            return
        log.info(
            "zone %d runs here, under fence %d, from %d saved things",
            assignment.id,
            assignment.fence,
            len(grant.rows),
        )
        core.share_limits(self._limits)
        self.zones[assignment.name] = core
        room = Room(RoomId(assignment.name, False), core)
        self._rooms[room.id] = room

    def _run(self, room: Room) -> None:
        if (core := self.zones.get(room.id.name)) is None:
            super()._run(room)
            return
        assignment, lease_manager = core.border.assignment, self._lease_manager
        lease = lease_manager.leases.get(assignment.id)
        if lease is None or lease.fence != assignment.fence:
            log.warning("zone %d has been taken over by another node", assignment.id)
            self._stop(core, None)
        elif self._calendar() > lease.until:
            room.due = self._clock() + _PAUSE
        else:
            core.border.may_hand_over = lease.is_saved
            core.follow(lease_manager.zone_map)
            super()._run(room)
            self._post(core)
            if room.has_failed:
                self.failure = RuntimeError(f"zone {assignment.id} has failed")
                del self.zones[assignment.name]
            elif (checkpoint := core.checkpoint(self._clock())) and checkpoint.is_last:
                self._stop(core, checkpoint)
            elif checkpoint:
                lease_manager.submit(checkpoint)

    def _stop(self, core: ZoneCore, last: Checkpoint | None) -> None:
        del self.zones[core.border.assignment.name]
        core.close("")
        if last:
            self._lease_manager.submit(last)

    def _is_done(self, room: Room) -> bool:
        return room.id.name not in self.zones

    def _post(self, core: ZoneCore) -> None:
        for assignment, letter in core.border.outbox:
            data = to_json(letter)  # with floats, several times as quick as the standard one
            is_ours = assignment is not None and assignment.node == self._lease_manager.node
            if assignment is None or is_ours:
                self._deliver(data)
            if self._bus and not is_ours:
                self._bus.send(assignment.node if assignment else None, data)
        core.border.outbox.clear()

    def _deliver(self, data: bytes) -> None:
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            letter = from_json(data)
            to = letter.get("to")
            for core in self.zones.values() if to is None else filter(None, [self.zones.get(to)]):
                core.border.inbox.append(letter)

    def close(self, reason: str) -> None:
        self._is_closing = True
        for core in list(self.zones.values()):
            self._stop(core, core.checkpoint(math.inf, is_last=True))
