# cython: wraparound=False
"""The storage of fields. A *column* holds one field of one type, with a row for each entity.

The values are in the NumPy array `cells`, and two more arrays run beside it. `seen` holds the
values of the last snapshot. Every write notes its row in the table's `WrittenRows`, and only those
rows are compared with `seen`.

`world.columns` lets the user write to `cells` unchecked and unnoted. A column is *exposed* for as
long as they may have its array. It is then compared in every row, and `kept` holds the last values
that passed their checks.

The columns of numbers have methods that read alike. They are not shared, because Cython compiles
each for the C type of its own array.
"""

import math
import weakref
from typing import Any

import numpy as np

from tickwire.codec.buffers import view_of
from tickwire.codec.lanes import State
from tickwire.game.moved_rows import MovedRows
from tickwire.game.schema.choice_kinds import Bool, EnumKind
from tickwire.game.schema.kinds import FieldKind, IdResolver
from tickwire.game.schema.number_kinds import Float, Int, Rotation
from tickwire.game.written_rows import WrittenRows

_MINUS_SMALL, _SMALL = -(1 << 53), 1 << 53
"""An int between these fits a C integer, and is exactly a float."""
_EXPOSED_TICKS = 8
"""A column stays exposed for at least this long, since a game that asks once will ask again."""


class Column:
    """The values of one field for all entities of a type. Each kind of field has a subclass."""

    def __init__(self, kind: FieldKind, written: WrittenRows) -> None:
        self.kind: Any = kind
        self.written, self.bit = written, 0
        """A column whose changes matter to snapshots is given a bit by its table."""
        self.exposed, self.is_cached = False, not kind.names
        """Whether the user has been given the array, and whether entities may cache its values."""
        shape = [0, len(kind.lanes)] if len(kind.lanes) > 1 else [0]
        self.cells = self.kept = self.seen = np.zeros(shape, kind.dtype)
        self._raw: Any = None
        self.moved: MovedRows | None = None
        """Once a query has indexed a column of floats or ints, this must be told of each write."""
        self._lent: Any = None
        """While it is exposed, the array of which all that the user has been given are views."""
        self._ticks_unused = 0
        self._view()

    def rearrange(self, rows: Any, capacity: int) -> None:
        """Keep these rows, in this order, in new arrays."""
        arrays = np.zeros((3, capacity, *self.cells.shape[1:]), self.cells.dtype)
        for new, old in zip(arrays, (self.cells, self.kept, self.seen), strict=True):
            new[: len(rows)] = old[rows]
        self.cells, self.kept, self.seen = arrays
        self.exposed, self.is_cached = False, not self.kind.names
        self._raw = self._lent = None
        self._view()
        self.note_all_moved()

    def note_move(self, row: int) -> int:
        return 0 if self.moved is None else self.moved.add(row)

    def note_all_moved(self) -> None:
        if self.moved is not None:
            self.moved.add_all()

    def expose(self) -> Any:
        """An array of all the cells, to which the user may write."""
        if not self.exposed:
            self.exposed, self.is_cached, self._lent = True, False, np.asarray(view_of(self.cells))
            self.kept[:] = self.cells
        self._ticks_unused = 0
        return self._lent

    def end_exposure(self) -> bool:
        """Call on each tick while it is exposed. Returns True once the user has let go of it."""
        self._ticks_unused += 1
        if self._ticks_unused < _EXPOSED_TICKS:
            return False
        reference = weakref.ref(self._lent)
        self._lent = None
        self._lent = reference()
        if self._lent is None:
            self.exposed, self.is_cached = False, True
        return not self.exposed

    def _view(self) -> None:
        """Make typed views of the arrays, after they have been replaced."""

    def read(self, row: int, names: IdResolver) -> Any:
        raise NotImplementedError

    def write(self, row: int, value: Any) -> None:
        """Store a value that has already been checked."""
        raise NotImplementedError

    def number(self, row: int) -> float:
        """The value as a float. Only float and int columns have this."""
        raise NotImplementedError

    def steps(self, row: int) -> int:
        """The value as it is in a wire state. Only a field that is one number has this."""
        raise NotImplementedError

    def try_write(self, row: int, value: Any) -> bool:
        """Write a value if a quick test shows it valid. False means that it needs a full check."""
        return False

    def save(self, row: int, items: list[Any]) -> None:
        """Append the lanes of an exact state."""
        raise NotImplementedError

    def quantise(self, row: int, items: list[Any]) -> None:
        """Append the lanes of a wire state."""
        items.append(self.steps(row))

    def load(self, row: int, state: State, at: int, names: IdResolver, access: int) -> None:
        self.write(row, state[at])

    def mark_changes(self, count: int, everywhere: bool) -> None:
        """Mark the rows that have changed since the last call.

        It looks at the first `count` rows of the table if `everywhere`, or else of `written`.
        """
        raise NotImplementedError

    def freeze(self, count: int) -> Any:
        """An immutable copy of the first `count` rows: bytes, or a tuple of blobs."""
        cells, _, width = self._raw or self._expose_bytes()
        return cells[: count * width].tobytes()

    def thaw(self, frozen: Any, names: IdResolver, access: int) -> bool:
        """Restore what `freeze` gave. Returns whether anything may have changed."""
        cells, kept, _ = self._raw or self._expose_bytes()
        if frozen.startswith(cells[: len(frozen)]):
            return False
        cells[: len(frozen)] = kept[: len(frozen)] = frozen
        return True

    def _expose_bytes(self) -> Any:
        cells, kept = [view_of(each.reshape(-1).view(np.uint8)) for each in (self.cells, self.kept)]
        self._raw = cells, kept, self.cells.itemsize * len(self.kind.lanes)
        return self._raw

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
        if lane.wraps:
            cells[:] = lane.least + (cells - lane.least) % lane.period
        return (cells >= lane.least) & (cells <= lane.most)


class FloatColumn(Column):
    """A column of floats."""

    def __init__(self, kind: Float, written: WrittenRows) -> None:
        super().__init__(kind, written)
        self._lane, self.low = kind.lane, kind.low
        self.high = math.nextafter(kind.high, kind.low) if kind.wraps else kind.high

    def _view(self) -> None:
        self.values: Any = view_of(self.cells)
        self._good: Any = view_of(self.kept)
        self._seen: Any = view_of(self.seen)

    def read(self, row: int, names: IdResolver) -> Any:
        return self.values[row]

    def write(self, row: int, value: Any) -> None:
        self.put_cell(row, value)

    def put_cell(self, row: int, cell: float) -> int:
        self.values[row] = cell
        if self.exposed:
            self._good[row] = cell
        self.note_move(row)
        return self.written.add(row, self.bit)

    def number(self, row: int) -> float:
        return float(self.values[row])

    def try_write(self, row: int, value: Any) -> bool:
        if type(value) is not float and not (type(value) is int and _MINUS_SMALL < value < _SMALL):
            return False
        number = value
        if not self.low <= number <= self.high:
            return False
        self.put_cell(row, number)
        return True

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self.values[row])

    def steps(self, row: int) -> int:
        return self._lane.steps(self.values[row])

    def mark_changes(self, count: int, everywhere: bool) -> None:
        for at in range(count):
            row = at if everywhere else self.written.rows[at]
            if self.values[row] != self._seen[row]:
                self._seen[row] = self.values[row]
                self.written.mark(row)

    def audit(self, start: int, end: int) -> list[tuple[int, Any]]:
        values, good, low, high, found = self.values, self._good, self.low, self.high, []
        for row in range(start, end):
            if low <= values[row] <= high:
                good[row] = values[row]
            elif self._lane.wraps and math.isfinite(values[row]):
                values[row] = good[row] = self._lane.clamp(values[row])
            else:
                found.append((row, values[row]))
                values[row] = good[row]
        return found


class IntColumn(Column):
    """A column of 64-bit integers."""

    def __init__(self, kind: FieldKind, written: WrittenRows) -> None:
        super().__init__(kind, written)
        self._least, self._most = kind.lanes[0].least, kind.lanes[0].most
        self.on_fill: Any = None
        """If set, it is called with each row in which another number is about to replace 0."""

    def _view(self) -> None:
        self._index: dict[int, set[int]] | None = None
        self.values: Any = view_of(self.cells)
        self._good: Any = view_of(self.kept)
        self._seen: Any = view_of(self.seen)

    def read(self, row: int, names: IdResolver) -> Any:
        return self.values[row]

    def write(self, row: int, value: Any) -> None:
        self.put_cell(row, value)

    def rows_by_cell(self) -> dict[int, set[int]]:
        """For each number but 0, the rows that have it. From the first call, writes keep it up."""
        if self._index is None:
            self._index = {}
            for row in self.cells.nonzero()[0].tolist():
                self._index.setdefault(self.values[row], set()).add(row)
        return self._index

    def _move_in_index(self, row: int, before: int, cell: int) -> None:
        index = self.rows_by_cell()
        if before:
            index[before].remove(row)
            if not index[before]:
                del index[before]
        if cell:
            index.setdefault(cell, set()).add(row)

    def thaw(self, frozen: Any, names: IdResolver, access: int) -> bool:
        has_changed = Column.thaw(self, frozen, names, access)
        if has_changed:
            self._index = None
        return has_changed

    def put_cell(self, row: int, cell: int) -> int:
        if self._index is not None and cell != self.values[row]:
            self._move_in_index(row, self.values[row], cell)
        if self.on_fill is not None and cell and not self.values[row]:
            self.on_fill(row)
        self.values[row] = cell
        if self.exposed:
            self._good[row] = cell
        self.note_move(row)
        return self.written.add(row, self.bit)

    def number(self, row: int) -> float:
        return float(self.values[row])

    def try_write(self, row: int, value: Any) -> bool:
        if type(value) is not int or not _MINUS_SMALL < value < _SMALL:
            return False
        number = value
        if not self._least <= number <= self._most:
            return False
        self.put_cell(row, number)
        return True

    def steps(self, row: int) -> int:
        value: int = self.values[row]
        return value

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self.values[row])

    def load(self, row: int, state: State, at: int, names: IdResolver, access: int) -> None:
        self.put_cell(row, state[at])

    def mark_changes(self, count: int, everywhere: bool) -> None:
        for at in range(count):
            row = at if everywhere else self.written.rows[at]
            if self.values[row] != self._seen[row]:
                self._seen[row] = self.values[row]
                self.written.mark(row)


class CarrierColumn(IntColumn):
    """The id of each entity's carrier. It also reads and writes the cells of their poses."""

    def __init__(self, kind: FieldKind, written: WrittenRows) -> None:
        super().__init__(kind, written)
        self.in_use = False
        """Whether the table has ever had a rider."""
        self.world_arrays: Any = None
        self.on_fill = self._note_use

    def join(self, by_name: dict[str, Column], converter: Any, on_first_use: Any) -> None:
        """`by_name` has all the columns of its table, in order."""
        self.converter, self._on_first_use = converter, on_first_use
        names, columns = list(by_name), list(by_name.values())
        self._indexes = [names.index(field.name) for field in converter.fields.leaves]
        self._pose = [columns[index] for index in self._indexes]

    def carrier(self, row: int) -> int:
        id: int = self.values[row]
        return id

    def converts(self, row: int) -> bool:
        """Whether the pose in this row must be read and written through `riders`."""
        return self.in_use and (self.values[row] != 0 or self.world_arrays is not None)

    def _note_use(self, row: int) -> None:
        if not self.in_use:
            self.in_use = True
            self._on_first_use()

    def try_write(self, row: int, value: Any) -> bool:
        return False

    def thaw(self, frozen: Any, names: IdResolver, access: int) -> bool:
        has_changed = IntColumn.thaw(self, frozen, names, access)
        if has_changed and frozen.strip(b"\0"):
            self._note_use(0)
        return has_changed

    def save_pose(self, row: int) -> State:
        items: list[Any] = []
        for column in self._pose:
            column.save(row, items)
        return tuple(items)

    def load_pose(self, row: int, cells: State, cached: list[Any]) -> None:
        """`cached` has the values that the row's entity keeps."""
        for at, column in enumerate(self._pose):
            column.load(row, cells, at, None, 0)  # type: ignore[arg-type]
            cached[self._indexes[at]] = None


class IndirectColumn(IntColumn):
    """A column of integers that stand for other values: references and flags."""

    def read(self, row: int, names: IdResolver) -> Any:
        return self.kind.from_cell(self.values[row], names)

    def write(self, row: int, value: Any) -> None:
        self.put_cell(row, self.kind.to_cell(value))

    def try_write(self, row: int, value: Any) -> bool:
        return False


class EnumColumn(IndirectColumn):
    """A column of enum members, each stored as its position in the enum."""

    def __init__(self, kind: EnumKind, written: WrittenRows) -> None:
        super().__init__(kind, written)
        self._members = kind.members

    def read(self, row: int, names: IdResolver) -> Any:
        return self._members[self.values[row]]

    def try_write(self, row: int, value: Any) -> bool:
        for cell in range(len(self._members)):
            if self._members[cell] is value:
                self.put_cell(row, cell)
                return True
        return False


class BoolColumn(Column):
    """A column of bools, a byte each."""

    def _view(self) -> None:
        self._values: Any = view_of(self.cells.view(np.uint8))
        self._seen: Any = view_of(self.seen.view(np.uint8))

    def read(self, row: int, names: IdResolver) -> Any:
        return self._values[row] != 0

    def write(self, row: int, value: Any) -> None:
        self._values[row] = 1 if value else 0
        self.written.add(row, self.bit)

    def try_write(self, row: int, value: Any) -> bool:
        if value is not True and value is not False:
            return False
        self._values[row] = 1 if value is True else 0
        self.written.add(row, self.bit)
        return True

    def steps(self, row: int) -> int:
        return 1 if self._values[row] else 0

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self._values[row] != 0)

    def mark_changes(self, count: int, everywhere: bool) -> None:
        for at in range(count):
            row = at if everywhere else self.written.rows[at]
            if self._values[row] != self._seen[row]:
                self._seen[row] = self._values[row]
                self.written.mark(row)


class RotationColumn(Column):
    """A column of unit quaternions, four floats each."""

    def read(self, row: int, names: IdResolver) -> Any:
        return self.kind.from_cell(self.cells[row].tolist(), names)

    def write(self, row: int, value: Any) -> None:
        self.cells[row] = self.kept[row] = value
        self.written.add(row, self.bit)

    def save(self, row: int, items: list[Any]) -> None:
        items.extend(self.cells[row].tolist())

    def quantise(self, row: int, items: list[Any]) -> None:
        items.extend(map(self.kind.lanes[0].steps, self.cells[row].tolist()))

    def load(self, row: int, state: State, at: int, names: IdResolver, access: int) -> None:
        self.write(row, state[at : at + 4])

    def _view(self) -> None:
        self._values: Any = view_of(self.cells.reshape(-1))
        self._seen: Any = view_of(self.seen.reshape(-1))

    def mark_changes(self, count: int, everywhere: bool) -> None:
        for at in range(count):
            row = at if everywhere else self.written.rows[at]
            for cell in range(4 * row, 4 * row + 4):
                if self._values[cell] != self._seen[cell]:
                    self._seen[cell] = self._values[cell]
                    self.written.mark(row)

    def valid(self, cells: Any) -> Any:
        with np.errstate(all="ignore"):
            x, y, z, w = (cells * cells).T  # NumPy's own sum has no fixed order
            size = np.sqrt(x + y + z + w)
            usable = np.isfinite(size) & (size > 0)
            drifted = usable & ((abs(size - 1) >= 1e-12) | (abs(cells) > 1).any(axis=1))
        cells[drifted] /= size[drifted, None]
        return usable


def column_for(kind: FieldKind, written: WrittenRows) -> Column:
    """The column for a kind whose size is fixed."""
    if isinstance(kind, Float):
        return FloatColumn(kind, written)
    if isinstance(kind, EnumKind) and not kind.flags:
        return EnumColumn(kind, written)
    if kind.indirect:
        return IndirectColumn(kind, written)
    plain = {Int: IntColumn, Bool: BoolColumn, Rotation: RotationColumn}
    return plain[type(kind)](kind, written)
