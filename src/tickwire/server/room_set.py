"""The rooms of one process."""

import contextlib
import math
from collections.abc import Callable, Collection
from typing import Any

from tickwire.codec.buffers import naturals
from tickwire.game.events import Refused
from tickwire.game.game import count_humans
from tickwire.game.logs import log
from tickwire.replication.backpressure import MemoryLimits
from tickwire.replication.messages import MessageType
from tickwire.server.connection_table import by_owner
from tickwire.server.overview import STALE_SUMMARY, NoSuchPlayer, OperatorView, Overview
from tickwire.server.room import Room, TickTime
from tickwire.server.room_context import RoomContext
from tickwire.server.room_host import NO_SPEC, RoomId, RoomSpec, RoomStatus, note_status
from tickwire.server.server_stats import ServerStats, total
from tickwire.transport.channels import Delivery
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.datagram_sockets import Batches, Datagrams
from tickwire.transport.listener import IncomingClient
from tickwire.transport.room_requests import RoomIntent

_LOAD_SECONDS = 1.0
_EARLY = 1e-6
"""A room is asked to advance this long before it is due, in case of a rounding error."""
_MOST_WAITING = 1024
ROOM_HAS_CLOSED = "the room has closed"

OpenRoom = Callable[[RoomContext, RoomId, RoomSpec], Room]


class RoomSet:
    """Routes datagrams to the rooms of one process, and advances each when it is due.

    It is a `RoomHost`. Rooms are either added to it, or opened by `open_room` for their first
    players and closed after their last. If the engine fails in one room, only that room
    ends, unless it is a server's one game.
    """

    def __init__(self, context: RoomContext, open_room: OpenRoom | None = None) -> None:
        self.load = 0.0
        self.ended: dict[int, bytes] = {}
        self.refused: list[tuple[IncomingClient, Disconnected]] = []
        self.statuses: dict[RoomId, RoomStatus] = {}
        self._reported: dict[RoomId, tuple[Any, ...]] = {}
        """What each room's last status was made from."""
        self._waiting: dict[RoomId, list[IncomingClient]] = {}
        """The clients that are left unanswered while their room starts, or finishes closing."""
        self._context, self._open_room = context, open_room
        self.rooms: dict[RoomId, Room] = {}
        self._due: dict[RoomId, float] = {}
        """Each room's `wake_at`, as of the last time that the room did anything."""
        self._by_connection: dict[int, RoomId] = {}
        self._limits = MemoryLimits()
        self._outgoing: Datagrams = []
        self._tick_times: list[TickTime] = []
        """The times of the ticks in the last `advance`. A simulation never takes them."""
        self._past = ServerStats()
        """The counts of the rooms that have closed."""
        self._busy = 0.0
        self._load_since = self._polled_at = context.clock()

    @property
    def room_ids(self) -> Collection[RoomId]:
        return self.rooms.keys()

    @property
    def clients(self) -> int:
        return len(self._by_connection) + sum(map(len, self._waiting.values()))

    @property
    def wake_at(self) -> float:
        return min(self._due.values(), default=math.inf)

    @property
    def seated(self) -> set[Any]:
        tables = [room.connections for room in self.rooms.values()]
        waiting = {client.address for clients in self._waiting.values() for client in clients}
        return {client.address for table in tables for client in table.by_id.values()} | waiting

    @property
    def closed(self) -> bool:
        return not self.rooms

    @property
    def linger_until(self) -> float:
        return max((room.lifecycle.linger_until for room in self.rooms.values()), default=-math.inf)

    @property
    def has_async_work(self) -> bool:
        return any(room.lifecycle.is_waiting_to_stop for room in self.rooms.values())

    @property
    def stats(self) -> ServerStats:
        return total([room.stats for room in list(self.rooms.values())], [self._past])

    def add(self, id: RoomId, room: Room) -> None:
        room.use_limits(self._limits)
        self.rooms[id], self._due[id] = room, room.wake_at

    def admit(self, id: RoomId, client: IncomingClient, spec: RoomSpec = NO_SPEC) -> None:
        try:
            if spec.only_waits and not (id in self.rooms and self.rooms[id].lifecycle.is_closing):
                raise Disconnected(Cause.ROOM, ROOM_HAS_CLOSED)
            if id not in self.rooms:
                self._open(id, spec)
            self._seat_or_keep(id, client)
        finally:
            self._report(id, handled=1)

    def _open(self, id: RoomId, spec: RoomSpec) -> None:
        if self._open_room is None:
            raise _failure_to_start(None)
        try:
            self.add(id, self._open_room(self._context, id, spec))
        except (Exception, SystemExit) as error:
            if not isinstance(error, Refused):
                log.exception("%s '%s' could not be started", *id)
                if self._context.on_error and isinstance(error, Exception):
                    self._context.on_error(error)
            raise _failure_to_start(error) from None
        log.info("%s '%s' has opened", *id)

    def _seat_or_keep(self, id: RoomId, client: IncomingClient) -> None:
        room = self.rooms[id]
        if not room.lifecycle.has_failed and self._must_wait(room, client):
            if len(self._waiting.setdefault(id, [])) >= _MOST_WAITING:
                raise Disconnected(Cause.FULL, "too many players are waiting for the game to start")
            self._waiting[id].append(client)
            return
        if not room.lifecycle.has_failed:
            self._run(id, room.admit, client, reraise=Disconnected)
        if room.lifecycle.has_failed:
            raise _failure_to_start(room.lifecycle.start_error)
        self._by_connection[client.connection.id] = id
        if client.request.room_request.intent in (RoomIntent.CREATE, RoomIntent.FIND):
            name = naturals(MessageType.ROOM_NAME) + id.name.encode()
            client.connection.send(name, Delivery.ORDERED)

    def _must_wait(self, room: Room, client: IncomingClient) -> bool:
        """A client that will take any room can be sent to another only while it is unanswered. So
        it waits for the `on_join` of those before it, which may lock this one.
        """
        lifecycle = room.lifecycle
        if lifecycle.is_starting or (lifecycle.is_closing and self._open_room):
            return True
        is_finding = client.request.room_request.intent is RoomIntent.FIND
        return is_finding and room.authority.seats.has_newcomer

    def _serve_waiting(self, id: RoomId, room: Room) -> None:
        """Those who waited for a room that has closed are refused, and so are placed anew."""
        for client in self._waiting.pop(id):
            client.renew(self._context.clock(), room.game.connection_timeout)
            try:
                if room.lifecycle.is_ending and not room.lifecycle.has_failed:
                    raise Disconnected(Cause.ROOM if id.kind else Cause.CLOSED, ROOM_HAS_CLOSED)
                self._seat_or_keep(id, client)
            except Disconnected as why:
                self.refused.append((client, why))

    def _report(self, id: RoomId, handled: int = 0) -> None:
        """Give a room's status if it has changed. This runs after each tick, so it is quick."""
        room = self.rooms.get(id)
        if room is None or (listing := room.authority.room) is None:
            if self._reported.pop(id, None) or (handled and self._open_room):
                note_status(self.statuses, id, RoomStatus(handled=handled))
            return
        seats, details = room.authority.seats, listing.details.snapshot
        is_closing = room.lifecycle.is_closing
        is_hidden = bool(listing.hidden or is_closing)
        coming = len(seats.joining), len(self._waiting.get(id, ()))
        shown = room.game.max_players, bool(listing.locked), is_hidden, details
        state = seats.sessions, seats.bots, coming, shown, is_closing
        if handled or state != self._reported.get(id):
            self._reported[id] = state
            status = RoomStatus(seats.count + coming[1], *shown, True, handled, is_closing)
            note_status(self.statuses, id, status)

    def _run(self, id: RoomId, method: Callable[..., Any], *given: Any, reraise: Any = ()) -> Any:
        """Call a room's method, and take what it sends. An uncaught error ends that room."""
        room, result = self.rooms[id], None
        try:
            result = method(*given)
        except (Exception, SystemExit) as error:
            if not id.kind or isinstance(error, reraise):
                raise
            log.exception("%s '%s' has failed", *id)
            room.lifecycle.fail()
        self._due[id] = room.wake_at
        self._outgoing += room.connections.take_datagrams()
        return result

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        self.handle_batches([(datagrams, now)])

    def handle_batches(self, batches: Batches) -> Batches:
        """Returns the datagrams that are for none of its rooms."""
        began = self._context.clock()
        by_room: dict[RoomId | None, Batches] = {}
        if len(self.rooms) == 1:  # Its table can pick out its own, with one lookup for each.
            by_room = dict.fromkeys(self.rooms, batches)
        else:
            for datagrams, now in batches:
                for owner, theirs in by_owner(datagrams, self._by_connection).items():
                    by_room.setdefault(owner, []).append((theirs, now))
        others = by_room.get(None, [])
        for id, theirs_in_turn in by_room.items():
            if id is not None:
                others += (
                    self._run(id, self.rooms[id].connections.handle_batches, theirs_in_turn) or []
                )
        self._busy += self._context.clock() - began
        return others

    def keep_alive(self, datagrams: Datagrams, now: float) -> None:
        self.handle_datagrams(datagrams, now)
        for id, room in self.rooms.items():
            self._run(id, room.connections.poll, now)

    def advance(self, now: float) -> None:
        clock, self._tick_times = self._context.clock, []
        for id in [id for id, due in self._due.items() if due <= now + _EARLY]:
            self._tick_times += self._run(id, self.rooms[id].advance, max(clock(), now)) or []
            self._collect(id, self.rooms[id])
            self._report(id)
        self._context.task_runner.run_idle()
        self._busy += clock() - now
        if (elapsed := now - self._load_since) > _LOAD_SECONDS:
            self.load, self._busy, self._load_since = self._busy / elapsed, 0.0, now

    def _collect(self, id: RoomId, room: Room) -> None:
        """Take the room's closed connections, and remove it if it is done."""
        while room.connections.ended:
            connection_id, final_packet = room.connections.ended.popitem()
            self.ended[connection_id] = final_packet
            self._by_connection.pop(connection_id, None)
        if id in self._waiting and not room.lifecycle.is_starting and not room.lifecycle.is_closing:
            self._serve_waiting(id, room)
        if room.connections.by_id:
            return
        if self._is_deserted(room) and not room.lifecycle.is_starting:
            self._run(id, room.lifecycle.close, "the room is empty")
        if room.lifecycle.has_stopped:
            if id in self._waiting:
                self._serve_waiting(id, room)
            room.use_limits(MemoryLimits())
            del self.rooms[id], self._due[id]
            self._past = total([], [self._past, room.stats])
            if id.kind:
                log.info("%s '%s' has closed", *id)

    def _is_deserted(self, room: Room) -> bool:
        """Whether the room was opened for its players, and they have all left."""
        return self._open_room is not None and not count_humans(room.game)

    def poll_datagrams(self) -> Datagrams:
        datagrams, self._outgoing, self._polled_at = self._outgoing, [], self._context.clock()
        return datagrams

    def take_tick_times(self) -> list[TickTime]:
        """The time that it took to write their datagrams to the sockets is shared among them."""
        times, self._tick_times = self._tick_times, []
        writing = (self._context.clock() - self._polled_at) / max(len(times), 1)
        return [TickTime(took + writing, late) for took, late in times]

    def overview(self, room: str) -> Overview:
        now, views = self._context.clock(), self._operator_views()
        live = {key: view for key, view in views.items() if not (key and view.is_stale(now))}
        summaries = {key: live[key].summary() if key in live else STALE_SUMMARY for key in views}
        return Overview(summaries, room, live[room].details() if room in live else None)

    def kick(self, handle: str, reason: str) -> None:
        """Every room is tried, since a player may have crossed into another zone."""
        for view in self._operator_views().values():
            with contextlib.suppress(NoSuchPlayer):
                return view.kick(handle, reason)
        raise NoSuchPlayer

    def _operator_views(self) -> dict[str, OperatorView]:
        """By key, for the rooms whose games go on. The others are only closing connections."""
        return {
            id.key: room.operator_view
            for id, room in self.rooms.items()
            if not (
                room.lifecycle.is_ending
                or (self._is_deserted(room) and not room.authority.seats.joining)
            )
        }

    def disconnect(self, connection_id: int, why: Disconnected) -> None:
        if (id := self._by_connection.get(connection_id)) is not None:
            client = self.rooms[id].connections.by_id.get(connection_id)
            if client and client.session:
                client.session.dismiss(why)
        for clients in self._waiting.values():
            for waiting in [each for each in clients if each.connection.id == connection_id]:
                clients.remove(waiting)
                self.refused.append((waiting, why))

    def expel(self, key: bytes, host: str, notice: str) -> None:
        """Put out the player with this key at this address, who has been found to be banned."""
        for room in self.rooms.values():
            room.connections.expel(key, host, notice)

    def close(self, reason: str) -> None:
        for id, room in self.rooms.items():
            self._run(id, room.lifecycle.close, reason)

    def give_up(self, now: float) -> None:
        for id, room in self.rooms.items():
            self._run(id, room.lifecycle.give_up, now)


def _failure_to_start(error: BaseException | None) -> Disconnected:
    """An `on_start` that raises `tw.Refused`, as for an option that it lacks, gives its reason."""
    if isinstance(error, Refused):
        return Disconnected(Cause.KICKED, str(error) or "the game has refused this room")
    return Disconnected(Cause.CLOSED, "the room could not be started")
