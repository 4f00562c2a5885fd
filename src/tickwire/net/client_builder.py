"""Puts a client together, on real sockets or on the simulator's network."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Protocol

from tickwire.client.core import ClientCore
from tickwire.client.migration.election import BallotSocket
from tickwire.client.migration.migration_router import GuestNetwork, MigrationRouter
from tickwire.client.router import Router
from tickwire.client.server_link import Connector
from tickwire.client.view import View
from tickwire.client.zone_router import ZoneRouter
from tickwire.game.game import Game
from tickwire.net.address import Address
from tickwire.replication.journal import TOKEN_BYTES
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.datagram_sockets import DatagramSocket, SocketTransport
from tickwire.transport.handshake import Suite
from tickwire.transport.stream_framing import TransportName
from tickwire.transport.tickets import SignedTicket


class ClientNetwork(GuestNetwork, Protocol):
    """The machine that a client runs on."""

    @property
    def socket(self) -> DatagramSocket | None:
        """The one UDP socket of a client that has a join code, or that may come to be the host."""

    def entropy(self, size: int, /) -> bytes: ...
    def transport_to(self, address: Address, udp: ClientTransport | None) -> ClientTransport:
        """`udp`, if it is given, is to be used in place of a new UDP socket."""


def build_client(
    game: type[Game],
    network: ClientNetwork,
    address: Address,
    suite: Suite,
    password: str | None,
    ticket: SignedTicket | None = None,
    *,
    hello: bytes = b"",
    host: Any = None,
    on_error: Callable[[Exception], None] | None = None,
    lock: AbstractContextManager[None] | None = None,
) -> ClientCore:
    """`host` is the server at `address`, if that is this player's own."""
    udp = SocketTransport(network.socket) if network.socket else None

    def reach(node: str, kind: TransportName | None) -> ClientTransport:
        target = address.redirected(node, kind, password)
        return network.wrap(network.transport_to(target, None if node else udp))

    connector = Connector(
        game,
        reach,
        network.entropy,
        suite,
        password,
        ticket,
        address.room,
        address.key,
        hello=hello,
        room_request=address.room_request,
    )
    router: Callable[[Connector, View], Router] = ZoneRouter if game.zones else Router
    if host:
        router = partial(Router, server=host)
    elif network.socket and game.host_migration and not ticket:
        socket = BallotSocket(network.socket)
        udp, connector.migration_token = socket.transport_to(None), network.entropy(TOKEN_BYTES)
        router = partial(MigrationRouter, socket=socket, network=network)
    return ClientCore(connector, router, on_error, lock)
