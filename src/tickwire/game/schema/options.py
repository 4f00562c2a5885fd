"""`tw.field` and its relatives. They only record options; `annotations` judges them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Final, Literal

Audience = Literal["all", "owner", "server"]
Form = Literal["field", "angle", "rotation", "press"]
UNSAID: Final[Any] = object()


@dataclass(frozen=True)
class FieldOptions:
    form: Form = "field"
    default: Any = UNSAID
    step: float | None = None
    min: float | None = None
    max: float | None = None
    turn: float = math.tau
    audience: Audience = "all"
    rate: float | None = None
    max_length: int | None = None
    said: frozenset[str] = frozenset()
    """The names of the options that were given. The others can come from a base class."""
    is_written: bool = True
    """False if they stand for a plain default, or for nothing."""

    @classmethod
    def of(cls, form: Form = "field", **options: Any) -> "FieldOptions":
        said = {name: value for name, value in options.items() if value is not UNSAID}
        return cls(form, **said, said=frozenset(said))

    @classmethod
    def only_default(cls, default: Any) -> "FieldOptions":
        return replace(cls.of(default=default), is_written=False)

    def over(self, base: "FieldOptions") -> "FieldOptions":
        """These, and whatever else `base` says."""
        said = {name: getattr(self, name) for name in self.said}
        form = base.form if self.form == "field" else self.form
        return replace(base, form=form, **said, said=self.said | base.said)

    def without(self, form: Form, *names: str) -> "FieldOptions":
        return FieldOptions.of(form, **{name: getattr(self, name) for name in self.said - {*names}})


def field(
    *,
    default: Any = UNSAID,
    step: float | None = UNSAID,
    min: float | None = UNSAID,
    max: float | None = UNSAID,
    max_length: int | None = UNSAID,
    audience: Audience = UNSAID,
    rate: float | None = UNSAID,
) -> Any:
    """Options for a field.

    `step` is the precision of a float on the wire, `min` and `max` its range, `audience` who is
    sent it (by default "all"), and `rate` the most sends a second. On a list or dict, `step`, `min`
    and `max` apply to the values inside. `max_length` bounds the `len` of a str, bytes, list or
    dict. In a subclass, an option that is left out stays as the base class has it.
    """
    limits = {"step": step, "min": min, "max": max, "max_length": max_length}
    return FieldOptions.of("field", default=default, audience=audience, rate=rate, **limits)


def angle(
    *,
    default: float = UNSAID,
    turn: float = UNSAID,
    step: float | None = UNSAID,
    audience: Audience = UNSAID,
    rate: float | None = UNSAID,
) -> Any:
    """A float that is drawn the short way round. Radians by default; `turn=360` for degrees."""
    return FieldOptions.of(
        "angle", default=default, turn=turn, step=step, audience=audience, rate=rate
    )


def rotation(
    *,
    default: tuple[float, float, float, float] = UNSAID,
    step: float | None = UNSAID,
    audience: Audience = UNSAID,
    rate: float | None = UNSAID,
) -> Any:
    """A 3D rotation, as a unit quaternion (x, y, z, w)."""
    return FieldOptions.of("rotation", default=default, step=step, audience=audience, rate=rate)


def press() -> Any:
    """A bool of an Input that is true for exactly one tick each time it is given."""
    return FieldOptions("press")
