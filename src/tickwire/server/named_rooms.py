"""The placement of a server of rooms: by name, by filter, or by the match that a ticket names."""

import base64
import heapq
import hmac
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from tickwire.codec.buffers import naturals
from tickwire.replication.messages import MessageType
from tickwire.server.placement import Placement
from tickwire.server.room_context import RoomContext
from tickwire.server.room_directory import RoomDirectory
from tickwire.server.room_host import RoomHost, RoomId, RoomSpec, RoomStatus
from tickwire.server.room_set import ROOM_HAS_CLOSED
from tickwire.server.server_stats import Occupancy, RoomReport
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.guess_limiter import GuessLimiter
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import LOOPBACK, origin_of
from tickwire.transport.room_requests import RoomIntent, encode_rooms

MOST_ROOMS, ROOMS_AN_ADDRESS = 10_000, 16
RECORDED_ROOMS_AN_HOUR = 240
"""Each leaves a file behind, so one address may not open and close them without end."""
_ROOM_LOAD = 0.02
"""Added to a host's load for each of its rooms, since a new room has not been measured yet."""
_FULL_LOAD, _MEASURABLE_LOAD = 0.8, 0.3
"""Below the second load, too little is known to say how many rooms would make the first."""
_MOST_PLACINGS = 8
_NAME_LETTERS = 10
"""A name that is made up has 50 random bits, since a hidden room is open to all who know it."""


def new_room_name(entropy: Callable[[int], bytes]) -> str:
    return base64.b32encode(entropy(_NAME_LETTERS)).decode().lower()[:_NAME_LETTERS]


@dataclass
class PlacedRoom:
    """What the server knows of a room, which may be running in a worker."""

    host: RoomHost
    spec: RoomSpec
    opener: str
    """The network from which it was opened."""
    slot: int
    status: RoomStatus
    coming: int = 0
    """The clients that have been sent to it, and that its status does not count yet."""

    def report(self) -> RoomReport:
        status = self.status
        flags = status.locked, status.hidden, bool(self.spec.password)
        return RoomReport(status.players + self.coming, status.max_players, *flags, status.details)


class NamedRooms(Placement):
    """Players go to the room that they name or describe, or to the match that their ticket names.

    A new room goes to the host that has the least load. Only this object opens rooms, and it counts
    a seat as taken as soon as it sends a client, so many who ask at once share the rooms evenly.
    """

    def __init__(
        self,
        hosts: Sequence[RoomHost],
        context: RoomContext,
        max_players: int,
        max_rooms: int,
        *,
        records: bool,
    ) -> None:
        super().__init__(hosts)
        self.rooms: dict[RoomId, PlacedRoom] = {}
        self._context, self._max_players = context, max_players
        self._max_rooms, self._records = max_rooms, records
        self._directory, self._free_slots = RoomDirectory(), list(range(max_rooms))
        self._by_opener = Counter[str]()
        self._guesses = GuessLimiter()
        self._hour, self._opened_this_hour = 0.0, Counter[str]()

    def advance(self, now: float) -> None:
        if now // 3600 != self._hour:
            self._hour, self._opened_this_hour = now // 3600, Counter()
        super().advance(now)
        for host in self.hosts:
            self._take_statuses(host)

    def _take_statuses(self, host: RoomHost) -> None:
        for id, status in host.statuses.items():
            if (room := self.rooms.get(id)) and room.host is host:
                room.status, room.coming = status, max(room.coming - status.handled, 0)
                self._update(id, room)
        host.statuses.clear()

    def _update(self, id: RoomId, room: PlacedRoom) -> None:
        if id.kind == "room":
            self.reports[id.name] = report = room.report()
            self._directory.put(id.name, room.slot, report)
        if not (room.status.is_open or room.coming):
            del self.rooms[id]
            self._directory.remove(room.slot)
            if id.kind == "room":
                del self.reports[id.name]
            heapq.heappush(self._free_slots, room.slot)
            self._by_opener[room.opener] -= 1
            if not self._by_opener[room.opener]:
                del self._by_opener[room.opener]

    def place(self, client: IncomingClient) -> RoomHost | None:
        request = client.request.room_request
        if request.intent is RoomIntent.LIST:
            rooms = self._directory.page(request.where, request.after, request.has_room)
            message = naturals(MessageType.ROOM_LIST) + encode_rooms(rooms)
            client.connection.send(message, Delivery.ORDERED)
            client.connection.close(Cause.CLOSED, "the list has been sent")
            return None
        while True:
            room_id = self._choose(client)
            room = self.rooms.get(room_id) or self._add_room(room_id, client)
            try:
                return self._send_to(room_id, room, client)
            except Disconnected as why:
                if not self.may_place_again(client, why):
                    raise

    def may_place_again(self, client: IncomingClient, why: Disconnected) -> bool:
        """A room may have filled, been locked or closed while the client was on its way to it."""
        is_finding = client.request.room_request.intent is RoomIntent.FIND
        was_stale = is_finding and why.cause in (Cause.FULL, Cause.LOCKED)
        has_closed = why.reason == ROOM_HAS_CLOSED
        return self.is_open and (was_stale or has_closed) and client.placings < _MOST_PLACINGS

    def _choose(self, client: IncomingClient) -> RoomId:
        if client.ticket and client.ticket.match:
            return RoomId("match", client.ticket.match)
        name, request = client.request.room, client.request.room_request
        if request.intent is RoomIntent.FIND and (client.placings or not name):
            name = found.name if (found := self._directory.find(request.where)) else ""
        if not name and request.intent in (RoomIntent.CREATE, RoomIntent.FIND):
            name = new_room_name(self._context.entropy)
        room = self.rooms.get(id := RoomId("room", name))
        if room is None and request.intent is RoomIntent.JOIN:
            raise Disconnected(Cause.ROOM, f"there is no room '{name}' now")
        if room and room.status.is_closing:  # The client is placed again when it has closed.
            return id
        if room and request.intent is RoomIntent.CREATE:
            raise Disconnected(Cause.ROOM, f"there is a room '{name}' already")
        if room and room.spec.password and client.invited_to != name:
            self._check_password(client, room.spec.password)
        return id

    def _check_password(self, client: IncomingClient, expected: bytes) -> None:
        given, origin = client.request.room_request.password, origin_of(client.address[0])
        if not given:
            raise Disconnected(Cause.PASSWORD, "this room needs a password")
        if not self._guesses.allows(origin, now := self._context.clock()):
            raise Disconnected(Cause.PASSWORD, "too many wrong passwords for this room; wait")
        if not hmac.compare_digest(given, expected):
            self._guesses.note_wrong(origin, now)
            raise Disconnected(Cause.PASSWORD, "wrong password for this room")

    def _send_to(self, id: RoomId, room: PlacedRoom, client: IncomingClient) -> RoomHost:
        room.coming += 1
        client.room, client.placings = id.name, client.placings + 1
        self._update(id, room)
        try:
            room.host.admit(id, client, room.spec._replace(only_waits=room.status.is_closing))
        finally:
            self._take_statuses(room.host)
        return room.host

    def _add_room(self, id: RoomId, client: IncomingClient) -> PlacedRoom:
        request, opener = client.request.room_request, origin_of(client.address[0])
        spec = RoomSpec(request.first_options(), request.hidden, request.password)
        if client.ticket and id.kind == "match":
            spec, opener = RoomSpec(dict(client.ticket.details)), LOOPBACK
        # A backend may have chosen this server for the room just before it began to drain.
        if self.draining and not (client.ticket and (id.kind == "match" or client.request.room)):
            raise Disconnected(Cause.CLOSED, "the server is closing, and opens no new rooms")
        self._check_limits(opener)
        self._by_opener[opener] += 1
        host = min(self.hosts, key=lambda host: host.load + _ROOM_LOAD * len(host.room_ids))
        details = spec.options if id.kind == "room" else {}
        status = RoomStatus(0, self._max_players, hidden=spec.hidden, details=details)
        self.rooms[id] = PlacedRoom(host, spec, opener, heapq.heappop(self._free_slots), status)
        return self.rooms[id]

    def _check_limits(self, opener: str) -> None:
        if len(self.rooms) >= self._max_rooms:
            raise Disconnected(Cause.FULL, f"the server is full ({self._max_rooms} rooms)")
        if opener != LOOPBACK and (opened := self._by_opener[opener]) >= ROOMS_AN_ADDRESS:
            raise Disconnected(Cause.FULL, f"your address has opened {opened} rooms already")
        if opener != LOOPBACK and self._records:
            if self._opened_this_hour[opener] >= RECORDED_ROOMS_AN_HOUR:
                raise Disconnected(Cause.FULL, "your address has opened too many rooms this hour")
            self._opened_this_hour[opener] += 1

    def occupancy(self) -> Occupancy:
        matches, most = sorted(id.name for id in self.rooms if id.kind == "match"), self._max_rooms
        if (load := fmean(host.load for host in self.hosts)) > _MEASURABLE_LOAD:
            most = min(most, int(len(self.rooms) * _FULL_LOAD / load))
        capacity = 0 if self.draining else max(most - len(self.rooms) + len(matches), 0)
        locked = [name for name in matches if self.rooms[RoomId("match", name)].status.locked]
        return Occupancy(sum(host.clients for host in self.hosts), matches, capacity, locked)

    def should_stop(self, awaits_matches: bool) -> bool:
        return self.draining and not (awaits_matches or any(host.clients for host in self.hosts))
