"""One field of one type, for every entity: a NumPy array with a row each.

Beside `cells` runs a second array, `kept`. For numbers it holds the last value that passed its
check, because `world.columns` lets the user write to `cells` unchecked. For blobs it holds the
last encoding, with a copy of the value that was encoded.
"""

from typing import Any

import numpy as np

from tickwire.codec.buffers import Reader
from tickwire.codec.lanes import State
from tickwire.schema.kinds import Access, Float, Kind, Names, Rotation


class Column:
    """Ints, bools, enums and references."""

    def __init__(self, kind: Kind) -> None:
        self.kind: Any = kind
        self.indirect = kind.indirect
        self.exposed = False
        shape = [0, len(kind.lanes)] if len(kind.lanes) > 1 else [0]
        self.adopt(np.zeros(shape, kind.dtype), np.zeros(shape, kind.dtype))

    def adopt(self, cells: Any, kept: Any) -> None:
        self.cells = cells
        self.kept = kept
        # Indexing a memoryview gives Python's own numbers, and sooner than NumPy gives its own.
        plain = cells.ndim == 1 and cells.dtype != object
        self._cells: Any = memoryview(cells) if plain else cells
        self._kept: Any = memoryview(kept) if plain else kept

    def rearrange(self, rows: Any, capacity: int) -> None:
        """Keep these rows, in this order, in new arrays."""
        cells = np.zeros((capacity, *self.cells.shape[1:]), self.cells.dtype)
        kept = cells.copy()
        cells[: len(rows)] = self.cells[rows]
        kept[: len(rows)] = self.kept[rows]
        self.exposed = False
        self.adopt(cells, kept)

    def read(self, row: int, names: Names) -> Any:
        return self.kind.from_cell(self._cells[row], names) if self.indirect else self._cells[row]

    def write(self, row: int, value: Any, names: Names) -> None:
        """`value` has been checked."""
        if self.indirect:
            value = self.kind.to_cell(value)
            if self.kind.names and self.kind.from_cell(value, names) is None:
                value = 0
        self._cells[row] = self._kept[row] = value

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self._cells[row])

    def load(self, row: int, state: State, at: int, names: Names, access: int) -> None:
        self._cells[row] = self._kept[row] = state[at]

    def audit(self, start: int, end: int) -> list[tuple[int, Any]]:
        """Undo bad writes to these rows. Returns each one's row and value."""
        cells, kept = self.cells[start:end], self.kept[start:end]
        bad = np.flatnonzero(~self.valid(cells))
        found = list(zip((bad + start).tolist(), cells[bad].tolist(), strict=True))
        cells[bad] = kept[bad]
        kept[:] = cells
        return found

    def valid(self, cells: Any) -> Any:
        lane = self.kind.lanes[0]
        return (cells >= lane.least) & (cells <= lane.most)


class FloatColumn(Column):
    def adopt(self, cells: Any, kept: Any) -> None:
        self.cells = cells
        self.kept = kept
        self.values: Any = memoryview(cells)
        self.good: Any = memoryview(kept)

    def read(self, row: int, names: Names) -> Any:
        return self.values[row]

    def write(self, row: int, value: Any, names: Names) -> None:
        self.values[row] = self.good[row] = value

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self.values[row])

    def load(self, row: int, state: State, at: int, names: Names, access: int) -> None:
        self.values[row] = self.good[row] = state[at]

    def valid(self, cells: Any) -> Any:
        return (cells >= self.kind.low) & (cells <= self.kind.high)


class RotationColumn(Column):
    def read(self, row: int, names: Names) -> Any:
        return self.kind.from_cell(self.cells[row].tolist(), names)

    def save(self, row: int, items: list[Any]) -> None:
        items.extend(self.cells[row].tolist())

    def load(self, row: int, state: State, at: int, names: Names, access: int) -> None:
        self.cells[row] = self.kept[row] = state[at : at + 4]

    def valid(self, cells: Any) -> Any:
        with np.errstate(all="ignore"):
            size = np.linalg.norm(cells, axis=1)
            usable = np.isfinite(size) & (size > 0)
            drifted = usable & ((abs(size - 1) >= 1e-12) | (abs(cells) > 1).any(axis=1))
        cells[drifted] /= size[drifted, None]
        return usable


class BlobColumn(Column):
    """Text, bytes, lists and dicts."""

    def write(self, row: int, value: Any, names: Names) -> None:
        self.cells[row] = value

    def has_changed(self, row: int) -> bool:
        return not self.kept[row] or not self.kind.same(self.cells[row], self.kept[row][1])

    def save(self, row: int, items: list[Any]) -> None:
        value, kept = self.cells[row], self.kept[row]
        if self.has_changed(row):
            self.kept[row] = kept = (self.kind.encode(value), self.kind.copy(value))
        items.append(kept[0])

    def load(self, row: int, state: State, at: int, names: Names, access: int) -> None:
        data, value, kept = state[at], self.cells[row], self.kept[row]
        same = kept and kept[0] == data and getattr(value, "access", access) == access
        # What a reference means depends on who is there now, so those are always read anew.
        if same and not self.kind.names and (access != Access.WRITE or value == kept[1]):
            return
        reader = Reader(bytes(data))
        self.cells[row] = value = self.kind.read(reader, names, Access(access))
        self.kept[row] = (data, self.kind.copy(value))
        reader.end()

    def revert(self, row: int) -> None:
        """Go back to the last value that could be encoded."""
        self.cells[row] = self.kind.check(self.kept[row][1] if self.kept[row] else self.kind.zero)


def column_for(kind: Kind) -> Column:
    if isinstance(kind, Float):
        return FloatColumn(kind)
    if isinstance(kind, Rotation):
        return RotationColumn(kind)
    return BlobColumn(kind) if kind.lanes[0].blob else Column(kind)
