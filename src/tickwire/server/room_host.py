"""What an endpoint needs of whatever runs its rooms: this process, or a worker."""

from collections.abc import Collection
from typing import Any, NamedTuple, Protocol

from tickwire.game.room_listing import Details
from tickwire.server.overview import MaybeFuture, Overview
from tickwire.server.room import TickTime
from tickwire.server.server_stats import ServerStats
from tickwire.transport.closing import Disconnected
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.listener import IncomingClient


class RoomId(NamedTuple):
    """Names a room. Nobody can enter a match or a zone by giving its name as that of a room."""

    kind: str = ""
    """This is "room", "match" or "zone", or empty for the game of a server that has only one."""
    name: str = ""

    @property
    def key(self) -> str:
        """What operators see, in the dashboard and the log."""
        return f"{self.kind} {self.name}" if self.kind else ""


class RoomSpec(NamedTuple):
    """What a room is opened with."""

    options: Details = {}
    hidden: bool = True
    password: bytes = b""
    only_waits: bool = False
    """The client is neither to open the room nor to enter it, but to wait until it has closed."""


NO_SPEC = RoomSpec()


class RoomStatus(NamedTuple):
    """What a host says of one of its rooms, whenever any of it has changed."""

    players: int = 0
    """The seats that are taken, with the clients that are waiting for the room to start."""
    max_players: int = 0
    locked: bool = False
    hidden: bool = True
    details: Details = {}
    is_open: bool = False
    """False once the room has gone."""
    handled: int = 0
    """How many of the clients that were sent to it have arrived since its last status."""
    is_closing: bool = False


class RoomHost(Protocol):
    """Runs rooms. A `RoomSet` is one, and so is the `WorkerProcess` that stands for one."""

    load: float
    """The share of the last second that its rooms took."""
    ended: dict[int, bytes]
    """The ids of the connections that have closed, each with its final packet if it has one."""
    refused: list[tuple[IncomingClient, Disconnected]]
    """The clients for whom a room had no seat. The endpoint empties both this and `ended`."""
    statuses: dict[RoomId, RoomStatus]
    """The rooms that have changed. The placement empties this."""

    @property
    def room_ids(self) -> Collection[RoomId]: ...
    @property
    def clients(self) -> int: ...
    @property
    def wake_at(self) -> float: ...
    @property
    def seated(self) -> set[Any]:
        """The addresses of its clients."""

    @property
    def closed(self) -> bool: ...
    @property
    def stats(self) -> ServerStats: ...
    @property
    def linger_until(self) -> float:
        """While it is closing, it needs at least until then."""

    def admit(self, id: RoomId, client: IncomingClient, spec: RoomSpec = NO_SPEC) -> None:
        """With no seat for the client, this raises `Disconnected`, or adds to `refused` later."""

    def take_tick_times(self) -> list[TickTime]:
        """Call this after each `advance`, as soon as its datagrams have been sent."""

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None: ...
    def keep_alive(self, datagrams: Datagrams, now: float) -> None: ...
    def advance(self, now: float) -> None: ...
    def poll_datagrams(self) -> Datagrams: ...
    def overview(self, room: str) -> MaybeFuture[Overview]: ...
    def kick(self, handle: str, reason: str) -> MaybeFuture[None]: ...
    def disconnect(self, connection_id: int, why: Disconnected) -> None: ...
    def close(self, reason: str) -> None: ...
    def give_up(self, now: float) -> None: ...


def note_status(statuses: dict[RoomId, RoomStatus], id: RoomId, status: RoomStatus) -> None:
    """Replace one that has yet to be read, and keep its count."""
    earlier = statuses[id].handled if id in statuses else 0
    statuses[id] = status._replace(handled=status.handled + earlier)
