"""The lists, deques and bytearrays in fields.

They are subclasses of the real things. Each checks what is put into it, so that a bad item fails on
the line that adds it, obeys its field's `Access`, and logs what it changes.
"""

import operator
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from tickwire.game.schema.edits import EditLog

_LONGEST_COMPARED = 512
"""A longer list is compared with its copy only while it may be a heap."""
_SEARCHED_PER_AUDIT = 64


class TrackedSequence:
    """The changes that lists and deques share, each made as one `splice`."""

    __slots__ = ()
    edits: EditLog

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __getitem__(self, at: Any) -> Any: ...
        def index(self, item: Any) -> int: ...

    def splice(self, start: int, stop: int, items: list[Any]) -> None:
        """Replace some items with others that have been checked, whatever the access."""
        raise NotImplementedError

    def _change(self, start: int, stop: int, values: Iterable[Any]) -> None:
        is_allowed, kind = self.edits.allows(), self.edits.kind
        items = list(map(kind.item.check, values))
        kind.check_count(len(self) + len(items) - (stop - start))
        if is_allowed and (items or stop > start):
            self.splice(start, stop, items)

    def _reorder(self, change: Callable[[list[Any]], object]) -> None:
        """Make a change that keeps the items, or some of them, and adds none."""
        if self.edits.allows():
            change(items := list(self))  # type: ignore[call-overload]
            self.splice(0, len(self), items)

    def _position(self, at: Any) -> int:
        self[at]  # This raises the usual error for a bad index.
        return operator.index(at) % len(self)

    def __setitem__(self, at: Any, value: Any) -> None:
        start = self._position(at)
        # `rows[0] += more` assigns an item to itself, and must not replace it with a copy.
        if self.edits.access or value is not self[start]:
            self._change(start, start + 1, (value,))

    def __delitem__(self, at: Any) -> None:
        start = self._position(at)
        self._change(start, start + 1, ())

    def __iadd__(self, values: Iterable[Any]) -> Self:
        self.extend(values)
        return self

    def __imul__(self, times: Any) -> Self:
        if operator.index(times) < 1:
            self.clear()
        return self.__iadd__(list(self) * (times - 1))  # type: ignore[call-overload]

    def append(self, value: Any) -> None:
        self._change(len(self), len(self), (value,))

    def extend(self, values: Iterable[Any]) -> None:
        values = list(values)
        self._change(len(self), len(self), values)

    def insert(self, at: Any, value: Any) -> None:
        start = slice(at, None).indices(len(self))[0]
        self._change(start, start, (value,))

    def pop(self, at: Any = -1) -> Any:
        if not len(self):
            raise IndexError(f"pop from {self.edits.kind.label}, which is empty")
        item = self[at]
        del self[at]
        return item

    def remove(self, value: Any) -> None:
        del self[self.index(value)]

    def clear(self) -> None:
        self._change(0, len(self), ())

    def reverse(self) -> None:
        self._reorder(list.reverse)


class TrackedList(TrackedSequence, list[Any]):  # type: ignore[misc]
    """The value of a list field.

    `heapq` is C code that changes a list without calling its methods. So a list that can be
    written to keeps a copy, `logged`, to which only its own methods make changes.
    """

    __slots__ = ("_probes", "edits", "logged")

    def __init__(self, items: Iterable[Any], edits: EditLog) -> None:
        list.__init__(self, items)
        self.edits = edits
        self.logged = None if edits.access else self.copy()
        self._probes = [0, 0]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def splice(self, start: int, stop: int, items: list[Any]) -> None:
        if self.logged is not None:
            if len(self.logged) != len(self):
                self.edits.kind.audit(self)
            self.logged[start:stop] = items
        self.edits.note_splice(start, stop, len(items))
        list.__setitem__(self, slice(start, stop), items)

    def __setitem__(self, at: Any, value: Any) -> None:
        if type(at) is not slice:
            super().__setitem__(at, value)
            return
        start, stop, step = at.indices(len(self))
        if step == 1:
            self._change(start, max(start, stop), list(value))
        else:
            new = list(map(self.edits.kind.item.check, value))
            self._reorder(lambda items: items.__setitem__(at, new))

    def __delitem__(self, at: Any) -> None:
        if type(at) is not slice:
            super().__delitem__(at)
            return
        start, stop, step = at.indices(len(self))
        if step == 1:
            self._change(start, max(start, stop), ())
        else:
            self._reorder(lambda items: items.__delitem__(at))

    def sort(self, **options: Any) -> None:
        self._reorder(lambda items: items.sort(**options))

    def is_as_logged(self) -> bool:
        """Whether every change has gone through the list's own methods."""
        copy = self.logged
        if copy is None or len(copy) != len(self):
            return copy is None
        if len(self) > _LONGEST_COMPARED and self._is_no_heap():
            return True
        if self.edits.kind.item.loose_equality or self.edits.kind.names:
            return all(map(operator.is_, self, copy))
        return self == copy

    def _is_no_heap(self) -> bool:
        """Whether one item is below its parent and another above, which `heapq` never leaves."""
        for which, is_out_of_order in enumerate((operator.lt, operator.gt)):
            first = self._probes[which]
            for probe in range(first, first + _SEARCHED_PER_AUDIT):
                self._probes[which] = at = probe % (len(self) - 1)
                try:
                    if is_out_of_order(self[at + 1], self[at // 2]):
                        break
                except TypeError:  # Its items have no order.
                    return True
            else:
                return False
        return True


class TrackedDeque(TrackedSequence, deque[Any]):  # type: ignore[misc]
    """The value of a deque field."""

    __slots__ = ("edits",)

    def __init__(self, items: Iterable[Any], maxlen: int | None, edits: EditLog) -> None:
        deque.__init__(self, items, maxlen)
        self.edits = edits

    def copy(self) -> Any:
        return deque(self, self.maxlen)

    __copy__ = copy

    def __add__(self, other: Any) -> Any:
        return self.copy() + other

    def __mul__(self, times: Any) -> Any:
        return self.copy() * times

    __rmul__ = __mul__

    def __reduce__(self) -> Any:
        return self.copy().__reduce__()

    def __repr__(self) -> str:
        return repr(self.copy())

    def splice(self, start: int, stop: int, items: list[Any]) -> None:
        deque.rotate(self, -start)
        for _ in range(stop - start):
            deque.popleft(self)
        deque.extend(self, items)
        deque.rotate(self, start + len(items))
        self.edits.note_splice(start, stop, len(items))

    def _add(self, values: Iterable[Any], *, at_left: bool) -> None:
        """Add at one end. What passes `maxlen` falls off the other."""
        is_allowed, kind = self.edits.allows(), self.edits.kind
        items = list(deque(map(kind.item.check, list(values)), self.maxlen))
        excess = 0 if self.maxlen is None else max(len(self) + len(items) - self.maxlen, 0)
        kept = kind.check_count(len(self) + len(items) - excess) - len(items)
        if is_allowed and excess:
            self.splice(kept if at_left else 0, len(self) if at_left else excess, [])
        if is_allowed and items:
            at = 0 if at_left else kept
            self.splice(at, at, items[::-1] if at_left else items)

    def append(self, value: Any) -> None:
        self._add((value,), at_left=False)

    def appendleft(self, value: Any) -> None:
        self._add((value,), at_left=True)

    def extend(self, values: Iterable[Any]) -> None:
        self._add(values, at_left=False)

    def extendleft(self, values: Iterable[Any]) -> None:
        self._add(values, at_left=True)

    def insert(self, at: Any, value: Any) -> None:
        if len(self) == self.maxlen:
            raise IndexError(f"{self.edits.kind.label} is already at its maxlen")
        super().insert(at, value)

    def popleft(self) -> Any:
        return self.pop(0)

    def rotate(self, n: Any = 1) -> None:
        if self.edits.allows() and len(self) > 1:
            length, right = len(self), n % len(self)
            if 2 * right <= length:
                items = list(islice(reversed(self), right))[::-1]
                self.splice(length - right, length, [])
                self.splice(0, 0, items)
            else:
                items = list(islice(self, length - right))
                self.splice(0, len(items), [])
                self.splice(right, right, items)


def _changing(name: str, growth: Callable[..., int] | None = None) -> Any:
    """Wrap a method of `bytearray`. `growth` says how many bytes a call of it would add."""
    method = getattr(bytearray, name)

    def change(self: "TrackedBytes", *args: Any) -> Any:
        if not self.edits.allows():
            return method(bytearray(self), *args)
        if growth:
            args = tuple(bytes(each) if hasattr(each, "__next__") else each for each in args)
            self.edits.kind.check_count(len(self) + growth(self, *args))
        return method(self, *args)

    return change


def _growth_of_assignment(data: bytearray, at: Any, value: Any) -> int:
    return len(value) - len(range(len(data))[at]) if isinstance(at, slice) else 0


class TrackedBytes(bytearray):
    """The value of a bytearray field. It can be written through a `memoryview` or a NumPy array,
    so its changes are found by comparing it with `logged`, its bytes when it was last encoded.
    """

    __slots__ = ("edits", "logged")

    def __init__(self, data: Any, edits: EditLog) -> None:
        super().__init__(data)
        self.edits, self.logged = edits, bytearray()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return bytearray, (bytes(self),)

    def __repr__(self) -> str:
        return repr(bytearray(self))

    __str__ = __repr__
    __setitem__ = _changing("__setitem__", _growth_of_assignment)
    __iadd__ = _changing("__iadd__", lambda data, more: len(more))
    __imul__ = _changing("__imul__", lambda data, times: len(data) * (times - 1))
    extend = _changing("extend", lambda data, more: len(more))
    append = _changing("append", lambda data, byte: 1)
    insert = _changing("insert", lambda data, at, byte: 1)
    __delitem__, pop, remove = map(_changing, ("__delitem__", "pop", "remove"))
    clear, reverse = map(_changing, ("clear", "reverse"))
