"""`tw.field` and its relatives. They only record options, which `annotations` validates."""

import math
from dataclasses import dataclass, replace
from typing import Any, Final, Literal

Audience = Literal["all", "owner", "server"]
Form = Literal["field", "angle", "rotation", "press"]
UNSET: Final[Any] = object()


@dataclass(frozen=True)
class FieldOptions:
    """The options of one field or argument, as `tw.field` and its relatives return them."""

    form: Form = "field"
    default: Any = UNSET
    step: float | None = None
    min: float | None = None
    max: float | None = None
    turn: float = math.tau
    audience: Audience = "all"
    rate: float | None = None
    max_length: int | None = None
    given: frozenset[str] = frozenset()
    """The names of the options that were given. The others can come from a base class."""
    is_written: bool = True
    """False if the user wrote a plain default, or nothing, and not a call such as `tw.field()`."""

    @classmethod
    def of(cls, form: Form = "field", **options: Any) -> "FieldOptions":
        given = {name: value for name, value in options.items() if value is not UNSET}
        return cls(form, **given, given=frozenset(given))

    @classmethod
    def only_default(cls, default: Any) -> "FieldOptions":
        return replace(cls.of(default=default), is_written=False)

    def over(self, base: "FieldOptions") -> "FieldOptions":
        """These options, with those that were not given taken from `base`."""
        given = {name: getattr(self, name) for name in self.given}
        form = base.form if self.form == "field" else self.form
        return replace(base, form=form, **given, given=self.given | base.given)

    def without(self, form: Form, *names: str) -> "FieldOptions":
        return FieldOptions.of(
            form, **{name: getattr(self, name) for name in self.given - {*names}}
        )


def field(
    *,
    default: Any = UNSET,
    step: float | None = UNSET,
    min: float | None = UNSET,
    max: float | None = UNSET,
    max_length: int | None = UNSET,
    audience: Audience = UNSET,
    rate: float | None = UNSET,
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
    default: float = UNSET,
    turn: float = UNSET,
    step: float | None = UNSET,
    audience: Audience = UNSET,
    rate: float | None = UNSET,
) -> Any:
    """A float that is drawn the short way round. Radians by default; `turn=360` for degrees."""
    return FieldOptions.of(
        "angle", default=default, turn=turn, step=step, audience=audience, rate=rate
    )


def rotation(
    *,
    default: tuple[float, float, float, float] = UNSET,
    step: float | None = UNSET,
    audience: Audience = UNSET,
    rate: float | None = UNSET,
) -> Any:
    """A 3D rotation, as a unit quaternion (x, y, z, w)."""
    return FieldOptions.of("rotation", default=default, step=step, audience=audience, rate=rate)


def press() -> Any:
    """A bool of an Input that is true for exactly one tick each time it is given."""
    return FieldOptions("press")
