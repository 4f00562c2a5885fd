"""Reads the fields that a class declares."""

import inspect
import math
import numbers
import re
import typing
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from tickwire.game.schema.annotations import kind_of
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.hints import declaring_scope, resolve
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.options import UNSET, Audience, Declaration, FieldOptions
from tickwire.game.schema.records import RecordKind

POSITION = ("x", "y", "z")
POSITION_HOLDERS = ("pos", "position", "rect")
"""The names of the fields that can hold a whole position."""
PLAYERS_FIELD = "_tw_players"
"""The game's built-in field that lists its players."""
TIME_SCALE_FIELD = "_tw_time_scale"
_OUR_PACKAGE = __name__.rsplit(".", 2)[0] + "."


def is_engine_class(cls: type) -> bool:
    """Whether it is one of the bases that a game's classes inherit from, such as `tw.Entity`."""
    return cls.__module__.startswith(_OUR_PACKAGE)


@dataclass(frozen=True)
class Field:
    """One declared field of a game, an entity or an input, or one leaf of a flat one."""

    name: str
    kind: FieldKind
    stated_default: Any
    audience: Audience = "all"
    rate: float | None = None
    press: bool = False
    was: tuple[str, ...] = ()
    """Its former names in saved worlds."""
    factory: Callable[[], Any] | None = None
    """Makes the default for each new object, in place of `stated_default`."""
    hold: bool = False
    delta: FieldKind | None = None
    """For a `tw.delta`, the kind of what one frame may give, which has no range."""
    is_implicit: bool = False
    """Whether it is a built-in field that replays may lack, since the first release had none of
    these. It is one number, is left out of the game's description, and counts towards no limit.
    """

    @cached_property
    def default(self) -> Any:
        """A factory is called only when this is first read, since it may use later definitions."""
        if self.factory is None:
            return self.stated_default
        return _default(self.kind.label, self.kind, self.factory())

    @property
    def is_mutable_blob(self) -> bool:
        return self.kind.is_mutable and not self.kind.is_flat

    @property
    def declared_name(self) -> str:
        """For a leaf such as "pos.x", the name of the field that it is part of."""
        return self.name.partition(".")[0]

    def leaves(self) -> list["Field"]:
        """The parts that are each stored in a column. Most fields are their own only leaf."""
        if not self.kind.is_flat:
            return [self]

        def leaf(index: int, name: str, kind: FieldKind) -> Field:
            def default() -> Any:
                return self.kind.flatten(self.default)[index]

            return replace(self, name=name, kind=kind, stated_default=None, was=(), factory=default)

        return [leaf(index, *each) for index, each in enumerate(self.kind.leaves(self.name))]

    @property
    def public_name(self) -> str:
        """Its name in events and reports, where a built-in field has no prefix."""
        return self.name.removeprefix("_tw_")

    @property
    def is_public(self) -> bool:
        """Whether a game is told when it changes."""
        return self.name[0] != "_" or self.name in (PLAYERS_FIELD, TIME_SCALE_FIELD)

    def describe(self) -> str:
        text = "press" if self.press else self.kind.description
        text = "delta " * (self.delta is not None) + text + " held" * self.hold
        return text if self.audience == "all" else f"{text} for the {self.audience}"


def leaves_of(fields: Iterable[Field]) -> dict[str, Field]:
    return {leaf.name: leaf for field in fields for leaf in field.leaves()}


class ClassBody(NamedTuple):
    """What one class statement said, before its fields' defaults were replaced by descriptors."""

    hints: dict[str, Any]
    """The type of every annotated name, except settings, ClassVars and names that start with _."""
    values: dict[str, Any]


def _read_body(cls: type, reserved: Collection[str], settings: Collection[str]) -> ClassBody:
    nested = {name: value for name, value in vars(cls).items() if isinstance(value, type)}
    scope, body = {**declaring_scope(), **nested}, ClassBody({}, dict(vars(cls)))
    for name, annotation in inspect.get_annotations(cls).items():
        label = f"{cls.__name__}.{name}"
        if name in settings or name.startswith("_") or _is_class_var(annotation):
            if isinstance(body.values.pop(name, None), FieldOptions):
                raise DeclarationError(f"{label} is a setting or a local name, so not a field")
        elif name in reserved:
            raise DeclarationError(f"{label}: Tickwire uses the name '{name}'; choose another")
        else:
            body.hints[name] = resolve(label, annotation, cls.__module__, scope)
    return body


def all_fields(
    cls: type, built_in: Mapping[str, Field], reserved: Collection[str], settings: Collection[str]
) -> dict[str, Field]:
    """The fields of a class, with those of its bases and mixins in Python's order of precedence."""
    declared: dict[str, Declaration] = {}
    fields = dict(built_in)
    for base in reversed(cls.__mro__):
        if base is not cls and is_engine_class(base):
            continue
        body = vars(base).get("_tw_body") or _read_body(base, reserved, settings)
        if base is cls:
            cls._tw_body = body  # type: ignore[attr-defined]
        for name in {**body.hints, **body.values}:
            label, value = f"{base.__name__}.{name}", body.values.get(name, UNSET)
            if name in body.hints or name in declared:
                own = Declaration.of(body.hints.get(name, UNSET), value)
                declared[name] = own.over(declared.get(name))
                hint, options = declared[name]
                if getattr(cls, "_tw_has_position", False) and _names_position(name, hint):
                    options = replace(options, is_position=True)
                fields[name] = _field(label, hint, options, "default" in own.options.given)
            elif isinstance(value, FieldOptions):
                is_grid = "sizes" in value.given
                example = "tw.Grid[int] = tw.grid(256, 256)" if is_grid else "float = tw.field()"
                raise DeclarationError(f"{label} needs a type, as in '{name}: {example}'")
            elif name in built_in:
                _default(label, built_in[name].kind, value)
    return fields


def _names_position(name: str, hint: Any) -> bool:
    return name in POSITION or (name in POSITION_HOLDERS and hint is not int)


def _is_class_var(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return bool(re.match(r"(\w+\.)?ClassVar\b", annotation))
    return ClassVar in (annotation, typing.get_origin(annotation))


def _field(label: str, hint: Any, options: FieldOptions, has_own_default: bool) -> Field:
    if options.audience not in typing.get_args(Audience):
        raise DeclarationError(
            f"{label}: audience must be 'all', 'owner' or 'server', not {options.audience!r}"
        )
    rate = None if options.rate is None else positive(f"{label}: rate", options.rate)
    hold, is_delta = options.hold, options.form == "delta"
    if not isinstance(hold, bool):
        raise DeclarationError(f"{label}: hold is True or False, not {hold!r}")
    options = replace(options, form="field" if is_delta else options.form, hold=False)
    kind = kind_of(label, hint, options, in_lane=True)
    unbounded = replace(options, min=None, max=None)
    delta = kind_of(label, hint, unbounded, in_lane=True) if is_delta else None
    factory, default = options.default_factory, options.default
    if factory is not None and (default is not UNSET or not callable(factory)):
        raise DeclarationError(f"{label}: give a default, or a function as default_factory")
    if factory is None and default is UNSET and _may_vary(kind):
        factory = kind.new_default  # type: ignore[attr-defined]
    if factory is None:
        default = kind.zero if default is UNSET else default
        default = _default(label, kind, default if has_own_default else _nearest(kind, default))
    name = label.rpartition(".")[2]
    was, press = options.former_names(label), options.form == "press"
    return Field(name, kind, default, options.audience, rate, press, was, factory, hold, delta)


def _may_vary(kind: FieldKind) -> bool:
    """Whether it is a record that has, or holds, a dataclass with a `default_factory`."""
    return isinstance(kind, RecordKind) and (kind.has_factory or any(map(_may_vary, kind.inner)))


def positive(label: str, value: Any, error: type[Exception] = DeclarationError) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise error(f"{label} must be a positive number, not {value!r}")
    return float(value)


def _default(label: str, kind: FieldKind, value: Any) -> Any:
    try:
        return kind.check(value)
    except (TypeError, ValueError) as error:
        raise DeclarationError(f"{label} has a bad default: {error}") from None


def _nearest(kind: FieldKind, inherited: Any) -> Any:
    """A base's default, as far as it fits the range or the type that a subclass has given."""
    try:
        return kind.clamp(inherited)
    except (TypeError, ValueError):
        return kind.zero
