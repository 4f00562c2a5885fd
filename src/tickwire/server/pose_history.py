"""The recent poses of one table's entities, for projectiles that start in the past.

Keeping a snapshot's poses is only a copy of a few columns. They are rounded as clients were sent
them, and interpolated, when a projectile needs them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tickwire.codec.buffers import view_of
from tickwire.codec.lanes import Lane, RealLane
from tickwire.game.columns import Column
from tickwire.game.handles import id_of
from tickwire.game.table import Table

Cells = list[NDArray[Any]]
"""An array for each of a history's columns, with a row for each entity of its newest frame."""


class PoseFrame:
    """The columns at one snapshot. It shares with the frame before whatever has not changed."""

    def __init__(self, tick: int, frozen: Sequence[bytes]) -> None:
        """`frozen` is the entities' ids in order, and then each column."""
        self.tick, self.frozen = tick, frozen
        self.as_sent: Cells | None = None


class PoseHistory:
    """The frames of one table, as far back as a rewind reaches."""

    def __init__(self, table: Table, columns: list[Column], kept_ticks: int) -> None:
        """The first column counts teleports."""
        self._table, self._columns, self._kept_ticks = table, columns, kept_ticks
        self._frames: list[PoseFrame] = []
        self._aligned: list[Cells] = []
        """The cells of the newest frames, latest first, in the rows of the newest."""
        self._is_missing: NDArray[Any] | None = None
        """Which of those rows have been missing from one of those frames, if any has."""
        self.entities: list[Any] = []
        self.ids: NDArray[Any] = np.zeros(0, np.int64)
        """The entities of the newest frame, and their ids."""

    def remember(self, tick: int, chosen: list[Any] | None) -> None:
        """Add a frame of the chosen entities, or with None, of all the table's."""
        if chosen is None:
            frozen = list(self._table.freeze(self._columns))
        else:
            chosen = sorted(chosen, key=id_of)
            rows = [entity._tw_place.row for entity in chosen]
            frozen = [np.array([entity.id for entity in chosen], np.int64).tobytes()]
            frozen += [column.cells[rows].tobytes() for column in self._columns]
        frames, last = self._frames, self._frames[-1] if self._frames else None
        if last is None or frozen[0] is not last.frozen[0]:
            self.entities = self._table.entities() if chosen is None else chosen
            self.ids = np.frombuffer(frozen[0], np.int64)
        if last is not None:
            pairs = zip(frozen[1:], last.frozen[1:], strict=True)
            frozen[1:] = [old if new == old else new for new, old in pairs]
        frames.append(PoseFrame(tick, frozen))
        while len(frames) > 1 and frames[1].tick <= tick - self._kept_ticks:
            del frames[0]
        self._aligned = []

    def at(self, time: float) -> Cells:
        """The cells as they were drawn. An entity that was not yet there has its first pose."""
        frames, back = self._frames, 0
        newest = len(frames) - 1
        while back < newest and frames[newest - back].tick > time:
            back += 1
        while len(self._aligned) <= back:
            self._align(frames[newest - len(self._aligned)])
        start, tick = self._aligned[back], frames[newest - back].tick
        if not back or time <= tick:
            return start
        end, fraction = (
            self._aligned[back - 1],
            (time - tick) / (frames[newest - back + 1].tick - tick),
        )
        is_steady = start[0] == end[0]
        return [
            _between(column.kind.lanes[0], a, b, is_steady, fraction)
            for column, a, b in zip(self._columns, start, end, strict=True)
        ]

    def _align(self, frame: PoseFrame) -> None:
        """Add the frame before those that are aligned."""
        if frame.as_sent is None:
            pairs = zip(self._columns, frame.frozen[1:], strict=True)
            frame.as_sent = [_as_sent(column, data) for column, data in pairs]
        cells = frame.as_sent
        if not self._aligned:
            self._is_missing = None
        elif self._is_missing is not None or frame.frozen[0] != self.ids.tobytes():
            ids = np.frombuffer(frame.frozen[0], np.int64)
            found = np.isin(self.ids, ids, assume_unique=True)
            self._is_missing = ~found if self._is_missing is None else self._is_missing | ~found
            here, later = ~self._is_missing, self._aligned[-1]
            rows, cells = ids.searchsorted(self.ids[here]), [each.copy() for each in later]
            for aligned, own in zip(cells, frame.as_sent, strict=True):
                aligned[here] = own[rows]
        self._aligned.append(cells)


def _as_sent(column: Any, data: bytes) -> NDArray[Any]:
    cells: NDArray[Any] = np.frombuffer(data, column.cells.dtype)
    lanes = column.kind.lanes
    if lanes[0].real:
        cells = cells.copy()
        _round_to_steps(lanes[0], view_of(cells))
    return cells if len(lanes) == 1 else _with_unit_length(cells.reshape(-1, len(lanes)))


def _round_to_steps(lane: RealLane, values: Any) -> None:
    for at in range(len(values)):
        values[at] = lane.value(lane.steps(values[at]))


def _between(lane: Any, start: Any, end: Any, is_steady: Any, fraction: float) -> NDArray[Any]:
    """As `Layout.blend`, for one field of many entities. Only the steady ones are moved."""
    cells: NDArray[Any] = start.copy()
    if not lane.glides:
        return cells
    if cells.ndim > 1:
        moves = is_steady & (start != end).any(axis=1)
        start, end = start[moves], end[moves]
        x, y, z, w = (start * end).T
        end = np.where((x + y + z + w < 0)[:, None], -end, end)
        cells[moves] = _with_unit_length(start + (end - start) * fraction)
    elif lane.real:
        _glide_floats(lane, view_of(cells), view_of(end), view_of(is_steady.view("B")), fraction)
    else:
        _glide_ints(lane, view_of(cells), view_of(end), view_of(is_steady.view("B")), fraction)
    return cells


def _glide_floats(lane: RealLane, values: Any, ends: Any, is_steady: Any, fraction: float) -> None:
    for row in range(len(values)):
        if is_steady[row] and values[row] != ends[row]:
            values[row] = lane.between(values[row], ends[row], fraction)


def _glide_ints(lane: Lane, values: Any, ends: Any, is_steady: Any, fraction: float) -> None:
    for row in range(len(values)):
        if is_steady[row] and values[row] != ends[row]:
            values[row] = lane.moved(values[row], lane.towards(values[row], ends[row]) * fraction)


def _with_unit_length(rotations: Any) -> NDArray[Any]:
    x, y, z, w = (rotations * rotations).T
    sizes = np.sqrt(x + y + z + w)[:, None]
    units: NDArray[Any] = rotations / np.where(sizes, sizes, 1)
    units[sizes[:, 0] == 0, 3] = 1
    return units
