# cython: wraparound=False
"""The storage of fields. A *column* holds one field of one type, with a row for each entity.

The values are in the NumPy array `cells`, and two more arrays run beside it. For numbers, `kept`
holds the last value that passed its check, because `world.columns` lets the user write to `cells`
unchecked. `seen` holds the values of the last snapshot, so that changes are found by comparing two
arrays, however they were made.

The columns of numbers have methods that read alike. They are not shared, because Cython compiles
each for the C type of its own array.
"""

import math
from typing import Any

import numpy as np

from tickwire.codec.buffers import view_of
from tickwire.codec.lanes import State
from tickwire.game.schema import kinds
from tickwire.game.schema.composite import may_update
from tickwire.game.schema.edits import FieldLink
from tickwire.game.schema.exact_blobs import exact_blob
from tickwire.game.schema.kinds import MAX_VALUE_BYTES, Access, Decoding, FieldKind, IdResolver

_WRITE = int(Access.WRITE)
_MINUS_SMALL, _SMALL = -(1 << 53), 1 << 53
"""An int between these fits a C integer, and is exactly a float."""


class Column:
    """The values of one field for all entities of a type. Each kind of field has a subclass."""

    def __init__(self, kind: FieldKind) -> None:
        self.kind: Any = kind
        self.exposed, self.is_cached = False, not kind.names
        """Whether the user has been given the array, and whether entities may cache its values."""
        shape = [0, len(kind.lanes)] if len(kind.lanes) > 1 else [0]
        self.cells = self.kept = self.seen = np.zeros(shape, kind.dtype)
        self._raw: Any = None
        self._view()

    def rearrange(self, rows: Any, capacity: int) -> None:
        """Keep these rows, in this order, in new arrays."""
        arrays = np.zeros((3, capacity, *self.cells.shape[1:]), self.cells.dtype)
        for new, old in zip(arrays, (self.cells, self.kept, self.seen), strict=True):
            new[: len(rows)] = old[rows]
        self.cells, self.kept, self.seen = arrays
        self.exposed, self.is_cached = False, not self.kind.names
        self._raw = None
        self._view()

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

    def mark_changes(self, marks: Any) -> None:
        """Set the byte of each row that has changed since the last call."""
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

    def __init__(self, kind: kinds.Float) -> None:
        super().__init__(kind)
        self._lane, self.low = kind.lane, kind.low
        self.high = math.nextafter(kind.high, kind.low) if kind.wraps else kind.high

    def _view(self) -> None:
        self.values: Any = view_of(self.cells)
        self._good: Any = view_of(self.kept)
        self._seen: Any = view_of(self.seen)

    def read(self, row: int, names: IdResolver) -> Any:
        return self.values[row]

    def write(self, row: int, value: Any) -> None:
        self.values[row] = self._good[row] = value

    def number(self, row: int) -> float:
        return float(self.values[row])

    def try_write(self, row: int, value: Any) -> bool:
        if type(value) is not float and not (type(value) is int and _MINUS_SMALL < value < _SMALL):
            return False
        number = value
        if not self.low <= number <= self.high:
            return False
        self.values[row] = self._good[row] = number
        return True

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self.values[row])

    def steps(self, row: int) -> int:
        return self._lane.steps(self.values[row])

    def mark_changes(self, marks: Any) -> None:
        values, seen = self.values, self._seen
        for row in range(len(marks)):
            if values[row] != seen[row]:
                marks[row], seen[row] = 1, values[row]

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

    def __init__(self, kind: FieldKind) -> None:
        super().__init__(kind)
        self._least, self._most = kind.lanes[0].least, kind.lanes[0].most

    def _view(self) -> None:
        self.values: Any = view_of(self.cells)
        self._good: Any = view_of(self.kept)
        self._seen: Any = view_of(self.seen)

    def read(self, row: int, names: IdResolver) -> Any:
        return self.values[row]

    def write(self, row: int, value: Any) -> None:
        self.values[row] = self._good[row] = value

    def number(self, row: int) -> float:
        return float(self.values[row])

    def try_write(self, row: int, value: Any) -> bool:
        if type(value) is not int or not _MINUS_SMALL < value < _SMALL:
            return False
        number = value
        if not self._least <= number <= self._most:
            return False
        self.values[row] = self._good[row] = number
        return True

    def steps(self, row: int) -> int:
        value: int = self.values[row]
        return value

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self.values[row])

    def load(self, row: int, state: State, at: int, names: IdResolver, access: int) -> None:
        self.values[row] = self._good[row] = state[at]

    def mark_changes(self, marks: Any) -> None:
        values, seen = self.values, self._seen
        for row in range(len(marks)):
            if values[row] != seen[row]:
                marks[row], seen[row] = 1, values[row]


class IndirectColumn(IntColumn):
    """A column of integers that stand for other values: references and flags."""

    def read(self, row: int, names: IdResolver) -> Any:
        return self.kind.from_cell(self.values[row], names)

    def write(self, row: int, value: Any) -> None:
        self.values[row] = self._good[row] = self.kind.to_cell(value)

    def try_write(self, row: int, value: Any) -> bool:
        return False


class EnumColumn(IndirectColumn):
    """A column of enum members, each stored as its position in the enum."""

    def __init__(self, kind: kinds.EnumKind) -> None:
        super().__init__(kind)
        self._members = kind.members

    def read(self, row: int, names: IdResolver) -> Any:
        return self._members[self.values[row]]

    def try_write(self, row: int, value: Any) -> bool:
        for cell in range(len(self._members)):
            if self._members[cell] is value:
                self.values[row] = self._good[row] = cell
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

    def try_write(self, row: int, value: Any) -> bool:
        if value is not True and value is not False:
            return False
        self._values[row] = 1 if value is True else 0
        return True

    def steps(self, row: int) -> int:
        return 1 if self._values[row] else 0

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self._values[row] != 0)

    def mark_changes(self, marks: Any) -> None:
        values, seen = self._values, self._seen
        for row in range(len(marks)):
            if values[row] != seen[row]:
                marks[row], seen[row] = 1, values[row]


class RotationColumn(Column):
    """A column of unit quaternions, four floats each."""

    def read(self, row: int, names: IdResolver) -> Any:
        return self.kind.from_cell(self.cells[row].tolist(), names)

    def write(self, row: int, value: Any) -> None:
        self.cells[row] = self.kept[row] = value

    def save(self, row: int, items: list[Any]) -> None:
        items.extend(self.cells[row].tolist())

    def quantise(self, row: int, items: list[Any]) -> None:
        items.extend(map(self.kind.lanes[0].steps, self.cells[row].tolist()))

    def load(self, row: int, state: State, at: int, names: IdResolver, access: int) -> None:
        self.write(row, state[at : at + 4])

    def mark_changes(self, marks: Any) -> None:
        cells, seen = self.cells[: len(marks)], self.seen[: len(marks)]
        np.asarray(marks)[(cells != seen).any(axis=1)] = 1
        seen[:] = cells

    def valid(self, cells: Any) -> Any:
        with np.errstate(all="ignore"):
            x, y, z, w = (cells * cells).T  # NumPy's own sum has no fixed order
            size = np.sqrt(x + y + z + w)
            usable = np.isfinite(size) & (size > 0)
            drifted = usable & ((abs(size - 1) >= 1e-12) | (abs(cells) > 1).any(axis=1))
        cells[drifted] /= size[drifted, None]
        return usable


class BlobColumn(Column):
    """A column of values whose size varies, such as text and collections.

    Beside each value is its `FieldLink`, which keeps its last blob and hears of changes in place.
    They are held in lists, since NumPy's arrays hide cycles from the garbage collector.
    """

    def __init__(self, kind: FieldKind) -> None:
        super().__init__(kind)
        self._is_text = isinstance(kind, kinds.Text) and kind.max_length is None
        self.refers, self._mutable, self._audited = (
            bool(kind.names),
            kind.is_mutable,
            kind.is_audited,
        )
        # A cached value would count as one that the game holds: see `may_update`.
        self.is_cached = not (self.refers or self._mutable)
        self._exact = False
        self._frozen: Any = None
        """If the values are immutable, the result of the last `freeze`, until one is written."""
        self._values: list[Any] = []
        self._links: list[Any] = []
        self._seen: list[Any] = []

    def be_exact(self) -> None:
        """Keep every bit of each float."""
        self._exact = True
        for link in self._links:
            if link is not None and self.kind.is_rounded:
                link.is_changed = True

    def rearrange(self, rows: Any, capacity: int) -> None:
        self._frozen = None
        order, spare = rows.tolist(), [None] * (capacity - len(rows))
        for items in (self._values, self._links, self._seen):
            items[:] = [items[row] for row in order] + spare

    def read(self, row: int, names: IdResolver) -> Any:
        return self._values[row]

    def write(self, row: int, value: Any) -> None:
        self._values[row], self._frozen, link = value, None, self._links[row]
        if link is None:
            self._links[row] = FieldLink()
        else:
            link.is_changed, link.access = True, _WRITE

    def try_write(self, row: int, value: Any) -> bool:
        if not self._is_text or type(value) is not str:
            return False
        text = value
        if len(text) > MAX_VALUE_BYTES or not text.isascii():
            return False
        if value is not self._values[row]:
            self.write(row, value)
        return True

    def has_changed(self, row: int) -> bool:
        """Whether the value may have changed since it was last encoded."""
        link = self._links[row]
        if self._audited and not link.is_changed and link.access == _WRITE:
            try:
                self.kind.audit(self._values[row])
            except (TypeError, ValueError):
                link.is_changed = True  # The error comes again when the value is encoded.
        return bool(link.is_changed)

    def mark_changes(self, marks: Any) -> None:
        for row in range(len(marks)):
            # A value may have been changed in place, or encoded between two snapshots.
            now = self._links[row].blob if self._mutable else self._values[row]
            if now is not self._seen[row] or (self._mutable and self.has_changed(row)):
                marks[row], self._seen[row] = 1, now

    def save(self, row: int, items: list[Any]) -> None:
        items.append(self._blob(row))

    def _blob(self, row: int) -> Any:
        link = self._links[row]
        if self.has_changed(row):
            if self._audited:
                self.kind.audit(self._values[row])
            blob = self.kind.within_limit(self.kind.freeze(self._values[row], link, self._exact))
            link.is_changed, link.latest = False, blob
            if blob != link.blob:
                link.blob = blob
        return link.blob

    def exact_blobs(self, count: int) -> Any:
        """As `freeze`, but with every bit of each float, although the column rounds them."""
        self.freeze(count)
        rows = zip(self._values[:count], self._links[:count], strict=True)
        return tuple([exact_blob(self.kind, value, link.latest) for value, link in rows])

    def quantise(self, row: int, items: list[Any]) -> None:
        items.append(self._blob(row))
        if self._mutable:
            self._seen[row] = self._links[row].blob

    def load(self, row: int, state: State, at: int, names: IdResolver, access: int) -> None:
        link, blob = self._links[row], state[at]
        # What a reference means depends on who is there now, so those are always decoded anew.
        if link.blob is None or self.refers or (self._mutable and link.access != access):
            self.put(row, blob, self.decode(blob, names, access), access)
            return
        old = self._blob(row)
        if old is not blob and old != blob:
            how = Decoding(names, Access(access), self._exact)
            in_place = may_update(self._values, row, how)
            self.put(
                row, blob, self.kind.update(self._values[row], old, blob, how, in_place), access
            )

    def decode(self, blob: Any, names: IdResolver, access: int) -> Any:
        return self.kind.thaw(blob, Decoding(names, Access(access), self._exact))

    def put(self, row: int, blob: Any, value: Any, access: int) -> None:
        """Write a value that was decoded from `blob`."""
        link = self._links[row]
        if self._mutable and access == _WRITE:
            is_same = self.kind.freeze(value, link, self._exact) == blob
            if is_same and hasattr(value, "edits"):
                value.edits.blob = blob  # Later blobs then share its pages, and compare quickly.
        self._values[row], self._frozen = value, None
        link.blob, link.latest, link.is_changed, link.access = blob, blob, False, access

    def freeze(self, count: int) -> Any:
        if self._frozen is None or self._mutable:
            self._frozen = tuple([self._blob(row) for row in range(count)])
        return self._frozen

    def thaw(self, frozen: Any, names: IdResolver, access: int) -> bool:
        if frozen is self._frozen and not (self._mutable or self.refers):
            return False
        for row in range(len(frozen)):
            self.load(row, frozen, row, names, access)
        self._frozen = frozen
        return True

    def revert(self, row: int, names: IdResolver) -> None:
        """Go back to the last value that could be encoded."""
        blob = self._links[row].blob
        value = self.kind.zero if blob is None else self.decode(blob, names, _WRITE)
        self.write(row, self.kind.check(value))


def column_for(kind: FieldKind) -> Column:
    if isinstance(kind, kinds.Float):
        return FloatColumn(kind)
    if isinstance(kind, kinds.EnumKind) and not kind.flags:
        return EnumColumn(kind)
    if kind.indirect:
        return IndirectColumn(kind)
    plain = {kinds.Int: IntColumn, kinds.Bool: BoolColumn, kinds.Rotation: RotationColumn}
    return plain.get(type(kind), BlobColumn)(kind)
