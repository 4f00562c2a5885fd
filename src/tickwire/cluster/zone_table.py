"""A world's zones, as its database has them, and the changes to its zone map.

Each change takes the zone map's next version, which is also the fence of the zone that it changes.
"""

import json
import math
import secrets
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from tickwire.backend.service.database import Row, Transaction
from tickwire.backend.service.tables import worlds, zones
from tickwire.cluster.zone_planner import BorderChange, area_of
from tickwire.cluster.zones.zone_map import ZoneAssignment
from tickwire.game.schema.zoning import Area, Zones


def assignment_of(row: Row) -> ZoneAssignment:
    return ZoneAssignment(row.id, area_of(row), row.fence, row.node, row.address, row.retired)


class ZoneTable:
    """Reads and writes one world's rows of the tables `worlds` and `zones`."""

    def __init__(self, world: str) -> None:
        self._world, self._is_ours = world, zones.c.world == world

    def create(self, db: Transaction, zoning: Zones) -> tuple[bytes, float]:
        """Create the world and its first zones, unless it exists. Returns its secret and epoch."""
        db.lock("world", self._world)
        if row := db.get(worlds, name=self._world):
            return bytes.fromhex(row.secret), row.epoch
        secret = secrets.token_hex(32)
        db.insert(worlds, name=self._world, secret=secret, epoch=db.now, version=0, last_player=0)
        for root, area in enumerate(zoning.first_areas()):
            self._draw(db, area, root, None if root == 0 else "{}")
        return bytes.fromhex(secret), db.now

    def version(self, db: Transaction) -> int:
        return int(db.value(sql.select(worlds.c.version).filter_by(name=self._world)))

    def zones(self, db: Transaction) -> Sequence[Row]:
        """Each row has `is_founded` in place of its state, which may be large."""
        light = [column for column in zones.c if column is not zones.c.state]
        founded = zones.c.state.is_not(None).label("is_founded")
        return db.all(sql.select(*light, founded).where(self._is_ours).order_by(zones.c.id))

    def state_of(self, db: Transaction, zone: int) -> Any:
        state = db.value(sql.select(zones.c.state).where(self._is_ours).filter_by(id=zone))
        return state and json.loads(state)

    def change(self, db: Transaction, zone: int, **values: Any) -> None:
        db.change(zones, {"world": self._world, "id": zone}, **values)

    def renew(self, db: Transaction, zone: int, fence: int, node: str, expires: float) -> bool:
        """Extend a lease. Returns whether the node still has it."""
        lease = {"world": self._world, "id": zone, "fence": fence, "node": node}
        return db.change(zones, lease, expires=expires) > 0

    def count_players(self, db: Transaction, more: int) -> int:
        """Returns the last id that has now been given out."""
        return self._count(db, worlds.c.last_player, more)

    def _count(self, db: Transaction, column: Any, by: int = 1) -> int:
        db.change(worlds, {"name": self._world}, **{column.name: column + by})
        return int(db.value(sql.select(column).filter_by(name=self._world)))

    # The rest need the world's lock.

    def lease(self, db: Transaction, zone: int, node: str, address: str, seconds: float) -> int:
        """Give the zone to the node. Returns the new lease's fence."""
        fence = self._count(db, worlds.c.version)
        lease = {"node": node, "address": address, "expires": db.now + seconds}
        self.change(db, zone, **lease, fence=fence, since=db.now)
        return fence

    def free(self, db: Transaction, row: Row, since: float, *, if_lapsed: bool) -> None:
        """End a lease. It may have been renewed since `row` was read, since that takes no lock."""
        fence = self._count(db, worlds.c.version)
        update = zones.update().where(self._is_ours).filter_by(id=row.id, fence=row.fence)
        if if_lapsed:
            update = update.where(zones.c.expires < db.now)
        db.run(update.values(node="", address="", fence=fence, since=since))

    def redraw(self, db: Transaction, change: BorderChange) -> None:
        first = db.get(zones, world=self._world, id=change.old[0])
        assert first
        for id in change.old:
            self.change(db, id, retired=True)
        for area in change.new:
            self._draw(db, area, first.root, first.state)

    def _draw(self, db: Transaction, area: Area, root: int, state: str | None) -> None:
        id = self._count(db, worlds.c.version)
        edges = [edge if math.isfinite(edge) else None for edge in area]
        drawn = {"area": edges, "root": root, "state": state, "retired": False}
        free = {"node": "", "address": "", "fence": id, "expires": 0, "synced": 0, "since": db.now}
        db.insert(zones, world=self._world, id=id, players=0, cut=None, **drawn, **free)

    def erase(self, db: Transaction, zone: int) -> None:
        """Delete a zone's row, unless a node has taken it."""
        db.delete(zones, world=self._world, id=zone, node="")
