"""The ticket checks of a server that is tied to a backend."""

import threading
from collections.abc import Callable
from dataclasses import replace

from tickwire.backend.match_models import TICKET_LIFE, Listed
from tickwire.backend.request_thread import BackendError, Call
from tickwire.game.account import Ticket
from tickwire.game.schema.errors import UsageError
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.ticket_signing import TicketVerifier
from tickwire.transport.tickets import TicketClaims

CANCELLED = "the match was cancelled, since a player did not come"
UNSEATED = "the seat has been given up"
_MOST_LOBBIES = 10_000


class AgentVerifier(TicketVerifier):
    """Also refuses the tickets that the backend has withdrawn, and remembers who has just come.

    Every ticket passes through a server's verifier, whichever room or worker it leads to.
    """

    def __init__(
        self,
        run: str,
        clock: Callable[[], float],
        on_match: Callable[[], None],
        fetch_details: Callable[[str], Call[dict[str, str]]],
        *,
        required: bool,
    ) -> None:
        """`on_match` is called on the server's thread whenever a match's ticket is taken."""
        super().__init__(run, clock, required=required)
        self._on_match, self._fetch_details = on_match, fetch_details
        self._details: dict[str, Call[dict[str, str]]] = {}
        """For the latest matches that lobbies have started, the call for that lobby's details."""
        self._banned: dict[str, str] = {}
        self._heard_at = 0.0
        self._cancelled: frozenset[str] = frozenset()
        self._unseated: dict[str, str] = {}
        self._visits: dict[str, tuple[str, float]] = {}
        """By account, the match of its latest ticket, and when that was taken."""
        self._lock = threading.Lock()

    def heed(self, listed: Listed) -> None:
        """Take in the backend's answer to a heartbeat."""
        self.issuer = bytes.fromhex(listed.issuer)
        self._heard_at = listed.now
        self._banned = {ban.account: ban.notice for ban in listed.banned}
        self._cancelled, self._unseated = frozenset(listed.cancelled), listed.unseated

    def objection(self, account: str, match: str | None) -> Disconnected | None:
        """Why this account may not be in this match on this server, if it may not."""
        if notice := self._banned.get(account):
            return Disconnected(Cause.BANNED, notice)
        if match in self._cancelled:
            return Disconnected(Cause.CLOSED, CANCELLED)
        if match and self._unseated.get(account) == match:
            return Disconnected(Cause.CLOSED, UNSEATED)
        return None

    def check(self, data: bytes) -> TicketClaims | None:
        if (claims := super().check(data)) is None:
            return None
        account = claims.ticket.account.id
        if claims.expires - TICKET_LIFE > self._heard_at:  # Any ban has been lifted since.
            self._banned.pop(account, None)
        if why := self.objection(account, claims.ticket.match):
            raise why
        return claims

    def complete(self, claims: TicketClaims) -> Ticket | None:
        if not ((ticket := claims.ticket).match and ticket.private):
            return ticket
        try:
            if ticket.match not in self._details:
                self._details[ticket.match] = self._fetch_details(ticket.match)
            call = self._details[ticket.match]
            if len(self._details) > _MOST_LOBBIES:
                del self._details[next(iter(self._details))]
            return replace(ticket, details=call.result()) if call.done else None
        except (BackendError, UsageError):
            self._details.pop(ticket.match, None)
            raise Disconnected(Cause.BACKEND, "the server cannot reach its backend") from None

    def spend(self, claims: TicketClaims) -> None:
        super().spend(claims)
        if match := claims.ticket.match:
            with self._lock:
                self._visits[claims.ticket.account.id] = match, self._clock()
            self._on_match()

    def refund(self, ticket: bytes) -> TicketClaims:
        claims = super().refund(ticket)
        with self._lock:
            self._visits.pop(claims.ticket.account.id, None)
        return claims

    def visits(self) -> dict[str, str]:
        """By account, the match that it has come to, though it may have gone again already."""
        with self._lock:
            return {account: match for account, (match, _) in self._visits.items()}

    def forget_visits(self, before: float) -> None:
        with self._lock:
            self._visits = {who: visit for who, visit in self._visits.items() if visit[1] >= before}
