"""`tw.connect` and `tw.list_rooms` in a browser."""

import hashlib
import secrets
from dataclasses import replace
from typing import Any, TypeVar

from tickwire.browser.browser_transport import BrowserTransport
from tickwire.browser.page import page
from tickwire.browser.tab import BrowserTab
from tickwire.client.client import Client
from tickwire.client.core import ClientCore
from tickwire.client.room_search import RoomSearch
from tickwire.client.router import Router
from tickwire.client.server_link import Connector
from tickwire.game.game import Game, schema_of
from tickwire.game.room_listing import Details
from tickwire.game.schema.errors import UsageError
from tickwire.net.address import Address
from tickwire.transport.plaintext import PlaintextSuite
from tickwire.transport.room_requests import RoomChoice, RoomInfo, list_request
from tickwire.transport.stream_framing import TransportName
from tickwire.transport.tickets import SignedTicket, room_of

G = TypeVar("G", bound=Game)


def connect(
    game: type[G],
    address: str | None = None,
    *,
    hello: Any = None,
    password: str | None = None,
    ticket: str | None = None,
    identity: str = "",
    room: RoomChoice | None = None,
    room_password: str | None = None,
) -> Client[G]:
    """`identity` is a long secret, by which the server knows a player who comes again."""
    return open_client(game, hello, address, password, ticket, identity, room, room_password)[0]


def list_rooms(
    game: type[Game],
    address: str | None = None,
    where: Details | None = None,
    *,
    has_room: bool = False,
    after: RoomInfo | None = None,
    password: str | None = None,
) -> RoomSearch:
    """As on any machine, but a browser cannot wait: read the result once it is `done`."""
    password = password or (None if address else page.password)
    target = Address.for_joining(address or page.server, password, None, "")[0]
    target = replace(target, room_request=list_request(where, after, has_room))
    client, _ = _open(game, b"", target, password, None, secrets.token_hex())
    return RoomSearch(client, _refuse_to_wait)


def _refuse_to_wait() -> None:
    raise UsageError("a browser cannot wait for a list of rooms; check `done` on each frame")


def open_client(
    game: type[G],
    hello: Any,
    address: str | None,
    password: str | None,
    ticket: str | None,
    identity: str,
    room: RoomChoice | None,
    room_password: str | None,
) -> tuple[Client[G], BrowserTab]:
    said = schema_of(game).hello.encode(hello)
    password = password or (None if address else page.password)
    room = room or (None if address or (ticket and room_of(ticket)) else page.room)
    given = address or page.server, password, ticket or None, room, room_password
    where, signed = Address.for_joining(*given)
    return _open(game, said, where, password, signed, identity)


def _open(
    game: type[G],
    hello: bytes,
    where: Address,
    password: str | None,
    ticket: SignedTicket | None,
    identity: str,
) -> tuple[Client[G], BrowserTab]:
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

    given = game, reach, secrets.token_bytes, suite, password, ticket, where.room, where.key
    connector = Connector(*given, hello=hello, room_request=where.room_request)
    router: type[Router] = Router
    if game.zones:  # Only then is this module in the bundle.
        from tickwire.client.zone_router import ZoneRouter

        router = ZoneRouter
    core = ClientCore(connector, router)
    tab = BrowserTab(core)
    return Client(core, tab), tab
