# cython: wraparound=False
"""The vectors, rects and other `structure_types` in fields, which can be changed in place.

Each is an instance of a subclass, as in `tracked_records`. Any method of such a class may change
it, so its members are compared after each call, and a change that is not valid is undone.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.number_kinds import Float, Int, Quaternion
from tickwire.game.schema.tracked_records import tracked_subclass

_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_CHANGING = {"__setitem__", "__delitem__", *[f"__i{each}__" for each in _OPERATORS.split()]}


def is_same(one: Any, other: Any) -> bool:
    """Whether two members would be stored alike. Zero differs from minus zero."""
    if one is other:
        return True
    if type(one) is float and type(other) is float:
        a, b = one, other
        return a == b and (a != 0 or math.copysign(1, a) == math.copysign(1, b))
    if type(one) is not type(other) or (type(one) is not int and type(one) is not Quaternion):
        return False
    return bool(one == other)


class NumberRanges:
    """A quick test that the members of a record need no other check."""

    def __init__(self, members: Sequence[FieldKind]) -> None:
        self._types: list[Any] = []
        self._lows: list[Any] = []
        self._highs: list[Any] = []
        for kind in members:
            is_number = isinstance(kind, Float | Int)
            low, high = getattr(kind, "low", 0), getattr(kind, "high", 0)
            if isinstance(kind, Float) and kind.wraps:
                high = math.nextafter(high, low)
            self._types.append(type(kind.zero) if is_number else None)
            self._lows.append(low)
            self._highs.append(high)

    def hold(self, values: tuple[Any, ...]) -> bool:
        """Whether each is a number of the right type, in its range."""
        if len(values) != len(self._types):
            return False
        for index, value in enumerate(values):
            if type(value) is not self._types[index]:
                return False
            if not self._lows[index] <= value <= self._highs[index]:
                return False
        return True


class StructureMaker:
    """Makes the tracked instances of one kind."""

    def __init__(self, kind: Any) -> None:
        self.kind, self.ranges, self.values_of = kind, kind.ranges, kind.type.values_of
        self._build, self._cls = kind.type.build, _tracked_class(kind.cls)
        self._set_state = self._cls._tw_state.__set__

    def make(self, values: Sequence[Any], link: Any) -> Any:
        made = self._build(self._cls, values)
        self._set_state(made, StructureState(self, link, self.values_of(made)))
        return made


class StructureState:
    """What a structure in a field knows. `values` are its last good members."""

    def __init__(self, maker: StructureMaker, link: Any, values: tuple[Any, ...]) -> None:
        self.maker, self.link, self.values = maker, link, values
        self.kind = self.maker.kind

    def commit(self, record: Any) -> None:
        """Keep any change that has been made, or undo it if it is not allowed or not valid."""
        before, values = self.values, self.maker.values_of(record)
        if _are_same(before, values):
            return
        try:
            if self.link.allows(self.kind.label):
                self.values = values if self.maker.ranges.hold(values) else self._checked(values)
        finally:
            if self.values is not values:
                self.kind.type.fill(record, self.values)
        if self.values is not before:
            self.link.note_change()

    def fill(self, record: Any, values: Sequence[Any]) -> None:
        """Set the members, with no checks and without telling the link."""
        self.kind.type.fill(record, values)
        self.values = self.maker.values_of(record)

    def _checked(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        checked = []
        for index, kind in enumerate(self.kind.inner):
            checked.append(kind.check(values[index]))
        return tuple(checked)


def _are_same(before: tuple[Any, ...], values: tuple[Any, ...]) -> bool:
    for index, value in enumerate(values):
        old = before[index]
        if not is_same(value, old) and (type(value) is float or value != old):
            return False
    return True


@functools.cache
def _tracked_class(cls: type) -> Any:
    names = [name for name in dir(cls) if name in _CHANGING or name[0] != "_"]
    found = {name: inspect.getattr_static(cls, name) for name in names}
    methods = {name: _watched(each) for name, each in found.items() if _is_method(each)}
    return tracked_subclass(cls, {**methods, "__setattr__": _watched_setter(cls.__setattr__)})


def _is_method(attribute: Any) -> bool:
    is_routine = inspect.isfunction(attribute) or inspect.ismethoddescriptor(attribute)
    is_for_class = "classmethod" in type(attribute).__name__ or isinstance(attribute, staticmethod)
    return is_routine and callable(attribute) and not is_for_class


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(self, *args, **kwargs)
        finally:
            _commit(self)

    return call


def _watched_setter(method: Callable[..., Any]) -> Callable[..., Any]:
    """As `_watched`, but quicker, for the commonest change."""

    def set_attribute(self: Any, name: str, value: Any, /) -> None:
        try:
            method(self, name, value)
        finally:
            _commit(self)

    return set_attribute


def _commit(record: Any) -> None:
    state = getattr(record, "_tw_state", None)
    if state is not None:
        state.commit(record)
