"""What an endpoint needs of whatever runs its rooms: this process, or a worker."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol, TypeVar

from tickwire.server.overview import KickUnconfirmed, MaybeFuture, NoSuchPlayer, Overview
from tickwire.server.room import TickTime
from tickwire.server.server_stats import ServerStats
from tickwire.transport.closing import Disconnected
from tickwire.transport.datagram_sockets import Datagrams
from tickwire.transport.listener import IncomingClient

T = TypeVar("T")


class RoomId(NamedTuple):
    """Names a room. Nobody can enter a match or a zone by giving its name as that of a room."""

    kind: str = ""
    """This is "room", "match" or "zone", or empty for the game of a server that has only one."""
    name: str = ""

    @property
    def key(self) -> str:
        """What operators see, in the dashboard and the log."""
        return f"{self.kind} {self.name}" if self.kind else ""


class RoomHost(Protocol):
    """Runs rooms. A `RoomSet` is one, and so is the `WorkerProcess` that stands for one."""

    @property
    def load(self) -> float:
        """The share of the last second that its rooms took."""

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
    def admit(self, id: RoomId, client: IncomingClient) -> None:
        """If the room has no seat, this raises `Disconnected`, or `take_refused` says so later."""

    def take_refused(self) -> list[tuple[IncomingClient, Disconnected]]: ...
    def take_ended(self) -> dict[int, bytes]:
        """The ids of the connections that have closed, each with its final packet if it has one."""

    def take_tick_times(self) -> list[TickTime]:
        """Call this as soon as the datagrams from `poll_datagrams` have been sent."""

    def handle_datagrams(self, datagrams: Datagrams, now: float) -> None: ...
    def keep_alive(self, datagrams: Datagrams, now: float) -> None: ...
    def advance(self, now: float) -> None: ...
    def poll_datagrams(self) -> Datagrams: ...
    def overview(self, room: str) -> MaybeFuture[Overview]: ...
    def kick(self, handle: str, reason: str) -> MaybeFuture[None]: ...
    def close(self, reason: str) -> None: ...
    def give_up(self, now: float) -> None: ...


def overview_of(hosts: Sequence[RoomHost], room: str) -> MaybeFuture[Overview]:
    """The rooms of all these hosts, with the details of one."""

    def merge(answers: list[Future[Overview]]) -> Overview:
        parts = [answer.result() for answer in answers]
        rooms = {key: summary for part in parts for key, summary in part.rooms.items()}
        return Overview(rooms, room, next((part.details for part in parts if part.details), None))

    return _gather([host.overview(room) for host in hosts], merge)


def kick_from(hosts: Sequence[RoomHost], handle: str, reason: str) -> MaybeFuture[None]:
    """A handle does not say which host has the player, so each one that has rooms is asked."""

    def conclude(kicks: list[Future[None]]) -> None:
        errors = [type(kick.exception()) for kick in kicks]
        if type(None) not in errors:  # The player has left only if every worker says so.
            raise next((e for e in (KickUnconfirmed, TimeoutError) if e in errors), NoSuchPlayer)

    return _gather([host.kick(handle, reason) for host in hosts if host.room_ids], conclude)


def _gather(
    answers: list[MaybeFuture[T]], combine: Callable[[list[Future[T]]], T]
) -> MaybeFuture[T]:
    """Combine the answers of workers when all have come. Rooms in this process answer at once."""
    futures = [answer for answer in answers if isinstance(answer, Future)]
    if not futures:
        return answers[0] if answers else combine([])
    whole: Future[T] = Future()

    def finish(_: object) -> None:
        if all(future.done() for future in futures) and not whole.done():
            try:
                whole.set_result(combine(futures))
            except Exception as error:
                whole.set_exception(error)

    for future in futures:
        future.add_done_callback(finish)
    return whole
