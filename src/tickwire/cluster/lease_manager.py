"""A node's dealings with its world's database: leases, checkpoints and the zone map.

A lease is a node's right to run a zone for a few seconds. Each new lease has a higher number, its
fence. A lease is renewed, and a checkpoint written, only under that fence and in one transaction.
A node that takes a zone over waits until every other zone has saved what it was handed under the
old fence. The database then has each entity once, under whichever zone had it last.

`step` blocks, so a node gives it a thread. The rest may be used on any thread.
"""

import json
import queue
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.database import Row as Stored
from tickwire.backend.service.tables import world_nodes, zones
from tickwire.cluster.entity_table import EntityTable
from tickwire.cluster.registration import NodeRegistration
from tickwire.cluster.world_bans import WorldBans
from tickwire.cluster.zone_planner import ZonePlanner
from tickwire.cluster.zone_table import ZoneTable, assignment_of
from tickwire.cluster.zones.zone_map import Checkpoint, ZoneGrant, ZoneMap
from tickwire.game.schema.ids import PLAYER_SLOTS, slot_of
from tickwire.game.schema.zoning import Zones

LEASE = 3.0
SKEW = 0.5
"""How far apart the clocks of two nodes may be. A zone stops this long before its lease ends."""
INTERVAL = 0.4
_SPARE_IDS = 64
_ENTRY_POINTS = 8
_FORGET_AFTER, _FORGET_EVERY = 600.0, 60.0


class Lease(NamedTuple):
    """This node's right to run a zone, and whether that zone has been saved at least once."""

    fence: int
    until: float
    is_saved: bool


class LeaseManager:
    """Takes and renews a node's leases, writes its checkpoints, and reads the zone map."""

    def __init__(self, database: Database, world: str, zoning: Zones, reach: float) -> None:
        self.node, self.address, self.draining = secrets.token_hex(8), "", False
        self.zone_map, self.leases = ZoneMap(), dict[int, Lease]()
        self.grants: queue.SimpleQueue[ZoneGrant] = queue.SimpleQueue()
        self.player_ids: deque[int] = deque()
        self.is_alone, self.bans = True, WorldBans(database, world)
        self.node_addresses: list[str] = []
        self.wake: Callable[[], None] = lambda: None
        self._database, self._world = database, world
        self._zone_table, self._entity_table = ZoneTable(world), EntityTable(world)
        self._planner = ZonePlanner(zoning, reach)
        self._registration = NodeRegistration(database, world, LEASE)
        self._checkpoints: deque[Checkpoint] = deque()
        self._lookups: deque[tuple[bytes, Future[int | None]]] = deque()
        self._held: dict[int, int] = {}
        self._running: set[tuple[int, int]] = set()
        self._finished: set[tuple[int, int]] = set()
        self._forget_at = 0.0
        self.constants = database.write(lambda db: self._zone_table.found(db, zoning))
        self.bans.sync()

    def wait_for_rivals(self) -> None:
        """Blocks for up to a lease. This, `register` and `step` can raise `WorldTaken`."""
        self._registration.wait_for_rivals(self.node)

    def register(self) -> None:
        self._database.write(self._renew)

    def _renew(self, db: Transaction) -> None:
        self._registration.renew(db, self.node, self.address, draining=self.draining)

    def submit(self, checkpoint: Checkpoint) -> None:
        self._checkpoints.append(checkpoint)
        self.wake()

    def find(self, key: bytes) -> Future[int | None]:
        """The zone that last saved the player with this key."""
        future: Future[int | None] = Future()
        self._lookups.append((key, future))
        self.wake()
        return future

    def step(self) -> None:
        """Do one round of work. If this raises, the next call does what was left undone."""
        checkpoints = list(self._checkpoints)
        leases, ids, rows, nodes = self._database.write(lambda db: self._save(db, checkpoints))
        for _ in checkpoints:
            self._checkpoints.popleft()
        last = (each.assignment for each in checkpoints if each.is_last)
        self._finished.update((assignment.id, assignment.fence) for assignment in last)
        self.player_ids.extend(ids)
        self._held = {id: lease.fence for id, lease in leases.items()}
        self._running &= {*self._held.items()}
        self._finished &= {*self._held.items()}
        self.leases, now = leases, self._database.clock()
        unfinished = self._database.read(self._read_map)
        if self._finished or unfinished or self._planner.has_work(rows, nodes, self.node, now):
            self._held |= self._database.write(self._reassign)
            self.wake()
        self.bans.sync()

    def leave(self) -> None:
        """Give up the leases and leave the world. Call this after the last checkpoints."""
        self.draining = True
        self._finished.update(each for each in self._held.items() if each not in self._running)
        self.step()
        self._database.write(lambda db: db.delete(world_nodes, world=self._world, id=self.node))

    def _save(
        self, db: Transaction, checkpoints: list[Checkpoint]
    ) -> tuple[dict[int, Lease], list[int], Sequence[Stored], Sequence[Stored]]:
        """Renew the leases, and write the checkpoints of the zones that this node still holds."""
        self._renew(db)
        ours = {"world": self._world, "node": self.node}
        expires = db.now + LEASE
        held = {
            id: fence
            for id, fence in sorted(self._held.items())
            if db.change(zones, {**ours, "id": id, "fence": fence}, expires=expires)
        }
        for id, fence in held.items():
            if (id, fence) not in self._running:  # It has not started, so it has nothing unsaved.
                db.change(zones, {**ours, "id": id}, synced=self.zone_map.version)
        self._write(db, [c for c in checkpoints if held.get(c.assignment.id) == c.assignment.fence])
        ids = self._take_ids(db) if len(self.player_ids) < _SPARE_IDS // 2 else []
        rows = self._zone_table.zones(db)
        saved = {row.id for row in rows if row.is_founded}
        leases = {id: Lease(fence, expires - SKEW, id in saved) for id, fence in held.items()}
        return leases, ids, rows, self._zone_table.nodes(db)

    def _write(self, db: Transaction, checkpoints: list[Checkpoint]) -> None:
        for each in checkpoints:
            where = {"world": self._world, "id": each.assignment.id}
            cut = self._planner.cut(each.assignment.area, each.places)
            saved = {"state": json.dumps(each.state), "synced": each.version}
            db.change(zones, where, **saved, players=len(each.places), cut=cut)
        self._entity_table.write(db, (row for each in checkpoints for row in each.rows))

    def _take_ids(self, db: Transaction) -> list[int]:
        """Reserve player ids. If it can, it avoids the prediction slots of players and of bots."""
        last = self._zone_table.count_players(db, _SPARE_IDS)
        ids = [id for id in range(last - _SPARE_IDS + 1, last + 1) if id % PLAYER_SLOTS]
        taken = set(map(slot_of, self._entity_table.humans(db))) if last > PLAYER_SLOTS else set()
        free = [id for id in ids if slot_of(id) not in taken]
        return free if len(taken) < PLAYER_SLOTS - _SPARE_IDS else ids

    def _read_map(self, db: Transaction) -> bool:
        """Also grants zones and answers lookups. Returns whether a retired zone must run again."""
        zone_table = self._zone_table
        version, rows, nodes = zone_table.version(db), zone_table.zones(db), zone_table.nodes(db)
        self.is_alone = all(node.id == self.node or node.draining for node in nodes)
        self.node_addresses = [node.address for node in nodes]
        entry_points = tuple(self.node_addresses[:_ENTRY_POINTS])
        if (version, entry_points) != (self.zone_map.version, self.zone_map.entry_points):
            live = {row.id: assignment_of(row) for row in rows if row.node or not row.retired}
            self.zone_map = ZoneMap(version, live, entry_points)
        for row in rows:
            if self._held.get(row.id) != row.fence or (row.id, row.fence) in self._running:
                continue
            if all(other.synced >= row.fence for other in rows if other.node and other is not row):
                saved = zone_table.state_of(db, row.id), self._entity_table.rows_of(db, row.id)
                self.grants.put(ZoneGrant(assignment_of(row), *saved))
                self._running.add((row.id, row.fence))
        while self._lookups:
            key, future = self._lookups[0]
            future.set_result(self._entity_table.zone_of(db, key))
            self._lookups.popleft()
        return bool(self._unfinished(db, rows)) and not self.draining

    def _unfinished(self, db: Transaction, rows: Sequence[Stored]) -> set[int]:
        """The retired zones that were handed an entity after they ended. Older rows do not count,
        or one that cannot be read would start its zone again for ever.
        """
        ended = {row.id: row.since for row in rows if row.retired and not row.node}
        return self._entity_table.added_to(db, ended)

    def _reassign(self, db: Transaction) -> dict[int, int]:
        """Free, split, merge and take zones. Returns the fences of the leases that it took."""
        zone_table = self._zone_table
        db.limit_idling(LEASE / 2)
        db.lock("world", self._world)
        self._release(db)
        rows, nodes = zone_table.zones(db), zone_table.nodes(db)
        if change := self._planner.redraw(rows, nodes, self.node, db.now):
            zone_table.redraw(db, change)
            rows = zone_table.zones(db)
        unfinished = set() if self.draining else self._unfinished(db, rows)
        wanted = [*self._planner.take(rows, nodes, self.node, db.now), *sorted(unfinished)]
        taken = {id: zone_table.lease(db, id, self.node, self.address, LEASE) for id in wanted}
        if db.now > self._forget_at:
            self._forget_at = db.now + _FORGET_EVERY
            self._forget(db, rows)
        return taken

    def _release(self, db: Transaction) -> None:
        """Free this node's zones that have finished, and any zone whose lease has lapsed."""
        for row in self._zone_table.zones(db):
            is_finished = (row.id, row.fence) in self._finished
            if row.node and (is_finished or row.expires < db.now):
                # A retired zone that was cut short may still own entities of any age.
                may_have_any = row.retired and (self.draining or not is_finished)
                since = 0 if may_have_any else db.now
                self._zone_table.free(db, row, since, if_lapsed=not is_finished)

    def _forget(self, db: Transaction, rows: Sequence[Stored]) -> None:
        long_ago = db.now - _FORGET_AFTER
        self._entity_table.forget_despawned(db, long_ago)
        self._zone_table.forget_nodes(db, long_ago)
        for row in rows:
            is_over = row.retired and not row.node and row.expires < long_ago
            if is_over and not self._entity_table.mentions(db, row.id):
                self._zone_table.erase(db, row.id)
