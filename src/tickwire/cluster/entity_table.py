"""A world's entities and players, as its database has them."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sql

from tickwire.backend.service.database import Transaction
from tickwire.backend.service.tables import things
from tickwire.cluster.zones.zone_map import SavedRow

_CHANGING = ("zone", "rank", "key", "record", "saved")


class EntityTable:
    """Reads and writes one world's rows of the table `things`."""

    def __init__(self, world: str) -> None:
        self._world, self._is_ours = world, things.c.world == world

    def write(self, db: Transaction, rows: Iterable[SavedRow]) -> None:
        """Among rows for one id, the one with the highest rank is kept, or of equals the last."""
        newest = {row.id: row for row in sorted(rows, key=lambda row: row.rank)}
        insert = db.inserting(things)
        statement = insert.on_conflict_do_update(
            index_elements=list(things.primary_key),
            set_={name: insert.excluded[name] for name in _CHANGING},
            where=things.c.rank <= insert.excluded.rank,
        )
        db.run_each(statement, [self._stored(newest[id], db.now) for id in sorted(newest)])

    def _stored(self, row: SavedRow, now: float) -> dict[str, Any]:
        record = row.record and json.dumps(row.record, separators=(",", ":"))
        key = row.record.get("key") if row.record else None
        return row._asdict() | {"world": self._world, "record": record, "key": key, "saved": now}

    def rows_of(self, db: Transaction, zone: int) -> list[SavedRow]:
        query = things.select().where(self._is_ours, things.c.record.is_not(None))
        found = db.all(query.filter_by(zone=zone).order_by(things.c.id))
        return [SavedRow(each.id, each.zone, each.rank, json.loads(each.record)) for each in found]

    def zone_of(self, db: Transaction, key: bytes) -> int | None:
        found = sql.select(things.c.zone).where(self._is_ours).filter_by(key=key.hex())
        zone: int | None = db.value(found.order_by(things.c.saved.desc()).limit(1))
        return zone

    def humans(self, db: Transaction) -> list[int]:
        """The ids of the saved players who are not bots."""
        return db.values(sql.select(-things.c.id).where(self._is_ours, things.c.key.is_not(None)))

    def added_to(self, db: Transaction, since: Mapping[int, float]) -> set[int]:
        """Of these zones, those that have something which was saved after their time."""
        if not since:
            return set()
        query = sql.select(things.c.zone, sql.func.max(things.c.saved)).group_by(things.c.zone)
        query = query.where(self._is_ours, things.c.zone.in_(since), things.c.record.is_not(None))
        return {zone for zone, saved in db.all(query) if saved > since[zone]}

    def mentions(self, db: Transaction, zone: int) -> bool:
        return db.get(things, world=self._world, zone=zone) is not None

    def forget_despawned(self, db: Transaction, before: float) -> None:
        gone = things.delete().where(self._is_ours, things.c.record.is_(None))
        db.run(gone.where(things.c.saved < before))
