"""The values of fields as JSON, for saved games and for zones. docs/saving.md has the forms.

This module writes JSON, and reads it only in the very form that it writes. Anything that comes from
outside is first put into that form by `json_upgrade`, which raises one of `UNSOUND` if it cannot.

A value is written from its encoding. So no entity has to be looked up, none of the game's code
runs, and another thread can do it.
"""

import base64
import functools
import json
from collections.abc import Iterable, Sequence
from enum import Enum, Flag
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.grid_json import grid_json
from tickwire.game.schema.bytearray_kind import ByteArray
from tickwire.game.schema.choice_kinds import EnumKind, LiteralKind
from tickwire.game.schema.composite import CompositeKind
from tickwire.game.schema.containers import CollectionKind
from tickwire.game.schema.edits import LOOSE_LINKS
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.kinds import ABSENT_KEY, Access, FieldKind, IdResolver
from tickwire.game.schema.number_kinds import Quaternion, Rotation
from tickwire.game.schema.records import RecordKind, StructureKind
from tickwire.game.schema.references import EMPTY_RESOLVER, GONE, Reference
from tickwire.game.schema.sequence_kinds import MAXLEN_TAGS, DequeOf
from tickwire.game.schema.table_kinds import DictOf
from tickwire.game.schema.text_kinds import Bytes, Text
from tickwire.game.schema.unions import Nothing, UnionOf

TYPE, VALUE, WAS = RESERVED_KEYS = "$type", "$value", "$was"
"""The keys of an object that are not members of a structure."""
_VECTOR_MEMBERS = [[*"xy"], [*"xyz"], [*"xyzw"], [*"rgba"]]
_ENCODER = json.JSONEncoder(ensure_ascii=False)
UNSOUND = (
    Malformed,
    TypeError,
    ValueError,
    LookupError,
    AttributeError,
    OverflowError,
    RecursionError,
)


def whole(value: Any, least: int = 0, most: int = MAX_ID) -> int:
    if type(value) is not int or not least <= value <= most:
        raise Malformed(f"{value!r:.40} is not a number from {least} to {most}")
    return value


def listed(data: Any) -> list[Any]:
    if type(data) is not list:
        raise Malformed(f"{data!r:.40} is not a list")
    return data


def mapping(data: Any, what: str) -> dict[str, Any]:
    if type(data) is not dict:
        raise Malformed(f"{what} must be a JSON object, not {data!r:.40}")
    return data


def json_bytes(data: Any) -> bytes:
    """One line of UTF-8."""
    return _ENCODER.encode(data).encode(errors="backslashreplace")


# Putting the JSON of a collection, a structure or a union together, and taking it apart


def collection_json(kind: CollectionKind, items: Any, maxlen: int | None) -> Any:
    return {"maxlen": maxlen, "items": items} if isinstance(kind, DequeOf) else items


def items_in(kind: CollectionKind, data: Any) -> tuple[list[Any], int | None]:
    """The items, and a deque's `maxlen`."""
    return (data["items"], data["maxlen"]) if isinstance(kind, DequeOf) else (data, None)


def is_array(kind: RecordKind) -> bool:
    """Whether its JSON is an array, as for a plain tuple, a vector or a colour."""
    return kind.cls is tuple or (type(kind) is StructureKind and [*kind.members] in _VECTOR_MEMBERS)


def record_json(kind: RecordKind, parts: list[Any]) -> Any:
    if is_array(kind):
        return parts
    pairs = zip(kind.members, parts, strict=True)
    data = {name: part for name, part in pairs if part is not ABSENT_KEY}
    return data | {WAS: kind.renamed} if kind.renamed else data


def members_in(kind: RecordKind, data: Any) -> Iterable[tuple[FieldKind, Any]]:
    parts = data if type(data) is list else [data.get(name, ABSENT_KEY) for name in kind.members]
    return zip(kind.inner, parts, strict=True)


def undeclared_in(kind: RecordKind, data: Any) -> dict[str, Any]:
    """The members that the JSON has, and the class does not."""
    pairs = data.items() if type(data) is dict else ()
    return {n: part for n, part in pairs if n not in kind.members and n not in RESERVED_KEYS}


def type_name(kind: FieldKind) -> str:
    """A name for a type that does not depend on its members, its range or its place in a union."""
    match kind:
        case Reference():
            return kind.target
        case EnumKind():
            return type(kind.zero).__name__
        case LiteralKind():
            return "Literal"
        case UnionOf():
            return " | ".join(sorted(map(type_name, kind.inner)))
        case DictOf():
            return f"dict[{type_name(kind.key)}, {type_name(kind.value)}]"
        case CollectionKind() if not isinstance(kind, ByteArray):
            return f"{kind.cls.__name__}[{type_name(kind.item)}]"
        case RecordKind() if kind.cls is tuple:
            return f"tuple[{', '.join(map(type_name, kind.inner))}]"
        case RecordKind() | ByteArray():
            return str(kind.cls.__name__)
        case Nothing():
            return kind.description
    return type(kind.zero).__name__


@functools.lru_cache(maxsize=1024)
def option_names(kind: UnionOf) -> dict[FieldKind, str]:
    """The name of each option other than None. Namesakes are told apart by what is in them."""
    names = {each: type_name(each) for each in kind.inner if not isinstance(each, Nothing)}
    all_names = list(names.values())
    return {k: name if all_names.count(name) == 1 else k.description for k, name in names.items()}


def option_json(kind: UnionOf, option: FieldKind, data: Any) -> Any:
    """`T | None` is written as `T` is. Any other union says which option it has."""
    names = option_names(kind)
    if len(names) == 1 or option not in names:
        return data
    is_object = isinstance(option, RecordKind) and not is_array(option)
    return {TYPE: names[option]} | (data if is_object else {VALUE: data})


def option_in(kind: UnionOf, data: Any) -> tuple[FieldKind, Any]:
    for option in kind.inner:
        if isinstance(option, Nothing) and data is option.zero:
            return option, data
    if len(names := option_names(kind)) == 1:
        return kind.inner[-1], data
    option = next(each for each, name in names.items() if name == data[TYPE])
    return option, data[VALUE] if VALUE in data else {n: v for n, v in data.items() if n != TYPE}


# Writing


def to_json(kind: FieldKind, value: Any) -> Any:
    if isinstance(kind, CompositeKind):
        writer = Writer()
        writer.exact = True
        kind.write(writer, value)
        return blob_json(kind, writer.finish())
    if isinstance(kind, GridKind):
        return grid_json(kind, value.rope(), plain_json)
    return kind.to_cell(value) if isinstance(kind, Reference) else plain_json(value)


def plain_json(value: Any) -> Any:
    """The JSON of a value that has no others inside it, and is not a reference."""
    if isinstance(value, Enum):
        return [member.name for member in value] if isinstance(value, Flag) else value.name
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    return list(value) if isinstance(value, Quaternion) else value


def blob_json(kind: FieldKind, blob: Any) -> Any:
    """The JSON of an exact blob."""
    return blobs_json(kind, [blob])[0]


def blobs_json(kind: FieldKind, blobs: Sequence[Any]) -> list[Any]:
    reader = Reader(b"".join(map(bytes, blobs)))
    reader.exact = True
    return [_read(kind, reader) for _ in blobs]


def _read(kind: FieldKind, reader: Reader) -> Any:
    if isinstance(kind, Reference):
        return reader.below(MAX_ID + 1)
    if not isinstance(kind, CompositeKind) or isinstance(kind, ByteArray):
        return plain_json(kind.read(reader, EMPTY_RESOLVER, Access.REFUSE))
    if isinstance(kind, UnionOf):
        option = kind.inner[reader.below(len(kind.inner))]
        return option_json(kind, option, _read(option, reader))
    if isinstance(kind, RecordKind):
        if not kind.inner:
            reader.byte()
        return record_json(kind, [_read(member, reader) for member in kind.inner])
    assert isinstance(kind, CollectionKind)
    maxlen = read_maxlen(kind, reader)
    items = [_read(kind.item, reader) for _ in range(reader.below(reader.left() + 1))]
    return collection_json(kind, items, maxlen)


def read_maxlen(kind: CollectionKind, reader: Reader) -> int | None:
    tag = reader.below(MAXLEN_TAGS) if isinstance(kind, DequeOf) else 0
    return tag - 1 if tag else None


# Reading


def from_json(kind: FieldKind, data: Any, names: IdResolver) -> Any:
    """A reference to something that is not here is None. Where it cannot be, the item that has it
    is left out of its collection.
    """
    match kind:
        case Reference():
            found = kind.from_cell(data, names)
            return GONE if found is None and not kind.optional else found
        case UnionOf():
            return kind.unless_gone(from_json(*option_in(kind, data), names))
        case RecordKind():
            values = [from_json(*member, names) for member in members_in(kind, data)]
            is_gone = any(each is GONE for each in values)
            return GONE if is_gone else kind.make(values, LOOSE_LINKS[Access.WRITE])
        case CollectionKind() if not isinstance(kind, ByteArray):
            items, maxlen = items_in(kind, data)
            found = (from_json(kind.item, item, names) for item in items)
            values = [each for each in found if each is not GONE]
            if isinstance(kind, DequeOf):
                return kind.make(values, Access.WRITE, maxlen)
            return kind.make(values, Access.WRITE)
    return plain_value(kind, data)


def plain_value(kind: FieldKind, data: Any) -> Any:
    """The opposite of `plain_json`. It takes any JSON, and its result has yet to be checked."""
    match kind:
        case EnumKind() if kind.flags:
            return functools.reduce(
                Flag.__or__, (_member(kind, n) for n in listed(data)), kind.zero
            )
        case EnumKind():
            return _member(kind, data)
        case LiteralKind():
            forms = ((plain_json(member), member) for member in kind.members)
            return next((m for form, m in forms if type(form) is type(data) and form == data), data)
        case Rotation():
            return Quaternion._make(listed(data))
        case ByteArray():
            return bytearray(base64.b64decode(data, validate=True))
        case Bytes() if not isinstance(kind, Text):
            return base64.b64decode(data, validate=True)
    return data


def _member(kind: EnumKind, name: Any) -> Any:
    cls = type(kind.zero)
    if not (isinstance(name, str) and name in cls.__members__):
        raise Malformed(f"{cls.__name__} has no member {name!r:.40}")
    return cls[name]
