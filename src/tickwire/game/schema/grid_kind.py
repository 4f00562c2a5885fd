"""The kind of a `tw.Grid`. Its blob is always a rope, with an item for each chunk."""

import enum
import math
from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.codec.diff import changed_items
from tickwire.codec.rope import Blob, Rope, rope_of
from tickwire.game.schema.choice_kinds import Bool, EnumKind
from tickwire.game.schema.edits import Link
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.grid import Grid
from tickwire.game.schema.grid_layout import GridLayout
from tickwire.game.schema.kinds import Access, Decoding, FieldKind, IdResolver
from tickwire.game.schema.number_kinds import Float, Int
from tickwire.game.schema.number_options import float_kind, int_kind
from tickwire.game.schema.options import UNSET, FieldOptions

MAX_GRID_BYTES = 16 << 20
_INT_TYPES = [("B", 0, 8), ("b", 1, 8), ("H", 0, 16), ("h", 1, 16), ("i", 1, 32), ("q", 1, 64)]
"""Each has a typecode of `array`, whether it is signed, and its bits."""
_MOST_FLAGS = 16


def _members_by_number(item: FieldKind) -> dict[int, Any] | None:
    """An enum's cells hold its values if those are small ints, so that an array shows them."""
    if isinstance(item, Bool):
        return {0: False, 1: True}
    if not isinstance(item, EnumKind):
        return None
    if item.flags and len(item.members) > _MOST_FLAGS:
        raise DeclarationError(f"{item.label}: a grid's Flag has at most {_MOST_FLAGS} members")
    members = [item.member(cell) for cell in range(item.lanes[0].most + 1)]
    if all(type(each.value) is int and abs(each.value) < 1 << 31 for each in members):
        return {each.value: each for each in members}
    return dict(enumerate(members))


def _typecode(low: int, high: int) -> str:
    return next(
        code
        for code, signed, bits in _INT_TYPES
        if -(signed << bits - 1) <= low and high < 1 << bits - signed
    )


class _ChunkFormat(FieldKind):
    """The kind of one item of a grid's rope."""

    def __init__(self, grid: "GridKind") -> None:
        super().__init__(grid.label, "chunk")
        self._grid = grid

    def is_valid(self, chunk: bytes) -> bool:
        grid = self._grid
        if self._valid_bytes is not None:
            return not chunk.translate(None, self._valid_bytes)
        return all(map(grid.allows, set(grid.layout.decode(chunk))))

    @cached_property
    def _valid_bytes(self) -> bytes | None:
        """If a cell is one byte, those that it can be."""
        if self._grid.layout.item_bytes > 1:
            return None
        numbers = self._grid.layout.decode(bytes(range(256)))
        return bytes([byte for byte, number in enumerate(numbers) if self._grid.allows(number)])

    def scan(self, reader: Reader) -> bytes:
        blank = self._grid.blank_chunk
        if (chunk := reader.raw(len(blank))) == blank:
            return blank
        if not self.is_valid(chunk):
            raise Malformed(f"{self.label} has a cell that is out of range")
        return chunk


class GridKind(FieldKind):
    """The kind of a grid. A cell holds a *number*, which for an enum stands for a member."""

    is_mutable = is_audited = loose_equality = True
    is_hashable = False

    def __init__(
        self, label: str, item: FieldKind, sizes: Sequence[int], default: Any, cell: float | None
    ) -> None:
        super().__init__(label, "")
        self.item: Any = item
        self.is_bools = isinstance(item, Bool)
        self.cell, self.members = cell, _members_by_number(item)
        self._numbers = {member: number for number, member in (self.members or {}).items()}
        if self.members is not None:
            typecode = _typecode(min(self.members), max(self.members))
        elif isinstance(item, Int | Float):
            typecode = "d" if isinstance(item, Float) else _typecode(item.low, item.high)
        else:
            raise DeclarationError(f"{label}: a grid holds ints, floats, bools or an enum")
        self.layout = layout = GridLayout(sizes, typecode)
        if math.prod(layout.padded) * layout.item_bytes > MAX_GRID_BYTES:
            raise DeclarationError(
                f"{label} would take over 16 MiB, at {layout.item_bytes} bytes a cell. Make it "
                "smaller, or give it a narrower range, such as max=255"
            )
        self.default_number = self.number_of(default)
        self.item_format = _ChunkFormat(self)
        numbers = f" as {list(self.members or ())}" if isinstance(item, EnumKind) else ""
        self.description = f"grid{list(sizes)} of {item.description}{numbers}"
        self.description += f", default {self.default_number!r}"

    def allows(self, number: Any) -> bool:
        if self.members is not None:
            return number in self.members
        return bool(self.item.low <= number <= self.item.high)

    def number_of(self, value: Any) -> Any:
        value = self.item.check(value)
        return value if self.members is None else self._numbers[value]

    def value_of(self, number: Any) -> Any:
        """The opposite of `number_of`."""
        return number if self.members is None else self.members[number]

    def numbers_of(self, values: Sequence[Any]) -> "array[Any]":
        is_plain = self.members is None and set(map(type, values)) == {int}
        if is_plain and self.allows(min(values)) and self.allows(max(values)):
            return array(self.layout.typecode, list(values))
        return array(self.layout.typecode, map(self.number_of, values))

    def __reduce__(self) -> tuple[Any, ...]:
        """A grid can be pickled, so its kind must be."""
        default = self.value_of(self.default_number)
        item = (
            type(self.item.zero),
            getattr(self.item, "low", None),
            getattr(self.item, "high", None),
        )
        return grid_kind, (self.label, *item, self.layout.sizes, default, self.cell)

    def from_bytes(self, data: bytes) -> Grid[Any]:
        return Grid(self, self.scan(Reader(data)), Access.WRITE)

    def repaired(self, value: Any) -> Any:
        value.repair()
        return value

    @cached_property
    def blank_chunk(self) -> bytes:
        return bytes(array(self.layout.typecode, [self.default_number])) * self.layout.chunk_cells

    @cached_property
    def blank(self) -> Rope:  # type: ignore[override]
        return rope_of([self.blank_chunk] * math.prod(self.layout.chunks))

    @cached_property
    def zero(self) -> Grid[Any]:
        return Grid(self, self.blank, Access.WRITE)

    def check(self, value: Any) -> Grid[Any]:
        if isinstance(value, Grid) and value.kind.description == self.description:
            return Grid(self, value.rope(), Access.WRITE)
        if not isinstance(value, list | tuple) and getattr(value, "shape", ()) == ():
            raise self.wrong_type(value, "a grid, an array or nested lists")
        made: Grid[Any] = Grid(self, self.blank, Access.WRITE)
        made[...] = value
        return made

    def copy(self, value: Any) -> Any:
        return value.copy()

    def audit(self, value: Any) -> None:
        value.audit()

    def write(self, writer: Writer, value: Any) -> None:
        writer.raw(bytes(value.rope()))

    def read(self, reader: Reader, names: IdResolver, access: Access) -> Grid[Any]:
        return Grid(self, self.scan(reader), access)

    def scan(self, reader: Reader) -> Rope:
        return rope_of([self.item_format.scan(reader) for _ in range(self.blank.count)])

    def part(self, rope: Rope, index: int) -> FieldKind:
        return self.item_format

    def freeze(self, value: Any, link: Link, exact: bool) -> Blob:
        value.link = link
        return value.rope()  # type: ignore[no-any-return]

    def thaw(self, blob: Any, how: Decoding) -> Grid[Any]:
        return Grid(self, blob, how.access)

    def update(self, value: Any, old: Blob, new: Blob, how: Decoding, in_place: bool) -> Any:
        value.load(new)
        return value

    def changed_cells(self, old: Rope, new: Rope) -> list[tuple[int, ...]]:
        layout, chunks = self.layout, changed_items(old, new)
        cells = (layout.differing_cells(at, old.item(at), chunk) for at, chunk in chunks)
        return sorted(cell for some in cells for cell in some)

    def number_in(self, rope: Rope, at: Sequence[int]) -> Any:
        return self.layout.number_in(rope.item(self.layout.chunk_of(at)), at)

    def with_numbers(self, rope: Rope, numbers: dict[tuple[int, ...], Any]) -> Rope:
        """The blob with these numbers in these cells."""
        chunks: dict[int, bytes] = {}
        for at, number in numbers.items():
            index = self.layout.chunk_of(at)
            chunks[index] = self.layout.with_cell(chunks.get(index) or rope.item(index), at, number)
        return rope.with_items(chunks)


def grid_kind(
    label: str, cells: Any, low: Any, high: Any, sizes: Sequence[int], default: Any, cell: Any
) -> GridKind:
    """The kind of a grid whose cells have this type and range. `default` may be `UNSET`."""
    options, item = FieldOptions.of(min=low, max=high), FieldKind(label, "")
    if cells in (int, float):
        item = int_kind(label, options) if cells is int else float_kind(label, options, False)
    elif (low, high) != (None, None):
        raise DeclarationError(f"{label}: min and max apply only to numbers")
    elif cells is bool:
        item = Bool(label, "bool")
    elif isinstance(cells, enum.EnumType) and len(cells):
        item = EnumKind(label, cells)  # type: ignore[arg-type]
    return GridKind(label, item, sizes, item.zero if default is UNSET else default, cell)
