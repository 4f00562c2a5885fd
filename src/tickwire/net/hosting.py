"""The server in a player's own process: the first host's, or that of one who has taken over."""

import secrets
from typing import BinaryIO, TypeVar, Unpack

from tickwire.client.migration.election import BallotSocket
from tickwire.game.game import Game
from tickwire.game.schema.errors import UsageError
from tickwire.net import clock
from tickwire.net.identity import Identity
from tickwire.net.peer_sockets import JoinCodeSocket, PeerSocket
from tickwire.net.relay_socket import RelayAddress, RelaySocket
from tickwire.net.rendezvous import CodeClaim
from tickwire.net.server import Server
from tickwire.net.server_options import ServerOptions
from tickwire.replication.migration_snapshot import JoinTerms, MigrationSnapshot
from tickwire.server.migration.migrating_host import HOST_LEFT, HostMigration
from tickwire.server.room import Room, RoomContext
from tickwire.transport.closing import Cause
from tickwire.transport.ticket_signing import TicketVerifier

G = TypeVar("G", bound=Game)


class HostServer(Server[G]):
    """The server that `tw.host` starts for a game with `host_migration`."""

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
            options.get("public", False),
            options.get("lan", True),
            self.has_password,
            options.get("name", ""),
        )
        sockets = self._relay_socket.sockets if self._relay_socket else None
        rendezvous = sockets.rendezvous if isinstance(sockets, JoinCodeSocket) else None
        if rendezvous and isinstance(rendezvous.wanted, CodeClaim):
            terms = terms._replace(code_secret=rendezvous.wanted.secret)
        self._migration = HostMigration(self.game, context, self._snapshot or terms, record)
        self._migration.host_key = self._host_key
        if rendezvous:
            self._migration.has_code = lambda address: type(address) is RelayAddress
            self._migration.has_lost_code = lambda: bool(
                rendezvous.failure and rendezvous.failure.cause is Cause.REPLACED
            )
        return self._migration.room

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        raise UsageError(
            "a host that can be replaced cannot take tickets, which the next host could not check. "
            "Use a tw.Server"
        )

    def hand_over(self) -> None:
        self._migration.hands_over = True
        self.close(HOST_LEFT)


def start_successor(
    game: type[G],
    sockets: PeerSocket,
    ballot_socket: BallotSocket,
    identity: Identity,
    password: str | None,
    snapshot: MigrationSnapshot,
) -> HostServer[G]:
    """Start the server of a guest who has been elected, on the socket that the others know."""
    terms, has_code = snapshot.metadata.terms, isinstance(sockets, JoinCodeSocket)
    relay_socket = RelaySocket(sockets, ballot_socket)
    relay_socket.keep_answering()  # while `on_start` runs, or the others would give us up
    try:
        server = HostServer(
            game,
            0,
            identity.key,
            (snapshot, relay_socket),
            # No more open than this player had to be, in order to join.
            public=terms.public and sockets.public and not has_code,
            password=(password or secrets.token_hex()) if terms.has_password else None,
            identity=identity,
            name=terms.name,
            lan=terms.lan,
        )
    except BaseException:
        relay_socket.close()
        raise
    if isinstance(sockets, JoinCodeSocket) and terms.code_secret:
        sockets.rendezvous.inherit(CodeClaim(terms.code_secret, snapshot.metadata.term + 1))
    clock.share_the_interpreter()
    return server.start()
