"""A seat remembers the search that led to it, so that the search can go on if the match fails."""

from collections.abc import Sequence
from typing import Any

from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.tables import entries, places

ENTRY_LIFE = 30
"""A searcher who has not asked again for this many seconds is taken out of the queue."""
_KEPT = "id", "queue", "skill", "pings", "private", "since", "version", "client", "rematch_of"


def enter(db: Transaction, accounts: Sequence[str], **entry: Any) -> None:
    """Put accounts that have no place in a queue, as one entry."""
    entry = {"id": db.new_id(), "since": db.now, "expires": db.now + ENTRY_LIFE} | entry
    db.insert(entries, accounts=list(accounts), **entry)
    db.run_each(places.insert(), [{"account": each, "entry": entry["id"]} for each in accounts])


def remember(entry: Row) -> list[dict[str, Any]]:
    """The `search` of the place of each of an entry's accounts."""
    kept, size = {name: getattr(entry, name) for name in _KEPT}, len(entry.accounts)
    return [{"entry": kept, "number": number, "size": size} for number in range(size)]


def is_alone(seat: Row) -> bool:
    return seat.search["size"] == 1 and not seat.search["entry"]["private"]


def resume(db: Transaction, seats: Sequence[Row]) -> None:
    """Restore one entry as it was, from all of its seats. Their places have been deleted."""
    ordered = sorted(seats, key=lambda seat: seat.search["number"])
    enter(db, [seat.account for seat in ordered], **seats[0].search["entry"])


def keep_place(db: Transaction, seat: Row) -> bool:
    """Put back in the queue one who had been told of their match. Returns whether it could.

    Their client has stopped searching, so the entry is paused until it asks again. Only a plain
    client that searched alone, which confirms nothing in any case, is matched without asking.
    """
    if not seat.search or seat.search["entry"]["rematch_of"]:
        return False
    entry = seat.search["entry"] | {"id": db.new_id(), "private": False}
    enter(db, [seat.account], **entry, paused=bool(entry["client"]) or not is_alone(seat))
    return True
