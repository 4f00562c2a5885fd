"""Keeps the reliable messages that a server holds within its limits, by dropping clients.

That is the last resort: `Backpressure` first makes senders wait.
"""

from collections import Counter
from collections.abc import Callable

from tickwire.replication.backpressure import Backpressure
from tickwire.server.session import Session
from tickwire.transport.channels import PIECE_BYTES

_SLOWEST_RATE, _SLOWEST_SECONDS = 2000, 30
"""A client that others wait for must take this many bytes a second, over this long."""
_BLOCKING_BYTES = 1 << 20
"""A client with less than this queued is not the one that others wait for."""


class MemoryQuotas:
    """Drops the clients that hold the most, when a server's queues are over their limits."""

    def __init__(self, backpressure: Backpressure) -> None:
        self._backpressure = backpressure
        self._watched: dict[Session, tuple[float, int]] = {}
        """For each client that others wait for: since when, and how many pieces it had taken."""

    def review(self, sessions: list[Session], now: float) -> None:
        backpressure, limits = self._backpressure, self._backpressure.limits
        self._drop_stalled(sessions if backpressure.is_holding else [], now)
        while limits.incoming.report(backpressure, sum([each.inbox.held() for each in sessions])):
            heaviest = _heaviest(sessions, lambda session: session.inbox.held())
            heaviest.sent_too_much("the server has no room for it")
        while limits.outgoing.report(backpressure, self._queued(sessions)):
            heaviest = _heaviest(sessions, lambda session: session.outbox.queued())
            heaviest.outbox.fell_behind("the server has no room to wait")

    def _queued(self, sessions: list[Session]) -> int:
        return self._backpressure.review([session.outbox.queued() for session in sessions])

    def _drop_stalled(self, sessions: list[Session], now: float) -> None:
        """A player who has dropped is left out, since the grace period limits that wait."""
        self._watched = {
            each: self._watched.get(each) or (now, each.connection.pieces_acked())
            for each in sessions
            if each.outbox.queued() > _BLOCKING_BYTES and not each.connection.dropped
        }
        for session, (since, before) in list(self._watched.items()):
            if now - since >= _SLOWEST_SECONDS:
                del self._watched[session]
                taken = (session.connection.pieces_acked() - before) * PIECE_BYTES
                if taken < _SLOWEST_RATE * _SLOWEST_SECONDS:
                    session.outbox.fell_behind(f"it takes under {_SLOWEST_RATE:,} bytes a second")


def _heaviest(sessions: list[Session], size_of: Callable[[Session], int]) -> Session:
    """The session that holds the most, among those from the address that holds the most."""
    by_origin: Counter[str] = Counter()
    for session in sessions:
        by_origin[session.origin] += size_of(session)
    return max(sessions, key=lambda session: (by_origin[session.origin], size_of(session)))
