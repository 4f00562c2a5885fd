"""`tw.RoomServer`: many matches behind one port."""

import errno
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from tickwire.cluster.worker_process import WorkerProcess
from tickwire.game.game import Game, schema_of
from tickwire.net.address import DEFAULT_PORT
from tickwire.net.listening import UDP, CannotListen, listen
from tickwire.net.room_opener import RoomOpener
from tickwire.net.server_loop import ServerLoop
from tickwire.net.server_options import ServerOptions
from tickwire.server.named_rooms import MOST_ROOMS, NamedRooms
from tickwire.server.room_context import RoomContext
from tickwire.server.room_host import RoomHost
from tickwire.server.room_set import RoomSet

ROOMS_A_PROCESS = 128
MOST_WORKERS = 256
_PORT_PATIENCE, _PORT_RETRY = 3.0, 0.05


def _wait_for_port(port: int, public: bool) -> None:
    """The workers of a server that was killed hold its port while they tell their players."""
    deadline = time.monotonic() + _PORT_PATIENCE
    while time.monotonic() < deadline:
        try:
            for sock in listen(port, public, UDP)[0]:
                sock.close()
            return
        except CannotListen as error:
            if error.errno != errno.EADDRINUSE:
                raise
        time.sleep(_PORT_RETRY)


class RoomServer(ServerLoop):
    """Serves many matches behind one port. Each is a room, with a new instance of `game`.

    A room is opened for the first player who asks for it, and closed after the last. With
    `workers`, that many processes run the rooms. The other options are those of `Server`.
    """

    def __init__(
        self,
        game: type[Game],
        port: int = DEFAULT_PORT,
        *,
        workers: int = 0,
        max_rooms: int | None = None,
        **options: Unpack[ServerOptions],
    ) -> None:
        if schema_of(game) and not isinstance(game, type):
            raise TypeError("each room is a new game, so give its class, and not an instance")
        if not 0 <= workers <= MOST_WORKERS:
            raise ValueError(f"workers must be from 0 to {MOST_WORKERS}, not {workers}")
        if max_rooms is not None and not 1 <= max_rooms <= MOST_ROOMS:
            raise ValueError(f"max_rooms must be from 1 to {MOST_ROOMS:,}, not {max_rooms}")
        if workers and getattr(sys.modules[game.__module__], game.__name__, None) is not game:
            raise ValueError(
                f"workers import {game.__name__}, so it must be at the top of a module"
            )
        self._opener = RoomOpener(game, options.get("record"), options.get("save"))
        self._workers = workers
        self._max_rooms = max_rooms or min(ROOMS_A_PROCESS * max(workers, 1), MOST_ROOMS)
        if workers and port:
            _wait_for_port(port, options.get("public", False))
        super().__init__(game, port, options)

    def _make_placement(self, context: RoomContext) -> NamedRooms:
        # Workers send by the server's sockets, unless their datagrams must pass its conditioner.
        sockets = [] if self._conditioner else self._sockets
        given = self._opener, self.game_class.connection_timeout, context, sockets, self._selector
        self._processes = [WorkerProcess(*given) for _ in range(self._workers)]
        hosts: Sequence[RoomHost] = self._processes or [RoomSet(context, self._opener.open_room)]
        self._resources.callback(self._opener.close)
        leaves_files = bool(self._opener.folder or self._opener.save_folder)
        limits = self.game_class.max_players, self._max_rooms
        return NamedRooms(hosts, context, *limits, records=leaves_files)

    @property
    def max_players(self) -> int:
        return self.game_class.max_players * self._max_rooms

    @property
    def worker_ids(self) -> list[int]:
        """The process ids of the workers that are running."""
        processes = [worker.process for worker in self._processes]
        return [process.pid for process in processes if process and process.pid]

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        self._opener.prepare = prepare
