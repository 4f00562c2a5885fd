"""The format of a ticket: a backend's signed permission for one account to join one server, once.

    version u8 | signature (64) | claims, as JSON

As text it is `twt.` and that in URL-safe base 64. A client reads the server's address and key from
it, and has no need to check it.

A ticket for a room goes on with a dot and a `RoomRequest` in base 64, and then # and the room's
name. Those are not signed: the client asks for them as it would for any room.
"""

import base64
import json
from dataclasses import asdict, dataclass
from typing import Any, Protocol, cast
from urllib.parse import quote, unquote

from tickwire.codec.buffers import Malformed
from tickwire.game.account import Account, Ticket
from tickwire.transport.room_names import room_name
from tickwire.transport.room_requests import RoomRequest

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
    invited_to: str | None = None
    """A room that its holder may join without the password."""

    def encode(self) -> bytes:
        """A lobby's details would not fit, so a server asks its backend for those. Claims that are
        not set are left out if an older server, in a rolling release, would not know them.
        """
        claims = asdict(self)
        del claims["ticket"]["details"]
        for holder, key in (claims, "invited_to"), (claims["ticket"]["account"], "display_name"):
            if holder[key] is None:
                del holder[key]
        return json.dumps(claims, separators=(",", ":"), ensure_ascii=False).encode()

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
        return cls.decode(_parts(text)[0])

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
        return PREFIX + _base64(self.encode())


def signed_text(body: bytes) -> bytes:
    return _CONTEXT + _VERSION + body


def with_room(ticket: str, name: str, request: RoomRequest) -> str:
    """The text of this ticket, as one for that room."""
    return f"{SignedTicket.parse(ticket)}.{_base64(request.encode())}#{quote(name)}"


def room_of(ticket: str) -> tuple[str, RoomRequest] | None:
    """The room that a ticket's text is for, if any. Raises `ValueError`."""
    _, has_room, name = ticket.partition("#")
    try:
        return (
            (room_name(unquote(name)), RoomRequest.decode(_parts(ticket)[1])) if has_room else None
        )
    except Malformed:
        raise ValueError("the ticket is damaged or cut short") from None


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _parts(text: str) -> tuple[bytes, bytes]:
    ticket, _, request = text.strip().removeprefix(PREFIX).partition("#")[0].partition(".")
    try:
        return base64.urlsafe_b64decode(ticket + "=="), base64.urlsafe_b64decode(request + "==")
    except ValueError:
        return b"", b""


class _HasTicket(Protocol):
    @property
    def ticket(self) -> str: ...


class _PendingTicket(Protocol):
    def result(self) -> _HasTicket: ...


Admitting = _HasTicket | _PendingTicket
"""A backend's `Admission` or `Match`, or the `Call` that gives one."""


def ticket_text(given: str | Admitting) -> str:
    """Anything else is returned as it is, to be refused where an address is read."""
    found: Any = given.result() if hasattr(given, "result") else given
    return cast(str, getattr(found, "ticket", found))
