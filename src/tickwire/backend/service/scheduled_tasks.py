"""What happens because time passes. Every instance does all of it, and it is safe to do twice."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import Table, select

from tickwire.backend.service import friend_tasks, groups, places, server_list, tables
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.tables import matches, settings, turn_matches, turn_seats
from tickwire.backend.service.tokens import DAY
from tickwire.backend.service.turn_runner import TurnRunner

INVITATION_LIFE = 14 * DAY
MATCH_MEMORY = 30 * DAY
"""For so long, the result of a match that the matchmaker made can change the ratings."""
TURN_MATCH_MEMORY = {"cancelled": 7 * DAY, "ended": 365 * DAY}
_ALIVE_EVERY = 10
_AT_ONCE = 500
_SHORT_LIVED = tables.sessions, tables.attempts, tables.replies, tables.codes
_Clear = Callable[[Transaction, Any], object]


def run(service: Service) -> None:
    database = service.database
    if database.read(_idle_for) >= _ALIVE_EVERY:
        database.write(_record_alive)
    _expire(database, tables.servers, server_list.unlist, grace=server_list.GRACE)
    _expire(database, tables.entries, _drop_entries)
    _expire(database, tables.groups, _close_groups)
    for table in _SHORT_LIVED:
        _expire(database, table)
    friend_tasks.run(database)
    for id in database.read(partial(_overdue, service)):
        database.write(partial(_enforce_deadlines, service, id))


def credit_downtime(db: Transaction) -> None:
    """Extend deadlines by the time for which no instance ran, since nobody could move or send a
    heartbeat then. Call on starting."""
    db.lock("alive")
    if (idle := _idle_for(db)) > 2 * _ALIVE_EVERY:
        due = turn_seats.c.deadline
        db.run(turn_seats.update().where(due.is_not(None)).values(deadline=due + idle))
        db.run(tables.servers.update().values(expires=db.now))
    _record_alive(db)


def _idle_for(db: Transaction) -> float:
    row = db.get(settings, name="alive")
    return float(db.now - row.value) if row else _ALIVE_EVERY


def _record_alive(db: Transaction) -> None:
    db.put(settings, name="alive", value=db.now)
    db.delete(matches, matches.c.created < db.now - MATCH_MEMORY, server=None)
    for status, life in TURN_MATCH_MEMORY.items():
        db.delete(turn_matches, turn_matches.c.updated < db.now - life, status=status)


def _expire(database: Database, table: Table, clear: _Clear | None = None, grace: int = 0) -> None:
    """Delete a table's expired rows, or have `clear` do so. It writes only if there are any."""
    expired = table.c.expires <= database.clock() - grace
    if database.read(lambda db: db.first(table.select().where(expired).limit(1))):
        database.write(lambda db: clear(db, expired) if clear else db.delete(table, expired))


def _drop_entries(db: Transaction, which: Any) -> None:
    db.lock(places.MATCHMAKING)
    for entry in db.all(tables.entries.select().where(which).limit(_AT_ONCE)):
        places.stop_waiting(db, entry.accounts[0])


def _close_groups(db: Transaction, which: Any) -> None:
    db.lock(places.MATCHMAKING)
    for group in db.all(tables.groups.select().where(which).limit(_AT_ONCE)):
        for member in groups.members_of(db, group):
            groups.leave(db, member.id)


def _overdue(service: Service, db: Transaction) -> set[str]:
    ids = select(turn_matches.c.id).where(turn_matches.c.game.in_(service.rules)).limit(_AT_ONCE)
    late = ids.join(turn_seats).where(turn_seats.c.deadline <= db.now)
    stale = ids.filter_by(status="waiting").where(turn_matches.c.updated < db.now - INVITATION_LIFE)
    return {*db.values(late), *db.values(stale)}


def _enforce_deadlines(service: Service, id: str, db: Transaction) -> None:
    runner = TurnRunner(db, service, id)
    if runner.match.status == "waiting":
        runner.cancel()
    runner.enforce_deadlines()
