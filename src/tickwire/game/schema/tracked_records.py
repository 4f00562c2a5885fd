"""The records in fields that can be changed in place.

Each is an instance of a subclass of the game's own class. It checks a new member, obeys its field's
`Access`, and tells its `Link`. It gives the game's class as its `__class__`, so it compares, prints
and copies as an ordinary instance does. An instance with no `RecordState` is in no field, as when a
vector's `+` makes one of the same subclass, and is ordinary in every way.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Self

from tickwire.game.schema.edits import Link
from tickwire.game.schema.kinds import ABSENT_KEY

_OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]
_CHANGING = {"__setattr__", "__setitem__", "__delitem__", *(f"__i{each}__" for each in _OPERATORS)}


class RecordState:
    """What a record in a field knows. `values` are its last good members, if it needs them."""

    __slots__ = ("kind", "link", "values")

    def __init__(self, kind: Any, link: Link, values: Sequence[Any] = ()) -> None:
        self.kind, self.link, self.values = kind, link, values

    def assign(self, name: str, value: Any, before: Any, store: Callable[[str, Any], None]) -> None:
        kind = self.kind.members[name]
        # `bag.items += more` assigns a member to itself, and must not replace it with a copy.
        if self.link.allows(kind.label) and value is not before:
            store(name, value := kind.check(value))
            kind.attach(value, self.link)
            self.link.note_change()


def state_of(record: Any) -> RecordState:
    return record._tw_state  # type: ignore[no-any-return]


def _subclass(cls: type, methods: dict[str, Any]) -> Any:
    def reduce(self: Any, protocol: int) -> Any:
        state = getattr(self, "_tw_state", None)
        plain = state.kind.copy(self) if state else super(made, self)
        return plain.__reduce_ex__(protocol)

    names = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    disguise = {"__class__": property(lambda self: cls), "__reduce_ex__": reduce, **names}
    made: Any = type(cls)(
        cls.__name__, (cls,), {"__slots__": ("_tw_state",), **disguise, **methods}
    )
    return made


@functools.cache
def tracked_dataclass(cls: Any) -> type:
    def set_attribute(self: Any, name: str, value: Any) -> None:
        state = getattr(self, "_tw_state", None)
        if state is None or name not in state.kind.members:
            cls.__setattr__(self, name, value)
        else:
            state.assign(name, value, getattr(self, name), functools.partial(cls.__setattr__, self))

    return _subclass(cls, {"__setattr__": set_attribute})  # type: ignore[no-any-return]


@functools.cache
def tracked_structure(cls: type) -> Any:
    """Any method of such a class may change it, so its members are compared after each."""
    names = [name for name in dir(cls) if name in _CHANGING or name[0] != "_"]
    found = {name: inspect.getattr_static(cls, name) for name in names}
    methods = {name: _watched(each) for name, each in found.items() if _is_method(each)}
    return _subclass(cls, methods)


def _is_method(attribute: Any) -> bool:
    is_routine = inspect.isfunction(attribute) or inspect.ismethoddescriptor(attribute)
    is_for_class = "classmethod" in type(attribute).__name__ or isinstance(attribute, staticmethod)
    return is_routine and callable(attribute) and not is_for_class


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        finally:
            state = getattr(self, "_tw_state", None)
            if state is not None and (values := state.kind.type.values_of(self)) != state.values:
                _commit(self, state, values)

    return call


def _commit(record: Any, state: RecordState, values: Sequence[Any]) -> None:
    """Keep a change that has been made, or undo it if it is not allowed or not valid."""
    kind, before = state.kind, state.values
    try:
        if state.link.allows(kind.label):
            state.values = tuple([k.check(v) for k, v in zip(kind.inner, values, strict=True)])
    finally:
        if state.values != values:
            kind.type.fill(record, state.values)
    if state.values is not before:
        state.link.note_change()


class TrackedTypedDict(dict[str, Any]):
    """The value of a `TypedDict` field. Its keys are always in the order of their declaration."""

    __slots__ = ("_tw_state",)

    def __init__(self, entries: dict[str, Any], state: RecordState) -> None:
        super().__init__(entries)
        self._tw_state = state

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __setitem__(self, key: str, value: Any) -> None:
        kind = self._tw_state.kind
        if key not in kind.members:
            raise KeyError(f"{kind.label} has no key {key!r}")
        if value is ABSENT_KEY and not kind.members[key].matches(value):
            raise TypeError(f"{kind.label} needs the key {key!r}")
        self._tw_state.assign(key, value, self.get(key, ABSENT_KEY), self._store)

    def _store(self, key: str, value: Any) -> None:
        if key in self and value is not ABSENT_KEY:
            super().__setitem__(key, value)
            return
        kind = self._tw_state.kind
        entries = kind.build(kind.values_of({**self, key: value}))
        super().clear()
        super().update(entries)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def pop(self, key: str, default: Any = ABSENT_KEY) -> Any:
        if key not in self and default is not ABSENT_KEY:
            return default
        value, self[key] = self[key], ABSENT_KEY
        return value

    def popitem(self) -> tuple[str, Any]:
        return (key := [*self][-1]), self.pop(key)

    def clear(self) -> None:
        self.update(dict.fromkeys(self, ABSENT_KEY))

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self.get(key, default)

    def update(self, /, *args: Any, **kwargs: Any) -> None:
        changes = dict(*args, **kwargs)
        self._tw_state.kind.check({**self, **changes})
        for key, value in changes.items():
            self[key] = value

    def __ior__(self, other: Any) -> Self:  # type: ignore[override,misc]
        self.update(other)
        return self
