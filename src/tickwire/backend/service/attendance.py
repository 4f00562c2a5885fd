"""Which server and room each account is playing in, as the servers' heartbeats say."""

from collections.abc import Iterable

from sqlalchemy import select

from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.room_table import report_of, rooms
from tickwire.backend.service.tables import attendance, servers


def locate(db: Transaction, accounts: Iterable[str]) -> dict[str, Row]:
    """For each of these accounts that is on a live server, its row of `attendance`.

    The row also has the server's `game`, `queue` and `server_name`.
    """
    name = servers.c.heartbeat["name"].as_string().label("server_name")
    query = select(attendance, servers.c.game, servers.c.queue, name).join(servers)
    query = query.where(servers.c.expires > db.now)
    rows = db.all(query.where(attendance.c.account.in_(list(accounts))).order_by(servers.c.id))
    return {row.account: row for row in rows}


def listed_room(db: Transaction, server: str, room: str) -> bool:
    """Whether a room's name may be shown to those who are not in it."""
    row = db.get(rooms, server=server, name=room)
    return row is not None and not report_of(row).hidden
