"""All that a client keeps about one server, and how it opens a connection to one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tickwire.client.call_queue import CallQueue
from tickwire.client.view import View
from tickwire.game.game import Game, schema_of
from tickwire.game.store import GAME_ID
from tickwire.replication.snapshot_format import SnapshotHeader
from tickwire.replication.snapshot_receiver import SnapshotReceiver
from tickwire.transport.client_connection import ClientConnection
from tickwire.transport.client_handshake import ClientHandshake
from tickwire.transport.client_transports import ClientTransport
from tickwire.transport.handshake import Entropy, Suite
from tickwire.transport.join_request import MAX_REQUEST_BYTES, JoinIntent, JoinRequest
from tickwire.transport.redirects import Redirect
from tickwire.transport.room_requests import RoomIntent, RoomRequest
from tickwire.transport.stream_framing import TransportName
from tickwire.transport.tickets import SignedTicket


@dataclass
class Connector:
    """Opens a client's connections, and shows the same credentials on each."""

    game: type[Game]
    reach: Callable[[str, TransportName | None], ClientTransport]
    """Makes a transport to HOST:PORT, or given "", to the address that the player joined. It is
    told which kind the client has been using, if any, and may raise `ValueError`.
    """
    entropy: Entropy
    suite: Suite
    password: str | None = None
    ticket: SignedTicket | None = None
    room: str = ""
    server_key: bytes | None = None
    """The key that the server must have, if the player's invite names one."""
    migration_token: bytes = b""
    hello: bytes = b""
    room_request: RoomRequest = RoomRequest()  # noqa: RUF009 (it is immutable)

    def __post_init__(self) -> None:
        spare = MAX_REQUEST_BYTES - len(self._request(Redirect("", self.room, JoinIntent.JOIN)))
        has_options = self.room_request.options or self.room_request.where
        if spare < 0 and (self.hello or has_options):
            what = "the hello, the room's options" if has_options else "the hello"
            raise ValueError(f"{what} and the ticket are {-spare} bytes too long together")

    @property
    def knows_room(self) -> bool:
        """False until the server has said which room it has created or found."""
        return self.room_request.intent not in (RoomIntent.CREATE, RoomIntent.FIND)

    def note_room(self, name: str) -> None:
        """A client that joins again goes back to this room."""
        self.room, self.room_request = name, self.room_request._replace(intent=RoomIntent.OPEN)

    def _request(self, target: Redirect) -> bytes:
        ticket = self.ticket.encode() if self.ticket else b""
        parts = target.intent, target.room, ticket, self.migration_token, self.hello
        return JoinRequest(schema_of(self.game).fingerprint, *parts, self.room_request).encode()

    def connect(
        self, transport: ClientTransport, target: Redirect, key: bytes | None
    ) -> ClientConnection:
        game, request = self.game, self._request(target)
        handshake = ClientHandshake(
            self.entropy, self.suite, request, self.password, key, game.connection_timeout
        )
        return ClientConnection(transport, handshake, game.pad_to)


class ServerLink:
    """A connection to one server, with the snapshots and calls that have come over it."""

    def __init__(self, connection: ClientConnection, target: Redirect, view: View) -> None:
        self.connection, self.target = connection, target
        self.receiver = SnapshotReceiver(view.schema)
        self.calls = CallQueue(view, self.receiver)
        self.is_standby = True
        """False while the server's snapshots say that it runs this player's inputs."""
        self.acked_input = self.slipped = self.own_effects = 0
        """The newest input that the server has, the ticks that it has given up, and how many of
        this player's effects have come from it.
        """
        self.packet_at = self.snapshot_at = self.needed_at = -math.inf
        """When it last brought a packet and a snapshot, and when the client last had use for it."""
        self.opened_at = connection.transport.now()
        self._first_tick = 0

    @property
    def is_whole(self) -> bool:
        """Whether all that the player can see has arrived."""
        return GAME_ID in self.receiver.replicas and self.receiver.settled >= self._first_tick

    @property
    def is_home(self) -> bool:
        return not self.is_standby and self.is_whole

    def note_snapshot(self, header: SnapshotHeader, now: float) -> int:
        """Returns how many more ticks the server has given up."""
        self._first_tick, self.snapshot_at = min(self._first_tick or header.tick, header.tick), now
        if header.tick >= self.receiver.newest:
            self.is_standby = header.is_standby
        slip = max(header.slipped - self.slipped, 0)
        self.slipped += slip
        return slip
