"""A world's bans, which are in its database so that every node has them."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql

from tickwire.backend.service.database import Database, Transaction
from tickwire.backend.service.tables import world_bans, worlds
from tickwire.net.bans import Ban, Bans


class WorldBans(Bans):
    """A node's copy of its world's bans. Only `sync` and `lift` wait for the database."""

    def __init__(self, database: Database, world: str) -> None:
        super().__init__(clock=database.clock)
        self._database, self._world = database, world
        self._stored: list[Ban] = []
        self._new: deque[Ban] = deque()
        self._seen: Any = None

    @classmethod
    def of_existing(cls, database: Database, world: str) -> "WorldBans":
        if database.read(lambda db: db.get(worlds, name=world)) is None:
            raise ValueError(f"{database.name} has no world called {world!r}")
        return cls(database, world)

    def __iter__(self) -> Iterator[Ban]:
        now = self._clock()
        return iter([ban for ban in (*self._new, *self._stored) if ban.until > now])

    def _keep(self, key: bytes | None, origin: str | None, reason: str, until: float) -> Ban:
        self._new.append(ban := Ban(0, key, origin, reason, until))
        return ban

    def _against(self, key: bytes, origin: str) -> list[tuple[float, str]]:
        return [(ban.until, ban.reason) for ban in self if ban.key == key or ban.address == origin]

    def lift(self, ban: Ban | int) -> None:
        id = ban.id if isinstance(ban, Ban) else ban
        if not self._database.write(lambda db: db.delete(world_bans, world=self._world, id=id)):
            raise ValueError(f"there is no ban {id}")

    def sync(self) -> None:
        if new := list(self._new):
            self._database.write(lambda db: self._write(db, new))
        self._database.read(self._read)
        for _ in new:
            self._new.popleft()

    def _write(self, db: Transaction, new: list[Ban]) -> None:
        db.run(world_bans.delete().where(world_bans.c.until <= db.now))
        for ban in new:
            who = {"key": ban.key and ban.key.hex(), "address": ban.address}
            reason = ban.reason.replace("\0", " ")
            db.insert(world_bans, world=self._world, **who, reason=reason, until=ban.until)

    def _read(self, db: Transaction) -> None:
        summary = sql.select(sql.func.count(), sql.func.max(world_bans.c.id))
        if (seen := db.first(summary.where(world_bans.c.world == self._world))) != self._seen:
            self._stored = [
                Ban(row.id, row.key and bytes.fromhex(row.key), row.address, row.reason, row.until)
                for row in db.find(world_bans, world_bans.c.id, world=self._world)
            ]
            self._seen = seen
