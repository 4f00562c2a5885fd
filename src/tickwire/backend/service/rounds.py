"""One round of matchmaking: from those who wait and the servers that have room, to matches."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists, select

from tickwire.backend.models.match_models import Queue
from tickwire.backend.service import matcher, tables
from tickwire.backend.service.context import new_id
from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.tables import entries, matches, places, servers

Rooms = dict[str, list[Row]]
"""By region, a server for each match that there is room for."""


class _NewMatch(NamedTuple):
    """A match that this round has made, and has yet to store."""

    server: Row
    teams: list[list[str]]
    entries: list[matcher.Searcher]
    rated: bool


def run(database: Database) -> int:
    """Returns how many matches it made. It writes only where there is someone to match."""
    waited_for = select(entries.c.queue).distinct()
    names = database.read(
        lambda db: [q for q in db.values(waited_for) if any(_rooms(db, q).values())]
    )
    return sum(database.write(partial(_round, name=name)) for name in names)


def _rooms(db: Transaction, queue: str) -> Rooms:
    live = servers.select().filter_by(queue=queue).where(servers.c.expires > db.now)
    busy: dict[str, set[str]] = defaultdict(set)
    rooms: dict[str, list[tuple[float, Row]]] = defaultdict(list)
    running = select(matches.c.id, matches.c.server).where(matches.c.server.is_not(None))
    for id, server in db.all(running):
        busy[server].add(id)
    for server in db.all(live):
        taken = len(busy[server.id].union(server.heartbeat["playing"]))
        most = server.heartbeat["rooms"]
        rooms[server.region] += [(at / most, server) for at in range(taken, most)]
    # The least full come last, and are used first.
    return {r: [s for _, s in sorted(each, key=lambda room: -room[0])] for r, each in rooms.items()}


def _round(db: Transaction, name: str) -> int:
    db.lock(MATCHMAKING)
    (rules,) = db.values(select(tables.queues.c.rules).filter_by(name=name))
    queue, rooms = Queue(**rules), _rooms(db, name)
    waiting = [
        matcher.Searcher(
            row.id, row.accounts, row.skill, max(db.now - row.since, 0), row.pings, row.private
        )
        for row in db.all(entries.select().filter_by(queue=name).where(entries.c.expires > db.now))
    ]
    made, free = [], {region: len(each) for region, each in rooms.items()}
    for region, sides in matcher.make_matches(queue, waiting, free):
        parts = [entry for side in sides for entry in side]
        teams = [[account for entry in side for account in entry.accounts] for side in sides]
        if private := parts[0].private:
            teams = [teams[0][at :: queue.teams] for at in range(min(queue.teams, len(teams[0])))]
        made.append(_NewMatch(rooms[region].pop(), teams, parts, not private))
    _store(db, name, made)
    return len(made)


def _store(db: Transaction, queue: str, made: list[_NewMatch]) -> None:
    rows: list[dict[str, Any]] = []
    seated, moves = [], []
    for server, teams, parts, rated in made:
        where = {"server": server.id, "credential": server.credential, "created": db.now}
        rows.append({"id": (id := new_id()), "teams": teams, "rated": rated, **where})
        seated += [(account, id) for team in teams for account in team]
        moves += [(entry.id, id) for entry in parts]
    db.run_each(matches.insert().values(queue=queue, begun=False), rows)
    moving = places.update().filter_by(entry=bindparam("old"))
    seats = [{"old": entry, "new": match} for entry, match in sorted(moves)]
    db.run_each(moving.values(entry=None, match_id=bindparam("new")), seats)
    if made:
        db.run(entries.delete().where(~exists().where(places.c.entry == entries.c.id)))
    notify(db, "match", seated)
