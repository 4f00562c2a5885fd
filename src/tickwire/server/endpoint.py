"""The one door of a server with rooms.

It does every handshake, and checks every password, ban and ticket. A connection is then its
room's, in whichever room set that is, and reception only passes its datagrams on by their id.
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
    room_host: RoomHost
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
        room_hosts: Sequence[RoomHost],
        max_rooms: int,
        players_open_rooms: bool = True,
    ) -> None:
        self.draining, self._players_open_rooms = False, players_open_rooms
        self._game, self._room_hosts, self._max_rooms = game, room_hosts, max_rooms
        self._listener = Listener(
            entropy, secret, password, game.connection_timeout, self._is_in_use
        )
        self.key = self._listener.key
        self._guard, self._refused = ErrorGuard(None), RefusedConnections(entropy)
        self._admission = Admission(schema_of(game), b"", self._book, bans, self._guard)
        self._admission.has_rooms = True
        self._rooms: dict[RoomId, _Placement] = {}
        self._by_connection: dict[int, _Placement] = {}
        self._closing, self._now = False, -math.inf
        self._postponed: Datagrams = []

    @property
    def wake_at(self) -> float:
        soonest = min(room_host.wake_at for room_host in self._room_hosts)
        return min(soonest, self._refused.wake_at, self._now + _IDLE_INTERVAL)

    @property
    def clients(self) -> int:
        return len(self._by_connection)

    @property
    def seated(self) -> set[Any]:
        return set().union(*(room_host.seated for room_host in self._room_hosts))

    @property
    def closed(self) -> bool:
        return self._closing and all(room_host.closed for room_host in self._room_hosts)

    @property
    def stats(self) -> ServerStats:
        stats, listener = total([room_host.stats for room_host in self._room_hosts]), self._listener
        return replace(
            stats,
            junk=stats.junk + listener.junk + self._refused.peers.junk,
            handshakes=listener.exchanges,
            handshakes_throttled=listener.throttled,
            refusals=dict(Counter(stats.refusals) + Counter(dict(self._admission.refusals))),
        )

    def occupancy(self) -> Occupancy:
        matches = sorted(id.name for id in self._rooms if id.is_match)
        most = self._max_rooms
        if (
            load := sum(room_host.load for room_host in self._room_hosts) / len(self._room_hosts)
        ) > _TELLING_LOAD:
            most = min(most, int(len(self._rooms) * _FULL_LOAD / load))
        capacity = 0 if self.draining else max(most - len(self._rooms) + len(matches), 0)
        return Occupancy(self.clients, matches, capacity)

    def overview(self, room: str) -> MaybeFuture[Overview]:
        parts = {room_host: room_host.overview(room) for room_host in self._room_hosts}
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
        for room_host, answer in parts.items():
            try:
                part = answer.result() if isinstance(answer, Future) else answer
            except TimeoutError:
                keys = [id.key for id, each in self._rooms.items() if each.room_host is room_host]
                part = Overview(dict.fromkeys(keys, STALE_SUMMARY))
            rooms, details = rooms | part.rooms, details or part.details
        return Overview(rooms, room, details)

    def kick(self, handle: str, reason: str) -> MaybeFuture[None]:
        """The handle alone names the player, so every worker that has rooms is asked."""
        if len(self._room_hosts) == 1:  # as with zones, which need no booking
            return self._room_hosts[0].kick(handle, reason)
        kicks = [
            room_host.kick(handle, reason)
            for room_host in {each.room_host for each in self._rooms.values()}
        ]
        if not kicks:
            raise NoSuchPlayer
        return _any_kick([kick for kick in kicks if isinstance(kick, Future)])

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        self._admission.verifier, self._listener.ping_secret, verifier.one_match = (
            verifier,
            ping_secret,
            False,
        )

    def _is_in_use(self, id: int) -> bool:
        return id in self._by_connection or id in self._refused.peers.by_id

    def _by_room_host(self, datagrams: Datagrams) -> defaultdict[RoomHost | None, Datagrams]:
        batches: defaultdict[RoomHost | None, Datagrams] = defaultdict(list)
        for each in datagrams:
            placement = self._by_connection.get(packets.connection_id(each[0]) or 0)
            batches[placement.room_host if placement else None].append(each)
        return batches

    def keep_alive(self, datagrams: Datagrams, now: float) -> None:
        """As `ServerCore.keep_alive`."""
        batches = self._by_room_host(datagrams)
        self._postponed = (self._postponed + batches[None])[-MOST_POSTPONED:]
        for room_host in self._room_hosts:
            room_host.keep_alive(batches[room_host], now)

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        postponed, self._postponed = self._postponed, []
        for room_host, batch in self._by_room_host(postponed + datagrams).items():
            if room_host:
                room_host.handle_datagrams(batch, now)
                continue
            for datagram, address in self._refused.peers.handle(batch, now):
                if not self._closing and (
                    new := self._listener.handle_packet(datagram, address, now)
                ):
                    self._admit(new)

    def _admit(self, arrival: IncomingClient) -> None:
        if (placement := self._admission.admit(arrival)) is None:
            self._refused.keep(arrival)
            return
        placement.connections += 1
        self._by_connection[arrival.connection.id] = self._rooms[placement.id] = placement
        arrival.room = None
        placement.room_host.admit(placement.id, arrival)

    def _book(self, arrival: IncomingClient) -> _Placement:
        match = arrival.ticket.match if arrival.ticket else None
        id = RoomId(match or arrival.room or "", match is not None)
        if id in self._rooms:
            return self._rooms[id]
        if not self._players_open_rooms:
            return _Placement(id, self._room_hosts[0], LOOPBACK)
        opener = LOOPBACK if match else origin_of(arrival.address[0])
        if self.draining and not match:  # which was placed here before the draining began
            raise Disconnected(Cause.CLOSED, "the server is closing, and opens no new rooms")
        if len(self._rooms) >= self._max_rooms:
            raise Disconnected(Cause.FULL, f"the server is full ({self._max_rooms} rooms)")
        opened = sum(each.opener == opener for each in self._rooms.values())
        if opener != LOOPBACK and opened >= ROOMS_AN_ADDRESS:
            raise Disconnected(Cause.FULL, f"your address has opened {opened} rooms already")
        counts = Counter(each.room_host for each in self._rooms.values())
        room_host = min(
            self._room_hosts,
            key=lambda room_host: room_host.load + _LOAD_OF_A_NEW_ROOM * counts[room_host],
        )
        return _Placement(id, room_host, opener)

    def advance(self, now: float) -> None:
        self._now = self._guard.now = now
        for room_host in self._room_hosts:
            room_host.advance(now)
            for id, final_packet in room_host.take_ended().items():
                self._listener.resets.remember(id, final_packet)
                placement = self._by_connection.pop(id)
                placement.connections -= 1
                if not placement.connections:
                    del self._rooms[placement.id]
        if not self._closing:
            self._listener.poll(now)

    def poll_datagrams(self) -> Datagrams:
        datagrams = self._refused.poll(self._now) + self._listener.replies
        self._listener.replies.clear()
        for room_host in self._room_hosts:
            datagrams += room_host.poll_datagrams()
        return datagrams

    def close(self, reason: str) -> None:
        if not self._closing:
            self._closing = True
            for room_host in self._room_hosts:
                room_host.close(reason)

    def give_up(self, now: float) -> None:
        for room_host in self._room_hosts:
            room_host.give_up(now)
