"""Entities as JSON, for other zones and for the database.

A *record* has each field by name, and so outlasts changes to the game. Whatever is read is checked,
and raises one of `UNSOUND` if it is not sound.

A list or dict may name entities that a zone does not have. Game code sees only the items that are
in reach. The others are kept beside it, go wherever it goes, and come back when their entities do.
"""

import base64
import functools
import operator
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import store_of
from tickwire.game.handles import id_of, row_of
from tickwire.game.schema.containers import DictOf, ListOf
from tickwire.game.schema.fields import PLAYERS_FIELD, Field
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.kinds import Bytes, EnumKind, FieldKind, IdResolver, Rotation, Text
from tickwire.game.schema.references import GONE, PLAYER, Reference
from tickwire.game.table import Table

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
            items = (from_json(kind.item, item, names) for item in _list(data))
            return [item for item in items if item is not GONE]
        case DictOf():
            pairs = (
                (from_json(kind.key, k, names), from_json(kind.value, v, names)) for k, v in data
            )
            return {key: value for key, value in pairs if key is not GONE and value is not GONE}
        case EnumKind():
            members = type(kind.zero).__members__
            if not kind.flags:
                return members[data]
            return functools.reduce(operator.or_, map(members.__getitem__, _list(data)), kind.zero)
        case Bytes() if not isinstance(kind, Text):
            return base64.b64decode(data, validate=True)
    return data


def _list(data: Any) -> list[Any]:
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


def _is_link(field: Field) -> bool:
    """Such a field keeps its id while the entity that it names is out of reach."""
    return isinstance(field.kind, Reference) and field.kind.target != PLAYER


def read_field(table: Table, entity: Any, field: Field) -> Any:
    if _is_link(field):
        return int(table.by_name[field.name].cells[row_of(entity)])
    value = to_json(field.kind, getattr(entity, field.name))
    if hidden := store_of(entity).hidden.get(id_of(entity), {}).get(field.name):
        return merged(field.kind, hidden.value, value, hidden.ids)
    return value


def write_field(table: Table, entity: Any, field: Field, data: Any, names: IdResolver) -> None:
    if _is_link(field):
        table.by_name[field.name].cells[row_of(entity)] = whole(data)
        return
    setattr(entity, field.name, from_json(field.kind, data, names))
    if holds_entities(field.kind):
        absent = {id for id in named(field.kind, data) if names.entity(id) is None}
        store_of(entity).hide(id_of(entity), field.name, AbsentReferences(data, absent))


def _naming_entities(table: Table) -> list[Field]:
    return [field for field in table.shape.fields if field.kind.names - {PLAYER}]


def named_by(table: Table, entity: Any) -> set[int]:
    fields = _naming_entities(table)
    return {id for field in fields for id in named(field.kind, read_field(table, entity, field))}


def clear_references(table: Table, entity: Any, names: IdResolver) -> None:
    """Empty each field that can name other entities."""
    for field in _naming_entities(table):
        write_field(table, entity, field, 0 if _is_link(field) else [], names)


def fields_of(table: Table, entity: Any) -> dict[str, Any]:
    kept = (field for field in table.shape.fields if field.name != PLAYERS_FIELD)
    return {field.name: read_field(table, entity, field) for field in kept}


def fill(table: Table, entity: Any, fields: dict[str, Any], names: IdResolver) -> None:
    """A field that the record lacks keeps its default. One that the game lacks is passed over."""
    for name, data in fields.items():
        if field := table.shape.by_name.get(name):
            write_field(table, entity, field, data, names)
