"""What each player of a match has said to playing it again.

An answer is "asked", or one of `REFUSALS`, which is final. Those who have asked have a `deadline`
for as long as they are waiting for the others.
"""

from collections.abc import Sequence

from sqlalchemy import exists, select

from tickwire.backend.service.database import Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.tables import entries, last_matches

ASKED = "asked"
PATIENCE = 60
"""The seconds for which a player who has asked waits for the others to."""
REFUSALS = {
    "declined": "has declined a rematch",
    "left": "has left",
    "gone": "has gone away",
    "silent": f"has not answered within {PATIENCE} s",
}

_askers = last_matches.alias()
is_pending = last_matches.c.match_id.in_(
    select(_askers.c.match_id).where(_askers.c.deadline.is_not(None))
)
"""The condition on `last_matches` that someone is waiting for this match's players to answer."""


def refuse(
    db: Transaction, accounts: Sequence[str], answer: str, *, only_if_asked: bool = False
) -> None:
    """Record that these accounts will not play their last matches again, and tell who has asked."""
    theirs = last_matches.c.account.in_(accounts)
    is_open = last_matches.c.answer.is_(None) | (last_matches.c.answer == ASKED)
    is_asked = exists().where(
        _askers.c.match_id == last_matches.c.match_id, _askers.c.answer == ASKED
    )
    asked = db.values(select(last_matches.c.match_id).where(theirs, is_open, is_asked))
    which = (theirs, is_open, is_asked) if only_if_asked else (theirs, is_open)
    db.run(last_matches.update().where(*which).values(answer=answer))
    for match in sorted(set(asked)):
        _stop(db, match)


def time_out(db: Transaction, match: str) -> None:
    db.change(last_matches, {"match_id": match, "answer": None}, answer="silent")
    _stop(db, match)


def _stop(db: Transaction, match: str) -> None:
    db.change(last_matches, {"match_id": match}, deadline=None)
    db.delete(entries, rematch_of=match)
    notify(db, "rematch", [(row.account, match) for row in db.find(last_matches, match_id=match)])
