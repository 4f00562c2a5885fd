"""Servers on the simulator's network."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

from tickwire.game.game import Game
from tickwire.net.room_opener import RoomOpener
from tickwire.replication.migration_snapshot import JoinTerms, MigrationSnapshot
from tickwire.server.endpoint import Endpoint
from tickwire.server.migration.migrating_host import HostMigration
from tickwire.server.named_rooms import MOST_ROOMS, NamedRooms
from tickwire.server.placement import SingleRoom
from tickwire.server.room import open_room
from tickwire.server.room_context import RoomContext
from tickwire.server.room_set import RoomSet
from tickwire.server.saving.autosave import SaveStorage
from tickwire.testing.network import SERVER, VirtualSocket
from tickwire.transport.datagram_sockets import DatagramSocket

_NAP = 0.004
"""How soon a server tries again when what is due cannot be done, as when a zone is paused."""


class SimulatedServer(Endpoint):
    """An endpoint with one room, built as `tw.Server` and `tw.host` build theirs."""

    def __init__(
        self,
        game: Game,
        context: RoomContext,
        secret: bytes,
        password: str | None = None,
        record: BinaryIO | None = None,
        inherited: MigrationSnapshot | None = None,
        save: SaveStorage | None = None,
    ) -> None:
        self.context, self.game_class = context, type(game)
        start = inherited or JoinTerms(has_password=bool(password))
        self.migration = (
            HostMigration(game, context, start, record, save=save) if game.host_migration else None
        )
        self.room = (
            self.migration.room if self.migration else open_room(context, game, record, save)
        )
        super().__init__(type(game), context, SingleRoom(context, self.room), secret, password)

    @property
    def games(self) -> dict[str, Game]:
        return {"": self.room.game}

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        prepare(self.room.game)


class SimulatedRoomServer(Endpoint):
    """An endpoint with many rooms, built as `tw.RoomServer` builds its own."""

    def __init__(
        self, opener: RoomOpener, context: RoomContext, secret: bytes, password: str | None = None
    ) -> None:
        self.opener, self._rooms = opener, RoomSet(context, opener.open_room)
        self.context, self.game_class = context, opener.game
        limits = opener.game.max_players, MOST_ROOMS
        placement = NamedRooms([self._rooms], context, *limits, records=False)
        super().__init__(opener.game, context, placement, secret, password)

    @property
    def games(self) -> dict[str, Game]:
        """By the name of its room, or the id of its match."""
        return {id.name: room.game for id, room in self._rooms.rooms.items()}

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        self.opener.prepare = prepare


class ServerProcess:
    """Runs an endpoint on a socket, whenever a datagram arrives or the endpoint has work to do.

    It runs while its machine's frames are frozen, as a host's server thread does.
    """

    def __init__(
        self, endpoint: Endpoint, socket: VirtualSocket, wrapper: DatagramSocket | None = None
    ) -> None:
        """`wrapper` stands in front of the socket, and is what the server reads."""
        self.endpoint, self.socket = endpoint, socket
        self.stalled_until = 0.0
        self.busy = 0.0
        """The time that it has taken, by the network's `stopwatch`."""
        self.was_killed = False
        self.before_advance: Callable[[], None] | None = None
        self.on_stop: Callable[[], object] | None = None
        self._network, self._reader = socket.machine.network, wrapper or socket
        self._wakes_at, self.is_running = math.inf, True
        socket.on_arrival = self._run
        self._wake(endpoint.wake_at)

    def stall(self, until: float) -> None:
        """Datagrams wait for it until then."""
        self.stalled_until = until
        self._wake(self.endpoint.wake_at)

    def stop(self) -> None:
        was_running, self.is_running = self.is_running, False
        self.socket.free()
        if was_running and self.on_stop:
            self.on_stop()

    def kill(self) -> None:
        """End it with no word to anyone. Its games run no more, not even `on_stop`."""
        self.was_killed = True
        self.stop()

    def _wake(self, time: float) -> None:
        if (time := max(time, self.stalled_until)) < self._wakes_at:
            self._wakes_at = time
            self._network.schedule(time, SERVER, partial(self._on_timer, time))

    def _on_timer(self, time: float) -> None:
        if time == self._wakes_at:
            self._wakes_at = math.inf
            self._run(advances=True)

    def _run(self, *, advances: bool = False) -> None:
        network, endpoint, now = self._network, self.endpoint, self._network.now
        if not self.is_running or self.socket.machine.has_crashed:
            return
        if now < self.stalled_until:
            self._wake(now)
            return
        arrived, began = self._reader.receive(), network.stopwatch()
        if arrived:
            endpoint.handle_datagrams(arrived, now)
        elif not advances:
            return
        if advances:
            if self.before_advance:
                self.before_advance()
            endpoint.advance(now)
        self.busy += network.stopwatch() - began
        self.socket.send(endpoint.poll_datagrams())
        if advances and endpoint.closed:
            self.stop()
        due = endpoint.wake_at
        self._wake(now + _NAP if advances and due <= now else due)
