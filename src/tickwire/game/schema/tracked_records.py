"""The records in fields that can be changed in place.

Each is an instance of a subclass of the game's own class. It checks a new member, obeys its field's
`Access`, and tells its `Link`. It gives the game's class as its `__class__`, so it compares, prints
and copies as an ordinary instance does. An instance with no `RecordState` is in no field, as when a
vector's `+` makes one of the same subclass, and is ordinary in every way.
"""

import copyreg
import functools
from collections.abc import Callable
from typing import Any, Self

from tickwire.game.schema.edits import Link
from tickwire.game.schema.kinds import ABSENT_KEY


class RecordState:
    """What a dataclass or a typed dict in a field knows."""

    __slots__ = ("kind", "link")

    def __init__(self, kind: Any, link: Link) -> None:
        self.kind, self.link = kind, link

    def assign(self, name: str, value: Any, before: Any, store: Callable[[str, Any], None]) -> None:
        kind = self.kind.members[name]
        # `bag.items += more` assigns a member to itself, and must not replace it with a copy.
        if self.link.allows(kind.label) and value is not before:
            store(name, value := kind.check(value))
            kind.attach(value, self.link)
            self.link.note_change()


def state_of(record: Any) -> RecordState:
    return record._tw_state  # type: ignore[no-any-return]


class _Unannounced:
    """Keeps a subclass from its base's `__init_subclass__`, which may keep a registry of types."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        pass


def tracked_subclass(cls: Any, methods: dict[str, Any]) -> Any:
    def reduce(self: Any, protocol: int) -> Any:
        state = getattr(self, "_tw_state", None)
        plain = state.kind.copy(self) if state else self
        if registered := copyreg.dispatch_table.get(cls):
            return registered(plain)
        maker, *rest = cls.__reduce_ex__(plain, protocol)
        return (cls if maker is made else maker), *rest

    names = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
    disguise = {"__class__": property(lambda self: cls), "__reduce_ex__": reduce, **names}
    made: Any = type(cls)(
        cls.__name__, (_Unannounced, cls), {"__slots__": ("_tw_state",), **disguise, **methods}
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

    def delete_attribute(self: Any, name: str) -> None:
        state = getattr(self, "_tw_state", None)
        if state is not None and name in state.kind.members:
            raise AttributeError(f"{state.kind.members[name].label} cannot be deleted")
        cls.__delattr__(self, name)

    methods = {"__setattr__": set_attribute, "__delattr__": delete_attribute}
    return tracked_subclass(cls, methods)  # type: ignore[no-any-return]


class TrackedTypedDict(dict[str, Any]):
    """The value of a `TypedDict` field. Its keys are always in the order of their declaration."""

    __slots__ = ("_tw_state",)
    _tw_state: RecordState

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
        return dict(*args, **kwargs)

    @classmethod
    def of(cls, entries: dict[str, Any], state: RecordState) -> Self:
        made = dict.__new__(cls)
        dict.update(made, entries)
        made._tw_state = state
        return made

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
        if not self:
            raise KeyError(f"{self._tw_state.kind.label} is empty")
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
