"""The front of every server: datagrams and the time go in, and datagrams come out.

An endpoint does each handshake, and checks each password, ban and ticket. Its `Placement` then puts
the client in a room. From then on the endpoint passes that connection's datagrams, by their id and
unopened, to the `RoomHost` that runs the room: a `RoomSet` in this process, or a worker. It does
no I/O, so real sockets and the simulator both drive it.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, cast

from tickwire.game.error_guard import ErrorGuard
from tickwire.game.game import Game, schema_of
from tickwire.server.admission import Admission
from tickwire.server.connection_table import ConnectionTable, by_owner
from tickwire.server.overview import KickUnconfirmed, MaybeFuture, NoSuchPlayer, Overview, T
from tickwire.server.placement import Placement, SingleRoom
from tickwire.server.room import TickTime, traffic_of
from tickwire.server.room_context import RoomContext
from tickwire.server.room_host import RoomHost
from tickwire.server.room_set import RoomSet
from tickwire.server.server_stats import Attendee, ServerStats, total
from tickwire.transport.closing import Disconnected
from tickwire.transport.datagram_sockets import Batches, Datagrams
from tickwire.transport.listener import IncomingClient, Listener
from tickwire.transport.ticket_signing import TicketVerifier

_IDLE_INTERVAL = 0.02
"""How often an endpoint wakes when none of its rooms is in this process."""
_REFUSAL_INTERVAL = 0.05
_MOST_POSTPONED = 4096


class Endpoint:
    """Admits clients, and routes their datagrams to the rooms that its `placement` chooses."""

    def __init__(
        self,
        game: type[Game],
        context: RoomContext,
        placement: Placement,
        secret: bytes,
        password: str | None = None,
    ) -> None:
        self.placement, self._hosts = placement, placement.hosts
        is_local = len(self._hosts) == 1 and isinstance(self._hosts[0], RoomSet)
        self._only_room_set = cast(RoomSet, self._hosts[0]) if is_local else None
        self._timeout = timeout = game.connection_timeout
        self._listener = Listener(context.entropy, secret, password, timeout, self._is_in_use)
        self.key = self._listener.key
        self._guard = ErrorGuard(context.on_error)
        self._admission = Admission(schema_of(game), placement.place, context.bans, self._guard)
        self._host_of: dict[int, RoomHost] = {}
        """By connection id."""
        self.attendees: dict[int, Attendee] = {}
        """By connection id, the clients that have come with tickets, the latest last."""
        self._unseated = ConnectionTable(game, context.cookies)
        """The clients that have been refused or redirected, until they have heard so."""
        self._now = self._unseated_due = context.clock()
        self._postponed: Datagrams = []
        """Handshakes that came while no game code could run."""

    @property
    def wake_at(self) -> float:
        """When `advance` next has something to do."""
        soonest = min([host.wake_at for host in self._hosts])
        soonest = self._now + _IDLE_INTERVAL if soonest == math.inf else soonest
        return min(soonest, self._unseated_due) if self._unseated.by_id else soonest

    @property
    def clients(self) -> int:
        return len(self._host_of)

    @property
    def seated(self) -> set[Any]:
        """The addresses of the clients that are in rooms."""
        waiting = {client.address for client, _ in self._admission.waiting.values()}
        return waiting.union(*(host.seated for host in self._hosts))

    @property
    def closed(self) -> bool:
        return not self.placement.is_open and all(host.closed for host in self._hosts)

    @property
    def has_async_work(self) -> bool:
        """Whether a room in this process is closing, and is waiting for its game's coroutines."""
        return bool(self._only_room_set and self._only_room_set.has_async_work)

    @property
    def stats(self) -> ServerStats:
        """May be read on any thread."""
        own = replace(
            traffic_of(self._unseated),
            junk=self._unseated.junk + self._listener.junk,
            handshakes=self._listener.exchanges,
            handshakes_throttled=self._listener.throttled,
            refusals=dict(self._admission.refusals),
        )
        return total([own, *(host.stats for host in self._hosts)])

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes = b"") -> None:
        verifier.one_match = isinstance(self.placement, SingleRoom)
        self._admission.verifier, self._listener.ping_secret = verifier, ping_secret

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        """Each is paired with the address that it came from."""
        self.handle_batches([(datagrams, now)])

    def handle_batches(self, batches: Batches) -> None:
        """As `handle_datagrams`, for one or more groups that arrived at different times."""
        self._guard.now, postponed, self._postponed = batches[-1][1], self._postponed, []
        if postponed:
            self._shake_hands(postponed, batches[0][1])
        if self._only_room_set:
            batches = self._only_room_set.handle_batches(batches)
        for datagrams, now in batches:
            for host, theirs in by_owner(datagrams, self._host_of).items():
                if host:
                    host.handle_datagrams(theirs, now)
                elif theirs:
                    self._shake_hands(self._handle_unseated(theirs, now), now)

    def _handle_unseated(self, datagrams: Datagrams, now: float) -> Datagrams:
        """Returns those that are for no connection, which are counted here."""
        others = self._unseated.handle(datagrams, now)
        for datagram, _ in others:
            self._unseated.count_received(datagram)
        return others

    def keep_alive(self, datagrams: Datagrams, now: float) -> None:
        """Call this in place of `handle_datagrams` and `advance` while no game code may run.

        Connections take in what has come, and send their acks, resends and keep-alives. Handshakes
        wait, because admitting a player runs game code.
        """
        batches = by_owner(datagrams, self._host_of)
        self._postponed += self._handle_unseated(batches[None], now)
        del self._postponed[:-_MOST_POSTPONED]
        for host in self._hosts:
            host.keep_alive(batches.get(host, []), now)

    def _shake_hands(self, datagrams: Datagrams, now: float) -> None:
        for datagram, address in datagrams if self.placement.is_open else ():
            if client := self._listener.handle_packet(datagram, address, now):
                self._route(client, self._admission.admit(client), now)

    def _route(self, client: IncomingClient, host: RoomHost | None, now: float) -> None:
        """Pass the client's datagrams to its host from now on; or with none, see it off."""
        if host:
            self._host_of[client.connection.id] = host
            if ticket := client.ticket:
                attendee = Attendee(ticket.account.id, client.room, ticket.match)
                self.attendees[client.connection.id] = attendee
        elif client.connection.id not in self._admission.waiting:
            if not self._unseated.by_id:
                self._unseated_due = now
            self._unseated.add(client, None)

    def _is_in_use(self, id: int) -> bool:
        return id in self._host_of or id in self._unseated.by_id or id in self._admission.waiting

    def advance(self, now: float) -> None:
        """Run the ticks that are due, and queue what there is to send."""
        self._now = now
        for client, host in self._admission.admit_waiting(now, self._timeout):
            self._route(client, host, now)
        self.placement.advance(now)
        for host in self._hosts:
            while host.refused:
                client, why = host.refused.pop(0)
                del self._host_of[client.connection.id]
                self.attendees.pop(client.connection.id, None)
                client.renew(now, self._timeout)
                again = self.placement.may_place_again(client, why)
                self._route(client, self._admission.take_back(client, why, tries_again=again), now)
            while host.ended:
                id, final_packet = host.ended.popitem()
                self._host_of.pop(id, None)
                self.attendees.pop(id, None)
                self._listener.resets.remember(id, final_packet)
        if self._unseated.by_id and now >= self._unseated_due:
            self._unseated_due = now + _REFUSAL_INTERVAL
            self._unseated.poll(now)
        if self.placement.is_open:
            self._listener.poll(now)

    def poll_datagrams(self) -> Datagrams:
        self._unseated.datagrams += self._listener.replies
        self._listener.replies.clear()
        datagrams = self._unseated.take_datagrams()
        for host in self._hosts:
            datagrams += host.poll_datagrams()
        return datagrams

    def take_tick_times(self) -> list[TickTime]:
        """Call this after each `advance`, as soon as its datagrams have been sent."""
        return [each for host in self._hosts for each in host.take_tick_times()]

    def overview(self, room: str) -> MaybeFuture[Overview]:
        """A summary of every room, with the details of one."""

        def merge(answers: list[Future[Overview]]) -> Overview:
            parts = [answer.result() for answer in answers]
            rooms = {key: summary for part in parts for key, summary in part.rooms.items()}
            return Overview(rooms, room, next((p.details for p in parts if p.details), None))

        return _gather([host.overview(room) for host in self._hosts], merge)

    def kick(self, handle: str, reason: str) -> MaybeFuture[None]:
        """Kick the player that the dashboard's `handle` names. Each host with rooms is asked."""

        def conclude(kicks: list[Future[None]]) -> None:
            errors = [type(kick.exception()) for kick in kicks]
            if type(None) not in errors:  # The player has left only if every worker says so.
                doubts = [each for each in (KickUnconfirmed, TimeoutError) if each in errors]
                raise doubts[0] if doubts else NoSuchPlayer

        return _gather([h.kick(handle, reason) for h in self._hosts if h.room_ids], conclude)

    def disconnect(self, connection_id: int, why: Disconnected) -> None:
        """Take a client's seat away and tell it why, unless it has gone already."""
        if host := self._host_of.get(connection_id):
            host.disconnect(connection_id, why)

    def close(self, reason: str) -> None:
        """Stop the games and tell the clients. Go on calling `advance` until `closed`."""
        self.placement.close(reason)

    def give_up(self, now: float) -> None:
        """After `close`, drop what is still queued for each client, and send only the reason."""
        for host in self._hosts:
            host.give_up(now)


def _gather(
    answers: list[MaybeFuture[T]], combine: Callable[[list[Future[T]]], T]
) -> MaybeFuture[T]:
    """Combine the answers of workers when all have come. Rooms in this process answer at once."""
    futures = [answer for answer in answers if isinstance(answer, Future)]
    if not futures:
        return answers[0] if answers else combine([])
    whole: Future[T] = Future()

    def finish(_: object) -> None:
        if all(future.done() for future in futures) and not whole.done():
            try:
                whole.set_result(combine(futures))
            except Exception as error:
                whole.set_exception(error)

    for future in futures:
        future.add_done_callback(finish)
    return whole
