"""Where a grid's cells are in its buffer, and how they are cut into chunks.

A *chunk* is 16 by 16 cells, or 8 by 8 by 8. Its encoding is its numbers, little-endian, with the
last index varying fastest. Chunks are numbered in the same order.
"""

import math
from array import array
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any


def _strides(sizes: Sequence[int]) -> list[int]:
    return [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]


def _dot(indexes: Sequence[int], strides: Sequence[int]) -> int:
    return sum([index * stride for index, stride in zip(indexes, strides, strict=True)])


def _indexes(offset: int, sizes: Sequence[int]) -> list[int]:
    return [offset // stride % size for stride, size in zip(_strides(sizes), sizes, strict=True)]


def _small_int(index: Any) -> int:
    """The index, or -1 if it is no int or is surely outside the grid."""
    return index if type(index) is int and 0 <= index < 1 << 30 else -1


class GridLayout:
    """The arithmetic of one size and type of grid."""

    def __init__(self, sizes: Sequence[int], typecode: str) -> None:
        self.sizes, self.typecode = tuple(sizes), typecode
        self.item_bytes = array(typecode).itemsize
        self.side = 16 if len(sizes) == 2 else 8
        self.chunk_cells = math.prod([self.side] * len(sizes))
        self.chunks = [-(-size // self.side) for size in sizes]
        """How many chunks there are in each direction."""
        self.padded = [count * self.side for count in self.chunks]
        self._strides, self._chunk_strides = _strides(self.padded), _strides(self.chunks)
        self._axes, self._x_stride, self._y_stride = len(sizes), self._strides[0], self._strides[1]
        self._width, self._height, self._depth = (*sizes, 1)[:3]
        rows = product(*[range(self.side)] * (len(sizes) - 1), [0])
        self._row_offsets = [_dot(row, self._strides) for row in rows]

    def filled(self, number: Any) -> Any:
        return array(self.typecode, [number]) * math.prod(self.padded)

    def offset_of(self, at: Any) -> int:
        """Where a cell is in the buffer. -1 for anything but a tuple of ints inside the grid."""
        if not isinstance(at, tuple) or len(at) != self._axes:
            return -1
        x, y = _small_int(at[0]), _small_int(at[1])
        z = _small_int(at[2]) if self._axes == 3 else 0
        if not (0 <= x < self._width and 0 <= y < self._height and 0 <= z < self._depth):
            return -1
        return x * self._x_stride + y * self._y_stride + z

    def row_slice(self, at: Sequence[int], span: range) -> slice:
        """The cells in the buffer that have these first indexes, and a last one in `span`."""
        if not span:
            return slice(0)
        start = _dot([*at, span[0]], self._strides)
        stop = start + len(span) * span.step
        return slice(start, stop if stop >= 0 else None, span.step)

    def chunk_of(self, at: Sequence[int]) -> int:
        x, y, z = at[0], at[1], at[2] if self._axes == 3 else 0
        x_stride, y_stride = self._chunk_strides[0], self._chunk_strides[1]
        return x // self.side * x_stride + y // self.side * y_stride + z // self.side

    def chunks_of(self, spans: Sequence[range]) -> Iterator[int]:
        """The chunks that have any of a block's cells."""
        touched = [{index // self.side for index in span} for span in spans]
        return (_dot(indexes, self._chunk_strides) for indexes in product(*touched))

    def chunk_and_row_end(self, byte: int) -> tuple[int, int]:
        """The chunk that has this byte of the buffer, and the next byte that is in another."""
        offset = byte // self.item_bytes
        end = (offset // self.side + 1) * self.side * self.item_bytes
        return self.chunk_of(_indexes(offset, self.padded)), end

    def corner_of(self, chunk: int) -> list[int]:
        return [index * self.side for index in _indexes(chunk, self.chunks)]

    def chunks_near(self, centre: Sequence[float], radius: float) -> Iterator[int]:
        """The chunks that touch a ball, given in cells. `centre` may lack the last axis."""
        gaps = [self._gaps(at, radius, n) for at, n in zip(centre, self.chunks, strict=False)]
        gaps += [[(at, 0.0) for at in range(count)] for count in self.chunks[len(centre) :]]
        for pairs in product(*gaps):
            if math.hypot(*[gap for _, gap in pairs]) <= radius:
                yield _dot([at for at, _ in pairs], self._chunk_strides)

    def _gaps(self, middle: float, radius: float, count: int) -> list[tuple[int, float]]:
        """Along one axis, each chunk that is within `radius` of `middle`, and how far it is."""
        side = self.side
        first, last = math.floor((middle - radius) / side), math.floor((middle + radius) / side)
        span = range(max(first, 0), min(last + 1, count))
        return [(at, max(abs(middle - (at + 0.5) * side) - side / 2, 0.0)) for at in span]

    def take_chunk(self, cells: Any, chunk: int) -> bytes:
        corner, side = _dot(self.corner_of(chunk), self._strides), self.side
        return b"".join([cells[corner + at : corner + at + side] for at in self._row_offsets])

    def put_chunk(self, cells: Any, chunk: int, data: bytes) -> None:
        corner, side = _dot(self.corner_of(chunk), self._strides), self.side
        numbers = self.decode(data)
        for row, at in enumerate(self._row_offsets):
            cells[corner + at : corner + at + side] = numbers[row * side : row * side + side]

    def decode(self, data: bytes) -> Any:
        return array(self.typecode, data)

    def with_cell(self, data: bytes, at: Sequence[int], number: Any) -> bytes:
        """A chunk, with a new number in one of its cells."""
        numbers = self.decode(data)
        numbers[self._inside_chunk(at)] = number
        return bytes(numbers)

    def number_in(self, data: bytes, at: Sequence[int]) -> Any:
        return self.decode(data)[self._inside_chunk(at)]

    def _inside_chunk(self, at: Sequence[int]) -> int:
        return _dot([index % self.side for index in at], _strides([self.side] * len(at)))

    def differing_cells(self, chunk: int, old: bytes, new: bytes) -> Iterator[tuple[int, ...]]:
        spans = [range(start, start + self.side) for start in self.corner_of(chunk)]
        for at, a, b in zip(product(*spans), self.decode(old), self.decode(new), strict=True):
            if a != b and self.offset_of(at) >= 0:
                yield at
