"""From a type annotation and its options to a `FieldKind`, or to an error that says why not."""

import builtins
import enum
import math
import sys
import types
import typing
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Annotated, Any, Union

from tickwire.game.schema import kinds
from tickwire.game.schema.containers import DictOf, ListOf
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.options import FieldOptions
from tickwire.game.schema.references import PLAYER, PlayerReferent, Reference, Referent

DEFAULT_STEP = 0.001
STEPS_IN_A_TURN = 4096
ROTATION_STEP = 1 / 4096
MAX_FLAGS = 62
MAX_DEPTH = 16

_PLAIN = {bool: kinds.Bool, str: kinds.Text, bytes: kinds.Bytes}
_FORMS: dict[str, type] = {"angle": float, "press": bool}
_SUPPORTED = "float, int, bool, str, bytes, an Enum, list[T], dict[K, V] or SomeEntity | None"


def resolve(label: str, annotation: Any, module: str, scope: Mapping[str, Any]) -> Any:
    """Evaluate an annotation from the user's source.

    A name that is not defined yet is taken for an entity class further down the file. The game's
    declaration checks that it was.
    """
    known = dict(ChainMap(dict(scope), vars(sys.modules.get(module, builtins)), vars(builtins)))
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


def kind_of(label: str, hint: Any, options: FieldOptions, *, in_lane: bool) -> FieldKind:
    """`in_lane` is true for a field itself, and false inside a collection or for an argument."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        inner = next((extra for extra in arguments if isinstance(extra, FieldOptions)), options)
        return kind_of(label, arguments[0], inner, in_lane=in_lane)
    if options.max_length is not None:
        kind = kind_of(label, hint, replace(options, max_length=None), in_lane=in_lane)
        return _limited(kind, options.max_length)
    if origin in (list, dict) and _depth(hint) > MAX_DEPTH:
        raise DeclarationError(f"{label}: lists and dicts nest at most {MAX_DEPTH} deep")
    if options.form == "rotation" or hint is kinds.Quaternion:
        if tuple not in (hint, origin) and hint is not kinds.Quaternion:
            raise DeclarationError(f"{label}: a tw.rotation() must be a tw.Quaternion")
        return kinds.Rotation(label, _positive(label, "step", options.step, ROTATION_STEP))
    if options.form != "field" and hint is not (wanted := _FORMS[options.form]):
        raise DeclarationError(f"{label}: a tw.{options.form}() must be a {wanted.__name__}")
    if hint is float:
        return _float(label, options, in_lane)
    if hint is int:
        return _int(label, options)
    if origin is list and len(arguments) == 1:
        return ListOf(label, kind_of(label, arguments[0], options, in_lane=False))
    if origin is dict and len(arguments) == 2:
        key = kind_of(label, arguments[0], FieldOptions(), in_lane=False)
        if isinstance(key, ListOf | DictOf):
            raise DeclarationError(f"{label}: a list or dict cannot be a key")
        return DictOf(label, key, kind_of(label, arguments[1], options, in_lane=False))
    kind = _optionless(label, hint)
    if (options.step, options.min, options.max) != (None, None, None):
        raise DeclarationError(f"{label}: step, min and max apply only to numbers")
    if in_lane and isinstance(kind, Reference) and not kind.optional:
        raise DeclarationError(
            f"{label}: write '{kind.target} | None', because what it refers to can go away. "
            f"If {kind.target} is not an entity, define it above this class"
        )
    return kind


def _limited(kind: FieldKind, max_length: Any) -> FieldKind:
    if not isinstance(kind, kinds.SizedKind):
        raise DeclarationError(f"{kind.label}: max_length is for a str, bytes, list or dict")
    if not (isinstance(max_length, int) and max_length >= 0):
        raise DeclarationError(f"{kind.label}: max_length must be 0 or more, not {max_length!r}")
    kind.max_length = max_length
    kind.description += f" up to {max_length}"
    return kind


def _depth(hint: Any) -> int:
    inner = max(map(_depth, typing.get_args(hint)), default=0)
    return inner + (typing.get_origin(hint) in (list, dict))


def _optionless(label: str, hint: Any) -> FieldKind:
    others = [option for option in typing.get_args(hint) if option is not type(None)]
    optional = typing.get_origin(hint) in (Union, types.UnionType) and len(others) == 1
    cls = others[0] if optional else hint
    if isinstance(cls, type) and issubclass(cls, Referent):
        target = PLAYER if issubclass(cls, PlayerReferent) else cls.__name__
        return Reference(label, target, optional=optional)
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        if not len(hint) or (issubclass(hint, enum.Flag) and len(hint) > MAX_FLAGS):
            raise DeclarationError(f"{label}: {hint.__name__} has no members, or too many flags")
        return kinds.EnumKind(label, hint)
    if isinstance(hint, type) and hint in _PLAIN:
        return _PLAIN[hint](label, hint.__name__)
    shown = hint.__name__ if isinstance(hint, type) else hint
    raise DeclarationError(
        f"{label}: {shown} cannot be sent. {_instead(hint, optional)}Use {_SUPPORTED}. "
        "An attribute with no annotation, or whose name starts with _, stays local"
    )


def _instead(hint: Any, optional: bool) -> str:
    """Advice on what to declare in place of a type that cannot be sent."""
    if optional:
        return "Only an entity or a player can be None: let a value such as -1 stand for it. "
    if (typing.get_origin(hint) or hint) in (tuple, set, frozenset):
        return "Make it a list, or a field for each part. "
    return "Make it an entity, or a field for each part. " if is_dataclass(hint) else ""


def _float(label: str, options: FieldOptions, in_lane: bool) -> FieldKind:
    turn = _positive(label, "turn", options.turn, 0.0) if options.form == "angle" else 0.0
    step = _positive(label, "step", options.step, turn / STEPS_IN_A_TURN or DEFAULT_STEP)
    if turn and not 2 <= turn / step <= 1 << 32:
        raise DeclarationError(f"{label}: a turn must be from 2 to 2**32 steps")
    low, high = _range(label, options, -math.inf, math.inf)
    if any(kinds.MAX_STEPS * step < abs(end) < math.inf for end in (low, high)):
        raise DeclarationError(f"{label}: the range reaches past 2**52 steps; use a larger step")
    stepped = in_lane or options.step is not None
    return kinds.Float(label, step, float(low), float(high), turn, stepped=stepped)


def _int(label: str, options: FieldOptions) -> FieldKind:
    if options.step not in (None, 1):
        raise DeclarationError(f"{label}: an int is sent exactly and takes no step")
    low, high = _range(label, options, kinds.INT_LEAST, kinds.INT_MOST)
    if not kinds.INT_LEAST <= low <= high <= kinds.INT_MOST:
        raise DeclarationError(f"{label}: an int has 64 bits, and the range needs more")
    return kinds.Int(label, math.ceil(low), math.floor(high))


def _range(label: str, options: FieldOptions, lowest: float, highest: float) -> tuple[float, float]:
    low = lowest if options.min is None else options.min
    high = highest if options.max is None else options.max
    if not (isinstance(low, int | float) and isinstance(high, int | float) and low <= high):
        raise DeclarationError(f"{label}: min ({low!r}) must be a number up to max ({high!r})")
    return low, high


def _positive(label: str, name: str, value: Any, default: float) -> float:
    if value is None:
        return default
    if not (isinstance(value, int | float) and 1e-100 < value < 1e100):
        raise DeclarationError(f"{label}: {name} must be a positive number, not {value!r}")
    return float(value)
