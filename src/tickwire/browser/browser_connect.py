"""`tw.connect` in a browser."""

import hashlib
import secrets
from typing import Any, TypeVar

from tickwire.browser.browser_transport import BrowserTransport
from tickwire.browser.page import page
from tickwire.browser.tab import BrowserTab
from tickwire.client.client import Client
from tickwire.client.core import ClientCore
from tickwire.client.router import Router
from tickwire.client.server_link import Connector
from tickwire.game.game import Game, schema_of
from tickwire.net.address import Address
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.stream_framing import TransportName

G = TypeVar("G", bound=Game)


def connect(
    game: type[G],
    address: str | None = None,
    *,
    hello: Any = None,
    password: str | None = None,
    ticket: str | None = None,
    identity: str = "",
    room: str | None = None,
) -> Client[G]:
    """`identity` is a long secret, by which the server knows a player who comes again."""
    return open_client(game, hello, address, password, ticket, identity, room)[0]


def open_client(
    game: type[G],
    hello: Any,
    address: str | None,
    password: str | None,
    ticket: str | None,
    identity: str,
    room: str | None,
) -> tuple[Client[G], BrowserTab]:
    said = schema_of(game).hello.encode(hello)
    password = password or (None if address else page.password)
    room = room or (None if address else page.room)
    where, signed = Address.for_joining(address or page.server, password, ticket or None, room)
    if not where.is_web:
        raise ValueError(f"a browser can connect only by ws:// or wss://, and not to {where}")
    # A server learns the token, so each address that is joined gets its own. Every node to which
    # that server redirects is shown the same one, which gives away nothing that the server lacks.
    secret = f"{where.host_and_port} {identity or page.identity or secrets.token_hex()}"
    suite = PlaintextSuite(hashlib.sha256(secret.encode()).digest())

    def reach(node: str, kind: TransportName | None) -> BrowserTransport:
        transport = BrowserTransport(where.redirected(node, kind, password), lambda: tab.wake())
        # Only a first attempt gives up at once, since a tab's network may be slow to wake.
        transport.persists = kind is not None and not node
        return transport

    connector = Connector(
        game, reach, secrets.token_bytes, suite, password, signed, where.room, where.key, hello=said
    )
    router: type[Router] = Router
    if game.zones:  # Only then is this module in the bundle.
        from tickwire.client.zone_router import ZoneRouter

        router = ZoneRouter
    core = ClientCore(connector, router)
    tab = BrowserTab(core)
    return Client(core, tab), tab
