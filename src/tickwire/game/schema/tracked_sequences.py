"""The lists, deques and bytearrays in fields.

They are subclasses of the real things. Each checks what is put into it, so that a bad item fails on
the line that adds it, obeys its field's `Access`, and logs what it changes.

The engine makes one with `of`. Calling the class gives an ordinary list or deque, because code such
as `dataclasses.asdict` copies a collection by calling its type.
"""

import operator
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from tickwire.game.schema.edits import EditLog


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
            self._find_unlogged_changes()
            change(items := list(self))  # type: ignore[call-overload]
            self.splice(0, len(self), items)

    def _find_unlogged_changes(self) -> None:
        """Check any items that were added without the sequence's knowing."""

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
    """The value of a list field. `logged` and `cursors` are for its `ListAudit`."""

    __slots__ = ("cursors", "edits", "logged")
    cursors: list[int] | None
    logged: list[Any] | None

    def __new__(cls, *args: Any) -> Any:
        return list(*args)

    @classmethod
    def of(cls, items: Iterable[Any], edits: EditLog) -> Self:
        made = list.__new__(cls)
        list.extend(made, items)
        made.edits, made.cursors = edits, None
        made.logged = None if edits.access else made.copy()
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def splice(self, start: int, stop: int, items: list[Any]) -> None:
        span = slice(start, stop)
        if self.logged is not None:
            if len(self.logged) != len(self):
                self._find_unlogged_changes()
            self.logged[span] = items
        self.edits.note_splice(start, stop, len(items))
        list.__setitem__(self, span, items)

    def _find_unlogged_changes(self) -> None:
        self.edits.kind.check_unlogged(self)

    def append(self, value: Any) -> None:
        edits, logged, count = self.edits, self.logged, len(self)
        if logged is None or len(logged) != count or edits.kind.max_length is not None:
            self._change(count, count, (value,))
            return
        logged.append(item := edits.kind.item.check(value))
        list.append(self, item)
        edits.note_splice(count, count, 1)

    def pop(self, at: Any = -1) -> Any:
        if self.logged is None or not len(self) == len(self.logged) > 0:
            return super().pop(at)
        item, start = list.pop(self, at), operator.index(at) % len(self.logged)
        del self.logged[start]
        self.edits.note_splice(start, start + 1, 0)
        return item

    def __setitem__(self, at: Any, value: Any) -> None:
        logged = self.logged
        if type(at) is int and logged is not None and 0 <= at < len(self) == len(logged):
            if value is not self[at]:
                logged[at] = item = self.edits.kind.item.check(value)
                list.__setitem__(self, at, item)
                self.edits.note_splice(at, at + 1, 1)
        elif type(at) is slice:
            self._assign_slice(at, value)
        else:
            super().__setitem__(at, value)

    def _assign_slice(self, at: slice, value: Any) -> None:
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


class TrackedDeque(TrackedSequence, deque[Any]):  # type: ignore[misc]
    """The value of a deque field."""

    __slots__ = ("edits",)

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return deque(*args, **kwargs)

    @classmethod
    def of(cls, items: Iterable[Any], maxlen: int | None, edits: EditLog) -> Self:
        made = deque.__new__(cls)
        deque.__init__(made, items, maxlen)
        made.edits = edits
        return made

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

    edits: EditLog
    logged: bytearray

    def __new__(cls, *args: Any) -> Any:
        return bytearray(*args)

    @classmethod
    def of(cls, data: bytes, edits: EditLog) -> Self:
        made = bytearray.__new__(cls)
        bytearray.extend(made, data)
        made.edits, made.logged = edits, bytearray()
        return made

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
