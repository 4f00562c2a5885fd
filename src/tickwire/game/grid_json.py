"""A grid as JSON: its numbers, compressed, with all that another release needs to read them.

The cells are in the order of `grid.array`, cut into *strips* that are one chunk wide. Each strip is
compressed on its own, so that only those which have changed need to be compressed again.
"""

import base64
import functools
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tickwire.codec.buffers import Malformed
from tickwire.codec.rope import Rope
from tickwire.game.schema.grid import Grid
from tickwire.game.schema.grid_kind import MAX_GRID_BYTES, GridKind
from tickwire.game.schema.grid_layout import GridLayout
from tickwire.game.schema.kinds import Access

_NUMBER_TYPES = ("uint8", "int8", "uint16", "int16", "int32", "int64", "float64")


def grid_json(
    kind: GridKind,
    rope: Rope,
    cell_json: Callable[[Any], Any],
    pause: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """`pause` is called after each strip."""
    layout, chunks, strips = kind.layout, tuple(rope.items()), []
    per_strip = len(chunks) // layout.chunks[0]
    for at in range(layout.chunks[0]):
        width = min(layout.side, layout.sizes[0] - at * layout.side)
        strips.append(_strip(layout, width, chunks[at * per_strip : (at + 1) * per_strip]))
        pause()
    data: dict[str, Any] = {"grid": list(layout.sizes), "default": kind.default_number}
    if kind.members is not None:
        data["members"] = [[number, cell_json(each)] for number, each in kind.members.items()]
    return data | {"numbers": np.dtype(layout.typecode).name, "cells": strips}


@functools.lru_cache(maxsize=512)
def _strip(layout: GridLayout, width: int, chunks: tuple[Any, ...]) -> str:
    rank = len(layout.sizes)
    cells = np.frombuffer(b"".join(chunks), layout.typecode)
    cells = cells.reshape(1, *layout.chunks[1:], *[layout.side] * rank)
    cells = cells.transpose([at for axis in range(rank) for at in (axis, rank + axis)])
    cells = cells.reshape(layout.side, *layout.padded[1:])
    inside = cells[tuple(map(slice, (width, *layout.sizes[1:])))]
    return base64.b64encode(zlib.compress(inside.tobytes(), 3)).decode()


def is_grid(data: Any) -> bool:
    return type(data) is dict and data.keys() >= {"grid", "numbers", "cells"}


def _numbers_in(data: dict[str, Any]) -> Any:
    sizes = data["grid"]
    is_sound = len(sizes) in (2, 3) and all(type(size) is int and size > 0 for size in sizes)
    if not is_sound or data["numbers"] not in _NUMBER_TYPES:
        raise Malformed("its size, or the type of its numbers, is not that of a grid")
    length, raw = math.prod(sizes) * np.dtype(data["numbers"]).itemsize, bytearray()
    if length > MAX_GRID_BYTES:
        raise Malformed("the grid takes over 16 MiB")
    for strip in data["cells"]:
        inflater, packed = zlib.decompressobj(), base64.b64decode(strip, validate=True)
        try:
            raw += inflater.decompress(packed, length + 1 - len(raw))
        except zlib.error as error:
            raise Malformed(f"its cells are damaged: {error}") from None
        if not inflater.eof or len(raw) > length:
            raise Malformed("its cells are damaged, or are more than its size says")
    if len(raw) < length:
        raise Malformed("its cells are fewer than its size says")
    return np.frombuffer(raw, data["numbers"]).reshape(sizes)


def nested_lists(data: dict[str, Any]) -> list[Any]:
    """The JSON of each cell of a saved grid, indexed as `[x][y]`."""
    numbers = _numbers_in(data)
    if "members" in data:
        numbers = np.frompyfunc(dict(data["members"]).__getitem__, 1, 1)(numbers)
    return list(numbers.tolist())


def read_grid(kind: GridKind, data: Any, cell_value: Callable[[Any], Any]) -> Grid[Any]:
    """Read a saved grid, or nested lists. Each cell keeps its indexes, whatever the saved size.

    `cell_value` turns the JSON of one cell into a value that has been checked.
    """
    if not is_grid(data):
        return kind.check(_cell_values(data, len(kind.layout.sizes), cell_value))
    layout, saved = kind.layout, _numbers_in(data)
    sizes = [" by ".join(map(str, each)) for each in (saved.shape, layout.sizes)]
    if saved.ndim != len(layout.sizes):
        raise Malformed(f"it was {sizes[0]}, and is now {sizes[1]}")
    inside, default = saved[tuple(map(slice, layout.sizes))], float(data["default"])
    if lost := np.count_nonzero(saved != default) - np.count_nonzero(inside != default):
        raise Malformed(
            f"it was {sizes[0]}, and {lost:,} of the cells outside {sizes[1]} are not the default"
        )
    members = dict(data["members"]) if "members" in data else None

    def number_now(number: Any) -> Any:
        return kind.number_of(cell_value(number if members is None else members[number]))

    if members is None and kind.members is None:
        fractions = inside[inside % 1 != 0][:1] if inside.dtype.kind == "f" else ()
        for number in (inside.min(), inside.max(), *fractions):
            number_now(number.item())
    else:
        used = np.unique(inside)
        inside = np.array([number_now(n) for n in used.tolist()])[np.searchsorted(used, inside)]
    cells = np.full(layout.padded, kind.default_number, layout.typecode)
    cells[tuple(map(slice, inside.shape))] = inside
    cells = cells.reshape([length for count in layout.chunks for length in (count, layout.side)])
    cells = cells.transpose([*range(0, cells.ndim, 2), *range(1, cells.ndim, 2)])
    rope: Any = kind.parse(cells.tobytes(), True)
    return Grid(kind, rope, Access.WRITE)


def _cell_values(data: Any, depth: int, cell_value: Callable[[Any], Any]) -> Any:
    if depth and type(data) is not list:
        raise Malformed(f"{data!r:.40} is neither a grid nor a list")
    return (
        [_cell_values(each, depth - 1, cell_value) for each in data] if depth else cell_value(data)
    )
