"""How the backend's two heavy jobs grow: "around me", and a round of matchmaking."""

import contextlib
import random
import secrets
import statistics
import tempfile
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from tickwire.backend.match_models import Queue
from tickwire.backend.models import Board
from tickwire.backend.service import rounds, tables
from tickwire.backend.service.database import Database, Transaction, make_engine, sqlite_url
from tickwire.backend.service.ranking import Ranking, nodes_of
from tickwire.backend.service.seasons import Season

_BATCH, _QUERIES, _ROUNDS = 20_000, 300, 5
_REGIONS = ("america", "asia", "europe")
_QUEUE = Queue(name="bench", teams=2, size=4)


@dataclass
class Growth:
    """One job's time at two sizes, and how many times longer the larger took."""

    sizes: tuple[int, int]
    milliseconds: tuple[float, float]
    ratio: float


@contextlib.contextmanager
def scratch(url: str | None) -> Iterator[Database]:
    """A new SQLite file, or a new schema of a PostgreSQL database. Its clock stands still."""
    with contextlib.ExitStack() as stack:
        if url is None:
            where = sqlite_url(Path(stack.enter_context(tempfile.TemporaryDirectory()), "bench.db"))
        else:
            schema, outer = f"tickwire_{secrets.token_hex(4)}", make_engine(url)
            autocommit = outer.execution_options(isolation_level="AUTOCOMMIT")
            link = stack.enter_context(autocommit.connect())
            link.execute(sql.schema.CreateSchema(schema))
            stack.callback(link.execute, sql.schema.DropSchema(schema, cascade=True))
            where = outer.url.update_query_dict({"options": f"-csearch_path={schema}"})
        yield stack.enter_context(Database(where, lambda: 1e9))


def _add_accounts(db: Transaction, count: int, rng: random.Random) -> list[str]:
    ids = sorted(rng.randbytes(16).hex() for _ in range(count))
    for at in range(0, count, _BATCH):
        rows = [{"id": id, "created": 0} for id in ids[at : at + _BATCH]]
        db.run_each(tables.accounts.insert(), rows)
    return ids


def analyse(database: Database) -> None:
    """Update the query planner's statistics, as PostgreSQL soon would by itself."""
    if not database.is_sqlite:
        database.write(lambda db: db.run(sql.text("ANALYZE")))


def _around_me(database: Database, count: int) -> float:
    """The median seconds to read the scores around one account, on a board of this size."""
    rng = random.Random(count)
    with database.transaction(writes=True) as db:
        rules = Board(name="bench").model_dump()
        db.insert(tables.boards, name="bench", rules=rules, season=1, since=0)
        values = {id: int(rng.lognormvariate(9, 1.5)) for id in _add_accounts(db, count, rng)}
        rows = [{"account": id, "sort": -value, "at": rng.random()} for id, value in values.items()]
        insert = tables.scores.insert().values(board="bench", season=1)
        for at in range(0, count, _BATCH):
            db.run_each(insert, rows[at : at + _BATCH])
        Ranking(db, "bench", 1).tally(Counter(n for v in values.values() for n in nodes_of(-v)))
    analyse(database)
    ordered, times = sorted(values.values()), []
    for id in rng.choices(list(values), k=_QUERIES):
        began = time.perf_counter()
        with database.transaction(writes=False) as db:
            found = Season(db, "bench").around(id, 5)
        times.append(time.perf_counter() - began)
        if any(s.rank != 1 + count - bisect_right(ordered, s.value) for s in found.scores):
            raise AssertionError(f"a wrong rank around {id}")
    return statistics.median(times)


def _round(database: Database, count: int) -> float:
    """The median seconds of a round of matchmaking, with all its reading and storing."""
    rng, times = random.Random(count), []
    with database.transaction(writes=True) as db:
        ids = _add_accounts(db, count, rng)
        db.insert(tables.queues, name=_QUEUE.name, rules=_QUEUE.model_dump())
        db.insert(tables.credentials, name="bench", digest="", trusted=True)
        for number in range(max(count // 100, len(_REGIONS))):
            row: dict[str, Any] = dict.fromkeys(("id", "address", "invite", "game"), str(number))
            row |= {"heartbeat": {"playing": [], "rooms": 25}, "has_room": True, "expires": 2e9}
            region = _REGIONS[number % len(_REGIONS)]
            db.insert(tables.servers, credential="bench", queue=_QUEUE.name, region=region, **row)
    for _ in range(_ROUNDS):
        database.write(lambda db: _fill_queue(db, ids, rng))
        analyse(database)
        began = time.perf_counter()
        made = rounds.run(database)
        times.append(time.perf_counter() - began)
        seated = database.read(lambda db: db.count(tables.places, tables.places.c.entry.is_(None)))
        if not 0.8 * count < seated == made * _QUEUE.teams * _QUEUE.size:
            raise AssertionError(f"{made:,} matches seated {seated:,} of {count:,} players")
    return statistics.median(times)


def _fill_queue(db: Transaction, ids: list[str], rng: random.Random) -> None:
    for table in (tables.places, tables.entries, tables.matches):
        db.delete(table)
    entries: list[dict[str, Any]] = []
    at = 0
    while party := ids[at : at + rng.choice((1, 1, 1, 1, 2, 3))]:
        pings = dict(zip(rng.sample(_REGIONS, 3), (30, 110, 220), strict=True))
        wish = {"skill": rng.gauss(25, 5), "pings": pings, "since": db.now - rng.uniform(0, 20)}
        entries.append({"id": party[0], "accounts": party, **wish})
        at += len(party)
    insert = tables.entries.insert().values(queue=_QUEUE.name, private=False, expires=2e9)
    db.run_each(insert, entries)
    places = [{"account": id, "entry": each["id"]} for each in entries for id in each["accounts"]]
    db.run_each(tables.places.insert(), places)


def growth(url: str | None, scores: int, waiting: int) -> dict[str, Growth]:
    found = {}
    for name, measure, size in (("around_me", _around_me, scores), ("round", _round, waiting)):
        times = []
        for count in (size // 10, size):
            with scratch(url) as database:
                times.append(1000 * measure(database, count))
        found[name] = Growth((size // 10, size), (times[0], times[1]), times[1] / times[0])
    return found
