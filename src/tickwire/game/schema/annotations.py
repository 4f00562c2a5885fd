"""From a type annotation and its options to a `FieldKind`, or to an error that says why not."""

import dataclasses
import enum
import types
import typing
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Final, Literal, NamedTuple, NotRequired, Required, Union

from tickwire.game.schema import records
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.choice_kinds import Bool, EnumKind, LiteralKind
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.grid import Grid
from tickwire.game.schema.grid_kind import grid_kind
from tickwire.game.schema.hints import is_typed_dict, member_hints
from tickwire.game.schema.kinds import ABSENT_KEY, FieldKind, SizedKind
from tickwire.game.schema.number_kinds import Number, Quaternion, Rotation
from tickwire.game.schema.number_options import float_kind, int_kind, positive_option
from tickwire.game.schema.options import UNSET, Audience, FieldOptions
from tickwire.game.schema.references import PLAYER, PlayerReferent, Reference, Referent
from tickwire.game.schema.sequence_kinds import DequeOf, ListOf, TupleOf
from tickwire.game.schema.structure_types import structure_type
from tickwire.game.schema.table_kinds import DictOf, SetOf
from tickwire.game.schema.text_kinds import Bytes, Text
from tickwire.game.schema.unions import Nothing, UnionOf

ROTATION_STEP = 1 / 4096
MAX_FLAGS = 62
MAX_DEPTH = 16

_PLAIN = {bool: Bool, str: Text, bytes: Bytes}
_FORMS: dict[str, type] = {"angle": float, "press": bool}
_NUMBER_OPTIONS = ("step", "min", "max", "wrap", "glide")
_SMALL_INTS = (-(1 << 15), (1 << 15) - 1)
"""The range of a grid's ints, unless the field gives one."""


class _Place(NamedTuple):
    """Where in a declaration a type is."""

    label: str
    in_lane: bool
    """Whether its numbers have lanes of their own, and are not inside a blob."""
    is_argument: bool
    depth: int = 0
    in_record: bool = False
    """If so, an option that cannot apply to this type is for the other members."""
    is_member: bool = False
    """Whether it is inside a member that a class declares."""
    audience: Audience = "all"
    """Who is sent the field that it is part of."""

    def inside(self, **changes: Any) -> "_Place":
        if self.depth == MAX_DEPTH:
            raise DeclarationError(
                f"{self.label[:200]}: collections and structures nest at most {MAX_DEPTH} deep, "
                "so none can contain its own type. Make it an entity, which can refer to others"
            )
        return self._replace(depth=self.depth + 1, **changes)


def kind_of(label: str, hint: Any, options: FieldOptions, *, in_lane: bool) -> FieldKind:
    """`in_lane` is true for a field, and false for an argument or a result."""
    kind = _kind(_Place(label, in_lane, not in_lane, audience=options.audience), hint, options)
    given = [name for name in _NUMBER_OPTIONS if getattr(options, name) is not None]
    if given and isinstance(kind, CompositeKind) and not _has_numbers(kind):
        raise DeclarationError(f"{label}: {given[0]} applies only to numbers")
    if options.glide and in_lane and not any(each.lanes[0].glides for _, each in kind.leaves("")):
        raise DeclarationError(f"{label}: numbers in a collection or a union cannot glide")
    return kind


def _has_numbers(kind: FieldKind) -> bool:
    return isinstance(kind, Number) or any(map(_has_numbers, getattr(kind, "inner", ())))


def _kind(place: _Place, hint: Any, options: FieldOptions) -> FieldKind:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if options.form == "delta" or options.hold:
        what = "hold=True" if options.hold else "tw.delta()"
        raise DeclarationError(f"{place.label}: {what} belongs on a whole field of a tw.Input")
    if origin is Annotated:
        extras = [extra for extra in arguments if isinstance(extra, FieldOptions)]
        for extra in extras:
            _check_audience(place, extra.audience)
        own = extras[0] if extras else None
        if own is not None and place.in_record and own.form == "field":
            own = own.over(options)
        return _kind(place, arguments[0], own or options)
    if origin in (Required, NotRequired, Final):
        return _kind(place, arguments[0], options)
    if isinstance(hint, typing.NewType):
        return _kind(place, hint.__supertype__, options)
    if type(hint).__name__ == "TypeAliasType":
        return _kind(place, hint.__value__, options)
    if origin in (Union, types.UnionType):
        return _union(place, arguments, options)
    if options.max_length is not None:
        return _limited(_kind(place, hint, replace(options, max_length=None)), options.max_length)
    kind = _composite(place, hint, options) or _single(place, hint, options)
    kind.is_argument = place.is_argument
    return kind


def _check_audience(place: _Place, audience: Audience) -> None:
    """A field is sent whole, so a part that asks to be hidden from its audience would leak."""
    if audience not in ("all", place.audience) and place.audience != "server":
        raise DeclarationError(
            f"{place.label}: audience={audience!r} can hide only a whole field, and not a member, "
            "an item or an option of a union. Give it to the field, or keep the secret in a field "
            "of its own"
        )


def _limited(kind: FieldKind, max_length: Any) -> FieldKind:
    if not isinstance(kind, SizedKind):
        raise DeclarationError(f"{kind.label}: max_length is for a str, bytes or a collection")
    if not (isinstance(max_length, int) and max_length >= 0):
        raise DeclarationError(f"{kind.label}: max_length must be 0 or more, not {max_length!r}")
    kind.max_length = max_length
    kind.description += f" up to {max_length}"
    return kind


def _composite(place: _Place, hint: Any, options: FieldOptions) -> FieldKind | None:
    origin, arguments, label = typing.get_origin(hint), typing.get_args(hint), place.label
    if Grid in (origin, hint) or options.form == "grid":
        return _grid(place, hint, options)
    if options.form != "field" or hint is Quaternion:
        return None
    if hint is bytearray:
        return ByteArray(label)
    if origin is tuple and arguments[1:] != (...,):
        return _record(place, tuple, {str(at): each for at, each in enumerate(arguments)}, options)
    if origin is None:
        is_class = isinstance(hint, type) and not issubclass(hint, Referent | enum.Enum)
        hints = member_hints(label, hint) if is_class else None
        return None if hints is None else _record(place, hint, hints, options)
    inside = place.inside(in_lane=False)
    if origin in (list, deque, tuple) and len(arguments) == 1 + (origin is tuple):
        sequences = {list: ListOf, deque: DequeOf, tuple: TupleOf}
        return sequences[origin](label, _kind(inside, arguments[0], options))
    if origin in (set, frozenset) and len(arguments) == 1:
        return SetOf(label, _key(inside, arguments[0], options), origin)
    if origin is dict and len(arguments) == 2:
        key = _key(inside, arguments[0], FieldOptions())
        return DictOf(label, key, _kind(inside, arguments[1], options))
    return None


def _key(place: _Place, hint: Any, options: FieldOptions) -> FieldKind:
    key = _kind(place, hint, options)
    if not key.is_hashable:
        raise DeclarationError(
            f"{place.label}: {key.description} can change, so it cannot be a key or be in a set. "
            "Use a tuple or a frozen dataclass"
        )
    return key


def _record(place: _Place, cls: Any, hints: Mapping[str, Any], options: FieldOptions) -> FieldKind:
    structure = structure_type(cls)
    coordinates = structure.coordinates if structure else list(hints)
    members = {}
    for name, hint in hints.items():
        inside = place.inside(label=f"{place.label}.{name}", in_record=True)
        inside = inside._replace(is_member=place.is_member or cls is not tuple)
        own = _options_of_member(place.label, options, coordinates, name)
        if structure and structure.int_range and hint is int and own.wrap is None:
            low, high = structure.int_range
            own = replace(own, min=low if own.min is None else own.min)
            own = replace(own, max=high if own.max is None else own.max)
        if _may_be_absent(cls, name, hint):
            members[name] = _union(inside, [hint, ABSENT_KEY], own)
        else:
            members[name] = _kind(inside, hint, own)
    kind: records.RecordKind
    if structure:
        if any(member.is_mutable for member in members.values()):
            raise DeclarationError(f"{place.label}: a tw.structure's members cannot be mutable")
        kind = records.StructureKind(place.label, structure, members)
    elif dataclasses.is_dataclass(cls):
        kind = records.DataclassKind(place.label, cls, members)
    elif is_typed_dict(cls):
        kind = records.TypedDictKind(place.label, cls, members)
    else:
        kind = records.TupleKind(place.label, cls, members)
    for name, default in _stated_defaults(cls, hints).items():
        kind.defaults[name] = lambda default=default: default
    kind.is_flat, kind.renamed = place.in_lane, _renamed_members(place.label, hints)
    return kind


def _renamed_members(label: str, hints: Mapping[str, Any]) -> dict[str, str]:
    renamed = {}
    for name, hint in hints.items():
        for former in _former_names(f"{label}.{name}", hint):
            if former in hints or former in renamed:
                raise DeclarationError(
                    f"{label}.{name} was {former!r}, but another member has or had that name"
                )
            renamed[former] = name
    return renamed


def _former_names(label: str, hint: Any) -> list[str]:
    if isinstance(hint, FieldOptions):
        return list(hint.former_names(label))
    wraps = typing.get_origin(hint) in (Annotated, Required, NotRequired, Union, types.UnionType)
    return [name for each in typing.get_args(hint) if wraps for name in _former_names(label, each)]


def _may_be_absent(cls: Any, name: str, hint: Any) -> bool:
    """A typed dict's `__optional_keys__` misses a `Required` or `NotRequired` inside a string."""
    while (origin := typing.get_origin(hint)) is Annotated:
        hint = typing.get_args(hint)[0]
    if origin in (Required, NotRequired):
        return origin is NotRequired
    return name in getattr(cls, "__optional_keys__", ())


def _stated_defaults(cls: Any, hints: Mapping[str, Any]) -> dict[str, Any]:
    extras = {name: getattr(hint, "__metadata__", [None])[0] for name, hint in hints.items()}
    given = {name: each.default for name, each in extras.items() if isinstance(each, FieldOptions)}
    return {n: each for n, each in given.items() if each is not UNSET} | getattr(
        cls, "_field_defaults", {}
    )


def _options_of_member(
    label: str, options: FieldOptions, coordinates: list[str], name: str
) -> FieldOptions:
    """A record's options for numbers apply to its members. A tuple gives one for each."""
    own = {}
    for option in _NUMBER_OPTIONS:
        value = getattr(options, option)
        if isinstance(value, tuple) and len(value) != len(coordinates):
            raise DeclarationError(f"{label}: {option} needs one number, or {len(coordinates)}")
        if name in coordinates:
            own[option] = value[coordinates.index(name)] if isinstance(value, tuple) else value
        elif option in ("step", "glide") and not isinstance(value, tuple):
            own[option] = value
    is_position = options.is_position and name in coordinates
    return replace(FieldOptions.of(**own), is_position=is_position)


def _union(place: _Place, hints: Any, options: FieldOptions) -> FieldKind:
    nothing = [
        None if each is type(None) else each for each in hints if each in (type(None), ABSENT_KEY)
    ]
    others = [each for each in hints if each not in (type(None), ABSENT_KEY)]
    if len(others) == 1 and nothing == [None] and _is_referent(others[0]):
        return _single(place, others[0], options, optional=True)
    inside = place.inside(in_record=True)
    plain = replace(options, glide=False, is_position=False)
    unlimited = replace(plain, max_length=None)
    if options.max_length is not None and not any(map(_is_sized, others)):
        raise DeclarationError(f"{place.label}: max_length is for a str, bytes or a collection")

    def option(hint: Any, where: _Place) -> FieldKind:
        if _is_referent(hint):
            return _single(where, hint, plain, optional=where.in_lane and None in nothing)
        return _kind(where, hint, plain if _is_sized(hint) else unlimited)

    found = [option(hint, inside._replace(in_lane=False)) for hint in others]
    is_flat = place.in_lane and all(map(_has_fixed_size, found))
    if place.in_lane and not is_flat and not nothing and any(map(_can_vanish, found)):
        raise DeclarationError(
            f"{place.label}: add '| None', because what it refers to can go away"
        )
    found = [option(hint, inside) for hint in others] if is_flat else found
    kind = UnionOf(place.label, [*(Nothing(place.label, each) for each in nothing), *found])
    kind.is_flat = is_flat
    return kind


def _is_sized(hint: Any) -> bool:
    if isinstance(hint, typing.NewType):
        return _is_sized(hint.__supertype__)
    if type(hint).__name__ == "TypeAliasType":
        return _is_sized(hint.__value__)
    if typing.get_origin(hint) in (Annotated, Union, types.UnionType):
        return any(map(_is_sized, typing.get_args(hint)))
    sized = (str, bytes, bytearray, list, deque, set, frozenset, dict)
    return (typing.get_origin(hint) or hint) in sized or typing.get_args(hint)[1:] == (...,)


def _has_fixed_size(kind: FieldKind) -> bool:
    if isinstance(kind, records.RecordKind | UnionOf):
        return all(_has_fixed_size(k) and not _can_vanish(k) for k in kind.inner)
    return isinstance(kind, Nothing) or not kind.lanes[0].blob


def _can_vanish(kind: FieldKind) -> bool:
    """Whether a value of this kind has no meaning once something that it refers to has gone."""
    if isinstance(kind, Reference | UnionOf) and kind.optional:
        return False
    is_whole = isinstance(kind, records.RecordKind | UnionOf)
    return isinstance(kind, Reference) or (is_whole and any(map(_can_vanish, kind.inner)))  # type: ignore[attr-defined]


def _is_referent(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Referent)


def _grid(place: _Place, hint: Any, options: FieldOptions) -> FieldKind:
    label, sizes = place.label, options.sizes
    if typing.get_origin(hint) is not Grid or options.form != "grid":
        raise DeclarationError(f"{label}: declare a grid as 'tw.Grid[int] = tw.grid(256, 256)'")
    if place.depth or place.is_argument:
        raise DeclarationError(f"{label}: a grid must be a field of its own")
    if len(sizes) not in (2, 3) or not all(type(size) is int and size > 0 for size in sizes):
        raise DeclarationError(f"{label}: a grid has two or three positive sizes, not {sizes!r}")
    (cells,), low, high = typing.get_args(hint), options.min, options.max
    while isinstance(cells, typing.NewType):
        cells = cells.__supertype__
    if cells is int and low is None:
        low = 0 if isinstance(high, int | float) and high >= 0 else _SMALL_INTS[0]
    if cells is int and high is None:
        high = _SMALL_INTS[1]
    cell = None if options.cell is None else positive_option(label, "cell", options.cell, 0.0)
    try:
        return grid_kind(label, cells, low, high, sizes, options.fill, cell)
    except DeclarationError:
        raise
    except (TypeError, ValueError) as error:
        raise DeclarationError(f"{label} has a bad default: {error}") from None


def _single(place: _Place, hint: Any, options: FieldOptions, optional: bool = False) -> FieldKind:
    label = place.label
    if options.form == "rotation" or hint is Quaternion:
        if tuple not in (hint, typing.get_origin(hint)) and hint is not Quaternion:
            raise DeclarationError(f"{label}: a tw.rotation() must be a tw.Quaternion")
        step = None if place.in_record and options.form == "field" else options.step
        return Rotation(label, positive_option(label, "step", step, ROTATION_STEP))
    if options.form == "press" and place.in_record:
        raise DeclarationError(f"{label}: a tw.press() must be a field of its own")
    if options.form != "field" and hint is not (wanted := _FORMS[options.form]):
        raise DeclarationError(f"{label}: a tw.{options.form}() must be a {wanted.__name__}")
    if hint is float:
        return float_kind(label, options, place.in_lane)
    if hint is int:
        return int_kind(label, replace(options, step=None) if place.in_record else options)
    kind = _optionless(place, hint, optional)
    if not place.in_record and any(getattr(options, name) is not None for name in _NUMBER_OPTIONS):
        raise DeclarationError(
            f"{label}: step, min and max apply only to numbers, as do wrap and glide"
        )
    if place.in_lane and isinstance(kind, Reference) and not kind.optional:
        raise DeclarationError(
            f"{label}: write '{kind.target} | None', because what it refers to can go away. "
            f"If {kind.target} is not an entity, define it above this class"
        )
    return kind


def _optionless(place: _Place, hint: Any, optional: bool) -> FieldKind:
    label = place.label
    if _is_referent(hint):
        target = PLAYER if issubclass(hint, PlayerReferent) else hint.__name__
        return Reference(label, target, optional=optional)
    if typing.get_origin(hint) is Literal:
        return LiteralKind(label, typing.get_args(hint))
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        if not len(hint) or (issubclass(hint, enum.Flag) and len(hint) > MAX_FLAGS):
            raise DeclarationError(f"{label}: {hint.__name__} has no members, or too many flags")
        return EnumKind(label, hint)
    if isinstance(hint, type) and hint in _PLAIN:
        return _PLAIN[hint](label, hint.__name__)
    shown = hint.__name__ if isinstance(hint, type) else hint
    local = "An attribute with no annotation, or whose name starts with _, stays local"
    if place.is_member:
        local = "All of a structure's members are sent. Set a local attribute in its __post_init__"
    raise DeclarationError(f"{label}: {shown} cannot be sent. {_instead(hint)}. {local}")


def _instead(hint: Any) -> str:
    """Advice on what to declare in place of a type that cannot be sent."""
    if (origin := typing.get_origin(hint) or hint) in (list, tuple, set, frozenset, deque, dict):
        inside = {dict: "str, int", tuple: "int, int"}.get(origin, "int")
        return f"Say what it holds, as in {origin.__name__}[{inside}]"
    if isinstance(origin, type) and issubclass(origin, Mapping):
        return "Use a dict, as in dict[str, int], and its get or setdefault for a missing key"
    if getattr(origin, "__name__", "") == "ndarray":
        return "Use tw.Grid, whose cells can be read and written as a NumPy array"
    return (
        "Use a number, bool, str, bytes, Enum, Literal, collection, dataclass, vector or "
        "SomeEntity | None, or describe the class with tw.structure"
    )
