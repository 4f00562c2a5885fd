"""Keeps a node's row in its world's database, and keeps out the nodes that it cannot work with.

A standalone node has no NATS, so it can share its world with no other: it and any other node are
rivals. A node takes the world's lock to add its row, and does so only if no rival is alive.
"""

import time
from collections.abc import Sequence

from tickwire.backend.service.database import Database, Row, Transaction
from tickwire.backend.service.tables import world_nodes, zones

STANDALONE = "standalone-"
"""Begins the id of a standalone node."""
_LOOK_EVERY = 0.1


class WorldTaken(ValueError):
    """Another node runs the world, and this one cannot share it."""

    def __init__(self) -> None:
        super().__init__("another node runs this world. Nodes need NATS, all of them, to share one")


class NodeRegistration:
    """This node's row in the table `world_nodes`, and what that table says of the others."""

    def __init__(self, database: Database, world: str, id: str, lease: float) -> None:
        self.id, self.address, self.draining = id, "", False
        self._database, self._world, self._lease = database, world, lease
        self._presumed_dead: dict[str, float] = {}

    def wait_for_rivals(self) -> None:
        """Wait until the leases of dead rivals have ended, or raise `WorldTaken`.

        A node that was killed looks alive until then. Only one that is alive renews its lease.
        """

        def unexpired(db: Transaction) -> dict[str, float]:
            return {id: end for id, end in self._rivals(db).items() if end > db.now}

        rivals = self._presumed_dead = self._database.read(unexpired)
        deadline = time.monotonic() + self._lease  # The calendar may have been set back.
        while rivals and time.monotonic() < deadline:
            time.sleep(_LOOK_EVERY)
            rivals = self._database.read(unexpired)
            if not rivals.items() <= self._presumed_dead.items():
                raise WorldTaken

    def renew(self, db: Transaction) -> None:
        """Renew or add the row. Raises `WorldTaken` if a rival is alive or has evicted it."""
        db.limit_idling(self._lease / 2)
        ours = {"world": self._world, "id": self.id}
        expires = db.now + self._lease
        values = {"address": self.address, "expires": expires, "draining": self.draining}
        if not db.change(world_nodes, ours, **values):
            db.lock("world", self._world)
            for rival, end in self._rivals(db).items():
                if end <= db.now or self._presumed_dead.get(rival) == end:
                    self._evict(db, rival, end)
            if self._rivals(db):
                raise WorldTaken
            db.insert(world_nodes, **ours, **values)

    def remove(self, db: Transaction) -> None:
        db.delete(world_nodes, world=self._world, id=self.id)

    def live_nodes(self, db: Transaction) -> Sequence[Row]:
        live = world_nodes.select().where(world_nodes.c.expires > db.now)
        return db.all(live.filter_by(world=self._world).order_by(world_nodes.c.id))

    def forget_nodes(self, db: Transaction, before: float) -> None:
        dead = world_nodes.delete().where(world_nodes.c.expires < before)
        db.run(dead.filter_by(world=self._world))

    def _rivals(self, db: Transaction) -> dict[str, float]:
        """By the id of each rival, when its lease ends or ended."""
        return {
            other.id: other.expires
            for other in db.find(world_nodes, world=self._world)
            if other.id != self.id and any(id.startswith(STANDALONE) for id in (self.id, other.id))
        }

    def _evict(self, db: Transaction, rival: str, expires: float) -> None:
        """Remove a rival, unless it has just renewed, and free its zones within one lease."""
        db.delete(world_nodes, world=self._world, id=rival, expires=expires)
        held, latest = zones.update().filter_by(world=self._world, node=rival), db.now + self._lease
        db.run(held.where(zones.c.expires > latest).values(expires=latest))
