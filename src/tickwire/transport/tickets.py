"""The format of a ticket: a backend's signed permission for one account to join one server, once.

    version u8 | signature (64) | claims, as JSON

As text it is `twt.` and that in URL-safe base 64. A client reads the server's address and key from
it, and has no need to check it.
"""

import base64
import json
from dataclasses import asdict, dataclass
from typing import Any

from tickwire.game.account import Account, Ticket

PREFIX = "twt."
MAX_BYTES = 1000
"""The most bytes in a ticket, which must fit in the last packet of the handshake."""
_VERSION, _SIGNATURE_BYTES = b"\1", 64
_CONTEXT = b"tickwire ticket "


@dataclass(frozen=True)
class TicketClaims:
    """The signed contents of a ticket: who may join which server, and until when."""

    ticket: Ticket
    server: str
    """The server's invite: its address and key."""
    run: str
    """Names one run of that server, since the next would not know which tickets have been used."""
    nonce: str
    expires: float
    made: float = 0.0
    """When the ticket's match was made."""

    def encode(self) -> bytes:
        return json.dumps(asdict(self), separators=(",", ":"), ensure_ascii=False).encode()

    @classmethod
    def decode(cls, body: bytes) -> "TicketClaims":
        try:
            fields: dict[str, Any] = json.loads(body)
            ticket = fields.pop("ticket")
            return cls(Ticket(Account(**ticket.pop("account")), **ticket), **fields)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise ValueError("the ticket is damaged or cut short") from None


@dataclass(frozen=True)
class SignedTicket:
    """A ticket's encoded claims and their signature, as a client carries them."""

    signature: bytes
    body: bytes

    @classmethod
    def parse(cls, text: str) -> "SignedTicket":
        try:
            data = base64.urlsafe_b64decode(text.strip().removeprefix(PREFIX) + "==")
        except ValueError:
            data = b""
        return cls.decode(data)

    @classmethod
    def decode(cls, data: bytes) -> "SignedTicket":
        if not _SIGNATURE_BYTES < len(data) <= MAX_BYTES:
            raise ValueError("the ticket is damaged or cut short")
        if not data.startswith(_VERSION):
            raise ValueError("the ticket is damaged, or is from a newer Tickwire")
        return cls(data[1 : 1 + _SIGNATURE_BYTES], data[1 + _SIGNATURE_BYTES :])

    def encode(self) -> bytes:
        return _VERSION + self.signature + self.body

    def __str__(self) -> str:
        return PREFIX + base64.urlsafe_b64encode(self.encode()).decode().rstrip("=")


def signed_text(body: bytes) -> bytes:
    return _CONTEXT + _VERSION + body
