"""Puts all the entities of a table where they were in the past, a column at a time.

The few that cannot be treated alike are left to `PastPoses`: those that have changed carrier since,
and those that the game pushes while they are in the past.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tickwire.game.accessors import status_of
from tickwire.game.handles import row_of
from tickwire.game.player import Player
from tickwire.game.schema.ids import PLAYER_SLOTS, PREDICTED
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.table import Table
from tickwire.server.past_poses import LaneValues, PastPoses, pose_lanes
from tickwire.server.pose_history import Cells, PoseHistory


class _Placed(NamedTuple):
    """The entities that are in the past, with their cells before and after they were put there."""

    members: NDArray[Any] | slice
    """Their indexes in the history's newest frame."""
    present: Cells
    past: Cells


class PastTable:
    """Keeps one table's recent poses, and moves its entities between those and the present."""

    def __init__(self, table: Table, poses: PastPoses, kept_ticks: int) -> None:
        shape, self._table, self._poses = table.shape, table, poses
        lanes = {TELEPORTS, *pose_lanes(shape)}
        if shape.pose:
            lanes.add(len(shape.layout.lanes) - 1)
        names = [name for name, span in shape.lanes_of.items() if span.start in lanes]
        self._columns = [table.by_name[name] for name in names]
        """That of teleports, those of the pose, and that of carriers if the type has one."""
        self._spans = [shape.lanes_of[name] for name in names]
        self._pose = slice(1, -1 if shape.pose else None)
        self._history = PoseHistory(table, self._columns, kept_ticks)
        self._tidy_rows: list[Any] | None = None
        """The table's list of rows, for as long as those are the rows of the newest frame."""
        self._placed: _Placed | None = None

    def remember(self, tick: int, chosen: list[Any] | None) -> None:
        self._history.remember(tick, chosen)
        self._tidy_rows = self._table.rows if chosen is None else None

    def move_back(
        self, time: float, shooter: Player, chosen: Collection[int] | None
    ) -> list[tuple[Any, LaneValues]]:
        """Move the entities with these ids, or with None all, except what the shooter predicts.

        Returns those that have teleported or changed carrier since, each with its past pose.
        """
        entities, ids = self._history.entities, self._history.ids
        if not entities:
            return []
        rows, past = self._rows(), self._history.at(time)
        present = [column.cells[rows].copy() for column in self._columns]
        has_jumped = past[0] != present[0]
        stays = self._are_ahead(rows, shooter)
        if chosen is not None:
            stays |= ~np.isin(ids, list(chosen))
        if not isinstance(rows, slice):
            stays |= rows < 0
        members: NDArray[Any] | slice = slice(None)
        jumped = []
        if (is_left := stays | has_jumped).any():
            for at in (has_jumped & ~stays).nonzero()[0].tolist():
                if row_of(entities[at]) >= 0:
                    jumped.append((entities[at], self._lane_values(past, at)))
            members = (~is_left).nonzero()[0]
            rows = members if isinstance(rows, slice) else rows[members]
            present, past = ([each[members] for each in cells] for cells in (present, past))
        self._placed = _Placed(members, present, past)
        self._write(rows, past)
        return jumped

    def restore(self) -> None:
        """Call before `PastPoses.restore`, which is left those that have been pushed."""
        if self._placed is None:
            return
        (members, present, past), self._placed, rows = self._placed, None, self._rows()
        if not isinstance(members, slice):
            rows = members if isinstance(rows, slice) else rows[members]
        is_left = np.zeros(len(past[0]), bool) if isinstance(rows, slice) else rows < 0
        for column, placed in zip(self._columns[1:], past[1:], strict=True):
            differs = column.cells[rows] != placed
            is_left |= differs if differs.ndim == 1 else differs.any(axis=1)
        if is_left.any():
            indexes = np.arange(len(self._history.entities))[members]
            for at in is_left.nonzero()[0].tolist():
                if row_of(entity := self._history.entities[indexes[at]]) >= 0:
                    before, after = (self._lane_values(cells, at) for cells in (present, past))
                    self._poses.note_moved(entity, before, after)
            rows = (indexes if isinstance(rows, slice) else rows)[~is_left]
            present = [each[~is_left] for each in present]
        self._write(rows, present)

    def _rows(self) -> NDArray[Any] | slice:
        """Where the entities of the newest frame now are. One that has gone has a hole, or -1."""
        entities = self._history.entities
        if self._table.rows is self._tidy_rows:
            return slice(len(entities))
        return np.fromiter(map(row_of, entities), np.intp, len(entities))

    def _write(self, rows: NDArray[Any] | slice, cells: Cells) -> None:
        for column, values in zip(self._columns[self._pose], cells[self._pose], strict=True):
            column.cells[rows] = column.kept[rows] = values
        self._table.forget_values(self._columns[self._pose])

    def _lane_values(self, cells: Cells, at: int) -> LaneValues:
        return {
            lane: value
            for span, each in zip(self._spans, cells, strict=True)
            for lane, value in zip(span, each[at : at + 1].ravel().tolist(), strict=True)
        }

    def _are_ahead(self, rows: NDArray[Any] | slice, player: Player) -> NDArray[Any]:
        """As `is_ahead_for`, which is asked only of what the player may own or have spawned."""
        shape, entities, ids = self._table.shape, self._history.entities, self._history.ids
        found, is_owned = np.zeros(len(ids), bool), shape.predicted or shape.owner_sent
        if shape.is_shared:
            found = np.isin(ids, list(status_of(player).shared))
        if not shape.in_past and (is_owned or ids[-1] >= PREDICTED):
            owners = self._table.by_name["owner"].cells[rows]
            may_be = (ids >= PREDICTED) | ((owners - player.id) % PLAYER_SLOTS == 0)
            for at in may_be.nonzero()[0].tolist():
                found[at] = shape.is_ahead_for(entities[at], player)
        return found
