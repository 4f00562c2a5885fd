"""Operations that C does far more cheaply than Python. `intrinsics.pxd` has their compiled forms.

Use them as `intrinsics.name`, since a compiled module cannot import a C function by its name.
"""

import _thread
from typing import Any

CACHE_LINE = 64
CERTAIN = 32768 - 16

bit_length = int.bit_length
"""The number of bits in a value that is not negative."""

address_of = id

thread_id = _thread.get_ident

seldom = bool
"""Tells the C compiler that a condition is seldom true, so that it favours the other case."""


def size_of(value: object) -> int:
    """The bytes of an object's own fields."""
    return type(value).__basicsize__


def lowest_bit(value: int) -> int:
    """The position of the lowest bit that is set. The value must not be 0."""
    return (value & -value).bit_length() - 1


def prefetch(address: int) -> None:
    """Read a byte of memory, which must be in use, only so that it comes into the CPU's cache.

    Many such reads overlap. A prefetch instruction would not do, since a CPU may drop most of them.
    """


def prefetch_longs(items: Any, start: int, end: int) -> None:
    """As `prefetch`, for part of an array of 64-bit integers."""


def prefetch_ints(items: Any, start: int, end: int) -> None:
    """As `prefetch`, for part of an array of 32-bit integers."""


def prefetch_floats(items: Any, end: int) -> None:
    """As `prefetch`, for the start of an array of floats."""


def prefetch_slots(items: Any, end: int) -> None:
    """As `prefetch`, for the start of an array of 16-bit integers."""


def prefetch_list(items: list[Any]) -> None:
    """As `prefetch`, for where a list keeps its first items."""


def copy_items(source: Any, target: Any) -> None:
    """Overwrite an array of 16-bit numbers with another of the same length."""
    target[:] = source


def big_endian(value: int, count: int) -> bytes:
    """A number that is not negative, and fits, in up to 8 bytes."""
    return value.to_bytes(count)


def nonce_bytes(value: int) -> bytes:
    """Four zero bytes, and then an unsigned number in eight, lowest first."""
    return (value << 32).to_bytes(12, "little")


def bytes_at(buffer: bytearray, start: int, count: int) -> bytes:
    """A copy of part of a buffer. All of that part must be there."""
    return bytes(buffer[start : start + count])


def copy_into(buffer: bytearray, start: int, data: bytes) -> None:
    """Overwrite part of a buffer. All of that part must be there."""
    buffer[start : start + len(data)] = data


def unchecked(integers: Any) -> Any:
    """An array of 64-bit integers, to be indexed with no bounds checks. It is never for an index
    that has come from the network.
    """
    return integers


def slots_at(model: Any, first: int, count: int) -> Any:
    """An array of 16-bit integers, after one bounds check for all of these items."""
    return model


def adapt(model: Any, first: int, symbol: int, pace: int) -> None:
    """Move 16 cumulative frequencies toward certainty of one symbol, all at once in compiled code.

    They must all be in the model, and be at most `CERTAIN`.
    """
    for at in range(first + 1, first + symbol + 1):
        model[at] += -model[at] >> pace
    for at in range(first + symbol + 1, first + 16):
        model[at] += CERTAIN - model[at] >> pace
