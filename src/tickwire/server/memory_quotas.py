"""Keeps the reliable messages that a server holds within its limits, by dropping clients.

That is the last resort: `Backpressure` first makes senders wait.
"""

from collections import Counter
from collections.abc import Callable

from tickwire.replication.backpressure import Backpressure, MemoryLimits
from tickwire.server.session import Session
from tickwire.transport.channels import PIECE_BYTES

_SLOWEST_RATE, _SLOWEST_SECONDS = 2000, 30
"""A client that others wait for must take this many bytes a second, over this long."""
_BLOCKING_BYTES = 1 << 20
"""One with less queued than this is not what others wait for."""


class MemoryQuotas:
    def __init__(self, backpressure: Backpressure) -> None:
        self._backpressure = backpressure
        self._watched: dict[Session, tuple[float, int]] = {}
        """Those that others wait for: since when, and the pieces that they had taken by then."""

    def review(self, sessions: list[Session], now: float) -> None:
        limits = self._backpressure.limits
        self._drop_stalled(sessions if self._backpressure.is_holding else [], now)
        while True:
            incoming = sum([session.held() for session in sessions])
            outgoing = self._backpressure.review([session.queued() for session in sessions])
            limits.report(self, incoming, outgoing)
            # Of several rooms, it is the one with the most that drops a client.
            if limits.incoming > limits.most_incoming and self._has_most("incoming"):
                _heaviest(sessions, Session.held).sent_too_much("the server has no room for it")
            elif limits.outgoing > limits.most_outgoing and self._has_most("outgoing"):
                _heaviest(sessions, Session.queued).fell_behind("the server has no room to wait")
            else:
                return

    def use(self, limits: MemoryLimits) -> None:
        self._backpressure.limits.report(self, 0, 0)
        self._backpressure.limits = limits

    def _has_most(self, direction: str) -> bool:
        shares = self._backpressure.limits.shares
        return max(shares, key=lambda game: getattr(shares[game], direction)) is self

    def _drop_stalled(self, sessions: list[Session], now: float) -> None:
        """One who has dropped is left out, since their seat's own time limits the wait."""
        self._watched = {
            each: self._watched.get(each) or (now, each.connection.pieces_acked())
            for each in sessions
            if each.queued() > _BLOCKING_BYTES and not each.connection.dropped
        }
        for session, (since, before) in list(self._watched.items()):
            if now - since >= _SLOWEST_SECONDS:
                del self._watched[session]
                taken = (session.connection.pieces_acked() - before) * PIECE_BYTES
                if taken < _SLOWEST_RATE * _SLOWEST_SECONDS:
                    session.fell_behind(f"it takes under {_SLOWEST_RATE:,} bytes a second")


def _heaviest(sessions: list[Session], size_of: Callable[[Session], int]) -> Session:
    """Whoever has the most, at the address that has the most."""
    by_origin: Counter[str] = Counter()
    for session in sessions:
        by_origin[session.origin] += size_of(session)
    return max(sessions, key=lambda session: (by_origin[session.origin], size_of(session)))
