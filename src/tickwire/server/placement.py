"""The policies that say which room a player goes to.

They are the one difference between a server of one game, a server of rooms and a node of a world.
The last has its policy in `cluster.zone_host`.
"""

import abc
import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from tickwire.game.game import count_humans
from tickwire.server.room import Room, RoomContext
from tickwire.server.room_host import RoomHost, RoomId
from tickwire.server.room_set import RoomSet
from tickwire.server.server_stats import Occupancy
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient
from tickwire.transport.origins import LOOPBACK, origin_of

ROOMS_AN_ADDRESS = 16
RECORDED_ROOMS_AN_HOUR = 240
"""Each leaves a file behind, so one address may not open and close them without end."""
_ROOM_LOAD = 0.02
"""Added to a host's load for each of its rooms, since a new room has not been measured yet."""
_FULL_LOAD, _MEASURABLE_LOAD = 0.8, 0.3
"""Below the second load, too little is known to say how many rooms would make the first."""


class Placement(abc.ABC):
    """Puts each client that an `Endpoint` has admitted into a room."""

    def __init__(self, hosts: Sequence[RoomHost]) -> None:
        self.hosts = hosts
        self.draining = False
        """Whether the server is to stop when it no longer has anyone to serve."""
        self._is_closing = False

    @abc.abstractmethod
    def place(self, client: IncomingClient) -> RoomHost | None:
        """Returns the host of the room that has taken the client, or raises `Disconnected`.

        None means that the policy will close the client's connection later, with a redirect.
        """

    @abc.abstractmethod
    def occupancy(self) -> Occupancy: ...

    @abc.abstractmethod
    def should_stop(self, awaits_matches: bool) -> bool:
        """Whether the server has nothing more to do. It may be waiting for a backend's matches."""

    @property
    def is_open(self) -> bool:
        """Whether it still takes clients."""
        return not self._is_closing

    @property
    def linger_until(self) -> float:
        """A closing server waits at least until then for its connections to end."""
        return -math.inf

    def advance(self, now: float) -> None:
        for host in self.hosts:
            host.advance(now)

    def close(self, reason: str) -> None:
        if not self._is_closing:
            self._is_closing = True
            for host in self.hosts:
                host.close(reason)


class SingleRoom(Placement):
    """Everyone plays the one game, which runs for as long as the server does."""

    def __init__(self, context: RoomContext, room: Room) -> None:
        super().__init__([rooms := RoomSet(context)])
        self.room = room
        rooms.add(RoomId(), room)

    def place(self, client: IncomingClient) -> RoomHost:
        if client.request.room:
            raise Disconnected(Cause.VERSION, "this server has no rooms; it needs --rooms")
        self.hosts[0].admit(RoomId(), client)
        return self.hosts[0]

    def occupancy(self) -> Occupancy:
        matches = {player.ticket.match for player in self.room.game.players if player.ticket}
        return Occupancy(count_humans(self.room.game), sorted(filter(None, matches)))

    def should_stop(self, awaits_matches: bool) -> bool:
        return self.draining

    @property
    def is_open(self) -> bool:
        """A closing host still takes the guests to whom it could hand the match over."""
        return not self.room.is_ending

    @property
    def linger_until(self) -> float:
        return self.room.linger_until


class NamedRooms(Placement):
    """Players go to the room that they name, or to the match that their ticket names.

    A new room goes to the host that has the least load.
    """

    def __init__(self, hosts: Sequence[RoomHost], max_rooms: int, *, records: bool) -> None:
        super().__init__(hosts)
        self._max_rooms, self._records = max_rooms, records
        self._openers: dict[RoomId, str] = {}
        """The network from which each room was opened."""
        self._hour, self._opened_this_hour = 0.0, Counter[str]()

    def advance(self, now: float) -> None:
        if now // 3600 != self._hour:
            self._hour, self._opened_this_hour = now // 3600, Counter()
        super().advance(now)

    def place(self, client: IncomingClient) -> RoomHost:
        match = client.ticket.match if client.ticket else None
        id = RoomId("match", match) if match else RoomId("room", client.request.room)
        host = next((host for host in self.hosts if id in host.room_ids), None)
        host = host or self._host_for_new_room(id, origin_of(client.address[0]))
        host.admit(id, client)
        return host

    def _host_for_new_room(self, id: RoomId, opener: str) -> RoomHost:
        self._openers = {id: self._openers[id] for host in self.hosts for id in host.room_ids}
        if id.kind == "match":  # The backend chose this server, perhaps before it began to drain.
            opener = LOOPBACK
        elif self.draining:
            raise Disconnected(Cause.CLOSED, "the server is closing, and opens no new rooms")
        if len(self._openers) >= self._max_rooms:
            raise Disconnected(Cause.FULL, f"the server is full ({self._max_rooms} rooms)")
        opened = sum(each == opener for each in self._openers.values())
        if opener != LOOPBACK and opened >= ROOMS_AN_ADDRESS:
            raise Disconnected(Cause.FULL, f"your address has opened {opened} rooms already")
        if opener != LOOPBACK and self._records:
            if self._opened_this_hour[opener] >= RECORDED_ROOMS_AN_HOUR:
                raise Disconnected(Cause.FULL, "your address has opened too many rooms this hour")
            self._opened_this_hour[opener] += 1
        self._openers[id] = opener
        return min(self.hosts, key=lambda host: host.load + _ROOM_LOAD * len(host.room_ids))

    def occupancy(self) -> Occupancy:
        rooms = [id for host in self.hosts for id in host.room_ids]
        matches, most = sorted(id.name for id in rooms if id.kind == "match"), self._max_rooms
        if (load := fmean(host.load for host in self.hosts)) > _MEASURABLE_LOAD:
            most = min(most, int(len(rooms) * _FULL_LOAD / load))
        capacity = 0 if self.draining else max(most - len(rooms) + len(matches), 0)
        return Occupancy(sum(host.clients for host in self.hosts), matches, capacity)

    def should_stop(self, awaits_matches: bool) -> bool:
        return self.draining and not (awaits_matches or any(host.clients for host in self.hosts))
