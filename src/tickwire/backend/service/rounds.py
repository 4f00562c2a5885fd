"""One round of matchmaking: from those who wait and the servers that have room, to matches."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import select

from tickwire.backend.match_models import Queue
from tickwire.backend.service import backfill, groups, lineups, matcher, versions
from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.backend.service.places import MATCHMAKING
from tickwire.backend.service.proposals import Proposal, propose
from tickwire.backend.service.tables import entries, matches, servers

Rooms = dict[str, list[Row]]
"""By region, a server for each match that there is room for."""


def run(database: Database) -> int:
    """Returns how many matches it made. It writes only where there is someone to match."""
    names = database.read(_worth_a_round)
    return sum(database.write(partial(_round, name=name)) for name in names)


def _worth_a_round(db: Transaction) -> list[str]:
    waited_for = select(entries.c.queue).filter_by(paused=False).distinct()
    rematches = waited_for.where(entries.c.rematch_of.is_not(None))
    return [
        name
        for name in db.values(waited_for.order_by(entries.c.queue))
        if any(_Fleet(db, name).rooms(None).values())
        or db.first(backfill.with_free_seats(db, name).limit(1))
        or db.first(rematches.filter_by(queue=name))
    ]


class _Fleet:
    """The servers that take a queue's players, and the matches that each has."""

    def __init__(self, db: Transaction, queue: str) -> None:
        live = servers.select().filter_by(queue=queue, draining=False).order_by(servers.c.id)
        self._servers = db.all(live.where(servers.c.expires > db.now))
        self.busy = {server.id: set(server.heartbeat["playing"]) for server in self._servers}
        running = select(matches.c.id, matches.c.server).filter_by(queue=queue)
        for id, server in db.all(running.where(matches.c.server.is_not(None))):
            self.busy.get(server, set()).add(id)
        found = {server.version for server in self._servers}
        self.only_version: str | None = found.pop() if len(found) == 1 else None

    def of(self, version: str | None) -> list[Row]:
        return [server for server in self._servers if version in (None, server.version)]

    def rooms(self, version: str | None) -> Rooms:
        """The least full come last, and are used first."""
        rooms: dict[str, list[tuple[float, Row]]] = defaultdict(list)
        for server in self.of(version):
            taken, most = len(self.busy[server.id]), server.heartbeat["rooms"]
            rooms[server.region] += [(at / most, server) for at in range(taken, most)]
        return {r: [s for _, s in sorted(each, key=lambda x: -x[0])] for r, each in rooms.items()}

    def held_by(self, match: str, version: str | None) -> Row | None:
        """The server of one game that is busy only because this match's players are still there."""
        held = (server for server in self.of(version) if self.busy[server.id] == {match})
        return next((server for server in held if server.heartbeat.get("one_game")), None)


def _round(db: Transaction, name: str) -> int:
    db.lock(MATCHMAKING)
    fleet, made = _Fleet(db, name), 0
    waiting = entries.select().filter_by(queue=name, paused=False).where(entries.c.expires > db.now)
    by_version: dict[str | None, dict[str, Row]] = defaultdict(dict)
    for entry in db.all(waiting.order_by(entries.c.since, entries.c.id)):
        # While all the servers have one version, a client that states none can have no other.
        by_version[entry.version or fleet.only_version][entry.id] = entry
    for version, theirs in by_version.items():
        made += _match_up(db, versions.rules_of(db, name, version), fleet, version, theirs)
    return made


def _match_up(
    db: Transaction, queue: Queue, fleet: _Fleet, version: str | None, by_id: dict[str, Row]
) -> int:
    """Seat the entries of one version: in running matches if they can be, and else in new ones."""
    waiting = [
        matcher.Searcher(e.id, e.accounts, e.skill, max(db.now - e.since, 0), e.pings, e.private)
        for e in by_id.values()
    ]
    may_backfill = version is not None or all(each.version is None for each in fleet.of(None))
    proposals = backfill.fill(db, queue, fleet.of(version), by_id, waiting) if may_backfill else []
    made: list[dict[str, Any]] = []

    def make(server: Row, sides: Sequence[Sequence[Row]]) -> None:
        made.append(match := _new_match(db, queue, server, sides))
        fleet.busy[server.id].add(id := match["id"])
        teams = {account: at for at, team in enumerate(match["teams"]) for account in team}
        proposals.append(Proposal(id, id, [entry for side in sides for entry in side], teams))

    for entry in by_id.values():
        if entry.rematch_of and (server := fleet.held_by(entry.rematch_of, version)):
            make(server, [[entry]])
    seated = {entry.id for proposal in proposals for entry in proposal.entries}
    rest, rooms = [each for each in waiting if each.id not in seated], fleet.rooms(version)
    for region, sides in matcher.make_matches(queue, rest, {r: len(s) for r, s in rooms.items()}):
        make(rooms[region].pop(), [[by_id[each.id] for each in side] for side in sides])
    db.run_each(matches.insert().values(created=db.now, begun=False), made)
    if proposals:
        propose(db, proposals)
    return len(made)


def _new_match(
    db: Transaction, queue: Queue, server: Row, sides: Sequence[Sequence[Row]]
) -> dict[str, Any]:
    first, details = sides[0][0], None
    teams = [[account for entry in side for account in entry.accounts] for side in sides]
    if first.rematch_of:
        (last,) = db.find(matches, id=first.rematch_of)
        teams, details = lineups.lineup(last), last.details
    elif first.private:
        teams = [teams[0][at :: queue.teams] for at in range(min(queue.teams, len(teams[0])))]
        lobby = groups.group_of(db, first.accounts[0])
        details = lobby and lobby.details
    return {
        "id": db.new_id(),
        "queue": queue.name,
        "server": server.id,
        "credential": server.credential,
        "version": server.version,
        "region": server.region,
        "teams": teams,
        "rated": not first.private,
        "details": details,
        "team_size": queue.size if queue.backfill and not first.private else None,
        "rematch_of": first.rematch_of,
    }
