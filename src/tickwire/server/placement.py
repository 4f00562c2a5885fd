"""The policies that say which room a player goes to.

They are the one difference between a server of one game, a server of rooms and a node of a world.
The last two have their policies in `named_rooms` and `cluster.zone_host`.
"""

import abc
from collections.abc import Sequence

from tickwire.game.game import count_humans
from tickwire.server.room import Room
from tickwire.server.room_context import RoomContext
from tickwire.server.room_host import RoomHost, RoomId
from tickwire.server.room_set import RoomSet
from tickwire.server.server_stats import Occupancy, RoomReport
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.listener import IncomingClient
from tickwire.transport.room_requests import RoomRequest


class Placement(abc.ABC):
    """Puts each client that an `Endpoint` has admitted into a room."""

    def __init__(self, hosts: Sequence[RoomHost]) -> None:
        self.hosts = hosts
        self.draining = False
        """Whether the server is to stop when it no longer has anyone to serve."""
        self.reports: dict[str, RoomReport] = {}
        """By name, the rooms that players have opened."""
        self._is_closing = False

    @abc.abstractmethod
    def place(self, client: IncomingClient) -> RoomHost | None:
        """Returns the host of the room that has taken the client, or raises `Disconnected`.

        None means that the policy will close the client's connection later, with a redirect.
        """

    def may_place_again(self, client: IncomingClient, why: Disconnected) -> bool:
        """Whether a client whom a room has refused for this reason is to be given another."""
        return False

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
        return max(host.linger_until for host in self.hosts)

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
        if client.request.room or client.request.room_request != RoomRequest():
            raise Disconnected(Cause.VERSION, "this server has no rooms; it needs --rooms")
        self.hosts[0].admit(RoomId(), client)
        return self.hosts[0]

    def occupancy(self) -> Occupancy:
        """A player counts for their match until their `on_leave` has ended."""
        seats = self.room.authority.seats
        tickets = [seat.player.ticket for seat in (*seats.taken.values(), *seats.joining)]
        matches = {ticket.match for ticket in tickets if ticket}
        listing, playing = self.room.authority.room, sorted(filter(None, matches))
        locked = playing if listing and listing.locked else []
        return Occupancy(count_humans(self.room.game), playing, locked=locked)

    def should_stop(self, awaits_matches: bool) -> bool:
        return self.draining or self.room.lifecycle.has_failed

    @property
    def is_open(self) -> bool:
        """A closing host still takes the guests to whom it could hand the match over."""
        return not self.room.lifecycle.is_ending
