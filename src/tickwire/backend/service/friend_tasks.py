"""What happens to friends, invitations and chat because time passes."""

from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.friend_status import announce_changes
from tickwire.backend.service.friend_tables import invitations, messages

_EXPIRING = invitations, messages


def run(database: Database) -> None:
    """Delete what has expired, and announce who has come or gone. It writes only if it must."""
    if database.read(_any_expired):
        database.write(_delete_expired)
    announce_changes(database)


def _any_expired(db: Transaction) -> bool:
    return any(db.first(t.select().where(t.c.expires <= db.now).limit(1)) for t in _EXPIRING)


def _delete_expired(db: Transaction) -> None:
    for table in _EXPIRING:
        db.delete(table, table.c.expires <= db.now)
