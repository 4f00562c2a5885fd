"""Projectiles that start in the shooter's past.

Such a projectile takes the steps that it has missed all at once, in the tick of its spawn. For each
of them, everything with a hitbox, and whatever carries those, is put where it was then. So the
game's ordinary `step` finds its hits, and may change what it hits.
"""

from typing import Any

import numpy as np

from tickwire.game.handles import row_of
from tickwire.game.player import Player
from tickwire.game.riders import carriers_of
from tickwire.game.table import Table
from tickwire.game.tick import run_steps
from tickwire.game.time_scale import TimeScaleLog
from tickwire.replication.capture import Capture
from tickwire.server.past_poses import PastPoses
from tickwire.server.past_table import PastTable


class ProjectileCatchUp:
    """Keeps the recent places of all hitboxes, and steps new projectiles through that past."""

    def __init__(self, capture: Capture, scales: TimeScaleLog) -> None:
        self._scales = scales
        self._store = store = capture.store
        self._capture, self._max_rewind = capture, store.schema.ticks(store.game.max_rewind)
        self._waiting: dict[tuple[Player, float], list[Any]] = {}
        needed = any(shape.in_past for shape in store.schema.shapes)
        self._targets = [table for table in store.tables if needed and table.shape.hitboxes]
        self._poses = PastPoses(store)
        self._tables = {table: self._past_of(table) for table in self._targets}
        """Those with hitboxes, and those that have had a carrier of something with one."""

    def _past_of(self, table: Table) -> PastTable:
        return PastTable(table, self._poses, self._max_rewind)

    def _bare_carriers(self) -> dict[Table, dict[int, Any]]:
        """By table and id, what has no hitbox, but carries something that has."""
        store, ids = self._store, set[int]()
        for table in store.rider_tables:
            if table.shape.hitboxes:
                carriers = table.carriers.cells[: len(table.rows)]
                ids.update(np.unique(carriers[carriers != 0]).tolist())
        found: dict[Table, dict[int, Any]] = {}
        for first in [store.entities[id] for id in ids if id in store.entities]:
            for carrier in (first, *carriers_of(store, first)):
                if not (table := store.table_of(carrier)).shape.hitboxes:
                    found.setdefault(table, {})[carrier.id] = carrier
        return found

    def remember(self) -> None:
        """Call after each capture."""
        if not self._targets:
            return
        carriers = self._bare_carriers()
        self._tables.update((t, self._past_of(t)) for t in carriers if t not in self._tables)
        for table, past in self._tables.items():
            chosen = None if table.shape.hitboxes else list(carriers.get(table, {}).values())
            past.remember(self._capture.tick, chosen)

    def add(self, projectile: Any, shooter: Player, seen: float) -> None:
        self._waiting.setdefault((shooter, seen), []).append(projectile)

    def run(self) -> None:
        store = self._store
        while self._waiting:
            (shooter, seen), projectiles = self._waiting.popitem()
            for missed in range(store.role.tick - round(seen)):
                if all(row_of(projectile) < 0 for projectile in projectiles):
                    break
                if not (scale := self._scales.at(round(seen) + missed + 1)):
                    continue
                self._move_back(seen + missed, shooter)
                run_steps(store, projectiles, store.schema.dt * scale)
                self._restore()

    def _move_back(self, time: float, shooter: Player) -> None:
        store, jumped = self._store, []
        store.refresh_world_arrays(take_writes=True)
        carriers = self._bare_carriers()
        for table, past in self._tables.items():
            chosen = None if table.shape.hitboxes else carriers.get(table, {})
            jumped += past.move_back(time, shooter, chosen)
        store.refresh_world_arrays(take_writes=False)
        # One that has changed carrier is placed relative to the new one, which must be moved first.
        jumped.sort(key=lambda each: len([*carriers_of(store, each[0])]))
        for entity, values in jumped:
            self._poses.move(entity, self._poses.state_with(entity, values))

    def _restore(self) -> None:
        self._store.refresh_world_arrays(take_writes=True)
        for past in self._tables.values():
            past.restore()
        self._store.refresh_world_arrays(take_writes=False)
        self._poses.restore()
