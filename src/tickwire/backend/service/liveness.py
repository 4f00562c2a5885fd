"""Who is still there.

An account is present while one of its clients sends heartbeats, or while it is on a live server. A
plain client, which sends none, is present for a while after each call about a group or a match.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, exists, literal, select
from sqlalchemy.exc import OperationalError

from tickwire.backend.match_models import BUSY_INTERVAL, IDLE_INTERVAL
from tickwire.backend.service.calls import RouteCall
from tickwire.backend.service.database import Transaction
from tickwire.backend.service.tables import accounts, attendance, places, presence, servers

PLAIN = ""
"""The `client` of the row that stands for all of an account's plain clients."""
BUSY_LIFE, IDLE_LIFE, PLAIN_LIFE = 10, 30, 30
MEMORY = 120
"""An expired row is kept for so long, to show that its account's client does send heartbeats."""
MOST_CLIENTS = 8
_RENEW_AFTER = 2
"""A plain client that reads more often than this does not cause a write each time."""


def is_attending(account: Any, now: float) -> Any:
    """This, like the three below, is an SQL condition on a column of account ids."""
    rows = select(attendance.c.account).join(servers).where(attendance.c.account == account)
    return rows.where(servers.c.expires > now).exists()


def is_present(account: Any, now: float) -> Any:
    has_client = exists().where(presence.c.account == account, presence.c.expires > now)
    return has_client | is_attending(account, now)


def sends_heartbeats(account: Any) -> Any:
    rows = presence.alias()
    return exists().where(rows.c.account == account, rows.c.client != PLAIN)


def is_gone(account: Any, now: float) -> Any:
    """A plain client makes no calls while it loads a match, so its seat speaks for it."""
    seats = places.alias()
    is_seated = exists().where(seats.c.account == account, seats.c.match_id.is_not(None))
    return ~is_present(account, now) & (sends_heartbeats(account) | ~is_seated)


def with_heartbeats(db: Transaction, ids: Sequence[str]) -> set[str]:
    """Those of these accounts that have a client which is sending heartbeats now."""
    live = select(presence.c.account).where(presence.c.client != PLAIN, presence.c.expires > db.now)
    return set(db.values(live.where(presence.c.account.in_(ids))))


def renew(db: Transaction, account: str, client: str, life: float) -> None:
    row = {"account": account, "client": client}
    if not db.change(presence, row, expires=db.now + life):
        for old in db.find(presence, presence.c.expires.desc(), account=account)[MOST_CLIENTS:]:
            db.delete(presence, account=account, client=old.client)
        db.put(presence, **row, expires=db.now + life)


def note_call(db: Transaction, account: str) -> None:
    """Call this when an account does something that makes others wait on it."""
    if with_heartbeats(db, [account]):
        watch(db, [account])
    else:
        _extend_plain(db, select(accounts.c.id).filter_by(id=account), PLAIN_LIFE)


def note_read(call: RouteCall, wait: float = 0) -> None:
    """The same for a route that only reads, and may `wait`. Call it before using `call.db`."""
    life, database = PLAIN_LIFE + wait, call.service.database

    def due(db: Transaction) -> str | None:
        me, _ = call.identify(db)
        assert me
        for row in db.find(presence, account=me.id):
            if row.expires > db.now + (life - _RENEW_AFTER if row.client == PLAIN else 0):
                return None
        return str(me.id)

    if account := database.read(due):
        mine = select(accounts.c.id).filter_by(id=account)
        with contextlib.suppress(OperationalError):  # Reading goes on while the disk is full.
            database.write(lambda db: _extend_plain(db, mine, life))


def watch(db: Transaction, ids: Sequence[str]) -> None:
    """Have these accounts' clients count as gone if they miss their next heartbeat."""
    soon = db.now + IDLE_INTERVAL + BUSY_INTERVAL
    theirs = presence.update().where(presence.c.account.in_(ids), presence.c.client != PLAIN)
    db.run(theirs.where(presence.c.expires > soon).values(expires=soon))


def allow_for_plain_clients(db: Transaction, which: Any) -> None:
    """Give time for their next call to the `accounts` that have just left a match or a server."""
    plain = select(accounts.c.id).where(which, ~sends_heartbeats(accounts.c.id))
    _extend_plain(db, plain, PLAIN_LIFE)


def _extend_plain(db: Transaction, ids: Select[Any], life: float) -> None:
    until = db.now + life
    rows = ids.add_columns(literal(PLAIN), literal(until)).order_by(accounts.c.id)
    insert = db.inserting(presence).from_select(["account", "client", "expires"], rows)
    later = {"set_": {"expires": until}, "where": presence.c.expires < until}
    db.run(insert.on_conflict_do_update(index_elements=list(presence.primary_key), **later))
