# cython: wraparound=False, boundscheck=False
"""The server's wire states, as rows of integers in one array.

A server goes over thousands of states for each snapshot, with caches that have gone cold since the
last. Tuples would be scattered over the heap; rows made in one snapshot lie side by side.

A *version* is one state of one entity, named by the offset of its row. Zero is no version. A row
holds an integer for each lane, and just before it is the entity's id. A blob's integer is a stamp:
two versions with the same stamp have the same blob.

Nothing counts references. A version is *retired* when a newer one replaces it, and its row may be
reused `lifetime` ticks later, so whoever holds a version must know its age.
"""

from collections import deque
from typing import Any

import numpy as np

from tickwire.codec.buffers import view_of
from tickwire.codec.lanes import Layout, State

_LARGE = 1 << 22


class RetiredVersions:
    """The versions that were retired in one tick, and so can be reused from the same tick."""

    def __init__(self, tick: int, capacity: int) -> None:
        self.tick = tick
        self.count = self.reused = 0
        self.versions: Any = view_of(np.empty(capacity, np.int32))


class FreeList:
    """The retired versions of one layout, oldest first, whose rows wait to be reused."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.width = 1 + len(layout.lanes)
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
        self._states: dict[int, State] = {}
        """The whole state, as a tuple, of each row that has blobs."""
        self._make_array(256)

    def _make_array(self, count: int) -> None:
        values = np.zeros(count, np.int64)
        self.values: Any = view_of(values)
        self.address: int = values.ctypes.data
        """Where `values` is in memory, so that rows can be prefetched."""

    def id(self, version: int) -> int:
        id: int = self.values[version - 1]
        return id

    def state(self, layout: Layout, version: int) -> State:
        if layout.blobs:
            return self._states[version]
        return tuple([self.values[version + at] for at in range(len(layout.lanes))])

    def revise(self, free_list: FreeList, old: int, id: int, state: State) -> int:
        """Returns `old` if it has this state already. If not, retires it and makes a new one."""
        layout = free_list.layout
        if old and self._holds(layout, old, state):
            return old
        version = self._allocate(free_list, id)
        before = self.state(layout, old) if old and layout.blobs else None
        for at in range(len(state)):
            lane = layout.lanes[at]
            if not lane.blob:
                self.values[version + at] = state[at]
            elif before is not None and before[at] == state[at]:
                self.values[version + at] = self.values[old + at]
            else:
                self._stamps += 1
                self.values[version + at] = self._stamps
        if layout.blobs:
            self._states[version] = state
        if old:
            self.retire(free_list, old)
        return version

    def revise_numbers(self, free_list: FreeList, old: int, id: int) -> int:
        """As `revise`, for a state with no blobs that has been put in `draft`."""
        count, same = len(free_list.layout.lanes), old != 0
        for at in range(count if old else 0):
            same &= self.draft[at] == self.values[old + at]
        if same:
            return old
        version = self._allocate(free_list, id)
        for at in range(count):
            self.values[version + at] = self.draft[at]
        if old:
            self.retire(free_list, old)
        return version

    def _holds(self, layout: Layout, version: int, state: State) -> bool:
        if layout.blobs:
            return self.state(layout, version) == state
        for at in range(len(state)):
            value = state[at]
            if value != self.values[version + at]:
                return False
        return True

    def retire(self, free_list: FreeList, version: int) -> None:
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
        batch.versions[batch.count] = version
        batch.count += 1

    def _allocate(self, free_list: FreeList, id: int) -> int:
        version = self._free_row(free_list)
        self.values[version - 1] = id
        return version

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
        if self._used + 8 > len(self.values):  # A prefetch may read a little past the last row.
            # Pages cost nothing until they are used, while the heap may keep each old array.
            values = np.asarray(self.values)
            self._make_array((8 if self._used < _LARGE else 2) * self._used)
            np.asarray(self.values)[: version - 1] = values[: version - 1]
        return version
