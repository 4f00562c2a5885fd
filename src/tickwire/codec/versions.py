# cython: wraparound=False, boundscheck=False
"""The server's wire states, as rows of integers in one array.

A server goes over thousands of states for each snapshot, with caches that have gone cold since the
last. Tuples would be scattered over the heap; rows made in one snapshot lie side by side.

A *version* is one state of one entity, named by the offset of its row. Zero is no version. A row
holds the offset of a *header*, and then an integer for each lane of its layout's body. The header
is another row, with the entity's id and the other lanes. Those seldom change, so an entity's
versions share a header until one does. A blob's integer is a stamp: two versions with the same
stamp have the same blob.

Nothing counts references. A version is *retired* when a newer one replaces it, and its row may be
reused `lifetime` ticks later, so whoever holds a version must know its age.
"""

from collections import deque
from typing import Any

import numpy as np

from tickwire.codec.buffers import view_of
from tickwire.codec.lanes import MOST_OUTSIDE_BODY, Layout, State

_LARGE = 1 << 22


class RetiredVersions:
    """The rows that were retired in one tick, and so can be reused from the same tick."""

    def __init__(self, tick: int, capacity: int) -> None:
        self.tick = tick
        self.count = self.reused = 0
        self.versions: Any = view_of(np.empty(capacity, np.int32))


class FreeList:
    """The retired rows of one width, oldest first, which wait to be reused."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.filling = self.emptying = RetiredVersions(-1, 8)
        self.waiting: deque[RetiredVersions] = deque()
        self.spare: RetiredVersions | None = None
        """An emptied batch, which saves making an array for the next."""


class Versions:
    """Stores every recent wire state of every entity, once for all clients."""

    def __init__(self, lifetime: int) -> None:
        self.lifetime = lifetime
        self.tick = 0
        self.draft: Any = view_of(np.zeros(256, np.int64))
        """Where the caller of `revise_numbers` puts the new state."""
        self._used = 1
        self._stamps = 0
        self._headers = FreeList(1 + MOST_OUTSIDE_BODY)
        self._free_lists: list[FreeList] = []
        """For each number of lanes in a body: the list for rows without blobs, then with them."""
        self._states: dict[int, State] = {}
        """The whole state, as a tuple, of each row that has blobs."""
        self._make_array(256)

    def _make_array(self, count: int) -> None:
        values = np.zeros(count, np.int64)
        self.values: Any = view_of(values)
        self.address: int = values.ctypes.data
        """Where `values` is in memory, so that rows can be prefetched."""

    def id(self, version: int) -> int:
        id: int = self.values[self.values[version]]
        return id

    def number(self, layout: Layout, version: int, at: int) -> int:
        """The integer of one lane."""
        start, end = layout.body_start, layout.body_end
        if start <= at < end:
            offset = version + 1 + at - start
        else:
            offset = self.values[version] + 1 + (at if at < start else start + at - end)
        number: int = self.values[offset]
        return number

    def state(self, layout: Layout, version: int) -> State:
        if layout.blobs:
            return self._states[version]
        return tuple([self.number(layout, version, at) for at in range(len(layout.lanes))])

    def revise(self, layout: Layout, old: int, id: int, state: State) -> int:
        """Returns `old` if it has this state already. If not, retires it and makes a new one."""
        if len(layout.lanes) > len(self.draft):
            self.draft = view_of(np.zeros(len(layout.lanes), np.int64))
        before = self._states[old] if old and layout.blobs else None
        for at in range(len(layout.lanes)):
            lane = layout.lanes[at]
            if not lane.blob:
                self.draft[at] = state[at]
            elif before is not None and (before[at] is state[at] or before[at] == state[at]):
                self.draft[at] = self.number(layout, old, at)
            else:
                self._stamps += 1
                self.draft[at] = self._stamps
        version = self.revise_numbers(layout, old, id)
        if layout.blobs and version != old:
            self._states[version] = state
        return version

    def revise_numbers(self, layout: Layout, old: int, id: int) -> int:
        """As `revise`, for a state whose integers have been put in `draft`."""
        free_list, header = self._free_list(layout), self.values[old]
        start, end, count = layout.body_start, layout.body_end, len(layout.lanes)
        has_header = self._has(header + 1, 0, start) and self._has(header + 1 + start, end, count)
        if not (old and has_header):
            if old:
                self._retire_row(self._headers, header)
            header = self._free_row(self._headers)
            self.values[header] = id
            self._put(header + 1, 0, start)
            self._put(header + 1 + start, end, count)
        elif self._has(old + 1, start, end):
            return old
        version = self._free_row(free_list)
        self.values[version] = header
        self._put(version + 1, start, end)
        if old:
            self._retire_row(free_list, old)
        return version

    def _free_list(self, layout: Layout) -> FreeList:
        """Types share free lists, so one tick's rows lie together however many types there are."""
        index = 2 * (layout.body_end - layout.body_start) + (len(layout.blobs) > 0)
        while index >= len(self._free_lists):
            self._free_lists.append(FreeList(1 + len(self._free_lists) // 2))
        return self._free_lists[index]

    def _has(self, offset: int, start: int, end: int) -> bool:
        """Whether these lanes of the draft are at that offset."""
        difference = 0
        for at in range(start, end):
            difference |= self.draft[at] ^ self.values[offset + at - start]
        return not difference

    def _put(self, offset: int, start: int, end: int) -> int:
        for at in range(start, end):
            self.values[offset + at - start] = self.draft[at]
        return 0

    def retire(self, layout: Layout, version: int) -> None:
        """Retire a version that no newer one replaces."""
        self._retire_row(self._headers, self.values[version])
        self._retire_row(self._free_list(layout), version)

    def _retire_row(self, free_list: FreeList, row: int) -> int:
        batch = free_list.filling
        if batch.tick != self.tick:
            if free_list.spare is None:
                batch = RetiredVersions(self.tick, batch.count + batch.count // 8 + 8)
            else:
                batch, free_list.spare = free_list.spare, None
                batch.tick, batch.count, batch.reused = self.tick, 0, 0
            free_list.filling = batch
            free_list.waiting.append(batch)
        elif batch.count == len(batch.versions):
            batch.versions = view_of(np.resize(batch.versions, 2 * batch.count))
        batch.versions[batch.count] = row
        batch.count += 1
        return 0

    def _free_row(self, free_list: FreeList) -> int:
        batch = free_list.emptying
        if batch.reused == batch.count and free_list.waiting:
            oldest = free_list.waiting[0]
            if oldest.tick < self.tick - self.lifetime:
                free_list.spare = batch
                batch = free_list.emptying = free_list.waiting.popleft()
        if batch.reused < batch.count:
            batch.reused += 1
            version: int = batch.versions[batch.reused - 1]
            return version
        version, self._used = self._used, self._used + free_list.width
        if self._used > len(self.values):
            # Pages cost nothing until they are used, while the heap may keep each old array.
            values = np.asarray(self.values)
            self._make_array((8 if self._used < _LARGE else 2) * self._used)
            np.asarray(self.values)[:version] = values[:version]
        return version
