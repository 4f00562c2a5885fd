"""The rooms of one process."""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tickwire.game.game import count_humans
from tickwire.game.logs import log
from tickwire.replication.backpressure import MemoryLimits
from tickwire.server.connection_table import by_owner
from tickwire.server.overview import STALE_SUMMARY, NoSuchPlayer, OperatorView, Overview
from tickwire.server.room import Room, RoomContext, TickTime
from tickwire.server.room_host import RoomId
from tickwire.server.server_stats import ServerStats, total
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.listener import IncomingClient

_LOAD_SECONDS = 1.0
_EARLY = 1e-6
"""A room is asked to advance this long before it is due, in case of a rounding error."""


@dataclass(eq=False)
class _RunningRoom:
    """A room, with what its `RoomSet` knows of it."""

    id: RoomId
    room: Room
    closes_when_empty: bool
    due: float


class RoomSet:
    """Routes datagrams to the rooms of one process, and advances each when it is due.

    It is a `RoomHost`. Rooms are either added to it, or opened by `open_room` for their first
    players and closed after their last. If the engine fails in one room, only that room
    ends, unless it is a server's one game.
    """

    def __init__(
        self, context: RoomContext, open_room: Callable[[RoomContext, RoomId], Room] | None = None
    ) -> None:
        self.load = 0.0
        self._context, self._open_room = context, open_room
        self._rooms: dict[RoomId, _RunningRoom] = {}
        self._by_connection: dict[int, _RunningRoom] = {}
        self._limits = MemoryLimits()
        self._ended: dict[int, bytes] = {}
        self._outgoing: Datagrams = []
        self._tick_times: list[TickTime] = []
        """The times of the ticks in the last `advance`. A simulation never takes them."""
        self._past = ServerStats()
        """The counts of the rooms that have closed."""
        self._busy = 0.0
        self._load_since = self._polled_at = context.clock()

    @property
    def room_ids(self) -> Collection[RoomId]:
        return self._rooms.keys()

    @property
    def clients(self) -> int:
        return len(self._by_connection)

    @property
    def wake_at(self) -> float:
        return min([each.due for each in self._rooms.values()], default=math.inf)

    @property
    def seated(self) -> set[Any]:
        tables = [each.room.connections for each in self._rooms.values()]
        return {client.address for table in tables for client in table.by_id.values()}

    @property
    def closed(self) -> bool:
        return not self._rooms

    @property
    def stats(self) -> ServerStats:
        return total([each.room.stats for each in list(self._rooms.values())], [self._past])

    def add(self, id: RoomId, room: Room, *, closes_when_empty: bool = False) -> None:
        room.use_limits(self._limits)
        self._rooms[id] = _RunningRoom(id, room, closes_when_empty, room.wake_at)

    def admit(self, id: RoomId, client: IncomingClient) -> None:
        if id not in self._rooms and self._open_room:
            try:
                self.add(id, self._open_room(self._context, id), closes_when_empty=True)
                log.info("%s '%s' has opened", *id)
            except (Exception, SystemExit):
                log.exception("%s '%s' could not be started", *id)
        if (running := self._rooms.get(id)) and not running.room.has_failed:
            self._run(running, running.room.admit, client, reraise=Disconnected)
        if not running or running.room.has_failed:
            raise Disconnected(Cause.CLOSED, "the room could not be started")
        self._by_connection[client.connection.id] = running

    def _run(
        self, running: _RunningRoom, method: Callable[..., Any], *arguments: Any, reraise: Any = ()
    ) -> Any:
        """Call a room's method. An error that its `ErrorGuard` did not catch ends that room."""
        room, result = running.room, None
        try:
            result = method(*arguments)
        except (Exception, SystemExit) as error:
            if not running.id.kind or isinstance(error, reraise):
                raise
            log.exception("%s '%s' has failed", *running.id)
            room.fail()
        running.due = room.wake_at
        return result

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        began = self._context.clock()
        for running, batch in by_owner(datagrams, self._by_connection).items():
            if running:
                self._run(running, running.room.connections.handle, batch, now)
                self._outgoing += running.room.connections.take_datagrams()
        self._busy += self._context.clock() - began

    def keep_alive(self, datagrams: Datagrams, now: float) -> None:
        self.handle_datagrams(datagrams, now)
        for running in self._rooms.values():
            self._run(running, running.room.connections.poll, now)
            self._outgoing += running.room.connections.take_datagrams()

    def advance(self, now: float) -> None:
        clock, self._tick_times = self._context.clock, []
        for running in [each for each in self._rooms.values() if each.due <= now + _EARLY]:
            self._tick_times += self._run(running, running.room.advance, max(clock(), now)) or []
            self._collect(running)
        self._busy += clock() - now
        if (elapsed := now - self._load_since) > _LOAD_SECONDS:
            self.load, self._busy, self._load_since = self._busy / elapsed, 0.0, now

    def _collect(self, running: _RunningRoom) -> None:
        """Take the room's datagrams and its closed connections, and remove it if it is done."""
        room, table = running.room, running.room.connections
        self._outgoing += table.take_datagrams()
        while table.ended:
            id, final_packet = table.ended.popitem()
            self._ended[id] = final_packet
            self._by_connection.pop(id, None)
        if table.by_id:
            return
        if running.closes_when_empty and not count_humans(room.game):
            self._run(running, room.close, "the room is empty")
        if room.is_ending:
            room.use_limits(MemoryLimits())
            del self._rooms[running.id]
            self._past = total([], [self._past, room.stats])
            if running.id.kind:
                log.info("%s '%s' has closed", *running.id)

    def poll_datagrams(self) -> Datagrams:
        datagrams, self._outgoing, self._polled_at = self._outgoing, [], self._context.clock()
        return datagrams

    def take_refused(self) -> list[tuple[IncomingClient, Disconnected]]:
        return []

    def take_ended(self) -> dict[int, bytes]:
        ended, self._ended = self._ended, {}
        return ended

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
            id.key: each.room.operator_view
            for id, each in self._rooms.items()
            if not each.room.is_ending
            and (count_humans(each.room.game) or not each.closes_when_empty)
        }

    def expel(self, key: bytes, host: str, notice: str) -> None:
        """Put out the player with this key at this address, who has been found to be banned."""
        for running in self._rooms.values():
            running.room.connections.expel(key, host, notice)

    def close(self, reason: str) -> None:
        for running in self._rooms.values():
            self._run(running, running.room.close, reason)

    def give_up(self, now: float) -> None:
        for running in self._rooms.values():
            running.room.give_up(now)
            self._outgoing += running.room.connections.take_datagrams()
