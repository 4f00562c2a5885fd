"""Seats are first proposed, and are given only once their players are known to be still there.

The places that are given together share a `proposal`: the id of a new match, or for backfill that
of an entry. A place's `confirmer` is the client that has yet to confirm it, by a heartbeat or by
renewing its search before `confirm_by`. A plain client has nothing to confirm.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, literal, select

from tickwire.backend.match_models import NO_SHOW
from tickwire.backend.service import lineups, liveness, searches
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.places import MATCHMAKING, withdraw_proposal
from tickwire.backend.service.tables import entries, expected, last_matches, matches, places

CONFIRM_WITHIN = 5
_ANY_CLIENT = "any"
_AT_ONCE = 5000


class Proposal(NamedTuple):
    """Seats in one match for the accounts of some entries."""

    id: str
    match: str
    entries: Sequence[Row]
    teams: Mapping[str, int]
    """By account, the team that it is to join."""


def propose(db: Transaction, proposals: Sequence[Proposal]) -> None:
    """Take these entries out of their queue. The caller holds the lock `MATCHMAKING`."""
    everyone = [each for one in proposals for entry in one.entries for each in entry.accounts]
    beating = {id for ids in _batches(everyone) for id in liveness.with_heartbeats(db, ids)}
    seats: list[dict[str, Any]] = []
    for proposal in proposals:
        for entry in proposal.entries:
            for account, search in zip(entry.accounts, searches.remember(entry), strict=True):
                confirmer = _ANY_CLIENT if account in beating else None
                if account == entry.accounts[0] and not entry.rematch_of:
                    confirmer = entry.client
                seat = {"who": account, "match_id": proposal.match, "proposal": proposal.id}
                seat |= {"team": proposal.teams[account], "search": search, "confirmer": confirmer}
                seats.append(seat | {"confirm_by": db.now + CONFIRM_WITHIN if confirmer else None})
    db.run_each(places.update().filter_by(account=bindparam("who")).values(entry=None), seats)
    db.delete(entries, ~exists().where(places.c.entry == entries.c.id))
    asked = [seat for seat in seats if seat["confirmer"]]
    notify(db, "confirm", [(seat["who"], seat["proposal"]) for seat in asked])
    waiting = {seat["proposal"] for seat in asked}
    for ready in _batches([each.id for each in proposals if each.id not in waiting]):
        _give_seats(db, ready)


def _batches(ids: Sequence[str]) -> list[Sequence[str]]:
    return [ids[at : at + _AT_ONCE] for at in range(0, len(ids), _AT_ONCE)]


def confirm(db: Transaction, account: str, client: str | None) -> None:
    """A client has shown that it is running. This locks only if it has a seat to confirm."""
    by_it = places.c.confirmer.in_([_ANY_CLIENT, client or _ANY_CLIENT])
    mine = places.select().filter_by(account=account).where(by_it)
    if db.first(mine):
        db.lock(MATCHMAKING)
        if place := db.first(mine):
            db.change(places, {"account": account}, confirmer=None, confirm_by=None)
            if not _unconfirmed(db, place.proposal):
                _give_seats(db, [place.proposal])


def time_out(db: Transaction, proposal: str) -> None:
    withdraw_proposal(db, proposal, _unconfirmed(db, proposal), "absent")


def _unconfirmed(db: Transaction, proposal: str) -> list[str]:
    query = select(places.c.account).filter_by(proposal=proposal)
    return db.values(query.where(places.c.confirmer.is_not(None)))


def _give_seats(db: Transaction, proposals: Sequence[str]) -> None:
    theirs = places.c.proposal.in_(proposals)
    query = select(*places.c["account", "match_id", "proposal", "team"]).where(theirs)
    seats = db.all(query.order_by(places.c.account))
    newcomers: dict[tuple[str, int], list[str]] = defaultdict(list)
    for seat in seats:
        if seat.proposal != seat.match_id:
            newcomers[seat.match_id, seat.team].append(seat.account)
    for (id, team), accounts in newcomers.items():
        (match,) = db.find(matches, id=id)
        seated = db.values(select(places.c.account).filter_by(match_id=id))
        lineups.add(db, match, team, accounts, seated)
    given = select(places.c.account, places.c.match_id).where(theirs)
    due = given.add_columns(literal(db.now + NO_SHOW))
    db.run(expected.insert().from_select(["account", "match_id", "due"], due))
    db.delete(last_matches, last_matches.c.account.in_(select(places.c.account).where(theirs)))
    db.run(last_matches.insert().from_select(["account", "match_id"], given))
    db.run(places.update().where(theirs).values(proposal=None))
    notify(db, "match", [(seat.account, seat.match_id) for seat in seats])
