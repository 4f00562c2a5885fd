"""Signs tickets for a backend, and checks them for a server, which need not ask anyone."""

from collections.abc import Callable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from tickwire.game.account import Ticket
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.tickets import SignedTicket, TicketClaims, signed_text


class TicketIssuer:
    """Signs tickets with a backend's private key."""

    def __init__(self, secret: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw()

    def sign(self, claims: TicketClaims) -> SignedTicket:
        return SignedTicket(self._key.sign(signed_text(body := claims.encode())), body)


class TicketVerifier:
    """Checks a ticket's signature, server and expiry, and that it is used only once."""

    def __init__(self, run: str, clock: Callable[[], float], *, required: bool) -> None:
        """`clock` gives the backend's time."""
        self.issuer: bytes | None = None
        """The backend's public key, once that is known."""
        self._run, self._clock, self.required = run, clock, required
        self.one_match = True
        """Whether a ticket for a new match invalidates the tickets of earlier matches."""
        self._spent: dict[str, float] = {}
        self._latest = self._newest_match = float("-inf")

    def check(self, data: bytes) -> TicketClaims | None:
        """None for a player who has no ticket, and needs none. Raises `Disconnected`."""
        if not data and not self.required:
            return None
        try:
            return self._check(data)
        except ValueError as error:
            raise Disconnected(Cause.TICKET, str(error)) from None

    def _check(self, data: bytes) -> TicketClaims:
        if not data:
            raise ValueError("this server takes only players whom its backend sends")
        if self.issuer is None:
            raise ValueError("this server has not yet reached its backend")
        signed = SignedTicket.decode(data)
        try:
            key = Ed25519PublicKey.from_public_bytes(self.issuer)
            key.verify(signed.signature, signed_text(signed.body))
        except InvalidSignature:
            raise ValueError("the ticket is not signed by this server's backend") from None
        claims = TicketClaims.decode(signed.body)
        # A clock that is set back must not revive the tickets that have been forgotten.
        self._latest = max(self._latest, self._clock())
        if claims.run != self._run:
            raise ValueError("the ticket is for another server, or for this one before a restart")
        if claims.expires < self._latest:
            raise ValueError("the ticket has expired")
        if claims.nonce in self._spent:
            raise ValueError("the ticket has been used")
        if self.one_match and claims.ticket.match and claims.made < self._newest_match:
            raise ValueError("the ticket's match is over")
        self._newest_match = max(self._newest_match, claims.made)
        return claims

    def complete(self, claims: TicketClaims) -> Ticket | None:
        """The ticket as the game is to see it. None means that the client must wait while that is
        fetched, and this is then asked again. Raises `Disconnected`.
        """
        return claims.ticket

    def spend(self, claims: TicketClaims) -> None:
        while self._spent and self._spent[oldest := next(iter(self._spent))] < self._latest:
            del self._spent[oldest]
        self._spent[claims.nonce] = claims.expires

    def refund(self, ticket: bytes) -> TicketClaims:
        """Undo `spend`, for a player who was then given no seat."""
        claims = TicketClaims.decode(SignedTicket.decode(ticket).body)
        self._spent.pop(claims.nonce, None)
        return claims
