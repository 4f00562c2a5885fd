"""A node's dealings with its world's database: leases, checkpoints and the chart.

A lease is renewed, and a checkpoint written, only under the fence that it was taken with, and in
one transaction. Whoever takes a zone over waits until every other has saved what it was given under
the old fence. The database then has each entity once, under whichever zone had it last.

`step` blocks, so a node gives it a thread. The rest may be used on any thread.
"""

import json
import math
import queue
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import sqlalchemy as sql

from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.database import Row as Stored
from tickwire.backend.service.tables import things, world_nodes, worlds, zones
from tickwire.cluster.bans import WorldBans
from tickwire.cluster.planning import Planner, Redrawing, area_of
from tickwire.schema.ids import PLAYER_SLOTS, slot_of
from tickwire.schema.zoning import Area, Zones
from tickwire.zones.chart import Chart, Checkpoint, Deed, Plot, Row
from tickwire.zones.server import Charter

LEASE = 3.0
SKEW = 0.5
"""How far apart the clocks of two nodes may be. A zone stops this long before its lease ends."""
INTERVAL = 0.4
_SPARE_IDS = 64
_DOORS = 8
_FORGET_AFTER, _FORGET_EVERY = 600.0, 60.0


class Lease(NamedTuple):
    fence: int
    until: float
    is_saved: bool


class Clerk:
    def __init__(self, database: Database, world: str, zoning: Zones, reach: float) -> None:
        self.node, self.address, self.draining = secrets.token_hex(8), "", False
        self.chart, self.leases = Chart(), dict[int, Lease]()
        self.deeds: queue.SimpleQueue[Deed] = queue.SimpleQueue()
        self.player_ids: deque[int] = deque()
        self.is_alone, self.bans = True, WorldBans(database, world)
        self.wake: Callable[[], None] = lambda: None
        self._database, self._world, self._zoning = database, world, zoning
        self._planner = Planner(zoning, reach)
        self._checkpoints: deque[Checkpoint] = deque()
        self._questions: deque[tuple[bytes, Future[int | None]]] = deque()
        self._held: dict[int, int] = {}
        self._running: set[tuple[int, int]] = set()
        self._finished: set[tuple[int, int]] = set()
        self._forget_at = 0.0
        self.charter = database.write(self._found)
        self.bans.sync()

    def _found(self, db: Transaction) -> Charter:
        db.lock("world", self._world)
        if (row := db.get(worlds, name=self._world)) is None:
            secret = secrets.token_hex(32)
            db.insert(
                worlds, name=self._world, secret=secret, epoch=db.now, version=0, last_player=0
            )
            for root, area in enumerate(self._zoning.first_areas()):
                self._draw(db, area, root, None if root == 0 else "{}")
            return Charter(bytes.fromhex(secret), db.now)
        return Charter(bytes.fromhex(row.secret), row.epoch)

    def has_company(self) -> bool:
        return bool(self._database.read(self._nodes))

    def submit(self, checkpoint: Checkpoint) -> None:
        self._checkpoints.append(checkpoint)
        self.wake()

    def find(self, key: bytes) -> Future[int | None]:
        """The zone that last saved the player with this key."""
        future: Future[int | None] = Future()
        self._questions.append((key, future))
        self.wake()
        return future

    def step(self) -> None:
        """If this raises, the next call does what it did not."""
        checkpoints = list(self._checkpoints)
        leases, ids, rows, nodes = self._database.write(lambda db: self._keep(db, checkpoints))
        for _ in checkpoints:
            self._checkpoints.popleft()
        self._finished.update(
            (each.plot.id, each.plot.fence) for each in checkpoints if each.is_last
        )
        self.player_ids.extend(ids)
        self._held = {id: lease.fence for id, lease in leases.items()}
        self._running &= {*self._held.items()}
        self._finished &= {*self._held.items()}
        self.leases, now = leases, self._database.clock()
        owed = self._database.read(self._look)
        if self._finished or owed or self._planner.has_work(rows, nodes, self.node, now):
            self._held |= self._database.write(self._govern)
            self.wake()
        self.bans.sync()

    def leave(self) -> None:
        """After the last checkpoints."""
        self.draining = True
        self._finished.update(each for each in self._held.items() if each not in self._running)
        self.step()
        self._database.write(lambda db: db.delete(world_nodes, world=self._world, id=self.node))

    def _of(self, table: sql.Table) -> Any:
        return table.c.world == self._world

    def _keep(
        self, db: Transaction, checkpoints: list[Checkpoint]
    ) -> tuple[dict[int, Lease], list[int], Sequence[Stored], Sequence[Stored]]:
        db.limit_idling(LEASE / 2)
        ours = {"world": self._world, "node": self.node}
        expires = db.now + LEASE
        db.put(
            world_nodes,
            world=self._world,
            id=self.node,
            address=self.address,
            expires=expires,
            draining=self.draining,
        )
        held = {
            id: fence
            for id, fence in sorted(self._held.items())
            if db.change(zones, {**ours, "id": id, "fence": fence}, expires=expires)
        }
        for id, fence in held.items():
            if (id, fence) not in self._running:  # and so has nothing that it has not saved
                db.change(zones, {**ours, "id": id}, synced=self.chart.version)
        self._write(db, [each for each in checkpoints if held.get(each.plot.id) == each.plot.fence])
        ids = self._take_ids(db) if len(self.player_ids) < _SPARE_IDS // 2 else []
        rows = self._rows(db)
        saved = {row.id for row in rows if row.is_founded}
        leases = {id: Lease(fence, expires - SKEW, id in saved) for id, fence in held.items()}
        return leases, ids, rows, self._nodes(db)

    def _rows(self, db: Transaction) -> Sequence[Stored]:
        light = [column for column in zones.c if column is not zones.c.state]
        founded = zones.c.state.is_not(None).label("is_founded")
        return db.all(sql.select(*light, founded).where(self._of(zones)).order_by(zones.c.id))

    def _nodes(self, db: Transaction) -> Sequence[Stored]:
        live = world_nodes.select().where(self._of(world_nodes), world_nodes.c.expires > db.now)
        return db.all(live.order_by(world_nodes.c.id))

    def _write(self, db: Transaction, checkpoints: list[Checkpoint]) -> None:
        newest: dict[int, Row] = {}
        for each in checkpoints:
            where = {"world": self._world, "id": each.plot.id}
            crowd = {
                "players": len(each.places),
                "cut": self._planner.cut(each.plot.area, each.places),
            }
            db.change(zones, where, state=json.dumps(each.state), synced=each.version, **crowd)
            newest |= {
                r.id: r
                for r in sorted(each.rows, key=lambda r: r.rank)
                if r.rank >= newest.get(r.id, r).rank
            }
        insert = db.inserting(things)
        changed = {
            name: insert.excluded[name] for name in ("zone", "rank", "key", "record", "saved")
        }
        statement = insert.on_conflict_do_update(
            index_elements=list(things.primary_key),
            set_=changed,
            where=things.c.rank <= insert.excluded.rank,
        )
        db.run_each(statement, [self._stored(newest[id], db.now) for id in sorted(newest)])

    def _stored(self, row: Row, now: float) -> dict[str, Any]:
        record = row.record and json.dumps(row.record, separators=(",", ":"))
        key = row.record.get("key") if row.record else None
        return row._asdict() | {"world": self._world, "record": record, "key": key, "saved": now}

    def _take_ids(self, db: Transaction) -> list[int]:
        """While there are slots enough, none has that of a player who is here, or the bots'."""
        last = self._count(db, worlds.c.last_player, _SPARE_IDS)
        ids = [id for id in range(last - _SPARE_IDS + 1, last + 1) if id % PLAYER_SLOTS]
        present = sql.select(-things.c.id).where(self._of(things), things.c.key.is_not(None))
        taken = set(map(slot_of, db.values(present))) if last > PLAYER_SLOTS else set()
        free = [id for id in ids if slot_of(id) not in taken]
        return free if len(taken) < PLAYER_SLOTS - _SPARE_IDS else ids

    def _count(self, db: Transaction, column: Any, by: int = 1) -> int:
        db.change(worlds, {"name": self._world}, **{column.name: column + by})
        return int(db.value(sql.select(column).filter_by(name=self._world)))

    def _look(self, db: Transaction) -> bool:
        """Returns whether a retired zone has been left with something, and must run once more."""
        version = db.value(sql.select(worlds.c.version).filter_by(name=self._world))
        rows, nodes = self._rows(db), self._nodes(db)
        self.is_alone = all(node.id == self.node or node.draining for node in nodes)
        doors = tuple(node.address for node in nodes[:_DOORS])
        if (version, doors) != (self.chart.version, self.chart.doors):
            plots = {row.id: _plot(row) for row in rows if row.node or not row.retired}
            self.chart = Chart(version, plots, doors)
        for row in rows:
            is_waiting = (
                self._held.get(row.id) == row.fence and (row.id, row.fence) not in self._running
            )
            others = (other for other in rows if other.node and other.id != row.id)
            if is_waiting and all(other.synced >= row.fence for other in others):
                self.deeds.put(self._deed(db, row))
                self._running.add((row.id, row.fence))
        while self._questions:
            key, future = self._questions[0]
            found = sql.select(things.c.zone).where(self._of(things)).filter_by(key=key.hex())
            future.set_result(db.value(found.order_by(things.c.saved.desc()).limit(1)))
            self._questions.popleft()
        return bool(self._unfinished(db, rows)) and not self.draining

    def _deed(self, db: Transaction, row: Stored) -> Deed:
        state = db.value(sql.select(zones.c.state).where(self._of(zones)).filter_by(id=row.id))
        query = things.select().where(self._of(things), things.c.record.is_not(None))
        found = db.all(query.filter_by(zone=row.id).order_by(things.c.id))
        kept = [Row(each.id, each.zone, each.rank, json.loads(each.record)) for each in found]
        return Deed(_plot(row), state and json.loads(state), kept)

    def _unfinished(self, db: Transaction, rows: Sequence[Stored]) -> set[int]:
        """Only what has come since it ended counts, or one that cannot be read would wake it."""
        ended = {row.id: row.since for row in rows if row.retired and not row.node}
        query = sql.select(things.c.zone, sql.func.max(things.c.saved)).group_by(things.c.zone)
        query = query.where(
            self._of(things), things.c.zone.in_(ended), things.c.record.is_not(None)
        )
        return {zone for zone, saved in db.all(query) if saved > ended[zone]} if ended else set()

    def _govern(self, db: Transaction) -> dict[int, int]:
        """Returns the leases that it has taken."""
        db.limit_idling(LEASE / 2)
        db.lock("world", self._world)
        for row in self._rows(db):
            is_finished = (row.id, row.fence) in self._finished
            if row.node and (is_finished or row.expires < db.now):
                still = (
                    zones.c.fence == row.fence,
                    sql.true() if is_finished else zones.c.expires < db.now,
                )
                # One that did not end of itself may have anything, however old.
                since = (
                    -math.inf if row.retired and not (is_finished and not self.draining) else db.now
                )
                freed = {
                    "node": "",
                    "address": "",
                    "fence": self._count(db, worlds.c.version),
                    "since": max(since, 0),
                }
                db.run(
                    zones.update().where(self._of(zones), *still).filter_by(id=row.id).values(freed)
                )
        rows, nodes, taken = self._rows(db), self._nodes(db), {}
        if redrawing := self._planner.redraw(rows, nodes, self.node, db.now):
            self._redraw(db, redrawing)
            rows = self._rows(db)
        owed = set() if self.draining else self._unfinished(db, rows)
        for id in [*self._planner.take(rows, nodes, self.node, db.now), *sorted(owed)]:
            taken[id] = self._count(db, worlds.c.version)
            lease = {"node": self.node, "address": self.address, "expires": db.now + LEASE}
            db.change(
                zones, {"world": self._world, "id": id}, **lease, fence=taken[id], since=db.now
            )
        if db.now > self._forget_at:
            self._forget_at = db.now + _FORGET_EVERY
            self._forget(db, rows)
        return taken

    def _redraw(self, db: Transaction, redrawing: Redrawing) -> None:
        first = db.get(zones, world=self._world, id=redrawing.old[0])
        assert first
        for id in redrawing.old:
            db.change(zones, {"world": self._world, "id": id}, retired=True)
        for area in redrawing.new:
            self._draw(db, area, first.root, first.state)

    def _draw(self, db: Transaction, area: Area, root: int, state: str | None) -> None:
        id = self._count(db, worlds.c.version)
        edges = [edge if math.isfinite(edge) else None for edge in area]
        free = {"node": "", "address": "", "fence": id, "expires": 0, "synced": 0, "since": db.now}
        drawn = {
            "area": edges,
            "root": root,
            "state": state,
            "retired": False,
            "players": 0,
            "cut": None,
        }
        db.insert(zones, world=self._world, id=id, **drawn, **free)

    def _forget(self, db: Transaction, rows: Sequence[Stored]) -> None:
        long_ago = db.now - _FORGET_AFTER
        db.run(
            things.delete().where(
                self._of(things), things.c.record.is_(None), things.c.saved < long_ago
            )
        )
        db.run(world_nodes.delete().where(self._of(world_nodes), world_nodes.c.expires < long_ago))
        for row in rows:
            if (
                row.retired
                and not row.node
                and row.expires < long_ago
                and not db.get(things, world=self._world, zone=row.id)
            ):
                db.delete(zones, world=self._world, id=row.id, node="")


def _plot(row: Stored) -> Plot:
    return Plot(row.id, area_of(row), row.fence, row.node, row.address, row.retired)
