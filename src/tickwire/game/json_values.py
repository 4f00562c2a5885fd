"""The values of fields as JSON, for saved games and for zones.

Whatever is read is checked, and raises one of `UNSOUND` if it is not sound.

A list or dict may name entities that a world does not have at present. Game code sees only the
items that it does have. The others are kept beside the value, and `merged` puts them back.
"""

import base64
import functools
import json
import operator
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.game.schema.containers import DictOf, ListOf
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.kinds import (
    Bool,
    Bytes,
    EnumKind,
    FieldKind,
    IdResolver,
    Int,
    Rotation,
    Text,
)
from tickwire.game.schema.references import GONE, PLAYER, Reference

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


def json_bytes(data: Any) -> bytes:
    """One line of UTF-8."""
    return _ENCODER.encode(data).encode(errors="backslashreplace")


def json_pieces(data: Any) -> Iterator[bytes]:
    """As `json_bytes`, but in small pieces, between which other threads can run."""
    return (piece.encode(errors="backslashreplace") for piece in _ENCODER.iterencode(data))


def to_json(kind: FieldKind, value: Any) -> Any:
    match kind:
        case Reference():
            return kind.to_cell(value)
        case ListOf():
            return [to_json(kind.item, item) for item in value]
        case DictOf():
            return [[to_json(kind.key, k), to_json(kind.value, v)] for k, v in value.items()]
        case EnumKind():
            return [member.name for member in value] if kind.flags else value.name
        case Rotation():
            return list(value)
        case Bytes() if not isinstance(kind, Text):
            return base64.b64encode(value).decode()
    return value


def from_json(kind: FieldKind, data: Any, names: IdResolver) -> Any:
    """A reference to something that is not here is None, or is left out of its list or dict."""
    match kind:
        case Reference():
            found = kind.from_cell(whole(data), names)
            return GONE if found is None and not kind.optional else found
        case ListOf():
            items = (from_json(kind.item, item, names) for item in listed(data))
            return [item for item in items if item is not GONE]
        case DictOf():
            pairs = (
                (from_json(kind.key, key, names), from_json(kind.value, value, names))
                for key, value in map(listed, listed(data))
            )
            return {key: value for key, value in pairs if key is not GONE and value is not GONE}
        case EnumKind():
            if not kind.flags:
                return _member(kind, data)
            members = (_member(kind, name) for name in listed(data))
            return functools.reduce(operator.or_, members, kind.zero)
        case Rotation():
            return listed(data)
        case Bytes() if not isinstance(kind, Text):
            return base64.b64decode(data, validate=True)
        case Bool() if data not in (False, True):
            raise kind.wrong_type(data, "true or false")
        case Int() if type(data) is float and data.is_integer():
            return int(data)
    return data


def _member(kind: EnumKind, name: Any) -> Any:
    cls = type(kind.zero)
    if not (isinstance(name, str) and name in cls.__members__):
        raise Malformed(f"{cls.__name__} has no member {name!r:.40}")
    return cls[name]


def listed(data: Any) -> list[Any]:
    if type(data) is not list:
        raise Malformed(f"{data!r:.40} is not a list")
    return data


class AbsentReferences(NamedTuple):
    """The JSON of a list or dict with its absent entities, and the ids of those."""

    value: Any
    ids: set[int]


def holds_entities(kind: FieldKind) -> bool:
    return isinstance(kind, ListOf | DictOf) and bool(kind.names - {PLAYER})


def named(kind: FieldKind, value: Any) -> Iterator[int]:
    """The ids of the entities that a JSON value names."""
    match kind:
        case Reference() if value and kind.target != PLAYER:
            yield value
        case ListOf() if kind.names:
            for item in value:
                yield from named(kind.item, item)
        case DictOf() if kind.names:
            for key, item in value:
                yield from named(kind.key, key)
                yield from named(kind.value, item)


def merged(kind: FieldKind, before: Any, now: Any, hidden: Container[int]) -> Any:
    """Put the hidden parts of `before` into `now`, made by code that could not see them."""

    def is_hidden(kind: FieldKind, item: Any) -> bool:
        return isinstance(kind, Reference) and kind.target != PLAYER and item in hidden

    match kind:
        case Reference() if not now and is_hidden(kind, before):
            return before
        case ListOf(item=Reference(optional=False)):
            items, shown = list(now), set(now)
            for at, item in enumerate(before):
                if is_hidden(kind.item, item) and item not in shown:
                    items.insert(at, item)
            return items[: kind.max_length]
        case ListOf():
            pairs = zip(before, now, strict=False)
            return [merged(kind.item, *pair, hidden) for pair in pairs] + now[len(before) :]
        case DictOf():
            entries, needs_value = dict(now), not getattr(kind.value, "optional", True)
            for key, item in before:
                if key in entries:
                    entries[key] = merged(kind.value, item, entries[key], hidden)
                elif is_hidden(kind.key, key) or (needs_value and is_hidden(kind.value, item)):
                    entries[key] = item
            return [list(entry) for entry in entries.items()][: kind.max_length]
    return now
