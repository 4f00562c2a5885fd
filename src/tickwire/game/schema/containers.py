"""Lists and dicts as field values.

They are real lists and dicts that check what is put into them, so a bad item fails on the line
that adds it. They do not record changes: a column finds those by comparing with a copy, which also
catches C code such as `heapq` that goes behind a subclass's back.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tickwire.codec.buffers import Reader, Writer
from tickwire.game.schema.dropped_writes import note_dropped, refuse_write
from tickwire.game.schema.errors import ReadOnlyError
from tickwire.game.schema.kinds import Access, FieldKind, IdResolver, SizedKind
from tickwire.game.schema.references import GONE

ENTRY_WEIGHT = 16
"""How many items an entry of a dict counts as, since keys can be chosen to collide."""


def refusal(label: str) -> ReadOnlyError:
    return ReadOnlyError(
        f"{label} is read-only here. Only the server's own world can be changed: from a client, "
        "use an input or a server RPC; from as_seen_by, use world.get(entity.id). For a client's "
        "own attribute, start its name with _"
    )


def _changing(method: Callable[..., Any], checked: Callable[..., Any] | None = None) -> Any:
    """Wrap a built-in method that changes its container.

    One that can add to it has `checked`, which vets the arguments.
    """

    def change(self: "CheckedList | CheckedDict", *args: Any, **kwargs: Any) -> Any:
        if self.access is Access.REFUSE:
            refuse_write(self.kind.label, refusal(self.kind.label))
        if self.access is Access.DROP:
            note_dropped(self.kind.label)
        if checked:
            args, kwargs = checked(self.kind, *args, **kwargs), {}
            if self.kind.max_length is not None:
                trial = self.copy()
                method(trial, *args)
                self.kind.check_length(trial)
        return method(self if self.access is Access.WRITE else self.copy(), *args, **kwargs)

    return change


def _list_assignment(kind: "ListOf", at: Any, value: Any) -> tuple[Any, Any]:
    return at, kind.items(value) if isinstance(at, slice) else kind.item.check(value)


class CheckedList(list[Any]):
    """The value of a list field. It checks new items, and obeys the field's `Access`."""

    __slots__ = ("access", "kind")

    def __init__(self, items: Iterable[Any], kind: "ListOf", access: Access) -> None:
        super().__init__(items)
        self.kind = kind
        self.access = access

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    append = _changing(list.append, lambda kind, item: (kind.item.check(item),))
    insert = _changing(list.insert, lambda kind, at, item: (at, kind.item.check(item)))
    extend = _changing(list.extend, lambda kind, items: (kind.items(items),))
    __iadd__ = _changing(list.__iadd__, lambda kind, items: (kind.items(items),))
    __imul__ = _changing(list.__imul__, lambda kind, times: (times,))
    __setitem__ = _changing(list.__setitem__, _list_assignment)
    __delitem__ = _changing(list.__delitem__)
    pop = _changing(list.pop)
    remove = _changing(list.remove)
    clear = _changing(list.clear)
    sort = _changing(list.sort)
    reverse = _changing(list.reverse)


def _dict_entry(kind: "DictOf", key: Any, value: Any = None) -> tuple[Any, Any]:
    return kind.key.check(key), kind.value.check(value)


def _is_whole(entry: tuple[Any, Any]) -> bool:
    return entry[0] is not GONE and entry[1] is not GONE


def _dict_entries(kind: "DictOf", /, *args: Any, **kwargs: Any) -> tuple[Any]:
    return (kind.check(dict(*args, **kwargs)),)


class CheckedDict(dict[Any, Any]):
    """The value of a dict field. It checks new entries, and obeys the field's `Access`."""

    __slots__ = ("access", "kind")

    def __init__(self, items: Iterable[tuple[Any, Any]], kind: "DictOf", access: Access) -> None:
        super().__init__(items)
        self.kind = kind
        self.access = access

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    __setitem__ = _changing(dict.__setitem__, _dict_entry)
    setdefault = _changing(dict.setdefault, _dict_entry)
    update = _changing(dict.update, _dict_entries)
    __ior__ = _changing(dict.__ior__, _dict_entries)
    __delitem__ = _changing(dict.__delitem__)
    pop = _changing(dict.pop)
    popitem = _changing(dict.popitem)
    clear = _changing(dict.clear)


class ListOf(SizedKind):
    """The kind of a `list[T]`."""

    zero = ()

    def __init__(self, label: str, item: FieldKind) -> None:
        super().__init__(label, f"list[{item.description}]")
        self.item = item
        self.names, self.loose_equality = item.names, item.loose_equality
        self._nested = isinstance(item, ListOf | DictOf)

    def items(self, values: Iterable[Any]) -> list[Any]:
        return list(map(self.item.check, values))

    def check(self, value: Any) -> CheckedList:
        if not isinstance(value, list | tuple | range | np.ndarray):
            raise self.wrong_type(value, "a list")
        return CheckedList(self.items(self.check_length(value)), self, Access.WRITE)

    def copy(self, value: list[Any]) -> list[Any]:
        return list(map(self.item.copy, value)) if self._nested else list(value)

    def same(self, value: list[Any], copy: list[Any]) -> bool:
        if not (self.names or self.loose_equality):
            return value == copy
        # By identity, because an entity may have an __eq__ of its own.
        same = self.item.same if self._nested else operator.is_
        return len(value) == len(copy) and all(map(same, value, copy))

    def pruned(self, value: list[Any], names: IdResolver) -> list[Any]:
        items = [self.item.pruned(item, names) for item in value]
        list.__setitem__(value, slice(None), [item for item in items if item is not GONE])
        return value

    def write(self, writer: Writer, value: list[Any]) -> None:
        writer.count(len(self.check_length(value)), 1)
        for item in value:
            self.item.write(writer, item)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> CheckedList:
        count = self.read_length(reader.count(1))
        items = (self.item.read(reader, names, access) for _ in range(count))
        return CheckedList((item for item in items if item is not GONE), self, access)


class DictOf(SizedKind):
    """The kind of a `dict[K, V]`."""

    zero: Mapping[Any, Any] = {}
    loose_equality = True

    def __init__(self, label: str, key: FieldKind, value: FieldKind) -> None:
        super().__init__(label, f"dict[{key.description}, {value.description}]")
        self.key = key
        self.value = value
        self.names = key.names | value.names

    def check(self, value: Any) -> CheckedDict:
        if not isinstance(value, Mapping):
            raise self.wrong_type(value, "a dict")
        self.check_length(value)
        return CheckedDict((_dict_entry(self, *pair) for pair in value.items()), self, Access.WRITE)

    def copy(self, value: dict[Any, Any]) -> dict[Any, Any]:
        return {key: self.value.copy(item) for key, item in value.items()}

    def same(self, value: dict[Any, Any], copy: dict[Any, Any]) -> bool:
        if not (self.names or self.key.loose_equality or self.value.loose_equality):
            return value == copy and list(value) == list(copy)
        return (
            len(value) == len(copy)
            and all(map(self.key.same, value, copy))
            and all(map(self.value.same, value.values(), copy.values()))
        )

    def pruned(self, value: dict[Any, Any], names: IdResolver) -> dict[Any, Any]:
        entries = [
            (self.key.pruned(k, names), self.value.pruned(v, names)) for k, v in value.items()
        ]
        dict.clear(value)
        dict.update(value, filter(_is_whole, entries))
        return value

    def write(self, writer: Writer, value: dict[Any, Any]) -> None:
        writer.count(len(self.check_length(value)), ENTRY_WEIGHT)
        for key, item in value.items():
            self.key.write(writer, key)
            self.value.write(writer, item)

    def read(self, reader: Reader, names: IdResolver, access: Access) -> CheckedDict:
        pairs = [
            (self.key.read(reader, names, access), self.value.read(reader, names, access))
            for _ in range(self.read_length(reader.count(ENTRY_WEIGHT)))
        ]
        return CheckedDict(filter(_is_whole, pairs), self, access)
