"""Stops groups, searches, matches and rematches from waiting on players who have gone."""

from sqlalchemy import exists, literal, or_, select, union

from tickwire.backend.match_models import NO_SHOW
from tickwire.backend.service import groups, liveness, places, proposals, rematch_answers, tables
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.tables import expected, last_matches, members

_AT_ONCE = 500
_LEAST_LOADING = 10
"""A program may close its client and then connect, so a new match waits this long in any case."""

_is_searching = tables.places.c.entry.is_not(None) | tables.places.c.proposal.is_not(None)
_waited_on = union(
    select(members.c.account),
    select(tables.places.c.account).where(_is_searching),
    select(last_matches.c.account).where(rematch_answers.is_pending),
).subquery()
"""The accounts that a group, a search or a rematch is waiting on."""


def is_waited_on(db: Transaction, account: str) -> bool:
    reasons = (
        exists().where(members.c.account == account),
        exists().where(tables.places.c.account == account, _is_searching),
        exists().where(last_matches.c.account == account, rematch_answers.is_pending),
        exists().where(expected.c.account == account),
    )
    return bool(db.value(select(or_(*reasons))))


def release_if_gone(db: Transaction, account: str, now: float) -> None:
    """The caller holds the lock `MATCHMAKING`."""
    if db.value(select(liveness.is_gone(literal(account), now))):
        rematch_answers.refuse(db, [account], "gone", only_if_asked=True)
        if groups.group_of(db, account):
            groups.leave(db, account)
        places.stop_waiting(db, account, "absent")


def allow_for_unknown(db: Transaction) -> None:
    """Give time to those who are waited on, but of whom there is no news either way."""
    ids = tables.accounts.c.id
    unknown = ids.in_(select(_waited_on.c.account)) & ~liveness.is_present(ids, db.now)
    liveness.allow_for_plain_clients(db, unknown)


def sweep(database: Database, now: float) -> None:
    """Act on what has lapsed by `now`. It writes only if something has."""
    gone = select(_waited_on.c.account).where(liveness.is_gone(_waited_on.c.account, now))
    unconfirmed = select(tables.places.c.proposal).where(tables.places.c.confirm_by <= now)
    unanswered = select(last_matches.c.match_id).where(last_matches.c.deadline <= now)
    will_not_come = (
        expected.c.due.between(now, now + NO_SHOW - _LEAST_LOADING)
        & liveness.sends_heartbeats(expected.c.account)
        & ~liveness.is_present(expected.c.account, now)
    )

    def act(db: Transaction) -> None:
        db.lock(places.MATCHMAKING)
        for account in db.values(gone.order_by(_waited_on.c.account).limit(_AT_ONCE)):
            release_if_gone(db, account, now)
        for proposal in sorted(set(db.values(unconfirmed.limit(_AT_ONCE)))):
            proposals.time_out(db, proposal)
        for match in sorted(set(db.values(unanswered.limit(_AT_ONCE)))):
            rematch_answers.time_out(db, match)
        # The server's next heartbeat decides, since they may have arrived since its last.
        db.run(expected.update().where(will_not_come).values(due=0))

    lapsed = gone, unconfirmed, unanswered, select(expected.c.account).where(will_not_come)
    if database.read(lambda db: db.value(select(or_(*(each.exists() for each in lapsed))))):
        database.write(act)
