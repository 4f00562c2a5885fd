"""One round of matchmaking: from those who wait and the servers that have room, to matches."""

from collections import defaultdict
from functools import partial
from typing import Any

from sqlalchemy import bindparam, exists, select

from tickwire.backend.match_models import Queue
from tickwire.backend.service import matcher, tables
from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.backend.service.notices import notify
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.tables import entries, matches, places, servers

Rooms = dict[str, list[Row]]
"""By region, a server for each match that there is room for."""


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
    made: list[dict[str, Any]] = []
    moves: dict[str, str] = {}
    free = {region: len(each) for region, each in rooms.items()}
    for region, sides in matcher.make_matches(queue, waiting, free):
        teams = [[account for entry in side for account in entry.accounts] for side in sides]
        if private := sides[0][0].private:
            teams = [teams[0][at :: queue.teams] for at in range(min(queue.teams, len(teams[0])))]
        id, server = db.new_id(), rooms[region].pop()
        where = {"queue": name, "server": server.id, "credential": server.credential}
        made.append({"id": id, "teams": teams, "rated": not private, **where})
        moves |= {entry.id: id for side in sides for entry in side}
    if made:
        _store(db, made, moves)
    return len(made)


def _store(db: Transaction, made: list[dict[str, Any]], moves: dict[str, str]) -> None:
    """Insert new matches. `moves` gives the match of each entry that leaves the queue."""
    db.run_each(matches.insert().values(created=db.now, begun=False), made)
    moving = places.update().filter_by(entry=bindparam("old"))
    seats = [{"old": entry, "new": match} for entry, match in sorted(moves.items())]
    db.run_each(moving.values(entry=None, match_id=bindparam("new")), seats)
    db.delete(entries, ~exists().where(places.c.entry == entries.c.id))
    notify(db, "match", [(id, row["id"]) for row in made for team in row["teams"] for id in team])
