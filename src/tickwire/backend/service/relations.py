"""What one account is to another: a friend, someone who has asked or been asked, or blocked.

Each account has its own row for the other, and sees only that row. "friend" is always on both
sides. "received" always faces "sent". But "sent" may face nothing or "blocked", which is a request
that was not delivered and looks to its sender like one that is being ignored. Whatever changes the
rows of two accounts, or relies on them to write, holds the locks of both accounts.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import exists, select

from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.friend_tables import relations
from tickwire.backend.service.people import existing, is_banned, lock_accounts
from tickwire.backend.service.problems import Problem, missing
from tickwire.backend.service.tables import turn_seats

STATES = FRIEND, RECEIVED, SENT, BLOCKED = "friend", "received", "sent", "blocked"


def state_of(db: Transaction, account: str, other: str) -> str | None:
    """The state of `other` in the list of `account`, if it is there."""
    row = db.get(relations, account=account, other=other)
    return row.state if row else None


def others(account: str, state: str) -> Any:
    """A query for the ids that are in this state in an account's list."""
    return select(relations.c.other).filter_by(account=account, state=state)


def not_blocking(db: Transaction, account: str, ids: Sequence[str]) -> list[str]:
    """Those of these accounts that have not blocked `account`."""
    query = select(relations.c.account).filter_by(other=account, state=BLOCKED)
    blockers = db.values(query.where(relations.c.account.in_(ids)))
    return [id for id in ids if id not in blockers]


def check_reachable(db: Transaction, account: Row) -> None:
    if is_banned(account, db.now):
        raise Problem(409, "not_available", "that player cannot be reached at present")


def lock_friend(db: Transaction, account: str, friend: str) -> None:
    """Lock both accounts. Raises unless they are friends, and `friend` can be reached."""
    lock_accounts(db, [account, friend])
    if state_of(db, account, friend) != FRIEND:
        raise missing(f"friend {friend} of yours")
    check_reachable(db, existing(db, friend))


def _is_unwanted_seat() -> Any:
    inviter = turn_seats.alias()
    is_blocked = exists().where(
        inviter.c.match_id == turn_seats.c.match_id,
        inviter.c.seat == 0,
        relations.c.account == turn_seats.c.account,
        relations.c.other == inviter.c.account,
        relations.c.state == BLOCKED,
    )
    return ~turn_seats.c.joined & is_blocked


IS_UNWANTED_SEAT = _is_unwanted_seat()
"""Whether a row of `turn_seats` is an invitation from someone whom its account has blocked."""


def unwanted_by(db: Transaction, turn_match: str) -> list[str]:
    """Those who are invited to a turn-based match by someone whom they have blocked."""
    seated = select(turn_seats.c.account).filter_by(match_id=turn_match)
    return db.values(seated.where(IS_UNWANTED_SEAT))
