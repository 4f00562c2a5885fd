"""Notes who has come to each match, so that the backend keeps it open for those still loading."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from tickwire.backend.models.match_models import NO_SHOW
from tickwire.transport.ticket_signing import TicketVerifier
from tickwire.transport.tickets import TicketClaims

_SEATED_WITHIN = 2.0
"""A player is seated on the tick after their ticket is taken. Until then, their match still looks
empty, so they do not count as having come."""


@dataclass
class _AwaitedMatch:
    """A match whose players may not all have arrived."""

    made: float
    players: int
    arrivals: dict[str, float] = field(default_factory=dict)
    """By account, when its latest ticket was taken."""


class AttendanceVerifier(TicketVerifier):
    """A `TicketVerifier` that also records which players have come to each match.

    Every ticket passes through a server's verifier, whichever room or worker it leads to.
    """

    def __init__(
        self,
        run: str,
        clock: Callable[[], float],
        on_arrival: Callable[[], None],
        *,
        required: bool,
    ) -> None:
        super().__init__(run, clock, required=required)
        self._on_arrival = on_arrival
        self._matches: dict[str, _AwaitedMatch] = {}
        self._lock = threading.Lock()

    def spend(self, claims: TicketClaims) -> None:
        super().spend(claims)
        if (ticket := claims.ticket).match:
            with self._lock:
                match = self._matches.setdefault(
                    ticket.match, _AwaitedMatch(claims.made, ticket.players)
                )
                match.arrivals[ticket.account.id] = self._clock()
            self._on_arrival()

    def refund(self, ticket: bytes) -> TicketClaims:
        claims = super().refund(ticket)
        with self._lock:
            if match := self._matches.get(claims.ticket.match or ""):
                match.arrivals.pop(claims.ticket.account.id, None)
        return claims

    def incomplete(self) -> dict[str, list[str]]:
        """The matches that some players have come to and others may yet, with those who have."""
        found, now = {}, self._clock()
        with self._lock:
            for id, match in list(self._matches.items()):
                seated = [who for who, at in match.arrivals.items() if now - at > _SEATED_WITHIN]
                if now - match.made > NO_SHOW:
                    del self._matches[id]
                elif len(seated) < match.players:
                    found[id] = seated
        return found
