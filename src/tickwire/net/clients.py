"""`tw.connect` and `tw.host`."""

import atexit
import os
import secrets
import sys
import weakref
from typing import Any, Protocol, TypeVar

from tickwire.mesh.switchboard import Socket
from tickwire.net.address import DEFAULT_PORT, Address
from tickwire.net.bans import Bans
from tickwire.net.identity import Identity
from tickwire.net.server import Server
from tickwire.net.udp import UdpPort
from tickwire.play.client import Client
from tickwire.play.line import Port
from tickwire.world.game import Game, schema_of

G = TypeVar("G", bound=Game)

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
    identity: Identity | None = None,
    link: Conditioner | None = None,
) -> Client[G]:
    """Start to join the server at an address or invite. `update` does the rest."""
    schema_of(game)
    client = Client(game, *_dial(address, identity, link), password)
    close_at_exit(client)
    return client


def _dial(
    address: str, identity: Identity | None, link: Conditioner | None
) -> tuple[Port, Any, bytes, bytes | None]:
    where = Address.parse(address)
    port = UdpPort(where)
    secret = (identity or Identity()).secret
    return link.wrap(port) if link else port, secrets.token_bytes, secret, where.key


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
    )
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL))
    try:
        client = Host(type(server.game), *_dial(server.local_invite, None, link), password)
    except BaseException:
        server.close()
        raise
    client.server = server.start()
    close_at_exit(client)
    return client
