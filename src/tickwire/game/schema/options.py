"""`tw.field` and its relatives. They only record options, which `annotations` validates.

When a subclass declares a field or an RPC's argument again, it keeps all that the base declared,
except what the subclass says anew, and what cannot apply to a new type. So a new default never
makes a hidden field public, or a bounded one unbounded.
"""

import dataclasses
import math
import typing
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Final, Literal, NamedTuple

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.number_kinds import Quaternion

Audience = Literal["all", "owner", "server"]
Form = Literal["field", "angle", "rotation", "press", "delta", "grid"]
UNSET: Final[Any] = object()
_RANGE = ("min", "max", "wrap")
_DEFAULTS = {"default", "default_factory"}
_COLLECTIONS = (list, dict, set, frozenset, deque, tuple)
Numbers = float | tuple[float | None, ...] | None
"""An option for numbers. For a vector or a tuple, it can be a tuple with one for each member."""


@dataclass(frozen=True)
class FieldOptions:
    """The options of one field or argument, as `tw.field` and its relatives return them."""

    form: Form = "field"
    default: Any = UNSET
    default_factory: Callable[[], Any] | None = None
    step: Any = None
    min: Any = None
    max: Any = None
    wrap: Any = None
    glide: bool | None = None
    turn: float = math.tau
    audience: Audience = "all"
    rate: float | None = None
    max_length: int | None = None
    was: str | tuple[str, ...] = ()
    hold: bool = False
    sizes: tuple[int, ...] = ()
    cell: float | None = None
    fill: Any = UNSET
    """These three are a grid's. `fill` is the default of each cell."""
    is_position: bool = False
    given: frozenset[str] = frozenset()
    """The names of the options that were given. The others can come from a base class."""
    is_written: bool = True
    """False if the user wrote a plain default, or nothing, and not a call such as `tw.field()`."""

    @classmethod
    def of(cls, form: Form = "field", **options: Any) -> "FieldOptions":
        given = {name: value for name, value in options.items() if value is not UNSET}
        return cls(form, **given, given=frozenset(given))

    def former_names(self, label: str) -> tuple[str, ...]:
        was = (self.was,) if isinstance(self.was, str) else self.was
        if not (isinstance(was, tuple) and all(isinstance(each, str) for each in was)):
            raise DeclarationError(f"{label}: was must be a name or a tuple of names, not {was!r}")
        return was

    def over(self, base: "FieldOptions") -> "FieldOptions":
        """These options, with those that were not given taken from `base`."""
        given = {name: getattr(self, name) for name in self.given}
        if self.given & _DEFAULTS:
            base = replace(base, default=UNSET, default_factory=None, given=base.given - _DEFAULTS)
        form = base.form if self.form == "field" else self.form
        return replace(base, form=form, **given, given=self.given | base.given)


def field(
    *,
    default: Any = UNSET,
    default_factory: Callable[[], Any] = UNSET,
    step: Numbers = UNSET,
    min: Numbers = UNSET,
    max: Numbers = UNSET,
    wrap: Numbers = UNSET,
    glide: bool = UNSET,
    max_length: int | None = UNSET,
    audience: Audience = UNSET,
    rate: float | None = UNSET,
    was: str | tuple[str, ...] = UNSET,
    hold: bool = UNSET,
) -> Any:
    """Options for a field.

    `step` is the precision of a float on the wire, `min` and `max` its range, `audience` who is
    sent it (by default "all"), and `rate` the most sends a second. `wrap` is the length of a
    coordinate whose ends meet. `glide` says whether a number is interpolated between snapshots, as
    floats and positions are by default. On a collection or a structure, the options for numbers
    apply to those inside. `max_length` bounds the `len` of a str, bytes or a collection. `was` is a
    former name in saved games. `hold` makes a field of an Input keep its value while its player is
    not heard from. In a subclass, an option that is left out stays as the base has it.
    """
    defaults = {"default": default, "default_factory": default_factory}
    limits = {"step": step, "min": min, "max": max, "wrap": wrap, "max_length": max_length}
    return FieldOptions.of(
        "field", glide=glide, audience=audience, rate=rate, was=was, hold=hold, **defaults, **limits
    )


def grid(
    *sizes: int,
    default: Any = UNSET,
    min: float | None = UNSET,
    max: float | None = UNSET,
    cell: float | None = UNSET,
    audience: Audience = UNSET,
    rate: float | None = UNSET,
    was: str | tuple[str, ...] = UNSET,
) -> Any:
    """A `tw.Grid` with two or three sizes, whose cells start as `default`.

    `cell` is the size of one in the world. With it, a `tw.Radius` decides which parts of the grid
    each client is sent.
    """
    cells = {"fill": default, "min": min, "max": max, "cell": cell}
    return FieldOptions.of("grid", sizes=sizes, audience=audience, rate=rate, was=was, **cells)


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


def delta(*, min: Numbers = UNSET, max: Numbers = UNSET, step: Numbers = UNSET) -> Any:
    """A number or a vector of an Input that is summed over frames and used once, such as the
    movement of a mouse.

    `min` and `max` bound one tick's share, and `step` is its precision. The rest is carried over.
    """
    return FieldOptions.of("delta", min=min, max=max, step=step)


class Declaration(NamedTuple):
    """The type and options that one class gives a field or an argument."""

    hint: Any
    """The type, less any outermost `Annotated`. `UNSET` if there is no annotation."""
    options: FieldOptions

    @classmethod
    def of(cls, hint: Any, value: Any = UNSET) -> "Declaration":
        """`value` is what is assigned to the name: options, or a default."""
        options = value
        if isinstance(value, dataclasses.Field):
            given = {name: getattr(value, name) for name in _DEFAULTS}
            options = field(**{n: v for n, v in given.items() if v is not dataclasses.MISSING})
        elif not isinstance(value, FieldOptions):
            options = replace(FieldOptions.of(default=value), is_written=False)
        if typing.get_origin(hint) is Annotated:
            hint, *extras = typing.get_args(hint)
            for extra in extras:
                options = options.over(extra) if isinstance(extra, FieldOptions) else options
        return cls(hint, options)

    def over(self, base: "Declaration | None") -> "Declaration":
        if base is None:
            return self
        # The same type may have had options inside it, as in list[Annotated[str, ...]].
        hint = base.hint if self.hint in (UNSET, _bare(base.hint)) else self.hint
        return Declaration(hint, self.options.over(_still_applying(base, hint, self.options)))


def _still_applying(base: Declaration, hint: Any, new: FieldOptions) -> FieldOptions:
    form, dropped, item = base.options.form, [], _item(hint)
    has_range = any(getattr(new, name) is not None for name in _RANGE)
    is_plain = {
        "field": False,
        "delta": False,
        "grid": hint != base.hint,
        "angle": hint is not float or has_range,
        "rotation": tuple not in (hint, typing.get_origin(hint)) and hint is not Quaternion,
        # A press has no options, so `tw.field()` can only mean that this is no longer one.
        "press": hint is not bool or new.is_written,
    }[form]
    if is_plain:
        form, dropped = "field", ["turn", "step", "sizes", "cell", "fill"]
    if item != _item(base.hint):
        dropped += ["step"] if item in (int, float) else ["step", "glide", *_RANGE]
    if new.form == "angle":
        dropped += _RANGE
    if new.form in ("press", "delta"):
        dropped.append("hold")
    if new.form == "delta":
        dropped += [*_DEFAULTS, "wrap"]
    if new.wrap is not None or new.max is not None:
        dropped.append("max" if new.max is None else "wrap")
    if (typing.get_origin(hint) or hint) not in (
        str,
        bytes,
        bytearray,
        *_COLLECTIONS,
    ) and hint != base.hint:
        dropped.append("max_length")
    kept = base.options.given.difference(dropped)
    return FieldOptions.of(form, **{name: getattr(base.options, name) for name in kept})


def _item(hint: Any) -> Any:
    """The type that `step`, `min` and `max` apply to."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (*_COLLECTIONS, Annotated) and arguments:
        return _item(arguments[-1 if origin is dict else 0])
    return hint


def _bare(hint: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _bare(arguments[0])
    return origin[tuple(map(_bare, arguments))] if origin in _COLLECTIONS and arguments else hint
