"""The one door of a server with rooms.

It does every handshake, and checks every password, ban and ticket. A connection is then its
room's, in whichever hall that is, and reception only passes its datagrams on by their id.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Protocol

from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game, schema_of
from tickwire.server.admission import Admission
from tickwire.server.ban_list import BanList
from tickwire.server.overview import (
    STALE_SUMMARY,
    KickUnconfirmed,
    MaybeFuture,
    NoSuchPlayer,
    Overview,
)
from tickwire.server.room import MOST_POSTPONED
from tickwire.server.room_set import RefusedConnections, RoomId, total
from tickwire.server.server_stats import Occupancy, ServerStats
from tickwire.transport import packets
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.handshake import Entropy
from tickwire.transport.listener import IncomingClient, Listener
from tickwire.transport.origins import LOOPBACK, origin_of
from tickwire.transport.ticket_signing import TicketVerifier

ROOMS_AN_ADDRESS = 16
_LOAD_OF_A_NEW_ROOM = 0.02
_FULL_LOAD, _TELLING_LOAD = 0.8, 0.3
"""Under the latter, too little is known to say how many rooms would make the former."""
_IDLE_INTERVAL = 0.02


class RoomHost(Protocol):
    """A `RoomSet`, in this process or in a worker."""

    @property
    def load(self) -> float: ...
    @property
    def wake_at(self) -> float: ...
    @property
    def seated(self) -> set[Any]: ...
    @property
    def closed(self) -> bool: ...
    @property
    def stats(self) -> ServerStats: ...
    def overview(self, room: str) -> MaybeFuture[Overview]: ...
    def kick(self, handle: str, reason: str) -> MaybeFuture[None]: ...
    def take_ended(self) -> dict[int, bytes]: ...
    def admit(self, id: RoomId, arrival: IncomingClient) -> None: ...
    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None: ...
    def keep_alive(self, datagrams: Datagrams, now: float) -> None: ...
    def advance(self, now: float) -> None: ...
    def poll_datagrams(self) -> Datagrams: ...
    def close(self, reason: str) -> None: ...
    def give_up(self, now: float) -> None: ...


@dataclass(eq=False)
class _Placement:
    id: RoomId
    wing: RoomHost
    opener: str
    connections: int = 0


def _any_kick(kicks: list[Future[None]]) -> Future[None]:
    """Succeeds as soon as one does. They have left only if every worker says so."""
    outcome: Future[None] = Future()

    def finish(_: object) -> None:
        if outcome.done():
            return
        errors = [kick.exception() for kick in kicks if kick.done()]
        if None in errors:
            outcome.set_result(None)
        elif len(errors) == len(kicks):
            order = KickUnconfirmed, TimeoutError, NoSuchPlayer
            outcome.set_exception(next(e for kind in order for e in errors if isinstance(e, kind)))

    for kick in kicks:
        kick.add_done_callback(finish)
    return outcome


class Endpoint:
    def __init__(
        self,
        game: type[Game],
        entropy: Entropy,
        secret: bytes,
        bans: BanList,
        password: str | None,
        wings: Sequence[RoomHost],
        max_rooms: int,
        players_open_rooms: bool = True,
    ) -> None:
        self.draining, self._players_open_rooms = False, players_open_rooms
        self._game, self._wings, self._max_rooms = game, wings, max_rooms
        self._listener = Listener(
            entropy, secret, password, game.connection_timeout, self._is_in_use
        )
        self.key = self._listener.key
        self._guard, self._doorstep = ErrorGuard(None), RefusedConnections(entropy)
        self._door = Admission(schema_of(game), b"", self._book, bans, self._guard)
        self._door.has_rooms = True
        self._rooms: dict[RoomId, _Placement] = {}
        self._by_connection: dict[int, _Placement] = {}
        self._closing, self._now = False, -math.inf
        self._postponed: Datagrams = []

    @property
    def wake_at(self) -> float:
        soonest = min(wing.wake_at for wing in self._wings)
        return min(soonest, self._doorstep.wake_at, self._now + _IDLE_INTERVAL)

    @property
    def clients(self) -> int:
        return len(self._by_connection)

    @property
    def seated(self) -> set[Any]:
        return set().union(*(wing.seated for wing in self._wings))

    @property
    def closed(self) -> bool:
        return self._closing and all(wing.closed for wing in self._wings)

    @property
    def stats(self) -> ServerStats:
        stats, listener = total([wing.stats for wing in self._wings]), self._listener
        return replace(
            stats,
            junk=stats.junk + listener.junk + self._doorstep.peers.junk,
            handshakes=listener.exchanges,
            handshakes_throttled=listener.throttled,
            refusals=dict(Counter(stats.refusals) + Counter(dict(self._door.refusals))),
        )

    def census(self) -> Occupancy:
        matches = sorted(id.name for id in self._rooms if id.is_match)
        most = self._max_rooms
        if (load := sum(wing.load for wing in self._wings) / len(self._wings)) > _TELLING_LOAD:
            most = min(most, int(len(self._rooms) * _FULL_LOAD / load))
        capacity = 0 if self.draining else max(most - len(self._rooms) + len(matches), 0)
        return Occupancy(self.clients, matches, capacity)

    def overview(self, room: str) -> MaybeFuture[Overview]:
        parts = {wing: wing.overview(room) for wing in self._wings}
        awaited = [part for part in parts.values() if isinstance(part, Future)]
        if not awaited:
            return self._merge(room, parts)
        whole: Future[Overview] = Future()

        def finish(_: object) -> None:
            if all(part.done() for part in awaited) and not whole.done():
                whole.set_result(self._merge(room, parts))

        for part in awaited:
            part.add_done_callback(finish)
        return whole

    def _merge(self, room: str, parts: dict[RoomHost, MaybeFuture[Overview]]) -> Overview:
        """The rooms of a worker that did not answer are listed as stale."""
        rooms, details = dict[str, dict[str, Any]](), None
        for wing, answer in parts.items():
            try:
                part = answer.result() if isinstance(answer, Future) else answer
            except TimeoutError:
                keys = [id.key for id, each in self._rooms.items() if each.wing is wing]
                part = Overview(dict.fromkeys(keys, STALE_SUMMARY))
            rooms, details = rooms | part.rooms, details or part.details
        return Overview(rooms, room, details)

    def kick(self, handle: str, reason: str) -> MaybeFuture[None]:
        """The handle alone names the player, so every worker that has rooms is asked."""
        if len(self._wings) == 1:  # as with zones, which need no booking
            return self._wings[0].kick(handle, reason)
        kicks = [wing.kick(handle, reason) for wing in {each.wing for each in self._rooms.values()}]
        if not kicks:
            raise NoSuchPlayer
        return _any_kick([kick for kick in kicks if isinstance(kick, Future)])

    def take_tickets(self, gate: TicketVerifier, ping_secret: bytes) -> None:
        self._door.gate, self._listener.ping_secret, gate.one_match = gate, ping_secret, False

    def _is_in_use(self, id: int) -> bool:
        return id in self._by_connection or id in self._doorstep.peers.by_id

    def _by_wing(self, datagrams: Datagrams) -> defaultdict[RoomHost | None, Datagrams]:
        batches: defaultdict[RoomHost | None, Datagrams] = defaultdict(list)
        for each in datagrams:
            booking = self._by_connection.get(packets.connection_id(each[0]) or 0)
            batches[booking.wing if booking else None].append(each)
        return batches

    def keep_alive(self, datagrams: Datagrams, now: float) -> None:
        """As `ServerCore.keep_alive`."""
        batches = self._by_wing(datagrams)
        self._postponed = (self._postponed + batches[None])[-MOST_POSTPONED:]
        for wing in self._wings:
            wing.keep_alive(batches[wing], now)

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        postponed, self._postponed = self._postponed, []
        for wing, batch in self._by_wing(postponed + datagrams).items():
            if wing:
                wing.handle_datagrams(batch, now)
                continue
            for datagram, address in self._doorstep.peers.handle(batch, now):
                if not self._closing and (
                    new := self._listener.handle_packet(datagram, address, now)
                ):
                    self._admit(new)

    def _admit(self, arrival: IncomingClient) -> None:
        if (booking := self._door.admit(arrival)) is None:
            self._doorstep.keep(arrival)
            return
        booking.connections += 1
        self._by_connection[arrival.connection.id] = self._rooms[booking.id] = booking
        arrival.room = None
        booking.wing.admit(booking.id, arrival)

    def _book(self, arrival: IncomingClient) -> _Placement:
        match = arrival.ticket.match if arrival.ticket else None
        id = RoomId(match or arrival.room or "", match is not None)
        if id in self._rooms:
            return self._rooms[id]
        if not self._players_open_rooms:
            return _Placement(id, self._wings[0], LOOPBACK)
        opener = LOOPBACK if match else origin_of(arrival.address[0])
        if self.draining and not match:  # which was placed here before the draining began
            raise Disconnected(Cause.CLOSED, "the server is closing, and opens no new rooms")
        if len(self._rooms) >= self._max_rooms:
            raise Disconnected(Cause.FULL, f"the server is full ({self._max_rooms} rooms)")
        opened = sum(each.opener == opener for each in self._rooms.values())
        if opener != LOOPBACK and opened >= ROOMS_AN_ADDRESS:
            raise Disconnected(Cause.FULL, f"your address has opened {opened} rooms already")
        counts = Counter(each.wing for each in self._rooms.values())
        wing = min(self._wings, key=lambda wing: wing.load + _LOAD_OF_A_NEW_ROOM * counts[wing])
        return _Placement(id, wing, opener)

    def advance(self, now: float) -> None:
        self._now = self._guard.now = now
        for wing in self._wings:
            wing.advance(now)
            for id, final_packet in wing.take_ended().items():
                self._listener.resets.remember(id, final_packet)
                booking = self._by_connection.pop(id)
                booking.connections -= 1
                if not booking.connections:
                    del self._rooms[booking.id]
        if not self._closing:
            self._listener.poll(now)

    def poll_datagrams(self) -> Datagrams:
        datagrams = self._doorstep.poll(self._now) + self._listener.replies
        self._listener.replies.clear()
        for wing in self._wings:
            datagrams += wing.poll_datagrams()
        return datagrams

    def close(self, reason: str) -> None:
        if not self._closing:
            self._closing = True
            for wing in self._wings:
                wing.close(reason)

    def give_up(self, now: float) -> None:
        for wing in self._wings:
            wing.give_up(now)
