"""Classes that are records without being dataclasses: the vectors, rects and colours of game
libraries, and whatever a game gives to `tw.structure`.

A library's class is recognised by its name, so Tickwire never imports the library. The vectors of
pymunk and pyglet need no entry here, because they are named tuples.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.options import FieldOptions

T = TypeVar("T")
_C_INTS = (-(1 << 30), 1 << 30)
"""A rect whose centre and size are in this range has corners that fit in 32 bits."""


class StructureType:
    """How to take a class's instances apart and put them together."""

    def __init__(self, cls: type, hints: Mapping[str, Any], is_frozen: bool = False) -> None:
        self.cls, self.hints, self.is_frozen = cls, dict(hints), is_frozen
        self.coordinates = list(hints)
        """The members that a field's `min`, `max` and `wrap` apply to."""
        self.int_range: tuple[int, int] | None = None
        """The range of its ints, where the field gives none, if the class cannot hold them all."""
        get = attrgetter(*hints)
        self.values_of: Callable[[Any], Sequence[Any]] = (
            get if len(hints) > 1 else lambda it: (get(it),)
        )

    def build(self, cls: Any, values: Sequence[Any]) -> Any:
        return cls(*values)

    def fill(self, instance: Any, values: Sequence[Any]) -> None:
        for name, value in zip(self.hints, values, strict=True):
            self.cls.__setattr__(instance, name, value)  # type: ignore[call-arg]


class _RectType(StructureType):
    """A pygame rect is held by its centre, which is its position, and its size."""

    def __init__(self, cls: type, number: type) -> None:
        super().__init__(cls, dict.fromkeys(("centerx", "centery", "w", "h"), number))
        self.coordinates, self.int_range = ["centerx", "centery"], _C_INTS
        self._half: Callable[[Any], Any] = (lambda n: n / 2) if number is float else _half_of_int
        self.values_of = lambda it: (it.x + self._half(it.w), it.y + self._half(it.h), it.w, it.h)

    def build(self, cls: Any, values: Sequence[Any]) -> Any:
        x, y, w, h = values
        return cls(x - self._half(w), y - self._half(h), w, h)

    def fill(self, instance: Any, values: Sequence[Any]) -> None:
        self.cls.update(instance, self.build(self.cls, values))  # type: ignore[attr-defined]


def _half_of_int(length: int) -> int:
    return int(length / 2)


def _ranged(low: int, high: int, default: int = 0) -> Any:
    return Annotated[int, FieldOptions.of(min=low, max=high, default=default)]


_COLOUR = dict.fromkeys("rgb", _ranged(0, 255)) | {"a": _ranged(0, 255, 255)}
_registered: dict[type, StructureType] = {}


def structure(cls: type[T], /, *, frozen: bool = False, **members: Any) -> type[T]:
    """Let a class be the type of a field, as in `tw.structure(Vec, x=float, y=float)`.

    Each keyword is an attribute and its type, in the order in which the class's constructor takes
    them. Say `frozen=True` if an instance can never change.
    """
    if not isinstance(cls, type) or not members:
        raise DeclarationError("tw.structure needs a class and its members, as in (Vec, x=float)")
    _registered[cls] = StructureType(cls, members, frozen or issubclass(cls, tuple))
    return cls


def structure_type(cls: type) -> StructureType | None:
    if cls in _registered:
        return _registered[cls]
    name = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
    if found := re.fullmatch(
        r"(?:pygame\.Vector|panda3d\.L(?:VecBase|Vector|Point))([234])([fdi]?)", name
    ):
        number = int if found[2] == "i" else float
        vector = StructureType(cls, dict.fromkeys("xyzw"[: int(found[1])], number))
        vector.int_range = _C_INTS
        return vector
    if name in ("pygame.Rect", "pygame.FRect"):
        return _RectType(cls, float if name == "pygame.FRect" else int)
    return StructureType(cls, _COLOUR) if name == "pygame.Color" else None
