"""What an endpoint needs of whatever runs its rooms: this process, or a worker."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

from tickwire.server.overview import (
    STALE_SUMMARY,
    KickUnconfirmed,
    MaybeFuture,
    NoSuchPlayer,
    Overview,
)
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
    """All their rooms, with the details of one. Those of a silent worker are listed as stale."""
    answers = {host: host.overview(room) for host in hosts}
    awaited = [answer for answer in answers.values() if isinstance(answer, Future)]
    whole: Future[Overview] = Future()

    def merged() -> Overview:
        rooms, details = dict[str, dict[str, Any]](), None
        for host, answer in answers.items():
            try:
                part = answer.result() if isinstance(answer, Future) else answer
            except TimeoutError:
                part = Overview({id.key: STALE_SUMMARY for id in host.room_ids})
            rooms, details = rooms | part.rooms, details or part.details
        return Overview(rooms, room, details)

    def finish(_: object) -> None:
        if all(answer.done() for answer in awaited) and not whole.done():
            whole.set_result(merged())

    for answer in awaited:
        answer.add_done_callback(finish)
    return whole if awaited else merged()


def kick_from(hosts: Sequence[RoomHost], handle: str, reason: str) -> MaybeFuture[None]:
    """The handle alone names the player, so every worker that has rooms is asked."""
    if len(hosts) == 1:
        return hosts[0].kick(handle, reason)
    kicks = [host.kick(handle, reason) for host in hosts if host.room_ids]
    if not kicks:
        raise NoSuchPlayer
    return _any_kick([kick for kick in kicks if isinstance(kick, Future)])


def _any_kick(kicks: list[Future[None]]) -> Future[None]:
    """Succeeds as soon as one does. The player has left only if every worker says so."""
    outcome: Future[None] = Future()

    def finish(_: object) -> None:
        if outcome.done():
            return
        errors = [kick.exception() for kick in kicks if kick.done()]
        if None in errors:
            outcome.set_result(None)
        elif len(errors) == len(kicks):
            order = KickUnconfirmed, TimeoutError, NoSuchPlayer
            outcome.set_exception(next(e for kind in order for e in errors if isinstance(e, kind)))

    for kick in kicks:
        kick.add_done_callback(finish)
    return outcome
