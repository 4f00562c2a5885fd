"""Reads the fields that a class declares."""

import inspect
import math
import numbers
import re
import sys
import typing
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from tickwire.schema.annotations import kind_of, resolve
from tickwire.schema.errors import DeclarationError
from tickwire.schema.kinds import Kind
from tickwire.schema.options import NO_DEFAULT, Audience, Options

OUR_BASES = ("tickwire.schema.", "tickwire.world.")


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    default: Any
    audience: Audience = "all"
    rate: float | None = None
    press: bool = False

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


def declared_fields(
    cls: type,
    inherited: Mapping[str, Field],
    reserved: Collection[str],
    settings: Collection[str] = (),
) -> dict[str, Field]:
    """The fields that this class itself declares, or gives a new default.

    Every annotated name is one, except settings, ClassVars and names that start with _.
    """
    fields: dict[str, Field] = {}
    nested = {name: value for name, value in vars(cls).items() if isinstance(value, type)}
    scope = {**declaring_scope(), **nested}
    annotations = inspect.get_annotations(cls)
    for name, annotation in annotations.items():
        label = f"{cls.__name__}.{name}"
        value = vars(cls).get(name, NO_DEFAULT)
        if name in settings or name.startswith("_") or _is_class_var(annotation):
            if isinstance(value, Options):
                raise DeclarationError(f"{label} is a setting or a local name, so not a field")
        elif name in reserved:
            raise DeclarationError(f"{label}: Tickwire uses the name '{name}'; choose another")
        else:
            fields[name] = _field(label, resolve(label, annotation, cls.__module__, scope), value)
    for name, value in vars(cls).items():
        if name in annotations:
            continue
        label = f"{cls.__name__}.{name}"
        if isinstance(value, Options):
            raise DeclarationError(f"{label} needs a type, as in '{name}: float = tw.field()'")
        if name in inherited:
            kind = inherited[name].kind
            fields[name] = replace(inherited[name], default=_default(label, kind, value))
    return fields


def all_fields(
    cls: type, built_in: Mapping[str, Field], reserved: Collection[str], settings: Collection[str]
) -> dict[str, Field]:
    """With those of its bases and mixins, in Python's own order of precedence."""
    fields = dict(built_in)
    for base in reversed(cls.__mro__):
        own = vars(base).get("_tw_declared")
        if own is None and (base is cls or not base.__module__.startswith(OUR_BASES)):
            own = declared_fields(base, fields, reserved, settings)
            if base is cls:
                cls._tw_declared = own  # type: ignore[attr-defined]
        fields |= own or {}
    return fields


def _is_class_var(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return bool(re.match(r"(\w+\.)?ClassVar\b", annotation))
    return ClassVar in (annotation, typing.get_origin(annotation))


def _field(label: str, hint: Any, value: Any) -> Field:
    options = value if isinstance(value, Options) else Options(default=value)
    if typing.get_origin(hint) is typing.Annotated and not isinstance(value, Options):
        for extra in hint.__metadata__:
            if isinstance(extra, Options):
                options = extra if value is NO_DEFAULT else replace(extra, default=value)
    if options.audience not in typing.get_args(Audience):
        raise DeclarationError(
            f"{label}: audience must be 'all', 'owner' or 'server', not {options.audience!r}"
        )
    rate = None if options.rate is None else positive(f"{label}: rate", options.rate)
    kind = kind_of(label, hint, options, in_lane=True)
    default = _default(label, kind, kind.zero if options.default is NO_DEFAULT else options.default)
    name = label.rpartition(".")[2]
    return Field(name, kind, default, options.audience, rate, options.form == "press")


def positive(label: str, value: Any, error: type[Exception] = DeclarationError) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise error(f"{label} must be a positive number, not {value!r}")
    return float(value)


def _default(label: str, kind: Kind, value: Any) -> Any:
    try:
        return kind.check(value)
    except (TypeError, ValueError) as error:
        raise DeclarationError(f"{label} has a bad default: {error}") from None
