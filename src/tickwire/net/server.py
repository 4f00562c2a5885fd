"""`tw.Server`: one game, served over UDP, TCP and WebSocket."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, BinaryIO, Generic, TypeVar, Unpack

from tickwire.game.game import Game, schema_of
from tickwire.net.address import DEFAULT_PORT
from tickwire.net.game_lock import game_lock
from tickwire.net.replays import new_replay_file
from tickwire.net.server_loop import ServerLoop
from tickwire.net.server_options import ServerOptions
from tickwire.server.placement import SingleRoom
from tickwire.server.room import Room, RoomContext

G = TypeVar("G", bound=Game)
T = TypeVar("T")


class Server(ServerLoop, Generic[G]):
    """Serves one game, which is a class or a new instance of one.

    It listens from the moment that it is made: on loopback, unless it is `public`.
    """

    def __init__(
        self, game: type[G] | G, port: int = DEFAULT_PORT, **options: Unpack[ServerOptions]
    ) -> None:
        schema_of(game)
        self._given, self._record = game, options.get("record")
        super().__init__(game if isinstance(game, type) else type(game), port, options)

    def _make_placement(self, context: RoomContext) -> SingleRoom:
        with new_replay_file(self._record) as file, game_lock:
            self.game: G = self._given if isinstance(self._given, Game) else self._given()
            """While the server has a thread of its own, reach this through `call`."""
            return SingleRoom(context, self._open_room(context, file))

    def _open_room(self, context: RoomContext, record: BinaryIO | None) -> Room:
        return context.open_room(self.game, record)

    def call(self, function: Callable[[G], T]) -> Future[T]:
        """Run `function(game)` on the server's thread, between ticks.

        Raises `UsageError` once the server has stopped.
        """
        return self._soon(partial(function, self.game))

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        prepare(self.game)
