"""Which server and room each account is playing in, as the servers' heartbeats say."""

from collections.abc import Iterable

from sqlalchemy import select

from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.tables import attendance, servers


def locate(db: Transaction, accounts: Iterable[str]) -> dict[str, Row]:
    """For each of these accounts that is on a live server, its row of `attendance`, with `game`."""
    query = select(attendance, servers.c.game).join(servers).where(servers.c.expires > db.now)
    rows = db.all(query.where(attendance.c.account.in_(list(accounts))).order_by(servers.c.id))
    return {row.account: row for row in rows}
