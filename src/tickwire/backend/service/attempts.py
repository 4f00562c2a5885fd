"""Limits on guessing, on making accounts and on contacting others. All instances share them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

from tickwire.backend.service.database import Transaction
from tickwire.backend.service.problems import Problem
from tickwire.backend.service.tables import attempts
from tickwire.transport.origins import LOOPBACK, origin_of


@dataclass(frozen=True)
class Limit:
    """A rate limit: `subject` may do `what` at `most` so many times in `seconds`."""

    what: str
    subject: str
    most: int
    seconds: int

    @property
    def key(self) -> str:
        """The stored key. It is a hash, since people type passwords where their names should go."""
        return hashlib.sha256(f"{self.what}: {self.subject}".encode()).hexdigest()


def on_logins(name: str, host: str) -> list[Limit]:
    """One address can use only some of a name's tries, so it cannot lock the owner out."""
    origin = origin_of(host)
    return [
        Limit("wrong passwords for this name", f"{origin} {name}", 10, 900),
        Limit("wrong passwords from this address", origin, 100, 900),
        Limit("wrong passwords for this name, from everywhere", name, 200, 3600),
    ]


def on_new(things: str, host: str) -> list[Limit]:
    origin = origin_of(host)
    limit = Limit(f"new {things} from this address", origin, 120, 3600)
    return [] if origin == LOOPBACK else [limit]


def on_guessing_codes(host: str) -> list[Limit]:
    return [Limit("wrong codes from this address", origin_of(host), 20, 600)]


def on_invitations(sender: str, invited: Sequence[str]) -> list[Limit]:
    return [
        Limit("invitations to that player", f"{sender} {id}", 20, 3600) for id in sorted(invited)
    ]


def on_friend_requests(sender: str, recipient: str) -> list[Limit]:
    return [
        Limit("friend requests", sender, 100, 3600),
        Limit("friend requests to that player", f"{sender} {recipient}", 5, 3600),
    ]


def on_messages(sender: str) -> list[Limit]:
    return [
        Limit("messages", sender, 30, 60),
        Limit("messages in one day", sender, 2000, 24 * 3600),
    ]


def on_display_names(account: str) -> list[Limit]:
    return [Limit("changes of display name", account, 10, 3600)]


def spend(db: Transaction, limits: Sequence[Limit]) -> None:
    for limit in limits:
        db.lock("attempts", limit.key)
        row = db.get(attempts, subject=limit.key)
        if row is None or row.expires <= db.now:
            db.put(attempts, subject=limit.key, used=1, expires=db.now + limit.seconds)
        elif row.used < limit.most:
            db.change(attempts, {"subject": limit.key}, used=row.used + 1)
        else:
            wait = math.ceil(row.expires - db.now)
            words = f"too many {limit.what}; try again in {math.ceil(wait / 60)} min"
            raise Problem(429, "too_many", words, {"Retry-After": str(wait)})


def refund(db: Transaction, limits: Sequence[Limit]) -> None:
    for limit in limits:
        db.lock("attempts", limit.key)
        db.change(attempts, {"subject": limit.key}, used=attempts.c.used - 1)
