"""Converts what a page gives: controls, the arguments of RPCs, and a hello.

Only the form of a value is checked here. Its range and length are left for its kind to check, as
they are for a value from Python.
"""

import contextlib
import dataclasses
import enum
import reprlib
from typing import Any

import js
from pyodide.ffi import JsException, JsProxy, jsnull

from tickwire.browser.values import PLAYER_TYPE
from tickwire.client.client import Client
from tickwire.game.js_forms import TYPE_KEY, is_object, real_options
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.choice_kinds import EnumKind, LiteralKind
from tickwire.game.schema.kinds import ABSENT_KEY, FieldKind
from tickwire.game.schema.number_kinds import Number, Rotation
from tickwire.game.schema.records import DataclassKind, RecordKind, StructureKind, TupleKind
from tickwire.game.schema.references import Reference
from tickwire.game.schema.sequence_kinds import SequenceOf
from tickwire.game.schema.table_kinds import DictOf, SetOf
from tickwire.game.schema.text_kinds import Bytes, Text
from tickwire.game.schema.unions import UnionOf

_LONGEST_SHOWN = 80


class Gone(Exception):
    """An entity or a player that a call names is no longer in the view."""


def from_js(kind: FieldKind, value: Any, client: Client[Any] | None) -> Any:
    """Raises `TypeError` or `ValueError`, with the name of the part that is wrong."""
    value = None if value is jsnull else value
    match kind:
        case UnionOf():
            return _option(kind, value, client)
        case RecordKind():
            return _record(kind, value, client)
        case SequenceOf():
            return kind.cls([from_js(kind.item, each, client) for each in _array(kind, value)])
        case SetOf():
            items = value if _is_a("Set", value) else _array(kind, value, "a Set or an array")
            return kind.cls([_key(kind.item, each, client) for each in items])
        case DictOf():
            pairs = _pairs(kind, value)
            return {_key(kind.key, k, client): from_js(kind.value, v, client) for k, v in pairs}
        case ByteArray() | Bytes() if not isinstance(kind, Text):
            if not (isinstance(value, JsProxy) and hasattr(value, "to_bytes")):
                raise _wrong(kind, value, "a Uint8Array")
            return bytearray(value.to_bytes()) if isinstance(kind, ByteArray) else value.to_bytes()
        case EnumKind() if isinstance(value, str):
            return _member(kind, value)
        case EnumKind() if kind.flags and _is_array(value):
            return kind.member(sum({kind.to_cell(_member(kind, name)) for name in value}))
        case LiteralKind() if not kind.matches(value):
            return _literal(kind, value)
        case Rotation():
            return list(_array(kind, value, "four numbers (x, y, z, w)"))
        case Reference() if client and _is_a("Object", value) and _type_of(value):
            return _referent(kind, value, client)
    if isinstance(value, JsProxy):
        raise _wrong(
            kind, value, "a number" if isinstance(kind, Number) else f"a {kind.description}"
        )
    return value


def _is_a(tag: str, value: Any) -> bool:
    tag_of = js.Object.prototype.toString
    return isinstance(value, JsProxy) and tag_of.call(value) == f"[object {tag}]"


def _is_array(value: Any) -> bool:
    return isinstance(value, JsProxy) and (js.Array.isArray(value) or js.ArrayBuffer.isView(value))


def _type_of(value: Any) -> Any:
    return getattr(value, TYPE_KEY, None)


def _wrong(kind: FieldKind, value: Any, wanted: str) -> TypeError:
    shown = "null" if value is None else reprlib.repr(value)
    if _is_a("Object", value) and _type_of(value):
        shown = f"a {_type_of(value)}"
    elif _is_a("Object", value) or _is_a("Array", value):
        with contextlib.suppress(JsException):  # It may hold a cycle, or a bigint.
            shown = js.JSON.stringify(value)
    return TypeError(f"{kind.label} must be {wanted}, not {shown[:_LONGEST_SHOWN]}")


def _array(kind: FieldKind, value: Any, wanted: str = "an array") -> Any:
    if not _is_array(value):
        raise _wrong(kind, value, wanted)
    return value


def _part(kind: FieldKind, value: Any, client: Client[Any] | None) -> Any:
    """Convert a value that the game's own class is about to be given, so check its type now."""
    kind.clamp(found := from_js(kind, value, client))
    return found


def _key(kind: FieldKind, value: Any, client: Client[Any] | None) -> Any:
    return kind.check(from_js(kind, value, client))


def _pairs(kind: DictOf, value: Any) -> Any:
    if _is_a("Map", value):
        return value.entries()
    if not _is_a("Object", value):
        raise _wrong(kind, value, "a Map or an object")
    return [(_key_named(kind.key, name), item) for name, item in js.Object.entries(value)]


def _key_named(kind: FieldKind, name: str) -> Any:
    """An object's keys are strings, even those that were written as numbers."""
    for number in (int, float) if isinstance(kind, Number) else ():
        with contextlib.suppress(ValueError):
            return number(name)
    return name


def _member(kind: EnumKind, name: Any) -> Any:
    for member in kind.members:
        if member.name == name:
            return member
    raise ValueError(f"{kind.label} must be of {kind.description}, not {name!r}")


def _literal(kind: LiteralKind, value: Any) -> Any:
    given = value.to_bytes() if _is_a("Uint8Array", value) else value
    for member in kind.members:
        if isinstance(member, enum.Flag) and _is_array(value):
            if set(value) == {each.name for each in member}:
                return member
        elif isinstance(member, enum.Enum) and member.name == given:
            return member
    return given


def _referent(kind: Reference, value: Any, client: Client[Any]) -> Any:
    if not hasattr(value, "id"):
        raise _wrong(kind, value, f"a {kind.description}")
    if _type_of(value) == PLAYER_TYPE:
        found = next((each for each in client.game.players if each.id == value.id), None)
    else:
        found = client.view.get(int(value.id))
    if found is None and not kind.optional:
        raise Gone
    return found


def _option(kind: UnionOf, value: Any, client: Client[Any] | None) -> Any:
    options = real_options(kind)
    if value is None and kind.optional:
        return None
    if named := _is_a("Object", value) and _type_of(value):
        records: list[FieldKind] = [
            k for k in options if isinstance(k, RecordKind) and k.cls.__name__ == named
        ]
        options = records or [k for k in options if isinstance(k, Reference)] or options
    if len(options) == 1:
        return from_js(options[0], value, client)
    fitting: dict[FieldKind, Any] = {}
    for option in options:
        with contextlib.suppress(TypeError, ValueError):
            fitting[option] = _part(option, value, client)
    if not fitting:
        raise _wrong(kind, value, kind.description)
    if _is_a("Object", value) and len(objects := list(filter(is_object, fitting))) > 1:
        names = " or ".join(repr(k.cls.__name__) for k in objects if isinstance(k, RecordKind))
        raise TypeError(f"{kind.label} needs a {TYPE_KEY}, to say which it is: {names}")
    # A string is an enum's member if it can be, and a number is of its own type if it can be.
    best = max(fitting, key=lambda k: (isinstance(k, EnumKind), k.matches(fitting[k])))
    return fitting[best]


def _record(kind: RecordKind, value: Any, client: Client[Any] | None) -> Any:
    given = _members(kind, value)
    for name in sorted(given.keys() - kind.members.keys()):
        raise TypeError(f"{kind.label} has no {name!r}. It has {', '.join(kind.members)}")
    for name, member in kind.members.items():
        if name not in given and name not in kind.defaults and not member.matches(ABSENT_KEY):
            raise TypeError(f"{kind.label} needs {name!r}")
    parts = {name: _part(kind.members[name], each, client) for name, each in given.items()}
    parts |= {name: default() for name, default in kind.defaults.items() if name not in parts}
    try:
        if isinstance(kind, DataclassKind):
            return _constructed(kind.cls, parts)
        return kind.build([parts.get(name, ABSENT_KEY) for name in kind.members])
    except Exception as error:
        raise ValueError(f"{kind.label} is not a valid {kind.cls.__name__}: {error}") from None


def _members(kind: RecordKind, value: Any) -> dict[str, Any]:
    """A vector or a named tuple may also be given as an array."""
    count, name = len(kind.members), kind.cls.__name__
    if isinstance(kind, TupleKind | StructureKind) and _is_array(value) and len(value) == count:
        return dict(zip(kind.members, value, strict=True))
    if not is_object(kind):
        raise _wrong(kind, value, f"an array of {count} values")
    if not _is_a("Object", value) or _type_of(value) not in (None, name):
        raise _wrong(kind, value, f"a {name}, which is an object with {', '.join(kind.members)}")
    entries = js.Object.entries(value)
    return {key: each for key, each in entries if key != TYPE_KEY and each is not None}


def _constructed(cls: Any, parts: dict[str, Any]) -> Any:
    """The constructor runs `__post_init__`, so what the server would refuse fails here first."""
    later = [field.name for field in dataclasses.fields(cls) if not field.init]
    made = cls(**{name: value for name, value in parts.items() if name not in later})
    for name in later:
        if name in parts:
            object.__setattr__(made, name, parts[name])
    return made
