"""`tw.RoomServer`: many matches behind one port."""

import contextlib
import errno
import os
import secrets
import sys
import time
from collections.abc import Callable
from typing import Any

from tickwire.cluster.worker_process import WorkerProcess
from tickwire.game.game import Game, schema_of
from tickwire.net.address import DEFAULT_PORT
from tickwire.net.bans import Bans
from tickwire.net.identity import Identity
from tickwire.net.listening import UDP, CannotListen, listen
from tickwire.net.server_loop import ServerLoop
from tickwire.net.web_options import Web
from tickwire.server.endpoint import Endpoint
from tickwire.server.room_set import RoomSet

ROOMS_A_PROCESS = 128
MOST_WORKERS, MOST_ROOMS = 256, 10_000
_BUSY_CLIENTS = 8
_LEAST_SLEEP = 0.001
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
    """A room is a new `game`, made for the first player who names it and closed after the last.

    With `workers`, that many processes run the rooms. The other options are those of `Server`.
    """

    _core: Endpoint

    def __init__(
        self,
        game: type[Game],
        port: int = DEFAULT_PORT,
        *,
        workers: int = 0,
        max_rooms: int | None = None,
        public: bool = False,
        password: str | None = None,
        identity: Identity | None = None,
        address: str | None = None,
        bans: Bans | str | os.PathLike[str] | None = None,
        web: Web | None = None,
        name: str = "",
        lan: bool = True,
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
        self._workers = workers
        if workers:  # This process runs none of the game's code, and may wait for a worker to exit.
            self._lock = contextlib.nullcontext()
        self._max_rooms = max_rooms or min(ROOMS_A_PROCESS * max(workers, 1), MOST_ROOMS)
        if workers and port:
            _wait_for_port(port, public)
        super().__init__(
            game,
            port,
            public=public,
            password=password,
            identity=identity,
            address=address,
            bans=bans,
            web=web,
            name=name,
            lan=lan,
        )

    def _open(self, identity: Identity, password: str | None) -> Endpoint:
        game, bans, entropy = self.game_class, self.bans, secrets.token_bytes
        self._room_hosts: list[RoomSet | WorkerProcess] = [
            WorkerProcess(game, bans, self._sockets, self._selector) for _ in range(self._workers)
        ] or [RoomSet(game, self._clock, entropy, bans)]
        return Endpoint(
            game, entropy, identity.secret, bans, password, self._room_hosts, self._max_rooms
        )

    @property
    def max_players(self) -> int:
        return self.game_class.max_players * self._max_rooms

    @property
    def worker_ids(self) -> list[int]:
        """Of the processes that are running."""
        processes = [
            room_host.process
            for room_host in self._room_hosts
            if isinstance(room_host, WorkerProcess)
        ]
        return [process.pid for process in processes if process and process.pid]

    @property
    def draining(self) -> bool:
        return self._core.draining

    def drain(self) -> None:
        """Open no new rooms, and close after the last. Safe wherever `stop` is."""
        self._core.draining = True

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        for room_host in self._room_hosts:
            room_host.prepare = prepare

    def _advance(self) -> None:
        super()._advance()
        if self.draining and self._is_drained():
            self.stop()

    def _is_drained(self) -> bool:
        return not (self._core.clients or self.awaits_matches)

    def _wait(self, seconds: float) -> None:
        """It cannot put datagrams by until a tick, since each room ticks at a time of its own."""
        if self._core.clients > _BUSY_CLIENTS:
            time.sleep(nap := min(seconds, _LEAST_SLEEP))
            seconds -= nap
        self._selector.select(seconds)
