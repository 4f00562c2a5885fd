"""`tw.connect`, `tw.host` and `tw.list_rooms`."""

import atexit
import contextlib
import secrets
import ssl
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar, Unpack, cast

from tickwire.client.client import Client
from tickwire.client.migration.election import BallotSocket
from tickwire.client.room_search import RoomSearch
from tickwire.game.game import Game, schema_of
from tickwire.game.room_listing import Details
from tickwire.game.schema.errors import UsageError
from tickwire.net import clock
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.client_builder import build_client
from tickwire.net.fallback import FallbackTransport
from tickwire.net.game_lock import LockedFrames, game_lock
from tickwire.net.identity import Identity
from tickwire.net.peer_sockets import JoinCodeSocket, PeerSocket
from tickwire.net.player_keys import PlayerKey
from tickwire.net.relay_socket import RelaySocket
from tickwire.net.rendezvous import CodeClaim
from tickwire.net.server import HostServer, Server
from tickwire.net.server_options import ServerOptions
from tickwire.net.tcp import TcpTransport
from tickwire.net.udp import UdpTransport
from tickwire.replication.migration_snapshot import MigrationSnapshot
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.datagram_sockets import DatagramSocket
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.room_requests import RoomChoice, RoomInfo, list_request
from tickwire.transport.tickets import Admitting, SignedTicket, ticket_text

G = TypeVar("G", bound=Game)
C = TypeVar("C", bound=Client[Any])

_open: weakref.WeakSet[Any] = weakref.WeakSet()
close_at_exit = _open.add


@atexit.register
def say_goodbye() -> None:
    for client in list(_open):
        client.close()


_refusal: ContextVar[str] = ContextVar("refusal", default="")


@contextlib.contextmanager
def refused(why: str) -> Iterator[None]:
    """Make `connect` and `host` raise `UsageError` in this block, where playing would hang."""
    token = _refusal.set(why)
    try:
        yield
    finally:
        _refusal.reset(token)


def _check_start(game: type[Game] | Game, hello: Any) -> bytes:
    """Returns the encoded hello."""
    schema = schema_of(game)
    if why := _refusal.get():
        raise UsageError(why)
    return schema.hello.encode(hello)


class ClientConditioner(Protocol):
    """A `tickwire.testing.Link`, which makes a real socket behave worse."""

    def wrap(self, transport: ClientTransport) -> ClientTransport: ...
    def wrap_socket(self, socket: DatagramSocket) -> DatagramSocket: ...


@dataclass
class _RealNetwork:
    """A `ClientNetwork` of this machine's sockets."""

    game: type[Game]
    hello: bytes
    key: PlayerKey
    password: str | None
    link: ClientConditioner | None
    tls: ssl.SSLContext | None = None
    socket: PeerSocket | None = None
    entropy = staticmethod(secrets.token_bytes)

    def transport_to(self, address: Address, udp: ClientTransport | None) -> ClientTransport:
        if address.scheme == "udp":
            return udp or UdpTransport(address)
        if address.scheme == "tickwire":
            return FallbackTransport(address, udp)
        return TcpTransport(address, self.tls)

    def wrap(self, transport: ClientTransport) -> ClientTransport:
        return self.link.wrap(transport) if self.link else transport

    def take_over(
        self, socket: BallotSocket, snapshot: MigrationSnapshot
    ) -> tuple[Server[Any], ClientTransport]:
        """Start the server of a guest who has been elected, on the socket that the others know."""
        assert self.socket
        relay_socket = RelaySocket(self.socket, socket)
        terms, rendezvous = snapshot.metadata.terms, relay_socket.rendezvous
        relay_socket.keep_answering()  # while `on_start` runs, or the others would give us up
        try:
            server = HostServer(
                self.game,
                0,
                self.key.identity.key,
                (snapshot, relay_socket),
                # No more open than this player had to be, in order to join.
                public=terms.public and self.socket.public and not rendezvous,
                password=(self.password or secrets.token_hex()) if terms.has_password else None,
                identity=self.key.identity,
                name=terms.name,
                lan=terms.lan,
            )
        except BaseException:
            relay_socket.close()
            raise
        if rendezvous and terms.code_secret:
            rendezvous.inherit(CodeClaim(terms.code_secret, snapshot.metadata.term + 1))
        clock.share_the_interpreter()
        return server.start(), UdpTransport(Address("127.0.0.1", server.port))

    def call(self, address: Address, ticket: SignedTicket | None, via: str | None) -> Client[Any]:
        """Join another's server. With `via`, the address's host is a join code."""
        if via is not None:
            self.socket = JoinCodeSocket(via, address.host, self.key.identity, tls=self.tls)
        elif self.game.host_migration and not ticket and address.scheme in ("tickwire", "udp"):
            self.socket = PeerSocket(address, 0, False)
        return self.join(Client, address, ticket, None)

    @game_lock
    def join(
        self, cls: type[C], address: Address, ticket: SignedTicket | None, host: Server[Any] | None
    ) -> C:
        suite = NoiseSuite(self.key.identity.secret)
        given = self.game, self, address, suite, self.password, ticket
        core = build_client(*given, hello=self.hello, host=host, lock=game_lock)
        close_at_exit(core)  # The `Client` itself is freed as soon as a program's `main` returns.
        self.key.give_to(core)

        def close() -> None:
            core.close()
            self.key.release()

        return cls(core, LockedFrames(core.update, core.skip_frame, close))


def connect(
    game: type[G],
    address: str | Admitting,
    *,
    hello: Any = None,
    via: str | None = None,
    room: RoomChoice | None = None,
    room_password: str | None = None,
    password: str | None = None,
    ticket: str | Admitting | None = None,
    identity: Identity | None = None,
    link: ClientConditioner | None = None,
    tls: ssl.SSLContext | None = None,
) -> Client[G]:
    """Start to join the server at an address, an invite or a ticket; or with the URL of a backend
    as `via`, the one that has a join code. `update` does the rest.

    What a backend's `ticket`, `find_match` or `join_room` gives will serve as a ticket, and so will
    their `Call`, for which this then waits. `room` is a name, a `tw.NewRoom`, a `tw.AnyRoom`, or a
    room from a list.

    `hello` is a value of the game's `hello_class`, which the server gets as `player.hello`.
    `tls` is for a wss:// server, or a backend, whose certificate the system does not trust.
    """
    said, text = _check_start(game, hello), None if ticket is None else ticket_text(ticket)
    where, signed = _target(ticket_text(address), via, password, text, room, room_password)
    key = PlayerKey(game, identity)
    with key.released_on_error():
        return _RealNetwork(game, said, key, password, link, tls).call(where, signed, via)


def _target(
    address: str,
    via: str | None,
    password: str | None,
    ticket: str | None,
    room: RoomChoice | None = None,
    room_password: str | None = None,
) -> tuple[Address, SignedTicket | None]:
    if via is None:
        return Address.for_joining(address, password, ticket, room, room_password)
    where = Address(address, 0, scheme="udp").with_room(room, room_password, ticket)
    return where, None if ticket is None else SignedTicket.parse(ticket)


def list_rooms(
    game: type[Game],
    address: str,
    where: Details | None = None,
    *,
    has_room: bool = False,
    after: RoomInfo | None = None,
    via: str | None = None,
    password: str | None = None,
    tls: ssl.SSLContext | None = None,
) -> RoomSearch:
    """Start to fetch up to 50 of a server's rooms, whose details have the values in `where`.

    `after` is the last room of the page before. The other options are those of `connect`.
    """
    request = list_request(where, after, has_room)
    target = replace(_target(address, via, password, None)[0], room_request=request)
    network = _RealNetwork(game, b"", PlayerKey(game, Identity()), password, None, tls)
    return RoomSearch(network.call(target, None, via), clock.pause)


class Host(Client[G]):
    """A client whose process also runs the server."""

    @property
    def server(self) -> Server[G]:
        return cast(Server[G], super().server)

    @property
    def invite(self) -> str:
        return self.server.invite

    @property
    def code(self) -> str | None:
        """The join code, with `via`."""
        return self.server.code


def host(
    game: type[G] | G,
    port: int = DEFAULT_PORT,
    *,
    hello: Any = None,
    link: ClientConditioner | None = None,
    player_identity: Identity | None = None,
    **options: Unpack[ServerOptions],
) -> Host[G]:
    """Start a server on its own thread, and join it. The other options are those of `Server`.

    `identity` is the server's, and `player_identity` is what `connect` calls `identity`.
    """
    said = _check_start(game, hello)
    key = PlayerKey(game, player_identity)
    server: Server[G]
    with key.released_on_error():
        if game.host_migration:
            server = HostServer(game, port, key.identity.key, **options)
        else:
            server = Server(game, port, **options)
        clock.share_the_interpreter()
        network = _RealNetwork(type(server.game), said, key, options.get("password"), link)
        try:
            client = network.join(Host, Address.parse(server.local_invite), None, server)
        except BaseException:
            server.close()
            raise
    server.start()
    return client
