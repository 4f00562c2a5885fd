"""Offers the free seats of running matches to those who are searching."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from sqlalchemy import Select, func, select

from tickwire.backend.match_models import Queue
from tickwire.backend.service import matcher
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.proposals import Proposal
from tickwire.backend.service.tables import attendance, matches, places

MOST_PLAYERS = 1024
"""A match that has had so many players in all takes no more, since its result may name each."""


def with_free_seats(db: Transaction, queue: str) -> Select[tuple[str]]:
    """A query for the ids of this queue's open matches in which a seat is free."""
    is_held = places.c.free_from.is_(None) | (places.c.free_from > db.now)
    held = select(func.count()).where(places.c.match_id == matches.c.id, is_held)
    seats = matches.c.team_size * func.json_array_length(matches.c.teams)
    query = select(matches.c.id).filter_by(queue=queue).where(matches.c.server.is_not(None))
    return query.where(matches.c.team_size.is_not(None), held.scalar_subquery() < seats)


def fill(
    db: Transaction,
    queue: Queue,
    servers: Sequence[Row],
    entries: Mapping[str, Row],
    waiting: Sequence[matcher.Searcher],
) -> list[Proposal]:
    """Seats for some of those `waiting`, in the matches of these servers, which they can join."""
    ids = with_free_seats(db, queue.name)
    if not (short := db.all(matches.select().where(matches.c.id.in_(ids)).order_by(matches.c.id))):
        return []
    seats, connected = defaultdict[str, list[Row]](list), defaultdict[str, set[str]](set)
    for seat in db.all(places.select().where(places.c.match_id.in_(ids))):
        seats[seat.match_id].append(seat)
    for row in db.all(attendance.select().where(attendance.c.match_id.in_(ids))):
        connected[row.match_id].add(row.account)
    locked = {server.id: set(server.heartbeat.get("locked", ())) for server in servers}
    openings = [
        opening
        for match in short
        if match.server in locked and match.id not in locked[match.server]
        if (opening := _opening(db, match, seats[match.id], connected[match.id]))
    ]
    regions = sorted({server.region for server in servers})
    proposals = []
    for searcher, opening, team in matcher.fill_openings(queue, waiting, openings, regions):
        teams = dict.fromkeys(searcher.accounts, team)
        proposals.append(Proposal(searcher.id, opening.id, [entries[searcher.id]], teams))
        _release_seats(db, opening, team)
    return proposals


def _opening(
    db: Transaction, match: Row, seats: Sequence[Row], connected: set[str]
) -> matcher.Opening | None:
    """A seat is free only once its last holder is off the server, which would else be full."""
    played = {account: team for team, accounts in enumerate(match.teams) for account in accounts}
    held = [seat for seat in seats if seat.free_from is None or seat.free_from > db.now]
    if not held or len(played) >= MOST_PLAYERS or any(s.proposal == match.id for s in seats):
        return None
    taken = {account: played[account] for account in connected if account in played}
    taken |= {seat.account: seat.team for seat in held}
    free = [match.team_size - [*taken.values()].count(team) for team in range(len(match.teams))]
    skill = fmean(seat.search["entry"]["skill"] for seat in held)
    return matcher.Opening(match.id, match.region, skill, free, played) if max(free) > 0 else None


def _release_seats(db: Transaction, opening: matcher.Opening, team: int) -> None:
    """Those who have left may come back to the seats that remain free, the last to leave first."""
    theirs = select(places.c.account).filter_by(match_id=opening.id, team=team)
    theirs = theirs.where(places.c.free_from <= db.now)
    leavers = db.values(theirs.order_by(places.c.free_from.desc(), places.c.account))
    db.delete(places, places.c.account.in_(leavers[opening.free[team] :]))
