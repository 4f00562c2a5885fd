# cython: wraparound=False
"""Finds the changes that C code has made to a list field.

`heapq` changes a list without calling its methods. So a list that can be written to keeps a copy,
`logged`, to which only its own methods make changes, and the two are compared on every tick.

That would cost too much for a long list. But `heapq` always leaves a heap, so a long list that is
plainly not one is compared only at its start, and in one more stretch that moves on each time.
"""

import operator
from typing import Any

_LONGEST_COMPARED = 512
_HEAD = 16
_PROBES = 64


class ListAudit:
    """Compares the lists of one kind with their copies."""

    def __init__(self, item: Any) -> None:
        self._by_identity = hasattr(item, "inner") or bool(item.names)
        """Whether two items can be equal and yet differ in what is sent."""
        self._inner: ListAudit | None = getattr(item, "list_audit", None)
        self._has_other_audits = item.is_audited and self._inner is None

    def finds_nothing(self, value: Any) -> bool:
        """Whether a list is as logged, and so is all that is in it. False if it cannot tell."""
        if self._has_other_audits or not self.is_as_logged(value):
            return False
        if self._inner is not None:
            for item in value:
                if not self._inner.finds_nothing(item):
                    return False
        return True

    def is_as_logged(self, value: Any) -> bool:
        """Whether every change to the list itself has gone through its own methods."""
        logged = value.logged
        if logged is None:
            return True
        if len(logged) <= _LONGEST_COMPARED or len(value) != len(logged):
            return self._are_same(value, logged)
        if value.cursors is None:
            value.cursors = [0, 0, 0]
        if _may_be_heap(value, value.cursors):
            return self._are_same(value, logged)
        start = value.cursors[2] if value.cursors[2] < len(logged) else 0
        for span in (slice(_HEAD), slice(start, start + _LONGEST_COMPARED)):
            if not self._are_same(value[span], logged[span]):
                return False
        value.cursors[2] = start + _LONGEST_COMPARED
        return True

    def _are_same(self, items: Any, logged: list[Any]) -> bool:
        if not self._by_identity:
            is_same: bool = items == logged
            return is_same
        if len(items) != len(logged):
            return False
        for index, item in enumerate(items):
            if item is not logged[index]:
                return False
        return True


def _may_be_heap(items: Any, cursors: list[int]) -> bool:
    """False once one item is found below its parent, and another above. Each search resumes."""
    for which, is_out_of_order in enumerate((operator.lt, operator.gt)):
        for probe in range(cursors[which], cursors[which] + _PROBES):
            cursors[which] = at = probe % (len(items) - 1)
            try:
                if is_out_of_order(items[at + 1], items[at // 2]):
                    break
            except TypeError:  # Its items have no order.
                return False
        else:
            return True
    return False
