"""`tw.Server`: one game, served over UDP, TCP and WebSocket."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, BinaryIO, Generic, TypeVar, Unpack

from tickwire.game.game import Game, schema_of
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import DEFAULT_PORT
from tickwire.net.game_lock import game_lock
from tickwire.net.relay_socket import RelaySocket
from tickwire.net.rendezvous import CodeClaim
from tickwire.net.replays import new_replay_file
from tickwire.net.save_file import BackgroundSave, SaveThread
from tickwire.net.server_loop import ServerLoop
from tickwire.net.server_options import ServerOptions
from tickwire.replication.migration_snapshot import JoinTerms, MigrationSnapshot
from tickwire.server.migration.migrating_host import HostMigration
from tickwire.server.placement import SingleRoom
from tickwire.server.room import Room, open_room
from tickwire.server.room_context import RoomContext
from tickwire.transport.ticket_signing import TicketVerifier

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
        self._save_path = options.get("save")
        self._save: BackgroundSave | None = None
        super().__init__(game if isinstance(game, type) else type(game), port, options)
        if self._save:
            self._close_at_exit()

    def _make_placement(self, context: RoomContext) -> SingleRoom:
        if self._save_path is not None:
            self._resources.callback((thread := SaveThread()).close)
            self._save = thread.open(self._save_path)
            self._resources.callback(self._save.close)
        with new_replay_file(self._record) as file, game_lock:
            self.game: G = self._given if isinstance(self._given, Game) else self._given()
            """While the server has a thread of its own, reach this through `call`."""
            self._room = self._open_room(context, file)
            return SingleRoom(context, self._room)

    def _open_room(self, context: RoomContext, record: BinaryIO | None) -> Room:
        return open_room(context, self.game, record, self._save)

    def run(self) -> None:
        """An error of an async `on_start` is raised here, once the clients have been told."""
        super().run()
        error, self._room.lifecycle.start_error = self._room.lifecycle.start_error, None
        if error and self._thread is None:
            raise error

    @property
    def save_error(self) -> Exception | None:
        """Why the latest save failed, or None if it did not."""
        return self._save.file.error if self._save else None

    def call(self, function: Callable[[G], T]) -> Future[T]:
        """Run `function(game)` on the server's thread, between ticks.

        Raises `UsageError` once the server has stopped.
        """
        return self._jobs.submit(partial(function, self.game))

    def prepare_games(self, prepare: Callable[[Any], None]) -> None:
        prepare(self.game)


class HostServer(Server[G]):
    """The server in a player's process, for a game with `host_migration`: the first host's, or
    that of a guest who has taken over.
    """

    def __init__(
        self,
        game: type[G] | G,
        port: int,
        host_key: bytes,
        inherited: tuple[MigrationSnapshot, RelaySocket] | None = None,
        **options: Unpack[ServerOptions],
    ) -> None:
        """`inherited` is the match to go on with, and the socket at which its guests will call."""
        self._host_key, self._options = host_key, options
        self._snapshot: MigrationSnapshot | None = None
        if inherited:
            self._snapshot, self._relay_socket = inherited
        super().__init__(game, port, **options)

    def _open_room(self, context: RoomContext, record: BinaryIO | None) -> Room:
        options = self._options
        terms = JoinTerms(
            bool(options.get("public", False)),
            bool(options.get("lan", True)),
            self.has_password,
            str(options.get("name") or ""),
        )
        rendezvous = self._relay_socket.rendezvous if self._relay_socket else None
        if rendezvous and isinstance(rendezvous.wanted, CodeClaim):
            terms = terms._replace(code_secret=rendezvous.wanted.secret)
        start, code = self._snapshot or terms, self._relay_socket if rendezvous else None
        given = self.game, context, start, record, self._host_key, code
        return HostMigration(*given, self._save).room

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        raise UsageError(
            "a host that can be replaced cannot take tickets, which the next host could not check. "
            "Use a tw.Server"
        )
