"""`tw.Server`: one game, served over UDP, TCP and WebSocket."""

import os
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Generic, TypeVar

from tickwire.game.game import Game, schema_of
from tickwire.net.address import DEFAULT_PORT
from tickwire.net.bans import Bans
from tickwire.net.game_lock import game_lock
from tickwire.net.identity import Identity
from tickwire.net.peer_sockets import JoinCodeSocket
from tickwire.net.relay_socket import RelaySocket
from tickwire.net.replays import new_replay_file
from tickwire.net.server_loop import ServerLoop
from tickwire.net.web_options import Web
from tickwire.server.room import ServerCore

G = TypeVar("G", bound=Game)
T = TypeVar("T")


class Server(ServerLoop, Generic[G]):
    """Listens from the moment that it is made: on loopback, unless it is `public`.

    `game` is a class, or a new instance of one. `address` is the host name for the invite.
    A public one can be found on its own network, by its `name`, unless `lan` is false.
    With the URL of a backend as `via` it gets a join code, and is open to those who have that.
    """

    _core: ServerCore[G]

    def __init__(
        self,
        game: type[G] | G,
        port: int = DEFAULT_PORT,
        *,
        public: bool = False,
        via: str | None = None,
        password: str | None = None,
        identity: Identity | None = None,
        address: str | None = None,
        bans: Bans | str | os.PathLike[str] | None = None,
        record: str | os.PathLike[str] | None = None,
        web: Web | None = None,
        name: str = "",
        lan: bool = True,
    ) -> None:
        schema_of(game)
        self._given, self._via, self._record = game, via, record
        super().__init__(
            game if isinstance(game, type) else type(game),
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
        self.game: G = self._core.game
        """While the server has a thread of its own, reach this through `call`."""

    def _open(self, identity: Identity, password: str | None) -> ServerCore[G]:
        self._relay_socket = self._open_relay_socket(self._via, identity)
        with new_replay_file(self._record) as file, game_lock:
            given = self._given, self._clock, secrets.token_bytes, identity.secret, self.bans
            core = self._make_core(*given, password, record=file)
        core.should_yield = game_lock.is_wanted
        return core

    def _open_relay_socket(self, via: str | None, identity: Identity) -> RelaySocket | None:
        return None if via is None else RelaySocket(JoinCodeSocket(via, None, identity))

    def _make_core(self, *arguments: Any, **options: Any) -> ServerCore[G]:
        return ServerCore(*arguments, **options)

    @property
    def code(self) -> str | None:
        """Its join code, with `via`."""
        sockets = self._relay_socket.sockets if self._relay_socket else None
        return sockets.code if isinstance(sockets, JoinCodeSocket) else None

    def call(self, function: Callable[[G], T]) -> Future[T]:
        """Run `function(game)` on the server's thread, between ticks.

        Raises `UsageError` once the server has stopped.
        """
        return self._soon(partial(function, self.game))

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        prepare(self.game)

    def _advance(self) -> None:
        began, due, tick = self._clock(), self._core.next_tick_at, self.game.tick
        super()._advance()
        if self.tick_watchers and (ticks := self.game.tick - tick):
            took = (self._clock() - began) / ticks
            for watcher in self.tick_watchers:
                for each in range(ticks):
                    watcher(took, max(began - due + each * (took - 1 / self.game.tick_rate), 0))
