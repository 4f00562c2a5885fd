"""Keeps the table `attendance` from what a server's heartbeats say has changed."""

from typing import NamedTuple

from sqlalchemy import select

from tickwire.backend.changes import Changes
from tickwire.backend.match_models import Whereabouts
from tickwire.backend.service import liveness
from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.tables import accounts, attendance, tickets


class Movements(NamedTuple):
    """The players who have come to a match, and who have left one: each an account and a match."""

    came: list[tuple[str, str]]
    left: list[tuple[str, str]]


def apply(
    db: Transaction, server: str, credential: Row, changes: Changes[Whereabouts]
) -> Movements:
    if not (changes.changed or changes.removed or changes.resync):
        return Movements([], [])
    query = attendance.select().filter_by(server=server)
    if not changes.resync:
        query = query.where(attendance.c.account.in_([*changes.changed, *changes.removed]))
    stored = {row.account: Whereabouts(row.room, row.match_id) for row in db.all(query)}
    believed = {*stored, *_may_have_come(db, server, credential, list(changes.changed))}
    new = {
        account: where if credential.trusted else Whereabouts(where.room, None)
        for account, where in changes.changed.items()
        if account in believed and where != stored.get(account)
    }
    removed = changes.removed_from(stored)
    db.delete(attendance, attendance.c.account.in_([*removed, *new]), server=server)
    rows = [{"account": id, "room": room, "match_id": match} for id, (room, match) in new.items()]
    db.run_each(attendance.insert().values(server=server), rows)
    if removed:
        liveness.allow_for_plain_clients(db, accounts.c.id.in_(removed))
    before = [(id, stored[id].match) for id in (*removed, *new) if id in stored]
    return Movements(
        came=[(id, match) for id, (_, match) in new.items() if match],
        left=[(id, match) for id, match in before if match],
    )


def _may_have_come(db: Transaction, server: str, credential: Row, ids: list[str]) -> list[str]:
    """A server that is not trusted could otherwise make any account seem to be playing there."""
    if credential.trusted:
        return db.values(select(accounts.c.id).where(accounts.c.id.in_(ids)))
    given = select(tickets.c.account).filter_by(server=server).where(tickets.c.expires > db.now)
    return db.values(given.where(tickets.c.account.in_(ids)))
