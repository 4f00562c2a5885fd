"""The tickets that a test makes up, and their check beside those of a simulated backend."""

import math

from tickwire.game.account import Ticket
from tickwire.transport.ticket_signing import TicketIssuer, TicketVerifier
from tickwire.transport.tickets import SignedTicket, TicketClaims

_ISSUER = TicketIssuer(bytes(32))


def sign(ticket: Ticket, nonce: str) -> SignedTicket:
    return _ISSUER.sign(TicketClaims(ticket, "", "", nonce, math.inf))


class SimulatedVerifier(TicketVerifier):
    """Takes the tickets that `sign` makes, and leaves all else to a backend's verifier, if any."""

    def __init__(self, backend: TicketVerifier | None = None) -> None:
        super().__init__("", lambda: 0.0, required=bool(backend and backend.required))
        self.issuer, self._backend = _ISSUER.public, backend

    def _other_for(self, data: bytes) -> TicketVerifier | None:
        """A ticket that was made up names no run of a server."""
        try:
            is_made_up = not TicketClaims.decode(SignedTicket.decode(data).body).run
        except ValueError:
            is_made_up = False
        return None if is_made_up else self._backend

    def check(self, data: bytes) -> TicketClaims | None:
        return other.check(data) if (other := self._other_for(data)) else super().check(data)

    def complete(self, claims: TicketClaims) -> Ticket | None:
        return self._backend.complete(claims) if self._backend and claims.run else claims.ticket

    def spend(self, claims: TicketClaims) -> None:
        if self._backend and claims.run:
            self._backend.spend(claims)
        else:
            super().spend(claims)

    def refund(self, ticket: bytes) -> TicketClaims:
        other = self._other_for(ticket)
        return other.refund(ticket) if other else super().refund(ticket)
