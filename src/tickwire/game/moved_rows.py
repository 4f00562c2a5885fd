# cython: wraparound=False
"""A log of the rows that have been written to, for an index that is made from some columns."""

from array import array


class MovedRows:
    """Columns that have one of these as their `moved` tell it of each write."""

    def __init__(self) -> None:
        self.writes = 0
        """How many writes there have ever been, which shows whether there has been one more."""
        self.restart(0)
        self.has_all = True

    def restart(self, size: int) -> None:
        """Forget the writes so far. From now on, only those to the first `size` rows are listed."""
        self.size, self.count = size, 0
        self.rows = array("i", [0]) * (size + 1)
        """The first `count` are the rows that have been written to, each once."""
        self.marks = bytearray(size + 1)
        self.has_all = False
        """Whether any row may have changed, listed or not."""

    def add(self, row: int) -> int:
        self.writes += 1
        if row < self.size and not self.marks[row]:
            self.marks[row], self.rows[self.count] = 1, row
            self.count += 1
        return 0

    def add_all(self) -> None:
        self.writes += 1
        self.has_all = True
