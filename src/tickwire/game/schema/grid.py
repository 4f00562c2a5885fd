"""`tw.Grid`: small numbers or enums in two or three dimensions, such as a tile map.

The cells are in one typed buffer, which is padded to a whole number of *chunks* in each direction.
A grid's blob has an item for each chunk (see `grid_kind`), and a write notes which chunk it is in.
The buffer is filled from the blob only when a cell is first read, so a copy costs nothing.
"""

import math
import weakref
from array import array as TypedArray
from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

from tickwire.codec.diff import changed_items, common_length
from tickwire.codec.rope import Rope
from tickwire.game.schema.dropped_writes import refuse_write
from tickwire.game.schema.edits import LOOSE_LINKS, Link, refusal
from tickwire.game.schema.kinds import Access

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tickwire.game.schema.grid_kind import GridKind

T = TypeVar("T")
D = TypeVar("D")
_DROP, _REFUSE = Access.DROP, Access.REFUSE


class Grid(Generic[T]):
    """The value of a `tw.grid` field. Read and write it as `grid[x, y]`, or with slices."""

    __slots__ = (
        "_arrays",
        "_cells",
        "_changed",
        "_logged",
        "_rope",
        "access",
        "kind",
        "link",
        "writes",
    )

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if kwargs or not (len(args) == 3 and isinstance(args[1], Rope)):
            raise TypeError(
                "declare a grid as a field, as in 'tiles: tw.Grid[int] = tw.grid(8, 8)'"
            )
        return super().__new__(cls)

    def __init__(self, kind: "GridKind", rope: Rope, access: Access) -> None:
        self.kind, self.access = kind, access
        self.link: Link = LOOSE_LINKS[access]
        self.writes: dict[tuple[int, ...], Any] = {}
        """In prediction, for a grid that is not our own: the cells written, and what they held."""
        self._rope = rope
        self._cells: Any = None
        self._changed: set[int] = set()
        """The chunks that may differ from those of the rope."""
        self._arrays: weakref.ref[Any] | None = None
        self._logged = bytearray()
        """While the game has a NumPy array of the cells, their bytes at the last `audit`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells in each direction."""
        return self.kind.layout.sizes

    @property
    def width(self) -> int:
        return self.shape[0]

    @property
    def height(self) -> int:
        return self.shape[1]

    @property
    def cell(self) -> float | None:
        """The size of a cell in the world, if the field gives one."""
        return self.kind.cell

    @overload
    def cell_at(self, point: Any, /) -> tuple[Any, ...]: ...
    @overload
    def cell_at(self, x: float, y: float, /) -> tuple[int, int]: ...
    @overload
    def cell_at(self, x: float, y: float, z: float, /) -> tuple[int, int, int]: ...
    def cell_at(self, *point: Any) -> tuple[int, ...]:
        """The indexes of the cell that holds a point of the world. They may be outside the grid."""
        parts = point[0] if len(point) == 1 else point
        size = self.kind.cell or 1
        return tuple([math.floor(parts[axis] / size) for axis in range(len(self.shape))])

    def contains(self, at: Sequence[int]) -> bool:
        """Whether these are the indexes of a cell. Negative ones are not."""
        return all([0 <= index < size for index, size in zip(at, self.shape, strict=True)])

    @overload
    def get(self, at: Sequence[int]) -> T | None: ...
    @overload
    def get(self, at: Sequence[int], default: D) -> T | D: ...
    def get(self, at: Sequence[int], default: Any = None) -> Any:
        """The cell, or `default` outside the grid."""
        if isinstance(at, int):
            raise TypeError(
                f"{self.kind.label}.get takes its indexes as a tuple, as in get((x, y))"
            )
        return self[at] if self.contains(at) else default

    def _buffer(self) -> Any:
        if self._cells is None:
            self._cells = self.kind.layout.filled(self.kind.default_number)
            for index, chunk in changed_items(self.kind.blank, self._rope):
                self.kind.layout.put_chunk(self._cells, index, chunk)
        return self._cells

    @overload
    def __getitem__(self, at: Sequence[int]) -> T: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, at: tuple[int | slice, ...]) -> list[Any]: ...
    def __getitem__(self, at: Any) -> Any:
        kind = self.kind
        if (offset := kind.layout.offset_of(at)) < 0:
            return self._read(self._spans(at), ())
        number = (self._cells or self._buffer())[offset]
        return number if kind.members is None else kind.members[number]

    def _read(self, spans: Sequence[int | range], at: tuple[int, ...]) -> Any:
        if not spans:
            return self[at]
        if isinstance(spans[0], int):
            return self._read(spans[1:], (*at, spans[0]))
        if len(spans) > 1:
            return [self._read(spans[1:], (*at, index)) for index in spans[0]]
        row, members = self._buffer()[self.kind.layout.row_slice(at, spans[0])], self.kind.members
        return row.tolist() if members is None else [members[number] for number in row]

    def _spans(self, at: Any) -> list[int | range]:
        label, shape = self.kind.label, self.shape
        if isinstance(at, slice) or at is ...:
            at = (slice(None) if at is ... else at, *[slice(None)] * (len(shape) - 1))
        if not hasattr(at, "__len__") or len(at) != len(shape):
            wanted = "[x, y]" if len(shape) == 2 else "[x, y, z]"
            raise TypeError(f"{label} takes {len(shape)} indexes, as in {wanted}, not {at!r}")
        try:
            return [range(size)[index] for index, size in zip(at, shape, strict=True)]
        except IndexError:
            raise IndexError(f"{label} is {' by '.join(map(str, shape))}, so has no {at}") from None
        except TypeError:
            raise TypeError(f"{label} takes ints or slices, not {at!r}. See cell_at()") from None

    def __setitem__(
        self, at: Any, value: "T | list[Any] | tuple[Any, ...] | NDArray[Any] | Grid[T]"
    ) -> None:
        kind = self.kind
        if self.access is Access.WRITE:
            self.link.allows(kind.label)  # The field raises an error for another thread.
        if self.access is _REFUSE:
            refuse_write(kind.label, refusal(kind.label))
        elif kind.layout.offset_of(at) >= 0:
            self.put(at, kind.number_of(value))
        else:
            self._write(self._spans(at), value)

    def _write(self, spans: Sequence[int | range], value: Any) -> None:
        ranges = [range(each, each + 1) if isinstance(each, int) else each for each in spans]
        numbers = self._numbers(value, [len(each) for each in spans if isinstance(each, range)])
        if self.access is _DROP:
            for cell, number in zip(product(*ranges), numbers, strict=True):
                self.put(cell, number)
        elif numbers:
            layout, cells, length = self.kind.layout, self._buffer(), len(ranges[-1])
            for row, at in enumerate(product(*ranges[:-1])):
                cells[layout.row_slice(at, ranges[-1])] = numbers[row * length : (row + 1) * length]
            self._changed.update(layout.chunks_of(ranges))
            self.link.note_change()

    def _numbers(self, value: Any, lengths: list[int]) -> "TypedArray[Any]":
        """One number for each cell of a block, from a single value or from nested sequences."""
        if not lengths or (not isinstance(value, Sequence) and not getattr(value, "shape", ())):
            return self.kind.numbers_of([value]) * math.prod(lengths)
        rows = value.tolist() if hasattr(value, "tolist") else value
        if len(rows) != lengths[0] or isinstance(rows, str):
            raise ValueError(f"{self.kind.label} needs {lengths[0]} values here, not {len(rows)}")
        if len(lengths) == 1:
            return self.kind.numbers_of(rows)
        numbers = self.kind.numbers_of([])
        for row in rows:
            numbers += self._numbers(row, lengths[1:])
        return numbers

    def put(self, at: Sequence[int], number: Any) -> None:
        """Store a number that has been checked, in a cell that exists."""
        layout, cells = self.kind.layout, self._cells or self._buffer()
        if self.access is _DROP:
            self.writes.setdefault(tuple(at), cells[layout.offset_of(at)])
        cells[layout.offset_of(at)] = number
        self._changed.add(layout.chunk_of(at))
        self.link.note_change()

    def take_writes(self) -> list[tuple[tuple[int, ...], Any, Any]]:
        """Undo the `writes`. Returns each cell that they changed, with its old and new number."""
        layout, found = self.kind.layout, []
        for at, old in self.writes.items():
            if (new := self._cells[offset := layout.offset_of(at)]) != old:
                self._cells[offset] = old
                self._changed.add(layout.chunk_of(at))
                found.append((at, old, new))
        self.writes = {}
        return found

    def __contains__(self, value: object) -> bool:
        """Whether any cell has this value."""
        if isinstance(value, tuple | list):
            raise TypeError(
                f"'in' looks for a cell's value. Use {self.kind.label}.contains({value})"
            )
        rows = self.tolist()
        return any(value in row for row in (rows if len(self.shape) == 2 else chain(*rows)))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[list[Any]]:
        return iter(self.tolist())

    def tolist(self) -> list[Any]:
        """The cells as nested lists, indexed as `[x][y]`."""
        return self._read([range(size) for size in self.shape], ())  # type: ignore[no-any-return]

    @property
    def array(self) -> "NDArray[Any]":
        """The cells as a NumPy array, with no copy. Only the server's own can be written."""
        import numpy as np

        layout = self.kind.layout
        whole: NDArray[Any] | None = None if self._arrays is None else self._arrays()
        if whole is None:
            whole = np.frombuffer(self._buffer(), "?" if self.kind.is_bools else layout.typecode)
            whole.flags.writeable = self.access is Access.WRITE
            if self.access is Access.WRITE:
                self.audit()
                self._arrays, self._logged = weakref.ref(whole), bytearray(self._cells)
        return whole.reshape(layout.padded)[tuple(map(slice, layout.sizes))]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        return (cells := self.array).astype(dtype or cells.dtype, copy=bool(copy))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid):
            return NotImplemented
        return self.shape == other.shape and self.rope() == other.rope()

    def __copy__(self) -> "Grid[T]":
        return Grid(self.kind, self.rope(), Access.WRITE)

    copy = __copy__

    def __deepcopy__(self, memo: Any) -> "Grid[T]":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return self.kind.from_bytes, (bytes(self.rope()),)

    def __repr__(self) -> str:
        return f"<Grid {' by '.join(map(str, self.shape))} of {self.kind.item.description}>"

    @property
    def has_array(self) -> bool:
        """Whether a NumPy array may have writes that `audit` has yet to find."""
        return self._arrays is not None

    def audit(self) -> None:
        """Find the writes that were made through a NumPy array."""
        if self._arrays is None:
            return
        layout, logged, at = self.kind.layout, self._logged, 0
        if logged != self._cells:
            now = bytes(self._cells)
            while (at := at + common_length(logged, at, now, at)) < len(now):
                chunk, at = layout.chunk_and_row_end(at)
                self._changed.add(chunk)
            logged[:] = now
            self.link.note_change()
        if self._arrays() is None:
            self._arrays, self._logged = None, bytearray()

    def rope(self) -> Rope:
        """The grid's blob. Raises ValueError if an array has broken its range: see `repair`."""
        self.audit()
        layout, chunks = self.kind.layout, {}
        for index in sorted(self._changed):
            if (chunk := layout.take_chunk(self._cells, index)) == self._rope.item(index):
                continue
            if not self.kind.item_format.is_valid(chunk):
                raise ValueError(
                    f"{self.kind.label} was given a value that is out of range, through array"
                )
            chunks[index] = chunk
        self._rope, self._changed = self._rope.with_items(chunks), set()
        return self._rope

    def repair(self) -> None:
        """Give each cell that is out of range the value that it had in the last blob."""
        self.audit()
        layout = self.kind.layout
        for index in self._changed:
            now, before = layout.take_chunk(self._cells, index), self._rope.item(index)
            pairs = zip(layout.decode(now), layout.decode(before), strict=True)
            numbers = [new if self.kind.allows(new) else old for new, old in pairs]
            layout.put_chunk(self._cells, index, bytes(TypedArray(layout.typecode, numbers)))

    def load(self, rope: Rope) -> None:
        if self._cells is not None:
            for index, chunk in changed_items(self.rope(), rope):
                self.kind.layout.put_chunk(self._cells, index, chunk)
            if self._arrays is not None:
                self._logged[:] = self._cells
        self._rope = rope
