"""`tw.connect` and `tw.host`."""

import atexit
import os
import secrets
import ssl
import sys
import weakref
from typing import Any, Protocol, TypeVar

from tickwire.mesh.switchboard import Socket
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.bans import Bans
from tickwire.net.fallback import EitherPort
from tickwire.net.identity import Identity
from tickwire.net.server import Server
from tickwire.net.tcp import TcpPort
from tickwire.net.udp import UdpPort
from tickwire.net.web import Web
from tickwire.play.client import Client
from tickwire.play.ports import Port
from tickwire.transport.noise import Noise
from tickwire.transport.tickets import Signed
from tickwire.world.game import Game, schema_of

G = TypeVar("G", bound=Game)
C = TypeVar("C", bound=Client[Any])

_SWITCH_INTERVAL = 0.0002
"""The server's thread gives up the interpreter's lock at each socket call. While the host draws
in Python, getting it back takes one switch interval, and the usual 5 ms would add up to many ticks.
"""

_open: weakref.WeakSet[Any] = weakref.WeakSet()
close_at_exit = _open.add


@atexit.register
def _say_goodbye() -> None:
    for client in list(_open):
        client.close()


class Conditioner(Protocol):
    """A `tickwire.testing.Link`, which makes a real socket behave worse."""

    def wrap(self, port: Port) -> Port: ...
    def wrap_socket(self, socket: Socket) -> Socket: ...


def connect(
    game: type[G],
    address: str,
    *,
    password: str | None = None,
    ticket: str | None = None,
    identity: Identity | None = None,
    link: Conditioner | None = None,
    tls: ssl.SSLContext | None = None,
) -> Client[G]:
    """Start to join the server at an address, an invite or a ticket. `update` does the rest.

    `tls` is for a wss:// server whose certificate the system does not trust.
    """
    schema_of(game)
    where, signed = Address.for_joining(address, password, ticket)
    return _join(Client, game, where, password, identity, link, tls, signed)


def _join(
    kind: type[C],
    game: type[Game],
    where: Address,
    password: str | None,
    identity: Identity | None,
    link: Conditioner | None,
    tls: ssl.SSLContext | None = None,
    ticket: Signed | None = None,
) -> C:
    port: Port
    if where.scheme == "tickwire":
        port = EitherPort(where)
    else:
        port = UdpPort(where) if where.scheme == "udp" else TcpPort(where, tls)
    port, suite = link.wrap(port) if link else port, Noise((identity or Identity()).secret)
    client = kind(game, port, secrets.token_bytes, suite, where.key, password, ticket=ticket)
    close_at_exit(client)
    return client


class Host(Client[G]):
    """A client whose process also runs the server."""

    server: Server[G]

    @property
    def invite(self) -> str:
        return self.server.invite

    def close(self) -> None:
        """Leave, and shut the server down."""
        super().close()
        self.server.close("the host has left")


def host(
    game: type[G] | G,
    port: int = DEFAULT_PORT,
    *,
    public: bool = False,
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
    server = Server(
        game,
        port,
        public=public,
        password=password,
        identity=identity,
        address=address,
        bans=bans,
        record=record,
        web=web,
        name=name,
        lan=lan,
    )
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL))
    try:
        where = Address.parse(server.local_invite)
        client: Host[G] = _join(Host, type(server.game), where, password, None, link)
    except BaseException:
        server.close()
        raise
    client.server = server.start()
    return client
