# cython: wraparound=False
"""The broad phase of `raycast` and `overlap`: which entities of one table are worth an exact test.

A table gets one when it is first queried. It keeps a tree of the entities' bounds as they once
were, and tests the rows that have been written to since then one by one. It makes a new tree when
those tests have taken as long as that will. So a write costs next to nothing, and however moves and
queries alternate, the time is at most about twice that of the better of the two ways.

Some changes leave no trace: a write to an array from `world.columns`, and a change to a size that
is not a field. While those are possible, each query goes over every row.
"""

import math
from math import inf
from typing import TYPE_CHECKING, Any

from tickwire.game.box_tree import BoxTree, Sweep, SweepAxis
from tickwire.game.columns import Column, RotationColumn
from tickwire.game.hitbox_bounds import HitboxBounds, size_of
from tickwire.game.moved_rows import MovedRows
from tickwire.game.riders import MAX_CARRIERS
from tickwire.game.schema.fields import POSITION
from tickwire.game.table import Table

if TYPE_CHECKING:
    from tickwire.game.store import Store

_TESTS_PER_BUILD = 12
"""Making a tree takes about as long as testing each row this many times."""


def broad_phase_of(store: "Store", table: Table) -> "BroadPhase":
    found: BroadPhase | None = store.caches.get(table)
    if found is None:
        found = store.caches[table] = BroadPhase(store, table)
    return found


class BroadPhase:
    """The spatial index of one table's hitboxes."""

    def __init__(self, store: "Store", table: Table) -> None:
        shape, columns = table.shape, table.by_name
        self._store, self._table, self._bounds = store, table, HitboxBounds(shape)
        self._x, self._y, self._z = [columns.get(shape.position.get(n, "")) for n in POSITION]
        names = self._bounds.size_names if self._bounds.has_stored_sizes else []
        self._sizes = [columns[name] for name in names]
        self._offsets: list[Column] = []
        if shape.pose:
            self._offsets = [columns[shape.pose.leaves[at].name] for at in shape.pose.offset_cells]
        turns = [columns.get(hitbox.turn or "") for hitbox in shape.hitboxes.values()]
        self._rotations = [each for each in turns if isinstance(each, RotationColumn)]
        read = [self._x, self._y, self._z, table.carriers, *self._sizes, *self._offsets]
        self._columns = [each for each in dict.fromkeys(read) if each is not None]
        self._watch()
        self._tree = BoxTree(0)
        self._tests = 0
        """How many rows have been tested one by one since the tree was made."""
        self._carriers: dict[type, BroadPhase] = {}
        """By type, the indexes of the tables that have had a carrier of one of our riders."""
        self._carrier_writes = 0
        self._riders: list[int] = []
        """The rows in the tree that are riders, and so move whenever a carrier is written to."""

    def _watch(self) -> None:
        self._moved = MovedRows()
        for column in self._columns:
            column.moved = self._moved

    def near(self, sweep: Sweep) -> list[Any]:
        """The entities that the sweep may touch, in any order."""
        sweep.set_wraps(self._bounds.wraps)
        rows: list[int] = []
        is_traced = self._prepare() and self._bounds.has_stored_sizes
        if self._carriers:
            for cls, carriers in list(self._carriers.items()):
                self._store.family(cls)  # A view brings a table up to date when it is asked for.
                is_traced = carriers._prepare() and is_traced
        if is_traced and self._tests > _TESTS_PER_BUILD * len(self._table.rows):
            self._build()
        if is_traced and not self._moved.has_all:
            self._search(sweep, rows)
        else:
            self._scan(sweep, rows)
        for column in self._rotations:
            if column.exposed:
                rows = list({*rows, *_distorted(column.cells[: len(self._table.rows)])})
        entities = [self._table.rows[row] for row in rows]
        return [entity for entity in entities if entity is not None]

    def _prepare(self) -> bool:
        """Bring the columns up to date. Returns whether all writes to them are in the log."""
        carriers = self._table.carriers
        if carriers is not None and carriers.world_arrays is not None:
            carriers.world_arrays.take_all_writes()
        for column in self._columns:
            if column.exposed:
                return False
        return True

    def _writes_to_carriers(self) -> int:
        total = 0
        for carriers in self._carriers.values():
            total += carriers._moved.writes
        return total

    def _build(self) -> None:
        count = len(self._table.rows)
        self._tree, self._riders, self._tests = BoxTree(count), [], 0
        self._moved.restart(count)
        for row in range(count):
            if self._table.rows[row] is not None:
                self._bound(row)
                self._bounds.add_to(self._tree, row)
                if self._is_rider(row):
                    self._riders.append(row)
        self._tree.sort()
        self._carrier_writes = self._writes_to_carriers()

    def _search(self, sweep: Sweep, found: list[int]) -> None:
        moved = self._moved
        in_tree: list[int] = []
        if self._riders and self._carrier_writes != self._writes_to_carriers():
            for row in self._riders:
                moved.add(row)
            self._riders = []
        self._tree.find(sweep, in_tree)
        for row in in_tree:
            if not moved.marks[row]:
                found.append(row)
        for index in range(moved.count):
            self._test(sweep, moved.rows[index], found)
        for row in range(moved.size, len(self._table.rows)):
            self._test(sweep, row, found)

    def _scan(self, sweep: Sweep, found: list[int]) -> None:
        """Test every row. If all have one size, most can be ruled out by a single coordinate."""
        bounds, count, carriers = self._bounds, len(self._table.rows), self._table.carriers
        has_riders = carriers is not None and carriers.in_use
        if bounds.size_names or has_riders:
            for row in range(count):
                self._test(sweep, row, found)
        elif abs(sweep.x.speed) + sweep.x.half <= abs(sweep.y.speed) + sweep.y.half:
            self._scan_axis(sweep, sweep.x, self._x, bounds.half_x, found)
        else:
            self._scan_axis(sweep, sweep.y, self._y, bounds.half_y, found)

    def _scan_axis(
        self, sweep: Sweep, axis: SweepAxis, column: Any, half: float, found: list[int]
    ) -> None:
        travel, period = axis.speed * sweep.length / 2, axis.period
        middle, reach = axis.start + travel, abs(travel) + axis.half + half
        bounds = self._bounds
        reach += 4 * sweep.margin(bounds.half_x + bounds.half_y + bounds.half_z + sweep.length)
        if period:
            middle %= period
        for row in range(len(self._table.rows)):
            gap = abs(column.number(row) - middle)
            if not (min(gap, abs(period - gap)) > reach and (not period or gap < 1.5 * period)):
                self._test(sweep, row, found)
        self._tests += len(self._table.rows) // 4

    def _test(self, sweep: Sweep, row: int, found: list[int]) -> int:
        self._tests += 1
        if self._table.rows[row] is not None:
            self._bound(row)
            if self._bounds.meets(sweep):
                found.append(row)
        return 0

    def _bound(self, row: int) -> int:
        bounds = self._bounds
        self._place(row, self, 0)
        if not bounds.size_names:
            return 0
        for index in range(len(bounds.size_names)):
            if bounds.has_stored_sizes:
                column = self._sizes[index]
                bounds.set_size(index, column.number(row))
            else:
                bounds.set_size(index, size_of(self._table.rows[row], bounds.size_names[index]))
        return bounds.measure()

    def _is_rider(self, row: int) -> bool:
        carriers = self._table.carriers
        return carriers is not None and carriers.in_use and carriers.carrier(row) != 0

    def _place(self, row: int, asker: "BroadPhase", depth: int) -> int:
        """Put `_bounds` where this row is. A rider is within its offset's length of its carrier."""
        if not self._is_rider(row):
            x = 0.0 if self._x is None else self._x.number(row)
            y = 0.0 if self._y is None else self._y.number(row)
            self._bounds.place(x, y, 0.0 if self._z is None else self._z.number(row), 0.0)
            return 0
        carrier = asker._carrier(self._table.carriers.carrier(row))
        if carrier is None or depth >= MAX_CARRIERS:
            self._bounds.place(0.0, 0.0, 0.0, inf)
            return 0
        square, carriers = 0.0, asker._carriers[type(carrier)]
        for column in self._offsets:
            square += column.number(row) * column.number(row)
        carriers._place(carrier._tw_place.row, asker, depth + 1)
        return self._bounds.place_on(carriers._bounds, math.sqrt(square))

    def _carrier(self, id: int) -> Any:
        """The entity with this id, if it is in a table whose index is in `_carriers`."""
        carrier = self._store.entities.get(id)
        if carrier is None or type(carrier) not in self._carriers:
            self._store.entity(id)  # A view draws its table now.
            carrier = self._store.entities.get(id)
            if carrier is None or carrier._tw_place.carriers is None:
                return None
            self._store.family(type(carrier))
            carriers = broad_phase_of(self._store, self._store.table_of(carrier))
            self._carriers[type(carrier)] = carriers
            carriers._prepare()
        return carrier if carrier._tw_place.row >= 0 else None


def _distorted(rotations: Any) -> list[int]:
    """The rows whose quaternions, written through `columns`, have yet to be given unit length."""
    rows: list[int] = (~(abs((rotations * rotations).sum(axis=1) - 1) < 1e-9)).nonzero()[0].tolist()
    return rows
