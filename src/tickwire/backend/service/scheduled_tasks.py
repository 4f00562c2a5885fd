"""What happens because time passes. Every instance does all of it, and it is safe to do twice."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import Table, or_, select

from tickwire.backend.service import (
    absences,
    friend_tasks,
    groups,
    liveness,
    outages,
    places,
    room_table,
    server_list,
    tables,
)
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.tables import matches, turn_matches, turn_seats
from tickwire.backend.service.tokens import DAY
from tickwire.backend.service.turn_runner import TurnRunner

INVITATION_LIFE = 14 * DAY
MATCH_MEMORY = 30 * DAY
"""For so long, the result of a match that the matchmaker made can change the ratings."""
TURN_MATCH_MEMORY = {"cancelled": 7 * DAY, "ended": 365 * DAY}
_AT_ONCE = 500
_SHORT_LIVED = (
    tables.sessions,
    tables.attempts,
    tables.replies,
    tables.codes,
    tables.tickets,
    tables.served_versions,
)
_Clear = Callable[[Transaction, Any], object]


def run(service: Service) -> None:
    """Everything is judged as of one moment, so an outage that begins meanwhile costs nobody."""
    database, now = service.database, outages.check(service)
    _expire(database, tables.servers, now - server_list.GRACE, server_list.unlist)
    absences.sweep(database, now)
    _expire(database, tables.entries, now, _drop_entries)
    _expire(database, tables.groups, now, _close_groups)
    for table in _SHORT_LIVED:
        _expire(database, table, now)
    _forget(database, now)
    friend_tasks.run(database)
    room_table.sweep(database, now)
    for id in database.read(partial(_overdue, service, now)):
        database.write(partial(_enforce_deadlines, service, id))


def _forget(database: Database, now: float) -> None:
    presence = tables.presence
    is_attending = liveness.is_attending(presence.c.account, now)
    _clear(database, presence, (presence.c.expires <= now - liveness.MEMORY) & ~is_attending)
    _clear(database, matches, (matches.c.created < now - MATCH_MEMORY) & matches.c.server.is_(None))
    old = [
        (turn_matches.c.status == status) & (turn_matches.c.updated < now - life)
        for status, life in TURN_MATCH_MEMORY.items()
    ]
    _clear(database, turn_matches, or_(*old))


def _expire(database: Database, table: Table, by: float, clear: _Clear | None = None) -> None:
    _clear(database, table, table.c.expires <= by, clear)


def _clear(database: Database, table: Table, which: Any, clear: _Clear | None = None) -> None:
    """Delete some rows, or have `clear` do so. It writes only if there are any."""
    if database.read(lambda db: db.first(table.select().where(which).limit(1))):
        database.write(lambda db: clear(db, which) if clear else db.delete(table, which))


def _drop_entries(db: Transaction, which: Any) -> None:
    db.lock(places.MATCHMAKING)
    for entry in db.all(tables.entries.select().where(which).limit(_AT_ONCE)):
        places.stop_waiting(db, entry.accounts[0])


def _close_groups(db: Transaction, which: Any) -> None:
    db.lock(places.MATCHMAKING)
    for group in db.all(tables.groups.select().where(which).limit(_AT_ONCE)):
        for member in groups.members_of(db, group):
            groups.leave(db, member.id)


def _overdue(service: Service, now: float, db: Transaction) -> list[str]:
    ids = select(turn_matches.c.id).where(turn_matches.c.game.in_(service.rules)).limit(_AT_ONCE)
    late = ids.join(turn_seats).where(turn_seats.c.deadline <= now)
    stale = ids.filter_by(status="waiting").where(turn_matches.c.updated < now - INVITATION_LIFE)
    return sorted({*db.values(late), *db.values(stale)})


def _enforce_deadlines(service: Service, id: str, db: Transaction) -> None:
    runner = TurnRunner(db, service, id)
    if runner.match.status == "waiting":
        runner.cancel()
    runner.enforce_deadlines()
