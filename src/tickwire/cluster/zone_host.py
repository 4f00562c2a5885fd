"""The zones of one node, whose rooms are opened by leases and not by players."""

import contextlib
from concurrent.futures import Future
from typing import Any, Protocol

from pydantic_core import from_json, to_json

from tickwire.cluster.lease_manager import LeaseManager
from tickwire.cluster.zone_room import ZoneRoom
from tickwire.cluster.zones.zone_map import ZoneAssignment, ZoneGrant
from tickwire.game.game import count_humans
from tickwire.game.logs import log
from tickwire.net.room_opener import RoomOpener
from tickwire.server.placement import Placement
from tickwire.server.room_context import RoomContext
from tickwire.server.room_host import RoomHost, RoomId
from tickwire.server.room_set import RoomSet
from tickwire.server.server_stats import Occupancy
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.listener import IncomingClient
from tickwire.transport.room_requests import RoomRequest

_LOOKUP_PATIENCE = 4.0
"""How long a client waits for the database to say where its player is, before it asks again."""


class Bus(Protocol):
    """Carries messages between nodes. It may lose some, but keeps the order of one node's."""

    def send(self, node: str | None, data: bytes) -> None:
        """With None it goes to every other node."""

    def receive(self) -> list[bytes]: ...


class ZoneHost(Placement):
    """Runs the zones that this node has leases for, and redirects each client to its own."""

    def __init__(
        self, opener: RoomOpener, context: RoomContext, leases: LeaseManager, bus: Bus | None
    ) -> None:
        super().__init__([rooms := RoomSet(context)])
        self.zones: dict[str, ZoneRoom] = {}
        """The zones that are running here, by the names of their rooms."""
        self.failure: Exception | None = None
        """Why the node has to stop, if it does."""
        self._rooms, self._opener, self._context = rooms, opener, context
        self._leases, self._bus = leases, bus
        self._lookups: list[tuple[IncomingClient, Future[int | None], float]] = []
        self._leases_seen: object = None

    def place(self, client: IncomingClient) -> RoomHost | None:
        request = client.request
        if request.intent is JoinIntent.JOIN:
            if request.room or request.room_request != RoomRequest():
                raise Disconnected(Cause.VERSION, "this server is a world, and has no rooms")
            self._lookups.append((client, self._leases.find(client.key), self._context.clock()))
            return None
        if request.room not in self.zones:
            raise Disconnected(Cause.REDIRECTED, NOT_HERE)
        self._rooms.admit(RoomId("zone", request.room), client)
        return self._rooms

    def _redirect(self, client: IncomingClient, zone: int | None) -> None:
        """Send the client to the zone that has its player, or if none has, to any."""
        assignments, intent = self._leases.zone_map.assignments, JoinIntent.RESUME
        found = assignments.get(zone or 0)
        running = [each for each in assignments.values() if each.node and not each.is_retired]
        if zone is None and running:
            # Every node picks the same, so a client that asks two of them is still one player.
            found, intent = running[int.from_bytes(client.key) % len(running)], JoinIntent.NEW_SEAT
        redirect = found.redirect(intent) if found and found.node else None
        client.connection.close(Cause.REDIRECTED, NOT_HERE, redirect)

    def occupancy(self) -> Occupancy:
        return Occupancy(sum(count_humans(zone.game) for zone in self.zones.values()), [], 0)

    def should_stop(self, awaits_matches: bool) -> bool:
        is_drained = self.draining and (self._leases.is_alone or not self._leases.leases)
        return is_drained or self.failure is not None

    def advance(self, now: float) -> None:
        leases = self._leases
        leases.node.draining |= self.draining
        for lookup in list(self._lookups):
            client, answer, since = lookup
            if answer.done() or now - since > _LOOKUP_PATIENCE:
                self._lookups.remove(lookup)
                self._redirect(client, answer.result() if answer.done() else 0)
        while self.is_open and not leases.grants.empty():
            self._start(leases.grants.get())
        for data in self._bus.receive() if self._bus else ():
            self._deliver(data)
        if self._leases_seen is not leases.leases:  # The calendar may have been adjusted.
            self._leases_seen = leases.leases
            for zone in self.zones.values():
                zone.set_clock(self._context.clock())
        super().advance(now)
        for name, zone in list(self.zones.items()):
            if zone.room.lifecycle.has_failed:
                self.failure = RuntimeError(f"zone {zone.border.assignment.id} has failed")
            if zone.room.lifecycle.is_ending:
                del self.zones[name]

    def _start(self, grant: ZoneGrant) -> None:
        assignment, id = grant.assignment, RoomId("zone", grant.assignment.name)
        try:
            game, record = self._opener.open_game(id)
            zone = ZoneRoom(game, self._context, grant, self._leases, self._post, record)
        except Exception as error:
            log.exception("zone %d could not be started", assignment.id)
            self.failure = error
            return
        said = "zone %d runs here, under fence %d, from %d saved things"
        log.info(said, assignment.id, assignment.fence, len(grant.rows))
        self.zones[id.name] = zone
        self._rooms.add(id, zone.room)

    def _post(self, to: ZoneAssignment | None, message: dict[str, Any]) -> None:
        data = to_json(message)  # With floats, this is several times as quick as `json.dumps`.
        is_ours = to is not None and to.node == self._leases.node.id
        if to is None or is_ours:
            self._deliver(data)
        if self._bus and not is_ours:
            self._bus.send(to.node if to else None, data)

    def _deliver(self, data: bytes) -> None:
        with contextlib.suppress(ValueError, TypeError, AttributeError):
            message = from_json(data)
            to = message.get("to")
            for zone in self.zones.values() if to is None else filter(None, [self.zones.get(to)]):
                zone.border.inbox.append(message)
