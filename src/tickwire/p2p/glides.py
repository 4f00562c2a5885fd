"""Interpolation between two frames, a column at a time.

An array of *cells* has a row for each entity, and a column for each lane of one field.
"""

from typing import Any, NamedTuple

import numpy as np

from tickwire.game.columns import Column
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.table import Table
from tickwire.game.world_frames import Sheet
from tickwire.replication.frame_codec import cells_of, shared_rows

_LONGEST_GLIDE = 2.0**62


class Glide(NamedTuple):
    """A column that glides, between two frames."""

    table: Table
    column: Column
    at: int
    """Its place in the table's sheet."""
    end: Any
    change: Any

    def cells(self, left: float) -> Any:
        """Its cells when this share of the change has yet to happen."""
        return moved(self.column.kind.lanes[0], self.end, self.change * -left)


def glide_between(
    table: Table, column: Column, at: int, old: Sheet, new: Sheet, rows: tuple[Any, Any]
) -> Glide:
    """`rows` are the `steady_rows` of the two sheets. The other entities stay as in `new`."""
    was, now = rows
    start, end = cells_of(column.kind, old[at])[was], cells_of(column.kind, new[at])
    change = np.zeros(end.shape)
    change[now] = towards(column.kind.lanes[0], start, end[now])
    return Glide(table, column, at, end, change)


def teleports_in(sheet: Sheet) -> Any:
    return np.frombuffer(sheet[1 + TELEPORTS], np.int64)


def steady_rows(old: Sheet, new: Sheet) -> tuple[Any, Any]:
    """As `shared_rows`, less the entities that have been teleported."""
    was, now = shared_rows(old, new)
    if old[0] == new[0] and old[1 + TELEPORTS] == new[1 + TELEPORTS]:
        return was, now
    steady = teleports_in(old)[was] == teleports_in(new)[now]
    return was[steady], now[steady]


def towards(lane: Any, start: Any, end: Any) -> Any:
    """`end - start` as floats, the short way round if the values repeat."""
    if end.shape[1] > 1:  # q and -q are one rotation
        start = start * np.where((start * end).sum(axis=1) < 0, -1, 1)[:, None]
    change = np.subtract(end, start, dtype=np.float64)
    if lane.turn:
        change = (change + lane.turn / 2) % lane.turn - lane.turn / 2
    return change if lane.real else change.clip(-_LONGEST_GLIDE, _LONGEST_GLIDE)


def moved(lane: Any, cells: Any, amounts: Any) -> Any:
    """The cells that the field can hold which are nearest to `cells + amounts`."""
    if not lane.real:
        cells = cells + np.rint(amounts).astype(np.int64)
        if lane.wraps:
            return lane.least + (cells - lane.least) % lane.period
        return cells.clip(lane.least, lane.most)
    cells = cells + amounts
    if cells.shape[1] > 1:
        return cells / np.linalg.norm(cells, axis=1, keepdims=True)
    if lane.wraps:
        wrapped = lane.low + (cells - lane.low) % lane.turn
        wrapped[wrapped >= lane.high] = lane.low
        cells = np.where((cells < lane.low) | (cells >= lane.high), wrapped, cells)
    return np.minimum(np.maximum(cells, lane.low), lane.high)


def cells_in(column: Column) -> Any:
    """A column's own array as cells, through which it can be written."""
    return column.cells.reshape(-1, len(column.kind.lanes))
