"""Class settings that must not be taken for plain attributes of one object."""

import inspect
from typing import Any

from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.fields import positive


class ClassSetting:
    """A descriptor that refuses assignment on an instance, where it would have no effect."""

    def __init__(self, name: str, value: Any) -> None:
        self._name = name
        self._value = value

    def __get__(self, instance: Any, owner: type) -> Any:
        return self._value

    def __set__(self, instance: Any, value: Any) -> None:
        name = f"{type(instance).__name__}.{self._name}"
        raise UsageError(f"{name} is a setting: set it in the class body")


class Importance(ClassSetting):
    """The descriptor of `importance`, the one setting that each entity may override."""

    def __get__(self, instance: Any, owner: type) -> Any:
        return self._value if instance is None else instance._tw_place.importance or self._value

    def __set__(self, instance: Any, value: Any) -> None:
        label = f"{type(instance).__name__}.{self._name}"
        instance._tw_place.importance = positive(label, value, ValueError)


def guard_setting(cls: type, name: str, guard: type[ClassSetting]) -> None:
    if not isinstance(value := inspect.getattr_static(cls, name), ClassSetting):
        setattr(cls, name, guard(name, value))
