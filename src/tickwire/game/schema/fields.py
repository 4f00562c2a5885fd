"""Reads the fields that a class declares."""

import inspect
import math
import numbers
import re
import sys
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from tickwire.game.schema.annotations import kind_of, resolve
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.options import UNSET, Audience, Declaration, FieldOptions

PLAYERS_FIELD = "_tw_players"
"""The game's built-in field that lists its players."""
_OUR_PACKAGE = __name__.rsplit(".", 2)[0] + "."


def is_engine_class(cls: type) -> bool:
    """Whether it is one of the bases that a game's classes inherit from, such as `tw.Entity`."""
    return cls.__module__.startswith(_OUR_PACKAGE)


@dataclass(frozen=True)
class Field:
    """One declared field of a game, an entity or an input."""

    name: str
    kind: FieldKind
    default: Any
    audience: Audience = "all"
    rate: float | None = None
    press: bool = False
    was: tuple[str, ...] = ()
    """Its former names in saved worlds."""

    @property
    def public_name(self) -> str:
        """Its name in events and reports, where a built-in field has no prefix."""
        return self.name.removeprefix("_tw_")

    @property
    def is_public(self) -> bool:
        """Whether a game is told when it changes."""
        return self.name[0] != "_" or self.name == PLAYERS_FIELD

    def describe(self) -> str:
        text = "press" if self.press else self.kind.description
        return text if self.audience == "all" else f"{text} for the {self.audience}"


def declaring_scope() -> Mapping[str, Any]:
    """The local names around the class statement that is being run, for its string annotations."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "__init_subclass__" and frame.f_back:
        frame = frame.f_back
    while frame.f_code.co_name in ("__init_subclass__", "__new__") and frame.f_back:
        frame = frame.f_back
    return frame.f_locals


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
                fields[name] = _field(label, declared[name], "default" in own.options.given)
            elif isinstance(value, FieldOptions):
                raise DeclarationError(f"{label} needs a type, as in '{name}: float = tw.field()'")
            elif name in built_in:
                _default(label, built_in[name].kind, value)
    return fields


def _is_class_var(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return bool(re.match(r"(\w+\.)?ClassVar\b", annotation))
    return ClassVar in (annotation, typing.get_origin(annotation))


def _field(label: str, declaration: Declaration, has_own_default: bool) -> Field:
    hint, options = declaration
    if options.audience not in typing.get_args(Audience):
        raise DeclarationError(
            f"{label}: audience must be 'all', 'owner' or 'server', not {options.audience!r}"
        )
    rate = None if options.rate is None else positive(f"{label}: rate", options.rate)
    kind = kind_of(label, hint, options, in_lane=True)
    default = kind.zero if options.default is UNSET else options.default
    default = _default(label, kind, default if has_own_default else _nearest(kind, default))
    name = label.rpartition(".")[2]
    was = (options.was,) if isinstance(options.was, str) else options.was
    if not (isinstance(was, tuple) and all(isinstance(each, str) for each in was)):
        raise DeclarationError(f"{label}: was must be a name or a tuple of names, not {was!r}")
    return Field(name, kind, default, options.audience, rate, options.form == "press", was)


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
