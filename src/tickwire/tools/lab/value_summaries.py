"""Small copies of the values that game code reads, to compare the server's with a client's."""

import enum
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import islice
from numbers import Real
from types import ModuleType
from typing import Any, cast

import numpy as np

from tickwire.game.handles import Handle, id_of
from tickwire.game.player import Player
from tickwire.game.schema.grid import Grid

_DEPTH = 3
_ITEMS = 16
_PHYSICS_ENGINES = ("pymunk", "Box2D", "b2d", "box2d", "pybullet", "panda3d.bullet", "panda3d.ode")


def summarise(value: Any, depth: int = _DEPTH) -> Any:
    """Numbers, text and tuples that keep what the start of the value holds at this moment."""
    if value is None or isinstance(value, float | int | str | bytes | enum.Enum):
        return value
    if isinstance(value, Handle | Player):
        return f"{type(value).__name__} {id_of(value) if isinstance(value, Handle) else value.id}"
    if isinstance(value, Real):
        return float(value)
    if (
        not depth
        or callable(value)
        or isinstance(value, Grid | ModuleType)
        or physics_engine_of(value)
    ):
        return None
    if isinstance(value, set | frozenset):
        return len(value)
    parts = _parts(value)
    return len(parts), *(summarise(each, depth - 1) for each in islice(parts, _ITEMS))


def _parts(value: Any) -> Collection[Any]:
    if isinstance(value, Mapping):
        return value.values()
    is_vector = hasattr(value, "x") and hasattr(value, "__len__")
    if isinstance(value, Sequence) or is_vector or (isinstance(value, np.ndarray) and value.ndim):
        return cast(Collection[Any], value)
    attributes = getattr(value, "__dict__", {})
    return [each for name, each in attributes.items() if not name.startswith("_tw")]


def differ(one: Any, other: Any, tolerance: float) -> bool:
    """Whether two summaries differ, other than by floats that are within the tolerance."""
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) != len(other) or any(
            differ(a, b, tolerance) for a, b in zip(one, other, strict=True)
        )
    if isinstance(one, float) and isinstance(other, float):
        return not math.isclose(one, other, rel_tol=1e-6, abs_tol=tolerance) and not math.isnan(
            one + other
        )
    return bool(one != other)


def physics_engine_of(value: Any) -> str:
    """The physics engine whose world or body this is, or an empty string."""
    return _engine_of_type(value.__class__)


@cache
def _engine_of_type(cls: type) -> str:
    if issubclass(cls, tuple):
        return ""  # Its vectors are plain values.
    modules = (base.__module__ for base in cls.__mro__)
    return next((n for module in modules for n in _PHYSICS_ENGINES if module.startswith(n)), "")
