# cython: wraparound=False
"""The log of a table's written rows, from which a snapshot finds the entities that have changed."""

from typing import Any

import numpy as np

from tickwire.codec.buffers import view_of

_UNWRITTEN, _WRITTEN, _CHANGED = 0, 1, 2
_SORTED_SHARE = 16
"""If more than one row in so many has changed, a pass over all rows is quicker than a sort."""


class WrittenRows:
    """The rows of one table that have been written to since its changes were last taken."""

    def __init__(self) -> None:
        self.count = 0
        """How many of `rows` are in use."""
        self.columns = 0
        """The `bit` of each column that has been written to."""
        self._make_arrays(0)

    def _make_arrays(self, capacity: int) -> None:
        """They are in one block, so that a table of few rows takes few cache lines."""
        block = np.zeros(2 * capacity + capacity // np.intp().itemsize + 1, np.intp)
        self._row_array = block[capacity : 2 * capacity]
        self._state_array = block[2 * capacity :].view(np.uint8)[:capacity]
        self.marked: Any = view_of(block[:capacity])
        self.rows: Any = view_of(self._row_array)
        self._states: Any = view_of(self._state_array)

    def add(self, row: int, column_bit: int) -> int:
        self.columns |= column_bit
        if self._states[row] == _UNWRITTEN:
            self._states[row], self.rows[self.count] = _WRITTEN, row
            self.count += 1
        return 0

    def mark(self, row: int) -> int:
        """Note that a row has been found to differ from the last snapshot."""
        self._states[row] = _CHANGED
        return 0

    def take_marked(self, length: int, everywhere: bool) -> int:
        """Put the marked rows at the start of `marked`, in order, and return how many there are.

        No row then counts as written. `length` is that of the table, and `everywhere` says that
        rows which were not written may have been marked.
        """
        found, is_dense = 0, everywhere or self.count * _SORTED_SHARE > length
        if self.count > 1 and not is_dense:
            self._row_array[: self.count].sort()
        for at in range(length if is_dense else self.count):
            row = at if is_dense else self.rows[at]
            if self._states[row] == _CHANGED:
                self.marked[found] = row
                found += 1
            self._states[row] = _UNWRITTEN
        self.count = self.columns = 0
        return found

    def rearrange(self, rows: Any, capacity: int) -> None:
        """Follow the table, which keeps these rows in this order."""
        states = self._state_array[rows]
        self._make_arrays(capacity)
        self._state_array[: len(rows)] = states
        written = states.nonzero()[0]
        self.count, self._row_array[: len(written)] = len(written), written
