"""Finds the edits that turn one blob into another.

The result is always right, and is short for the edits that games make: items that are replaced,
added or removed, here and there. It takes linear time at worst. Ropes that share pages are compared
only in the pages that they do not share.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from tickwire.codec.rope import Rope, Splice

_REACH = 128
"""How far from a difference a match is looked for."""
_NEARBY = 4
_PAGE_RUN, _ITEM_RUN, _BYTE_RUN = 1, 2, 4
"""How many pages, items or bytes in a row must be equal for two sequences to be back in step."""


def byte_splices(old: bytes, new: bytes) -> Iterator[Splice]:
    for start, stop, new_start, new_stop in differing_spans(old, new, _BYTE_RUN):
        yield start, stop, new[new_start:new_stop]


def item_splices(old: Rope, new: Rope) -> Iterator[Splice]:
    """The edits in order. In a rope that is not counted, each replaces one item with another."""
    if not old.is_counted:
        for index, item in changed_items(old, new):
            yield index, index + 1, (item,)
        return
    for first, end, new_first, new_end in differing_spans(old.pages, new.pages, _PAGE_RUN):
        before = list(chain.from_iterable(old.pages[first:end]))
        after = list(chain.from_iterable(new.pages[new_first:new_end]))
        offset = old.starts[first]
        for start, stop, new_start, new_stop in differing_spans(before, after, _ITEM_RUN):
            yield offset + start, offset + stop, after[new_start:new_stop]


def changed_items(old: Rope, new: Rope) -> Iterator[tuple[int, Any]]:
    """For two ropes with as many items, the index and the new item wherever they differ."""
    if old.starts != new.starts:
        items = list(new.items())
        yield from ((at, items[at]) for at in differing_indexes(list(old.items()), items))
        return
    for page in differing_indexes(old.pages, new.pages):
        for at in differing_indexes(old.pages[page], new.pages[page]):
            yield old.starts[page] + at, new.pages[page][at]


def differing_indexes(old: Sequence[Any], new: Sequence[Any]) -> Iterator[int]:
    at = common_length(old, 0, new, 0)
    while at < min(len(old), len(new)):
        yield at
        at += 1 + common_length(old, at + 1, new, at + 1)


def common_length(old: Sequence[Any], at: int, new: Sequence[Any], new_at: int) -> int:
    """How many items are equal from these indexes on. Slices are compared, since that runs in C."""
    most, same, step = min(len(old) - at, len(new) - new_at), 0, 1
    while True:
        end = min(same + step, most)
        if end == same:
            return same
        if old[at + same : at + end] != new[new_at + same : new_at + end]:
            break
        same, step = end, min(step * 8, 1 << 16)
    while end - same > 1:
        middle = (same + end) // 2
        if old[at + same : at + middle] == new[new_at + same : new_at + middle]:
            same = middle
        else:
            end = middle
    return same


def differing_spans(
    old: Sequence[Any], new: Sequence[Any], run: int
) -> Iterator[tuple[int, int, int, int]]:
    """Each span of `old` that was replaced, with the span of `new` that replaced it."""
    at = new_at = 0
    while True:
        same = common_length(old, at, new, new_at)
        at, new_at = at + same, new_at + same
        if at == len(old) and new_at == len(new):
            return
        stop, new_stop = _next_match(old, at, new, new_at, run)
        yield at, stop, new_at, new_stop
        at, new_at = stop, new_stop


def _next_match(
    old: Sequence[Any], at: int, new: Sequence[Any], new_at: int, run: int
) -> tuple[int, int]:
    """The nearest indexes, past a difference, from which the two are in step again."""
    left, new_left = len(old) - at, len(new) - new_at
    removed, added = max(left - new_left, 0), max(new_left - left, 0)
    for skip, new_skip in _skips(min(left, new_left), removed, added):
        start, new_start = at + skip, new_at + new_skip
        is_inside = skip <= left and new_skip <= new_left
        if is_inside and old[start : start + run] == new[new_start : new_start + run]:
            return start, new_start
    return len(old), len(new)


def _skips(shared: int, removed: int, added: int) -> Iterator[tuple[int, int]]:
    """How many items of each sequence to try leaving out, with the likeliest first."""
    for count in range(0 if removed or added else 1, _NEARBY + 1):
        yield count + removed, count + added
    count = 1
    while count <= shared:
        yield from ((count, count), (count, 0), (0, count), (count + removed, count + added))
        # Far from the difference, it is enough to find roughly where it ends.
        count += 1 if count < _REACH else count // 8
