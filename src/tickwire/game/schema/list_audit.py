# cython: wraparound=False
"""Finds the changes that C code has made to a list field.

`heapq` changes a list without calling its methods. So a list that can be written to keeps a copy,
`logged`, to which only its own methods make changes, and the two are compared on every tick for
as long as the game may be using the list (see `held_values`).

That would cost too much for a long list. But `heapq` always leaves a heap, so a long list that is
plainly not one is compared only at its start, and in one more stretch that moves on each time.

A list may be deep inside a field. The other audits here lead to it, through whatever holds it.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

_LONGEST_COMPARED = 512
_HEAD = 16
_PROBES = 64


class Audit:
    """A quick test of the values of one kind. This base never knows."""

    def finds_nothing(self, value: Any) -> bool:
        """Whether nothing in a value has changed without its knowing. False if it cannot tell."""
        return False

    def comparable_copy(self, value: Any) -> Any:
        """What a value equals until it is changed, if `==` is the whole of its audit. Else None."""
        return None


class ItemsAudit(Audit):
    """For a collection that is not a list. `items_of` gives the parts of one that hold lists."""

    def __init__(self, items_of: Callable[[Any], Iterable[Any]], inner: Audit) -> None:
        self._items_of, self._inner = items_of, inner

    def finds_nothing(self, value: Any) -> bool:
        for item in self._items_of(value):
            if not self._inner.finds_nothing(item):
                return False
        return True


class MembersAudit(Audit):
    """For a record. Each pair is a function that gives one member, and that member's audit."""

    def __init__(self, members: list[tuple[Callable[[Any], Any], Audit]]) -> None:
        self._members = members

    def finds_nothing(self, value: Any) -> bool:
        for get, audit in self._members:
            if not audit.finds_nothing(get(value)):
                return False
        return True


class OptionsAudit(Audit):
    """For a union. Where a value's type says which option it is, the answer is remembered."""

    def __init__(self, union: Any) -> None:
        classes = [kind.cls for kind in union.inner if hasattr(kind, "cls")]
        self._union, self._goes_by_type = union, len(set(classes)) == len(classes)
        self._known: dict[type, Audit | None] = {}

    def finds_nothing(self, value: Any) -> bool:
        if not (self._goes_by_type and type(value) in self._known):
            self._known[type(value)] = self._union.option_for(value).quick_audit
        audit = self._known[type(value)]
        return audit is None or audit.finds_nothing(value)


class ListAudit(Audit):
    """Compares the lists of one kind with their copies."""

    def __init__(self, item: Any) -> None:
        self._by_identity = hasattr(item, "inner") or bool(item.names)
        """Whether two items can be equal and yet differ in what is sent."""
        self._inner: Audit | None = item.quick_audit

    def finds_nothing(self, value: Any) -> bool:
        if not self.is_as_logged(value):
            return False
        if self._inner is not None:
            for item in value:
                if not self._inner.finds_nothing(item):
                    return False
        return True

    def comparable_copy(self, value: Any) -> Any:
        return None if self._by_identity or len(value) > _LONGEST_COMPARED else value.logged

    def is_as_logged(self, value: Any) -> bool:
        """Whether every change to the list itself has gone through its own methods."""
        logged = value.logged
        if logged is None:
            return True
        if len(logged) <= _LONGEST_COMPARED or len(value) != len(logged):
            return self.are_same(value, logged)
        if value.cursors is None:
            value.cursors = [0, 0, 0]
        if _may_be_heap(value, value.cursors):
            return self.are_same(value, logged)
        start = value.cursors[2] if value.cursors[2] < len(logged) else 0
        for span in (slice(_HEAD), slice(start, start + _LONGEST_COMPARED)):
            if not self.are_same(value[span], logged[span]):
                return False
        value.cursors[2] = start + _LONGEST_COMPARED
        return True

    def are_same(self, items: Any, logged: list[Any]) -> bool:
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
