"""Evaluates the annotations in a game's source."""

import builtins
import contextlib
import dataclasses
import inspect
import sys
import types
import typing
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.options import FieldOptions
from tickwire.game.schema.references import Referent
from tickwire.game.schema.structure_types import structure_type


def declaring_scope() -> Mapping[str, Any]:
    """The local names around the class statement that is being run, for its string annotations."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "__init_subclass__" and frame.f_back:
        frame = frame.f_back
    while frame.f_code.co_name in ("__init_subclass__", "__new__") and frame.f_back:
        frame = frame.f_back
    return frame.f_locals


def resolve(label: str, annotation: Any, module: str, scope: Mapping[str, Any]) -> Any:
    """Evaluate an annotation from the user's source.

    A name that is not defined yet is taken for an entity class further down the file. The game's
    declaration checks that it was.
    """
    known = dict(ChainMap(dict(scope), vars(sys.modules.get(module, builtins)), vars(builtins)))
    if isinstance(annotation, str):  # Only a class's own annotation may be `Final`.
        with contextlib.suppress(SyntaxError):
            annotation = typing.ForwardRef(annotation, is_argument=False, is_class=True)
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    while True:
        try:
            return typing.get_type_hints(holder, {}, known, include_extras=True)["it"]
        except NameError as error:
            if not error.name or error.name in known:
                raise DeclarationError(f"{label}: {error}") from None
            known[error.name] = type(error.name, (Referent,), {})
        except (TypeError, AttributeError, SyntaxError) as error:
            raise DeclarationError(f"{label}: cannot read {annotation!r}: {error}") from None


def is_typed_dict(cls: type) -> bool:
    """Unlike `typing.is_typeddict`, this also knows those of `typing_extensions`."""
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def member_hints(label: str, cls: Any) -> dict[str, Any] | None:
    """The types of a record's members, by name. None if the class is no kind of record."""
    if structure := structure_type(cls):
        return structure.hints
    if dataclasses.is_dataclass(cls):
        names = [field.name for field in dataclasses.fields(cls)]
        for field in dataclasses.fields(cls):
            if isinstance(field.default, FieldOptions):
                raise DeclarationError(
                    f"{label}.{field.name}: in a dataclass, give the options as "
                    "Annotated[type, tw.field(...)]"
                )
    elif is_typed_dict(cls):
        names = list(inspect.get_annotations(cls))
    elif issubclass(cls, tuple) and hasattr(cls, "_fields"):
        names = list(cls._fields)
    else:
        return None
    return {name: _member_hint(f"{label}.{name}", cls, name) for name in names}


def _member_hint(label: str, cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in (annotations := inspect.get_annotations(base)):
            nested = {key: value for key, value in vars(base).items() if isinstance(value, type)}
            scope = {**declaring_scope(), **nested, base.__name__: base}
            return resolve(label, annotations[name], base.__module__, scope)
    raise DeclarationError(f"{label} has no type. Declare {cls.__name__} with typing.NamedTuple")
