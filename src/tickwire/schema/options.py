"""`tw.field` and its relatives. They only record options; `annotations` judges them."""

import math
from dataclasses import dataclass
from typing import Any, Final, Literal

Audience = Literal["all", "owner", "server"]
NO_DEFAULT: Final[Any] = object()


@dataclass(frozen=True)
class Options:
    form: Literal["field", "angle", "rotation", "press"] = "field"
    default: Any = NO_DEFAULT
    step: float | None = None
    min: float | None = None
    max: float | None = None
    turn: float = 0.0
    audience: Audience = "all"
    rate: float | None = None
    max_length: int | None = None


def field(
    *,
    default: Any = NO_DEFAULT,
    step: float | None = None,
    min: float | None = None,
    max: float | None = None,
    max_length: int | None = None,
    audience: Audience = "all",
    rate: float | None = None,
) -> Any:
    """Options for a field.

    `step` is the precision of a float on the wire, `min` and `max` its range, `audience` who is
    sent it, and `rate` the most sends a second. On a list or dict, `step`, `min` and `max` apply
    to the values inside. `max_length` bounds the `len` of a str, bytes, list or dict.
    """
    return Options("field", default, step, min, max, 0.0, audience, rate, max_length)


def angle(
    *,
    default: float = 0.0,
    turn: float = math.tau,
    step: float | None = None,
    audience: Audience = "all",
    rate: float | None = None,
) -> Any:
    """A float that is drawn the short way round. Radians by default; `turn=360` for degrees."""
    return Options("angle", default, step, None, None, turn, audience, rate)


def rotation(
    *,
    default: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0),
    step: float | None = None,
    audience: Audience = "all",
    rate: float | None = None,
) -> Any:
    """A 3D rotation, as a unit quaternion (x, y, z, w)."""
    return Options("rotation", default, step, None, None, 0.0, audience, rate)


def press() -> Any:
    """A bool of an Input that is true for exactly one tick each time it is given."""
    return Options("press")
