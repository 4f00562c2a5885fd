"""Hides the jumps of a rollback, as `ErrorSmoother` does those of a correction, but by columns."""

from typing import Any

import numpy as np

from tickwire.client.error_smoothing import FADE_SECONDS, error_left
from tickwire.game.columns import Column
from tickwire.game.table import Table
from tickwire.game.world_frames import Sheet
from tickwire.p2p.glides import moved, teleports_in, towards
from tickwire.replication.frame_codec import ids_of

_NO_TURN = np.array([0.0, 0.0, 0.0, 1.0])
_INVERSE = np.array([-1.0, -1.0, -1.0, 1.0])


class ColumnFade:
    """For one field, how far some entities are drawn from their true values, and since when."""

    def __init__(self, table: Table, column: Column, at: int) -> None:
        """`at` is the column's place in the table's sheet."""
        self.table, self.column, self.at = table, column, at
        self._lane, width = column.kind.lanes[0], len(column.kind.lanes)
        self._is_rotation = width > 1
        fields = [("id", "i8"), ("teleports", "i8"), ("began", "f8"), ("error", "f8", (width,))]
        self._errors: Any = np.zeros(0, fields)
        self._rows: Any = np.zeros(0, np.intp)
        """Where the entity of each error is, in the sheet that was given to `follow`."""
        self._now = 0.0

    def follow(self, sheet: Sheet, now: float) -> bool:
        """Forget the errors that have faded, and those of entities that have been despawned or
        teleported. Returns whether any are left.
        """
        errors, ids = self._errors, ids_of(sheet)
        errors = errors[(now - errors["began"] < FADE_SECONDS) & (len(ids) > 0)]
        rows = ids.searchsorted(errors["id"]).clip(max=len(ids) - 1)
        kept = (ids[rows] == errors["id"]) & (teleports_in(sheet)[rows] == errors["teleports"])
        self._errors, self._rows, self._now = errors[kept], rows[kept], now
        return bool(kept.any())

    def apply(self, cells: Any) -> None:
        """Add what is left of the errors, in place, to the cells of the sheet that it follows."""
        rows, error = self._rows, self._errors["error"]
        weights = error_left(self._now - self._errors["began"])[:, None]
        if self._is_rotation:
            turn = moved(self._lane, _NO_TURN, (error - _NO_TURN) * weights)
            cells[rows] = _product(turn, cells[rows])
        else:
            cells[rows] = moved(self._lane, cells[rows], error * weights)

    def hide(self, sheet: Sheet, rows: Any, drawn: Any, true: Any) -> None:
        """Go on drawing these rows of a sheet as `drawn`, though they have become `true`."""
        new = np.zeros(len(rows), self._errors.dtype)
        new["id"], new["teleports"] = ids_of(sheet)[rows], teleports_in(sheet)[rows]
        new["began"] = self._now
        if self._is_rotation:
            # The error is a turn and not a difference, so it stays right while the entity spins.
            turn = _product(drawn, true * _INVERSE)
            new["error"] = turn * np.where(turn[:, 3:] < 0, -1, 1)
        else:
            new["error"] = towards(self._lane, true, drawn)
        self._errors = np.concatenate([self._errors[~np.isin(self._errors["id"], new["id"])], new])


def _product(a: Any, b: Any) -> Any:
    """Row by row, the rotation `b` followed by `a`."""
    u, s, v, t = a[:, :3], a[:, 3:], b[:, :3], b[:, 3:]
    return np.hstack([s * v + t * u + np.cross(u, v), s * t - (u * v).sum(axis=1, keepdims=True)])
