"""`tw.connect` and `tw.host`."""

import atexit
import contextlib
import os
import secrets
import ssl
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import Any, Protocol, TypeVar

from tickwire.client.client import Client
from tickwire.client.migration.election import Booth
from tickwire.client.migration.follower import Follower
from tickwire.client.zone_client import Traveller
from tickwire.game.game import Game, schema_of
from tickwire.game.schema.errors import UsageError
from tickwire.net import clock
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.bans import Bans
from tickwire.net.fallback import EitherPort
from tickwire.net.hosting import HostServer, Succession
from tickwire.net.identity import Identity
from tickwire.net.locked import Locked
from tickwire.net.peer_sockets import CodeSockets, Sockets
from tickwire.net.server import Server
from tickwire.net.tcp import TcpPort
from tickwire.net.udp import UdpPort
from tickwire.net.web_options import Web
from tickwire.server.migration.migrating_host import HOST_LEFT
from tickwire.transport.client_transports import Port
from tickwire.transport.datagram_sockets import Socket, SocketPort
from tickwire.transport.noise import Noise
from tickwire.transport.tickets import Signed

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


class Conditioner(Protocol):
    """A `tickwire.testing.Link`, which makes a real socket behave worse."""

    def wrap(self, port: Port) -> Port: ...
    def wrap_socket(self, socket: Socket) -> Socket: ...


class _Client(Locked, Client[G]):
    pass


class _Follower(Locked, Follower[G]):
    pass


class _Traveller(Locked, Traveller[G]):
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
    link: Conditioner | None = None,
    tls: ssl.SSLContext | None = None,
) -> Client[G]:
    """Start to join the server at an address, an invite or a ticket; or with the URL of a backend
    as `via`, the one that has a join code. `update` does the rest.

    `tls` is for a wss:// server, or a backend, whose certificate the system does not trust.
    """
    _check_start(game)
    identity, wrap = identity or Identity(), _wrapper(link)
    where, sockets, port = None, None, None
    if via is None:
        where, signed = Address.for_joining(address, password, ticket, room)
        if game.host_migration and not signed and where.scheme in ("tickwire", "udp"):
            sockets = Sockets(where, 0, False)
    elif room is not None:
        raise ValueError("a join code leads to one match, which has no rooms")
    else:
        signed = None if ticket is None else Signed.parse(ticket)
        sockets = CodeSockets(via, address, identity, tls=tls)
    booth = Booth(sockets) if sockets and game.host_migration and not signed else None
    if sockets:
        port = booth.port() if booth else SocketPort(sockets)
    kind = _Follower if booth else _Traveller if game.zones else _Client
    client = _join(kind, game, wrap(_port(where, port, tls)), where, password, identity, signed)
    if sockets and booth and isinstance(client, Follower):
        client.prepare(booth, partial(Succession, game, sockets, booth, identity, password), wrap)
    if isinstance(client, Traveller):
        client.prepare(lambda address: wrap(EitherPort(Address.parse(address))))
    return client


def _wrapper(link: Conditioner | None) -> Callable[[Port], Port]:
    return link.wrap if link else lambda port: port


def _port(where: Address | None, udp: Port | None, tls: ssl.SSLContext | None) -> Port:
    if where is None:
        assert udp
        return udp
    if where.scheme == "tickwire":
        return EitherPort(where, udp)
    return (udp or UdpPort(where)) if where.scheme == "udp" else TcpPort(where, tls)


def _join(
    kind: type[C],
    game: type[Game],
    port: Port,
    where: Address | None,
    password: str | None,
    identity: Identity,
    ticket: Signed | None = None,
) -> C:
    suite, (key, room) = Noise(identity.secret), (where.key, where.room) if where else (None, "")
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
    link: Conditioner | None = None,
) -> Host[G]:
    """Start a server on its own thread, and join it. The options are those of `Server`."""
    _check_start(game)
    player = Identity()
    make: Callable[..., Server[G]] = Server
    if game.host_migration:
        make = partial(HostServer, host_key=player.key)
    server = make(
        game,
        port,
        public=public,
        via=via,
        password=password,
        identity=identity,
        address=address,
        bans=bans,
        record=record,
        web=web,
        name=name,
        lan=lan,
    )
    clock.share_the_interpreter()
    try:
        where = Address.parse(server.local_invite)
        local = _wrapper(link)(EitherPort(where))
        client: Host[G] = _join(Host, type(server.game), local, where, password, player)
    except BaseException:
        server.close()
        raise
    client.server = server.start()
    return client
