"""Keeps the time for which the backend or its database was down from counting against anyone.

Each instance records in the database that it is running. A gap in that record was an outage, in
which nobody could move or send a heartbeat, so every deadline is put back by its length.
"""

import time
import weakref

from tickwire.backend.service import absences, tables
from tickwire.backend.service.context import Service
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.tables import presence, servers, settings, turn_seats

_ALIVE_EVERY, _LEAST_OUTAGE = 2, 5
_LEAST_FOR_TURNS = 20
_TO_RECONNECT = 5
"""Clients are given so many seconds more, since they may be between two tries."""
_DEADLINES = (
    presence.c.expires,
    tables.entries.c.expires,
    tables.places.c.confirm_by,
    tables.places.c.free_from,
    tables.expected.c.due,
    tables.last_matches.c.deadline,
    tables.served_versions.c.expires,
    tables.tickets.c.expires,
)
_last_checked: weakref.WeakKeyDictionary[Service, float] = weakref.WeakKeyDictionary()


def check(service: Service) -> float:
    """Record that this instance is running. Returns the time up to which outages are made good."""
    database, began = service.database, time.monotonic()
    now, idle = database.read(lambda db: (db.now, _idle_for(db)))

    def record(db: Transaction) -> float:
        # If this instance has been reaching the database all along, the clock has been put forward.
        if time.monotonic() - _last_checked.get(service, began) > _LEAST_OUTAGE - _ALIVE_EVERY:
            _credit(db)
        db.put(settings, name="alive", value=db.now)
        return db.now

    if not 0 <= idle < _ALIVE_EVERY:
        now = database.write(record)
    _last_checked[service] = time.monotonic()
    return float(now)


def credit_downtime(db: Transaction) -> None:
    """Call on starting."""
    _credit(db)
    absences.allow_for_unknown(db)
    db.put(settings, name="alive", value=db.now)


def _idle_for(db: Transaction) -> float:
    row = db.get(settings, name="alive")
    return float(db.now - row.value) if row else _ALIVE_EVERY


def _credit(db: Transaction) -> None:
    db.lock("alive")
    if (idle := _idle_for(db)) <= _LEAST_OUTAGE:
        return
    db.lock(MATCHMAKING)
    for due in _DEADLINES:
        later = due.table.update().where(due > db.now - idle)
        db.run(later.values({due: due + idle + _TO_RECONNECT}))
    if idle > _LEAST_FOR_TURNS:
        due = turn_seats.c.deadline
        db.run(turn_seats.update().where(due.is_not(None)).values(deadline=due + idle))
    # A server is off the list until it is heard again, but keeps its matches and its players.
    db.run(servers.update().where(servers.c.expires < db.now).values(expires=db.now))
    absences.allow_for_unknown(db)
