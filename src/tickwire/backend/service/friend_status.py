"""Whether accounts are online and where, in the form that their friends may see.

An account is online while it has a running client or a seat on a live server, and is not banned.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import exists, func, select

from tickwire.backend.friend_models import GroupSummary, ServerSummary, Status
from tickwire.backend.service.attendance import listed_room, locate
from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.backend.service.friend_tables import announced, relations
from tickwire.backend.service.notices import notify
from tickwire.backend.service.relations import FRIEND
from tickwire.backend.service.tables import accounts, attendance, groups, members, presence, servers

_AT_ONCE = 500


def _seats(now: float) -> Any:
    """A query for the seats that the enclosing query's account has on live servers."""
    live = select(attendance.c.server).join(servers).where(servers.c.expires > now)
    return live.where(attendance.c.account == accounts.c.id)


def _is_online(now: float) -> Any:
    running = exists().where(presence.c.account == accounts.c.id, presence.c.expires > now)
    return (running | _seats(now).exists()) & (func.coalesce(accounts.c.banned_until, 0) <= now)


def server_summary(db: Transaction, seat: Row) -> ServerSummary:
    """`seat` is a row that `attendance.locate` gave."""
    in_match = seat.match_id is not None
    is_shown = seat.room and not in_match and listed_room(db, seat.server, seat.room)
    return ServerSummary(
        game=seat.game,
        server=seat.server,
        server_name=seat.server_name,
        room=seat.room if is_shown else None,
        in_match=in_match,
    )


def group_summaries(db: Transaction, ids: Iterable[str]) -> dict[str, GroupSummary]:
    """For each of these accounts that is in a party or lobby, that group."""
    member = members.alias()
    taken = select(func.count()).where(member.c.group_id == groups.c.id).scalar_subquery()
    query = select(groups, members.c.account, taken.label("taken")).join(members)
    return {
        row.account: GroupSummary(
            id=row.id,
            kind=row.kind,
            game=row.game if row.kind == "lobby" else None,
            name=row.name if row.listed else None,
            seats=row.seats,
            taken=row.taken,
        )
        for row in db.all(query.where(members.c.account.in_(list(ids))))
    }


def statuses(db: Transaction, ids: Sequence[str]) -> dict[str, Status]:
    """The status of each of these accounts. Of one that is offline, nothing more is said."""
    found = dict.fromkeys(ids, Status())
    query = select(accounts.c.id).where(accounts.c.id.in_(ids), _is_online(db.now))
    if online := db.values(query) if ids else []:
        seats, joined = locate(db, online), group_summaries(db, online)
        for id in online:
            playing = server_summary(db, seats[id]) if id in seats else None
            found[id] = Status(online=True, playing=playing, group=joined.get(id))
    return found


def announce_changes(database: Database) -> None:
    """Send a notice to the online friends of those who have come, gone or moved.

    A status also changes when a row merely expires, so changes are found by comparing.
    """
    if database.read(_changes):
        database.write(_announce)


def _changes(db: Transaction) -> dict[str, str | None]:
    """The new place of each account that has a friend and has moved, or None if it has gone."""
    seat = _seats(db.now).with_only_columns(func.max(attendance.c.server + attendance.c.room))
    group = select(members.c.group_id).where(members.c.account == accounts.c.id)
    place = func.coalesce(seat.scalar_subquery(), "") + func.coalesce(group.scalar_subquery(), "")
    has_friend = exists().where(relations.c.account == accounts.c.id, relations.c.state == FRIEND)
    # Starting from these two tables makes the cost follow who is online, and not all accounts.
    candidates = select(presence.c.account).union(select(attendance.c.account))
    is_watched = _is_online(db.now) & has_friend
    current = select(accounts.c.id, place).where(accounts.c.id.in_(candidates), is_watched)
    moved = db.all(current.except_(select(announced)).limit(_AT_ONCE))
    gone = db.values(select(announced.c.account).join(accounts).where(~is_watched).limit(_AT_ONCE))
    return {row[0]: row[1] for row in moved} | dict.fromkeys(gone)


def _announce(db: Transaction) -> None:
    db.lock("announced")
    changes = _changes(db)
    db.delete(announced, announced.c.account.in_(changes))
    online = [{"account": id, "place": place} for id, place in changes.items() if place is not None]
    db.run_each(announced.insert(), online)
    watching = select(accounts.c.id).join(relations, relations.c.account == accounts.c.id)
    watching = watching.where(relations.c.other.in_(changes), relations.c.state == FRIEND)
    told = db.values(watching.where(_is_online(db.now)).distinct())
    notify(db, "status", [(id, "") for id in told], replacing=True)
