"""Follows each match on its server: who has come, who never will, and when it is over.

All of this is decided in the server's heartbeat, since only then is it known who is there.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import bindparam, exists, select

from tickwire.backend.match_models import NO_SHOW, TICKET_LIFE, Heartbeat
from tickwire.backend.service import liveness, rematch_answers, versions
from tickwire.backend.service.attendance_reports import Movements
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.places import MATCHMAKING, close_matches, requeue
from tickwire.backend.service.tables import attendance, expected, matches, places

SEAT_KEPT = 5
"""Backfill leaves the seat of a player whose connection has ended alone for so many seconds."""


def note(db: Transaction, server: str, movements: Movements) -> None:
    if not (movements.came or movements.left):
        return
    ours = set(db.values(select(matches.c.id).filter_by(server=server)))
    came, left = ([{"who": a, "of": m} for a, m in each if m in ours] for each in movements)
    seat: dict[str, Any] = {"account": bindparam("who"), "match_id": bindparam("of")}
    db.run_each(places.update().filter_by(**seat).values(free_from=db.now + SEAT_KEPT), left)
    db.run_each(places.update().filter_by(**seat).values(free_from=None), came)
    db.run_each(expected.delete().filter_by(**seat), came)


def follow_matches(db: Transaction, server: str, beat: Heartbeat) -> None:
    """Most heartbeats change nothing, and so need not wait for the lock."""
    if _changes_due(db, server, beat):
        db.lock(MATCHMAKING)
        for change in _changes_due(db, server, beat):
            change()


def _changes_due(db: Transaction, server: str, beat: Heartbeat) -> list[Callable[[], object]]:
    playing, due = set(beat.playing), list[Callable[[], object]]()
    waits = db.all(select(expected).join(matches).where(matches.c.server == server))
    awaited, late = {row.match_id for row in waits}, {r.match_id for r in waits if r.due <= db.now}
    open_matches = select(*matches.c["id", "created", "begun"]).filter_by(server=server)
    for match in db.all(open_matches.order_by(matches.c.id)):
        is_visited = match.id in playing or match.id in beat.arrived
        if is_visited and beat.attendance is None and match.id in awaited:
            # This server does not say who is there, so nobody can be blamed for not coming.
            due.append(partial(db.delete, expected, match_id=match.id))
        elif match.id in late:
            due.append(partial(_drop_no_shows, db, match.id))
        elif not (match.id in playing or match.id in awaited or _is_awaited(db, match, beat)):
            due.append(partial(close_matches, db, matches.c.id == match.id))
        if is_visited and not match.begun:
            due.append(partial(db.change, matches, {"id": match.id}, begun=True))
    return due


def _is_awaited(db: Transaction, match: Row, beat: Heartbeat) -> bool:
    """Whether an empty match has yet to begin, or by `arrived` still has a player to come."""
    if db.now - match.created > NO_SHOW:
        return False
    if (arrived := beat.arrived.get(match.id)) is None:
        return not match.begun
    return any(place.account not in arrived for place in db.find(places, match_id=match.id))


def _drop_no_shows(db: Transaction, id: str) -> None:
    (match,) = db.find(matches, id=id)
    late = db.values(
        select(expected.c.account).filter_by(match_id=id).where(expected.c.due <= db.now)
    )
    db.delete(expected, expected.c.account.in_(late), match_id=id)
    seats = db.find(places, match_id=id, proposal=None)
    db.delete(places, places.c.account.in_(late), match_id=id)
    dropped = [seat.account for seat in seats if seat.account in late]
    rematch_answers.refuse(db, dropped, "left")
    notify(db, "cancelled", [(account, id) for account in dropped])
    if not _can_go_on(db, match, [seat for seat in seats if seat.account not in late]):
        _cancel(db, match)


def _can_go_on(db: Transaction, match: Row, seats: Sequence[Row]) -> bool:
    """It can if backfill may fill the seats, or if its queue would start a match with so few."""
    if match.team_size:
        return bool(seats)
    if (least := versions.rules_of(db, match.queue, match.version).least) is None:
        return False
    has_opponents = len({seat.team for seat in seats}) >= min(len(match.teams), least, 2)
    return len(seats) >= least and has_opponents


def _cancel(db: Transaction, match: Row) -> None:
    """Those who are there, or on their way, get their places in the queue back."""
    who = places.c.account
    is_there = exists().where(attendance.c.account == who, attendance.c.match_id == match.id)
    is_coming = exists().where(expected.c.account == who, expected.c.match_id == match.id)
    seats = places.select().filter_by(match_id=match.id, proposal=None).order_by(who)
    rest = db.all(seats.where(is_there | (is_coming & liveness.is_present(who, db.now))))
    db.change(matches, {"id": match.id}, rated=False, cancelled_on=match.server)
    close_matches(db, matches.c.id == match.id)
    requeue(db, rest)


def cancelled_on(db: Transaction, server: str, playing: Sequence[str]) -> list[str]:
    """A server's cancelled matches that still have players, or for which a ticket may be valid."""
    query = select(matches.c.id).filter_by(cancelled_on=server).order_by(matches.c.id)
    is_recent = matches.c.ended > db.now - TICKET_LIFE - 1
    return db.values(query.where(is_recent | matches.c.id.in_(playing)))


def unseated_on(db: Transaction, server: str) -> dict[str, str]:
    """Those who have given up a seat that backfill is to offer, and are connected all the same."""
    has_seat = exists().where(
        places.c.account == attendance.c.account, places.c.match_id == attendance.c.match_id
    )
    query = select(*attendance.c["account", "match_id"]).where(attendance.c.server == server)
    query = query.join(matches, matches.c.id == attendance.c.match_id)
    query = query.where(matches.c.server == server, matches.c.team_size.is_not(None), ~has_seat)
    return {row.account: row.match_id for row in db.all(query.order_by(attendance.c.account))}
