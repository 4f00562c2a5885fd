"""The server in a player's own process: the first host's, or that of one who has taken over."""

import math
import secrets
from typing import Any, TypeVar

from tickwire.client.migration.election import LAST_MIGRATION_SNAPSHOT_WAIT, BallotSocket
from tickwire.game.game import Game
from tickwire.game.schema.errors import UsageError
from tickwire.net import clock
from tickwire.net.address import Address
from tickwire.net.identity import Identity
from tickwire.net.peer_sockets import JoinCodeSocket, PeerSocket
from tickwire.net.relay_socket import RelayAddress, RelaySocket
from tickwire.net.rendezvous import CodeClaim
from tickwire.net.server import Server
from tickwire.net.udp import UdpTransport
from tickwire.replication.migration_snapshot import JoinTerms, MigrationSnapshot
from tickwire.server.migration.migrating_host import HOST_LEFT, HostCore
from tickwire.server.room import ServerCore
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.closing import Cause
from tickwire.transport.ticket_signing import TicketVerifier

G = TypeVar("G", bound=Game)

_GOODBYE_SECONDS = 0.25
"""Once its last migration snapshot has arrived, a closing host has at least this long to say
goodbye.
"""


class HostServer(Server[G]):
    """For a game with `host_migration`. `options` are those of `Server`."""

    _core: HostCore[G]

    def __init__(
        self,
        game: type[G] | G,
        port: int,
        host_key: bytes,
        inherited: tuple[MigrationSnapshot, RelaySocket] | None = None,
        **options: Any,
    ) -> None:
        self._inherited, self._hand_over_by = inherited, math.inf
        self._terms = JoinTerms(
            options["public"], options["lan"], bool(options["password"]), str(options["name"])
        )
        super().__init__(game, port, **options)
        self._core.host_key = host_key
        self._core.has_code = (lambda at: type(at) is RelayAddress) if self.code else None

    def _open_relay_socket(self, via: str | None, identity: Identity) -> RelaySocket | None:
        return self._inherited[1] if self._inherited else super()._open_relay_socket(via, identity)

    def _make_core(self, *arguments: Any, **options: Any) -> ServerCore[G]:
        terms, sockets = self._terms, self._relay_socket.sockets if self._relay_socket else None
        if isinstance(sockets, JoinCodeSocket) and isinstance(sockets.rendezvous.wanted, CodeClaim):
            terms = terms._replace(code_secret=sockets.rendezvous.wanted.secret)
        start = self._inherited[0] if self._inherited else terms
        return HostCore(*arguments, **options, start=start)

    def _update(self) -> float | None:
        sockets = self._relay_socket.sockets if self._relay_socket else None
        failure = sockets.rendezvous.failure if isinstance(sockets, JoinCodeSocket) else None
        if failure and failure.cause is Cause.REPLACED and not self._core.hears_anyone:
            self._core.abdicate()
        if self._core.is_handing_over:
            self._hand_over_by = min(
                self._hand_over_by, self._clock() + LAST_MIGRATION_SNAPSHOT_WAIT
            )
            later = max(self._give_up_at, self._clock() + _GOODBYE_SECONDS)
            self._give_up_at = min(later, self._hand_over_by)
        return super()._update()

    def take_tickets(self, verifier: TicketVerifier, ping_secret: bytes) -> None:
        raise UsageError(
            "a host that can be replaced cannot take tickets, which the next host could not check. "
            "Use a tw.Server"
        )

    def hand_over(self) -> None:
        self._core.hands_over = True
        self.close(HOST_LEFT)


class TakeoverHost:
    """A `Hosting`: the server that a player starts on taking over."""

    def __init__(
        self,
        game: type[Game],
        sockets: PeerSocket,
        ballot_socket: BallotSocket,
        identity: Identity,
        password: str | None,
        migration_snapshot: MigrationSnapshot,
    ) -> None:
        papers, has_code = migration_snapshot.papers, isinstance(sockets, JoinCodeSocket)
        terms, self.key = papers.terms, identity.key
        relay_socket = RelaySocket(sockets, ballot_socket)
        relay_socket.keep_answering()  # while `on_start` runs, or the others would give us up
        try:
            self.server = HostServer(
                game,
                0,
                identity.key,
                (migration_snapshot, relay_socket),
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
            sockets.rendezvous.inherit(CodeClaim(terms.code_secret, papers.term + 1))
        self.port: ClientTransport = UdpTransport(Address("127.0.0.1", self.server.port))
        self.leave = self.server.hand_over
        clock.share_the_interpreter()
        self.server.start()
