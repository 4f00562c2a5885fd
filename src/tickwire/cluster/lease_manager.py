"""A node's dealings with its world's database: leases, checkpoints and the zone map.

A lease is a node's right to run a zone for a few seconds. Each new lease has a higher number, its
fence. A lease is renewed, and a checkpoint written, only under that fence and in one transaction.
A node that takes a zone over waits until every other zone has saved what it was handed under the
old fence. The database then has each entity once, under whichever zone had it last.

`step` blocks, so a node gives it a thread. The rest may be used on any thread.
"""

import json
import queue
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.cluster.entity_table import EntityTable
from tickwire.cluster.registration import NodeRegistration
from tickwire.cluster.world_bans import WorldBans
from tickwire.cluster.zone_planner import ZonePlanner
from tickwire.cluster.zone_table import ZoneTable, assignment_of
from tickwire.cluster.zones.zone_map import Checkpoint, ZoneGrant, ZoneMap
from tickwire.game.game import Game, schema_of, shared_class
from tickwire.game.schema.ids import PLAYER_SLOTS, slot_of

LEASE = 3.0
SKEW = 0.5
"""How far apart the clocks of two nodes may be. A zone stops this long before its lease ends."""
INTERVAL, LEAST_INTERVAL = 0.4, 0.05
"""The time between two steps, and the least that it can be when `has_work` is set."""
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

    def __init__(self, game: type[Game], database: Database, world: str | None, node: str) -> None:
        conditions, zoning = schema_of(game).conditions, game.zones
        if zoning is None:
            example = "zones = tw.Zones((0, 0, 999, 999))"
            raise ValueError(f"{game.__name__} needs a setting such as {example}")
        if lasting := [shape for shape in schema_of(game).shapes[1:] if shape.is_persistent]:
            cls = (
                game.player_class if lasting[0] is schema_of(game).player_shape else lasting[0].cls
            )
            raise ValueError(
                f"{cls.__name__} is persistent, which a world in zones cannot do, since a player's "
                "entities may be in several zones when they leave. Use tickwire serve --save, or "
                "keep characters in a backend"
            )
        self._world = world = world or shared_class(game).__name__
        self.database, self.node = database, NodeRegistration(database, world, node, LEASE)
        self.zone_map, self.leases = ZoneMap(), dict[int, Lease]()
        self.grants: queue.SimpleQueue[ZoneGrant] = queue.SimpleQueue()
        self.player_ids: deque[int] = deque()
        self.is_alone, self.bans = True, WorldBans(database, world)
        self.node_addresses: list[str] = []
        self.has_work = threading.Event()
        """Set when the next step should come early. Whoever calls `step` clears it first."""
        self._zone_table, self._entity_table = ZoneTable(world), EntityTable(world)
        self._planner = ZonePlanner(zoning, conditions, node)
        self._checkpoints: deque[Checkpoint] = deque()
        self._lookups: deque[tuple[bytes, Future[int | None]]] = deque()
        self._held: dict[int, int] = {}
        """By zone, the fence of each lease that this node has."""
        self._running: set[int] = set()
        self._finished: set[int] = set()
        """The fences of the leases whose zones have started, and of those that have ended."""
        self._forget_at = 0.0
        self.secret, self.epoch = database.write(lambda db: self._zone_table.create(db, zoning))
        """These are the same for all the world's zones. The epoch is the Unix time of tick 0."""
        self.bans.sync()

    def submit(self, checkpoint: Checkpoint) -> None:
        self._checkpoints.append(checkpoint)
        self.has_work.set()

    def find(self, key: bytes) -> Future[int | None]:
        """The zone that last saved the player with this key."""
        future: Future[int | None] = Future()
        self._lookups.append((key, future))
        self.has_work.set()
        return future

    def step(self) -> None:
        """Do one round of work. After any error but `WorldTaken`, the next call does the rest."""
        checkpoints = list(self._checkpoints)
        leases, ids = self.database.write(lambda db: self._save(db, checkpoints))
        for _ in checkpoints:
            self._checkpoints.popleft()
        self._finished.update(each.assignment.fence for each in checkpoints if each.is_last)
        self.player_ids.extend(ids)
        self._held = {id: lease.fence for id, lease in leases.items()}
        self._running &= {*self._held.values()}
        self._finished &= {*self._held.values()}
        self.leases = leases
        if self.database.read(self._read_map) or self._finished:
            self._held |= self.database.write(self._reassign)
            self.has_work.set()
        self.bans.sync()

    def leave(self) -> None:
        """Give up the leases and leave the world. Call this after the last checkpoints."""
        self.node.draining = True
        self._finished |= {*self._held.values()} - self._running
        self.step()
        self.database.write(self.node.remove)

    def _save(self, db: Transaction, due: list[Checkpoint]) -> tuple[dict[int, Lease], list[int]]:
        """Renew the leases, and write the checkpoints of the zones that this node still holds."""
        self.node.renew(db)
        zone_table, expires, held = self._zone_table, db.now + LEASE, {}
        for id, fence in sorted(self._held.items()):
            if zone_table.renew(db, id, fence, self.node.id, expires):
                held[id] = fence
                if fence not in self._running:  # It has yet to start, so nothing is unsaved.
                    zone_table.change(db, id, synced=self.zone_map.version)
        checkpoints = [c for c in due if held.get(c.assignment.id) == c.assignment.fence]
        for each in checkpoints:
            cut = self._planner.cut(each.assignment.area, each.places)
            values = {"state": json.dumps(each.state), "synced": each.version, "cut": cut}
            zone_table.change(db, each.assignment.id, **values, players=len(each.places))
        self._entity_table.write(db, (row for each in checkpoints for row in each.rows))
        ids = self._take_ids(db) if len(self.player_ids) < _SPARE_IDS // 2 else []
        saved = {row.id for row in zone_table.zones(db) if row.is_founded}
        return {id: Lease(fence, expires - SKEW, id in saved) for id, fence in held.items()}, ids

    def _take_ids(self, db: Transaction) -> list[int]:
        """Reserve player ids. If it can, it avoids the prediction slots of players and of bots."""
        last = self._zone_table.count_players(db, _SPARE_IDS)
        ids = [id for id in range(last - _SPARE_IDS + 1, last + 1) if id % PLAYER_SLOTS]
        taken = set(map(slot_of, self._entity_table.humans(db))) if last > PLAYER_SLOTS else set()
        free = [id for id in ids if slot_of(id) not in taken]
        return free if len(taken) < PLAYER_SLOTS - _SPARE_IDS else ids

    def _read_map(self, db: Transaction) -> bool:
        """Also grants zones and answers lookups. Returns whether `_reassign` has work to do."""
        zone_table, nodes = self._zone_table, self.node.live_nodes(db)
        version, rows = zone_table.version(db), zone_table.zones(db)
        self.is_alone = all(node.id == self.node.id or node.draining for node in nodes)
        self.node_addresses = [node.address for node in nodes]
        entry_points = tuple(self.node_addresses[:_ENTRY_POINTS])
        if (version, entry_points) != (self.zone_map.version, self.zone_map.entry_points):
            live = {row.id: assignment_of(row) for row in rows if row.node or not row.retired}
            self.zone_map = ZoneMap(version, live, entry_points)
        for row in rows:
            if self._held.get(row.id) != row.fence or row.fence in self._running:
                continue
            if all(other.synced >= row.fence for other in rows if other.node and other is not row):
                saved = zone_table.state_of(db, row.id), self._entity_table.rows_of(db, row.id)
                self.grants.put(ZoneGrant(assignment_of(row), *saved))
                self._running.add(row.fence)
        while self._lookups:
            key, future = self._lookups[0]
            future.set_result(self._entity_table.zone_of(db, key))
            self._lookups.popleft()
        return bool(self._unfinished(db, rows)) or self._planner.has_work(rows, nodes, db.now)

    def _unfinished(self, db: Transaction, rows: Sequence[Row]) -> set[int]:
        """The retired zones that were handed an entity after they ended. Older rows do not count,
        or one that cannot be read would start its zone again for ever.
        """
        ended = {row.id: row.since for row in rows if row.retired and not row.node}
        return set() if self.node.draining else self._entity_table.added_to(db, ended)

    def _reassign(self, db: Transaction) -> dict[int, int]:
        """Free, split, merge and take zones. Returns the fences of the leases that it took."""
        zone_table, node = self._zone_table, self.node
        db.limit_idling(LEASE / 2)
        db.lock("world", self._world)
        self._release(db)
        rows, nodes = zone_table.zones(db), node.live_nodes(db)
        if change := self._planner.redraw(rows, nodes, db.now):
            zone_table.redraw(db, change)
            rows = zone_table.zones(db)
        wanted = [*self._planner.take(rows, nodes, db.now), *sorted(self._unfinished(db, rows))]
        taken = {id: zone_table.lease(db, id, node.id, node.address, LEASE) for id in wanted}
        if db.now > self._forget_at:
            self._forget_at = db.now + _FORGET_EVERY
            self._forget(db, rows)
        return taken

    def _release(self, db: Transaction) -> None:
        """Free this node's zones that have finished, and any zone whose lease has lapsed."""
        for row in self._zone_table.zones(db):
            is_finished = row.fence in self._finished
            if row.node and (is_finished or row.expires < db.now):
                # A retired zone that was cut short may still own entities of any age.
                may_have_any = row.retired and (self.node.draining or not is_finished)
                since = 0 if may_have_any else db.now
                self._zone_table.free(db, row, since, if_lapsed=not is_finished)

    def _forget(self, db: Transaction, rows: Sequence[Row]) -> None:
        long_ago = db.now - _FORGET_AFTER
        self._entity_table.forget_despawned(db, long_ago)
        self.node.forget_nodes(db, long_ago)
        for row in rows:
            is_over = row.retired and not row.node and row.expires < long_ago
            if is_over and not self._entity_table.mentions(db, row.id):
                self._zone_table.erase(db, row.id)
