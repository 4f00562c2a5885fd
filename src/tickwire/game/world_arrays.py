"""What `world.columns` gives for the position and orientation of a type that has riders.

Their columns hold offsets, so the game is given copies in world coordinates. What it has changed in
a row is written to the entity when that entity's pose is next used, and at the end of the tick.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwire.game.riders import WorldLeaf, world_cells
from tickwire.game.table import Table


def is_converted(table: Table, name: str) -> bool:
    """Whether this column may not be used as it is, because it has offsets."""
    carriers = table.carriers
    if carriers is None or not carriers.in_use or name not in table.converter.fields.converted:
        return False
    return carriers.world_arrays is not None or bool(carriers.rows_by_cell())


def writable_world_column(table: Table, name: str) -> NDArray[Any]:
    if table.carriers.world_arrays is None:
        table.carriers.world_arrays = WorldArrays(table)
    array: NDArray[Any] = table.carriers.world_arrays.array(name)
    return array


def world_column(table: Table, name: str) -> NDArray[Any]:
    """A copy of one column, with the riders' values in world coordinates."""
    array: NDArray[Any] = table.by_name[name].cells[: len(table.rows)].copy()
    for rider in table.riders(0) if is_converted(table, name) else ():
        array[rider._tw_place.row] = getattr(rider, name)
    return array


class WorldArrays:
    """The copies of one table's columns that the game may write to, until its rows next move."""

    def __init__(self, table: Table) -> None:
        self._table, self._cell_of = table, table.converter.fields.cell_of
        self._arrays: dict[str, tuple[NDArray[Any], NDArray[Any]]] = {}
        """By leaf, the game's array, and what that held when it last agreed with the entities."""
        self._rows = len(table.rows)
        table.forget_values(table.columns)

    def array(self, name: str) -> NDArray[Any]:
        self.take_all_writes()
        if self._rows != len(self._table.rows):
            self._rows, self._arrays = len(self._table.rows), {}
        if name not in self._arrays:
            array = world_column(self._table, name)
            self._arrays[name] = array, array.copy()
        self.refresh_all()
        return self._arrays[name][0]

    def take_all_writes(self) -> None:
        for array, agreed in self._arrays.values():
            for row in np.unique(np.nonzero(array != agreed)[0]).tolist():
                self.take_writes(row)

    def take_writes(self, row: int) -> None:
        if row >= self._rows or (entity := self._table.rows[row]) is None:
            return
        written = []
        for name, (array, agreed) in self._arrays.items():
            if (value := array[row].tolist()) != agreed[row].tolist():
                written.append((name, value))
                array[row] = agreed[row]  # Writing the value refreshes both.
        for name, value in written:
            kind = self._table.by_name[name].kind
            try:
                checked = kind.check(value)
            except ValueError:
                self._table.reject(kind.label, [(row, value)])
            else:
                WorldLeaf(self._cell_of[name]).write(entity._tw_place, checked)

    def refresh(self, row: int) -> None:
        if row < self._rows and (entity := self._table.rows[row]) is not None:
            cells, converter = world_cells(entity._tw_place), self._table.converter
            for name, (array, agreed) in self._arrays.items():
                array[row] = agreed[row] = converter.value(cells, self._cell_of[name])

    def refresh_all(self) -> None:
        """Call when no write is waiting, after carriers may have moved."""
        for name, (array, agreed) in self._arrays.items():
            array[:] = agreed[:] = self._table.by_name[name].cells[: self._rows]
        for rider in self._table.riders(0):
            self.refresh(rider._tw_place.row)
