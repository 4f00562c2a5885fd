"""`tw.connect` and `tw.host`."""

import atexit
import contextlib
import secrets
import ssl
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol, TypeVar, Unpack

from tickwire.client.client import Client
from tickwire.client.migration.election import BallotSocket
from tickwire.client.migration.follower import MigratingClient
from tickwire.client.zone_client import ZoneClient
from tickwire.game.game import Game, schema_of
from tickwire.game.schema.errors import UsageError
from tickwire.net import clock
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.fallback import FallbackTransport
from tickwire.net.hosting import HostServer, TakeoverHost
from tickwire.net.identity import Identity
from tickwire.net.locked import Locked
from tickwire.net.peer_sockets import JoinCodeSocket, PeerSocket
from tickwire.net.server import Server
from tickwire.net.server_options import ServerOptions
from tickwire.net.tcp import TcpTransport
from tickwire.net.udp import UdpTransport
from tickwire.server.migration.migrating_host import HOST_LEFT
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.datagram_sockets import DatagramSocket, SocketTransport
from tickwire.transport.noise import NoiseSuite
from tickwire.transport.room_names import room_name
from tickwire.transport.tickets import SignedTicket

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
    """Around code that would never return if it began to play."""
    token = _refusal.set(why)
    try:
        yield
    finally:
        _refusal.reset(token)


def _check_start(game: type[Game] | Game) -> None:
    schema_of(game)
    if why := _refusal.get():
        raise UsageError(why)


class ClientConditioner(Protocol):
    """A `tickwire.testing.Link`, which makes a real socket behave worse."""

    def wrap(self, port: ClientTransport) -> ClientTransport: ...
    def wrap_socket(self, socket: DatagramSocket) -> DatagramSocket: ...


class _LockedClient(Locked, Client[G]):
    pass


class _LockedMigratingClient(Locked, MigratingClient[G]):
    pass


class _LockedZoneClient(Locked, ZoneClient[G]):
    pass


def connect(
    game: type[G],
    address: str,
    *,
    via: str | None = None,
    room: str | None = None,
    password: str | None = None,
    ticket: str | None = None,
    identity: Identity | None = None,
    link: ClientConditioner | None = None,
    tls: ssl.SSLContext | None = None,
) -> Client[G]:
    """Start to join the server at an address, an invite or a ticket; or with the URL of a backend
    as `via`, the one that has a join code. `update` does the rest.

    `tls` is for a wss:// server, or a backend, whose certificate the system does not trust.
    """
    _check_start(game)
    identity, wrap = identity or Identity(), _wrapper(link)
    where, sockets, port, name = None, None, None, room_name(room or "")
    if via is None:
        where, signed = Address.for_joining(address, password, ticket, room)
        if game.host_migration and not signed and where.scheme in ("tickwire", "udp"):
            sockets = PeerSocket(where, 0, False)
    else:
        signed = None if ticket is None else SignedTicket.parse(ticket)
        sockets = JoinCodeSocket(via, address, identity, tls=tls)
    ballot_socket = (
        BallotSocket(sockets) if sockets and game.host_migration and not signed else None
    )
    if sockets:
        port = ballot_socket.port() if ballot_socket else SocketTransport(sockets)
    kind = (
        _LockedMigratingClient
        if ballot_socket
        else _LockedZoneClient
        if game.zones
        else _LockedClient
    )
    client = _join(
        kind, game, wrap(_port(where, port, tls)), where, password, identity, signed, name
    )
    if sockets and ballot_socket and isinstance(client, MigratingClient):
        client.prepare(
            ballot_socket,
            partial(TakeoverHost, game, sockets, ballot_socket, identity, password),
            wrap,
        )
    if isinstance(client, ZoneClient):
        client.prepare(lambda address: wrap(FallbackTransport(Address.parse(address))))
    return client


def _wrapper(link: ClientConditioner | None) -> Callable[[ClientTransport], ClientTransport]:
    return link.wrap if link else lambda port: port


def _port(
    where: Address | None, udp: ClientTransport | None, tls: ssl.SSLContext | None
) -> ClientTransport:
    if where is None:
        assert udp
        return udp
    if where.scheme == "tickwire":
        return FallbackTransport(where, udp)
    return (udp or UdpTransport(where)) if where.scheme == "udp" else TcpTransport(where, tls)


def _join(
    kind: type[C],
    game: type[Game],
    port: ClientTransport,
    where: Address | None,
    password: str | None,
    identity: Identity,
    ticket: SignedTicket | None = None,
    room: str = "",
) -> C:
    suite, (key, room) = (
        NoiseSuite(identity.secret),
        (where.key, where.room) if where else (None, room),
    )
    client = kind(game, port, secrets.token_bytes, suite, key, password, ticket=ticket, room=room)
    close_at_exit(client)
    return client


class Host(Locked, Client[G]):
    """A client whose process also runs the server."""

    server: Server[G]

    @property
    def invite(self) -> str:
        return self.server.invite

    @property
    def code(self) -> str | None:
        """The join code, with `via`."""
        return self.server.code

    def close(self) -> None:
        """Leave, and shut the server down. With `host_migration`, the others play on."""
        super().close()
        if isinstance(self.server, HostServer):
            self.server.hand_over()
        else:
            self.server.close(HOST_LEFT)


def host(
    game: type[G] | G,
    port: int = DEFAULT_PORT,
    *,
    link: ClientConditioner | None = None,
    **options: Unpack[ServerOptions],
) -> Host[G]:
    """Start a server on its own thread, and join it. The options are those of `Server`."""
    _check_start(game)
    player, password = Identity(), options.get("password")
    server: Server[G] = (
        HostServer(game, port, player.key, **options)
        if game.host_migration
        else Server(game, port, **options)
    )
    clock.share_the_interpreter()
    try:
        where = Address.parse(server.local_invite)
        local = _wrapper(link)(FallbackTransport(where))
        client: Host[G] = _join(Host, type(server.game), local, where, password, player)
    except BaseException:
        server.close()
        raise
    client.server = server.start()
    return client
