"""The dicts and sets in fields. Like those of `tracked_sequences`, they check and log changes,
and are made with `of`.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from tickwire.game.schema.edits import EditLog
from tickwire.game.schema.sorted_sets import SortedSet

_MISSING: Any = object()


class TrackedDict(dict[Any, Any]):
    """The value of a dict field.

    The log names an entry by its index. To find that, each key has a serial number, which rises in
    the order of insertion. The numbers exist only from when the dict has been encoded.
    """

    __slots__ = ("_serial_of", "_serials", "edits", "ordered_keys")
    _serial_of: dict[Any, int] | None
    edits: EditLog

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return dict(*args, **kwargs)

    @classmethod
    def of(cls, entries: Iterable[tuple[Any, Any]], edits: EditLog) -> Self:
        made = dict.__new__(cls)
        dict.update(made, entries)
        made.edits, made._serial_of = edits, None
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def number_keys(self) -> None:
        self.ordered_keys, self._serials = list(self), list(range(len(self)))
        self._serial_of = dict(zip(self, self._serials, strict=True))

    def index_of(self, key: Any) -> int:
        assert self._serial_of is not None
        return bisect_left(self._serials, self._serial_of[key])

    def put(self, key: Any, value: Any) -> None:
        """Store an entry that has been checked, whatever the access."""
        if self._serial_of is not None and key in self:
            at = self.index_of(key)
            self.edits.note_splice(at, at + 1, 1)
        elif self._serial_of is not None:
            self._serial_of[key] = serial = self._serials[-1] + 1 if self._serials else 0
            self._serials.append(serial)
            self.ordered_keys.append(key)
            self.edits.note_splice(len(self), len(self), 1)
        super().__setitem__(key, value)

    def take_out(self, key: Any) -> None:
        if self._serial_of is not None:
            at = self.index_of(key)
            del self._serials[at], self.ordered_keys[at], self._serial_of[key]
            self.edits.note_splice(at, at + 1, 0)
        super().__delitem__(key)

    def refill(self, entries: list[tuple[Any, Any]]) -> None:
        super().clear()
        super().update(entries)
        self._serial_of = None
        self.edits.note_all()

    def __setitem__(self, key: Any, value: Any) -> None:
        is_allowed, kind = self.edits.allows(), self.edits.kind
        key = kind.key.check(key)
        # `lists[key] += more` assigns a value to itself, and must not replace it with a copy.
        if (before := self.get(key, _MISSING)) is not value:
            value = kind.value.check(value)
            kind.check_count(len(self) + (before is _MISSING))
            if is_allowed:
                self.put(key, value)

    def __delitem__(self, key: Any) -> None:
        is_allowed = self.edits.allows()
        if key not in self:
            raise KeyError(key)
        if is_allowed:
            self.take_out(key)

    def update(self, /, *args: Any, **kwargs: Any) -> None:
        is_allowed, kind = self.edits.allows(), self.edits.kind
        entries = dict(map(kind.item.check, dict(*args, **kwargs).items()))
        kind.check_count(len(self) + sum(key not in self for key in entries))
        for entry in entries.items() if is_allowed else ():
            self.put(*entry)

    def __ior__(self, other: Any) -> Self:  # type: ignore[misc]
        self.update(other)
        return self

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self.get(key, default)

    def pop(self, key: Any, default: Any = _MISSING) -> Any:
        if key not in self and default is not _MISSING:
            self.edits.allows()
            return default
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[Any, Any]:
        if not self:
            raise KeyError(f"{self.edits.kind.label} is empty")
        key = next(reversed(self))
        return key, self.pop(key)

    def clear(self) -> None:
        if self.edits.allows():
            self.refill([])


def _in_place(changes: Callable[..., tuple[Iterable[Any], Iterable[Any]]]) -> Any:
    """A method of `TrackedSet`, from a function that says what it removes and what it adds."""

    def method(self: "TrackedSet", *others: Any) -> None:
        self.change(*changes(self, *others))

    return method


def _operator(name: str) -> Any:
    def method(self: "TrackedSet", other: Any) -> Any:
        if not isinstance(other, set | frozenset):
            return NotImplemented
        getattr(self, name)(other)
        return self

    return method


class TrackedSet(SortedSet):
    """The value of a set field. It iterates in sorted order, which is the same on every machine."""

    __slots__ = ("edits", "ordered")
    edits: EditLog

    @classmethod
    def of(cls, items: Iterable[Any], edits: EditLog) -> Self:
        made = set.__new__(cls)
        made.edits, made.sort_key = edits, edits.kind.item.sort_key
        made.refill(list(items))
        return made

    def __iter__(self) -> Iterator[Any]:
        count = len(self)
        for item in self.ordered:
            yield item
            if len(self) != count:
                raise RuntimeError("Set changed size during iteration")

    def refill(self, items: list[Any]) -> None:
        super().__init__(items)
        self.ordered: list[Any] = sorted(set.__iter__(self), key=self.sort_key)
        self.edits.note_all()

    def _index_of(self, item: Any) -> int:
        return bisect_left(self.ordered, self.sort_key(item), key=self.sort_key)

    def put(self, item: Any) -> None:
        """Add an item that has been checked, whatever the access."""
        if item not in self:
            super().add(item)
            self.ordered.insert(at := self._index_of(item), item)
            self.edits.note_splice(at, at, 1)

    def take_out(self, item: Any) -> None:
        if item in self:
            super().remove(item)
            try:
                at = self._index_of(item)
                at = self.ordered.index(item, at, at + 1)
            except (TypeError, ValueError, KeyError):  # It is equal, but of another type.
                at = self.ordered.index(item)
            del self.ordered[at]
            self.edits.note_splice(at, at + 1, 0)

    def change(self, removed: Iterable[Any], added: Iterable[Any]) -> None:
        is_allowed, kind = self.edits.allows(), self.edits.kind
        old = {item for item in removed if item in self}
        new = {item for item in map(kind.item.check, added) if item not in self}
        kind.check_count(len(self) - len(old) + len(new))
        for item in old if is_allowed else ():
            self.take_out(item)
        for item in new if is_allowed else ():
            self.put(item)

    def remove(self, item: Any) -> None:
        if item not in self:
            raise KeyError(item)
        self.change((item,), ())

    def pop(self) -> Any:
        if not self:
            raise KeyError(f"{self.edits.kind.label} is empty")
        self.change((item := self.ordered[-1],), ())
        return item

    def clear(self) -> None:
        if self.edits.allows():
            self.refill([])

    def symmetric_difference_update(self, other: Iterable[Any]) -> None:
        items = set(other)
        self.change(items, items)

    add = _in_place(lambda own, item: ((), (item,)))
    discard = _in_place(lambda own, item: ((item,), ()))
    update = _in_place(lambda own, *others: ((), set().union(*others)))
    difference_update = _in_place(lambda own, *others: (set().union(*others), ()))
    intersection_update = _in_place(lambda own, *others: (own - own.intersection(*others), ()))
    __ior__, __isub__ = _operator("update"), _operator("difference_update")
    __iand__, __ixor__ = _operator("intersection_update"), _operator("symmetric_difference_update")
