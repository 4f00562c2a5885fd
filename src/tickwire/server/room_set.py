"""The rooms of one process. Each is made when its first player comes, and closed when empty."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from tickwire.game.game import Game
from tickwire.game.logs import log
from tickwire.replication.backpressure import MemoryLimits
from tickwire.server.ban_list import BanList
from tickwire.server.connection_table import ConnectionTable, RemoteClient
from tickwire.server.overview import STALE_SUMMARY, NoSuchPlayer, OperatorView, Overview
from tickwire.server.room import ServerCore
from tickwire.server.server_stats import ServerStats
from tickwire.transport import packets
from tickwire.transport.closing import Cause
from tickwire.transport.cookies import Cookies
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.handshake import KEY_BYTES, Entropy
from tickwire.transport.listener import IncomingClient

_MEANS = ("rtt", "loss_in", "loss_out")
_LEVELS = ("players", "dropped", "bots", "rooms", *_MEANS)
_LOAD_SECONDS = 1.0
_REFUSAL_INTERVAL = 0.05
NO_STATS = ServerStats(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.0, 0.0, 0.0, {}, {}, 0)


class RoomId(NamedTuple):
    name: str
    is_match: bool
    """Whether the matchmaker made it. Nobody can come to such a room by giving its name."""

    @property
    def key(self) -> str:
        return f"{'match' if self.is_match else 'room'} {self.name}"


def total(live: Sequence[ServerStats], ended: Sequence[ServerStats] = ()) -> ServerStats:
    """What has `ended` adds only to the counts."""
    sums: dict[str, Any] = {}
    for name in [each.name for each in fields(ServerStats)]:
        values = [getattr(each, name) for each in (live if name in _LEVELS else (*live, *ended))]
        if name in _MEANS:
            weighted = [value * each.players for value, each in zip(values, live, strict=True)]
            sums[name] = sum(weighted) / max(sum(each.players for each in live), 1)
        elif name in ("refusals", "violations"):
            sums[name] = dict(sum(map(Counter, values), Counter()))
        else:
            sums[name] = sum(values)
    return ServerStats(**sums)


class RefusedConnections:
    """Connections that have been refused, until they have heard why."""

    def __init__(self, entropy: Entropy) -> None:
        self.peers = ConnectionTable(1, Cookies(entropy(KEY_BYTES)))
        self._polled_at = -math.inf

    @property
    def wake_at(self) -> float:
        return self._polled_at + _REFUSAL_INTERVAL if self.peers.by_id else math.inf

    def keep(self, arrival: IncomingClient) -> None:
        connection = arrival.connection
        self.peers.by_id[connection.id] = RemoteClient(connection, arrival.address, None, None, 1)

    def poll(self, now: float) -> Datagrams:
        if now >= self.wake_at:
            self._polled_at = now
            self.peers.poll(now)
        return list(self.peers.take_datagrams())


@dataclass(eq=False)
class Room:
    id: RoomId
    core: ServerCore[Any]
    due: float = -math.inf
    has_failed: bool = False
    connections: set[int] = field(default_factory=set)


class RoomSet:
    _NOUN = "room"

    def __init__(
        self, game: type[Game], clock: Callable[[], float], entropy: Entropy, bans: BanList
    ) -> None:
        self.prepare: Callable[[Any], None] | None = None
        self.load = 0.0
        """The share of the last second that its rooms took."""
        self._game, self._clock, self._entropy, self._bans = game, clock, entropy, bans
        self._rooms: dict[RoomId, Room] = {}
        self._limits = MemoryLimits()
        self._by_connection: dict[int, Room] = {}
        self._doorstep, self._refused = RefusedConnections(entropy), set[int]()
        self._ended: dict[int, bytes] = {}
        self._outgoing: Datagrams = []
        self._past = NO_STATS
        self._busy, self._load_since = 0.0, clock()

    @property
    def wake_at(self) -> float:
        return min([self._doorstep.wake_at, *(room.due for room in self._rooms.values())])

    @property
    def seated(self) -> set[Any]:
        return {address for room in self._rooms.values() for address in room.core.seated}

    @property
    def closed(self) -> bool:
        return not self._rooms

    @property
    def stats(self) -> ServerStats:
        return total([room.core.stats for room in list(self._rooms.values())], [self._past])

    def overview(self, room: str) -> Overview:
        now, operator_views = self._clock(), self._operator_views()
        live = {key: each for key, each in operator_views.items() if not each.is_stale(now)}
        summaries = {k: live[k].summary() if k in live else STALE_SUMMARY for k in operator_views}
        return Overview(summaries, room, live[room].details() if room in live else None)

    def kick(self, handle: str, reason: str) -> None:
        """Every room is tried, since a player may have crossed into another zone."""
        for operator_view in self._operator_views().values():
            with contextlib.suppress(NoSuchPlayer):
                return operator_view.kick(handle, reason)
        raise NoSuchPlayer

    def _operator_views(self) -> dict[str, OperatorView]:
        """Of the rooms whose games go on. The others are only closing their connections."""
        rooms = [r for r in self._rooms.values() if not (r.has_failed or self._is_done(r))]
        return {room.id.key: room.core.operator_view for room in rooms}

    def expel(self, key: bytes, host: str, notice: str) -> None:
        for room in self._rooms.values():
            room.core.expel(key, host, notice)

    def take_ended(self) -> dict[int, bytes]:
        """The ids of the connections that are no more, each with its final packet, if any."""
        ended, self._ended = self._ended, {}
        return ended

    def admit(self, id: RoomId, arrival: IncomingClient) -> None:
        if (room := self._rooms.get(id) or self._open(id)) is None or room.has_failed:
            arrival.connection.close(Cause.CLOSED, "the room could not be started")
            self._keep_outside(arrival)
        else:
            self._within(self._enter(id, arrival), room.core.admit, arrival)

    def _keep_outside(self, arrival: IncomingClient) -> None:
        self._doorstep.keep(arrival)
        self._refused.add(arrival.connection.id)

    def _enter(self, id: RoomId, arrival: IncomingClient) -> Room:
        room = self._by_connection[arrival.connection.id] = self._rooms[id]
        room.connections.add(arrival.connection.id)
        return room

    def _open(self, id: RoomId) -> Room | None:
        try:
            game = self._game()
            game.room_name = id.name
            if self.prepare:
                self.prepare(game)
            secret = self._entropy(KEY_BYTES)  # never shown: the handshake is over
            core = ServerCore(game, self._clock, self._entropy, secret, self._bans)
            core.share_limits(self._limits)
        except (Exception, SystemExit):
            log.exception("room '%s' could not be started", id.name)
            return None
        log.info("room '%s' has opened", id.name)
        return self._rooms.setdefault(id, Room(id, core))

    def _within(self, room: Room, function: Callable[..., None], *arguments: Any) -> None:
        """A room goes on after an error in its game. This is for what even that does not catch."""
        try:
            function(*arguments)
        except (Exception, SystemExit):
            log.exception("room '%s' has failed", room.id.name)
            room.has_failed = True
            room.core.fail("the room has failed", self._clock())
        room.due = room.core.wake_at

    def _by_room(self, datagrams: Datagrams) -> defaultdict[Room | None, Datagrams]:
        batches: defaultdict[Room | None, Datagrams] = defaultdict(list)
        for each in datagrams:
            batches[self._by_connection.get(packets.connection_id(each[0]) or 0)].append(each)
        return batches

    def keep_alive(self, datagrams: Datagrams, now: float) -> None:
        batches = self._by_room(datagrams)
        self._doorstep.peers.handle(batches[None], now)
        for room in self._rooms.values():
            self._within(room, room.core.keep_alive, batches[room], now)
            self._outgoing += room.core.poll_datagrams()

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None:
        began = self._clock()
        for room, batch in self._by_room(datagrams).items():
            if room:
                self._within(room, room.core.handle_datagrams, batch, now)
            else:
                self._doorstep.peers.handle(batch, now)
        self._busy += self._clock() - began

    def advance(self, now: float) -> None:
        for room in [room for room in self._rooms.values() if room.due <= now]:
            self._run(room)
            self._outgoing += room.core.poll_datagrams()
            if len(room.connections) != room.core.clients or not room.connections:
                self._tidy(room)
        self._outgoing += self._doorstep.poll(now)
        told = self._refused - self._doorstep.peers.by_id.keys()
        self._ended.update(dict.fromkeys(told, b""))
        self._refused -= told
        self._busy += self._clock() - now
        if (elapsed := now - self._load_since) > _LOAD_SECONDS:
            self.load, self._busy, self._load_since = self._busy / elapsed, 0.0, now

    def _run(self, room: Room) -> None:
        self._within(room, room.core.advance, self._clock())

    def _is_done(self, room: Room) -> bool:
        return room.core.closed or not room.core.occupancy().players

    def _tidy(self, room: Room) -> None:
        core = room.core
        for id in [id for id in room.connections if not core.is_in_use(id)]:
            room.connections.remove(id)
            del self._by_connection[id]
            self._ended[id] = core.take_final_packet(id)
        if not room.connections and self._is_done(room):
            self._within(room, core.close, "the room is empty")
            core.share_limits(MemoryLimits())
            del self._rooms[room.id]
            self._past = total([], [self._past, core.stats])
            log.info("%s '%s' has closed", self._NOUN, room.id.name)

    def poll_datagrams(self) -> Datagrams:
        datagrams, self._outgoing = self._outgoing, []
        return datagrams

    def close(self, reason: str) -> None:
        for room in self._rooms.values():
            self._within(room, room.core.close, reason)

    def give_up(self, now: float) -> None:
        for room in self._rooms.values():
            room.core.give_up(now)
            self._outgoing += room.core.poll_datagrams()
