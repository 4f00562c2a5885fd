"""Takes accounts out of queues and matches. Groups, queues, matches and servers share one lock."""

from typing import Any

from sqlalchemy import select

from tickwire.backend.service.database import Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.tables import entries, matches, places

MATCHMAKING = "matchmaking"


def stop_waiting(db: Transaction, account: str) -> None:
    """Take an account out of its queue, with its whole party."""
    place = db.get(places, account=account)
    if place and place.entry:
        party = db.find(places, entry=place.entry)
        db.delete(entries, id=place.entry)
        notify(db, "cancelled", [(each.account, place.entry) for each in party])


def leave_match(db: Transaction, account: str) -> None:
    place = db.get(places, account=account)
    if place and place.match_id:
        db.delete(places, account=account)
        if not db.get(places, match_id=place.match_id):
            close_matches(db, matches.c.id == place.match_id)


def close_matches(db: Transaction, which: Any) -> None:
    """Frees their players and their servers. A result can still be reported."""
    db.delete(places, places.c.match_id.in_(select(matches.c.id).where(which)))
    db.run(matches.update().where(which).values(server=None))
