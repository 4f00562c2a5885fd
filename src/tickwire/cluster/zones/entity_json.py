"""Entities and players as JSON, for other zones and for the database.

A *record* has each field by name, and so outlasts changes to the game. Whatever is read is checked,
and raises one of `UNSOUND` if it is not sound.
"""

import base64
import functools
import ipaddress
import operator
from typing import Any

from tickwire.cluster.zones.absent_references import AbsentReferences, holds_entities, merged, named
from tickwire.codec.buffers import Malformed
from tickwire.game.accessors import store_of
from tickwire.game.handles import id_of, row_of
from tickwire.game.saved_state import SavedPlayer
from tickwire.game.schema.containers import DictOf, ListOf
from tickwire.game.schema.fields import PLAYERS_FIELD, Field
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.kinds import Bytes, EnumKind, FieldKind, IdResolver, Rotation, Text
from tickwire.game.schema.references import GONE, PLAYER, Reference
from tickwire.game.table import Table
from tickwire.transport.handshake import KEY_BYTES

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


def named_by(table: Table, entity: Any) -> set[int]:
    fields = (field for field in table.shape.fields if field.kind.names - {PLAYER})
    return {id for field in fields for id in named(field.kind, read_field(table, entity, field))}


def fields_of(table: Table, entity: Any) -> dict[str, Any]:
    kept = (field for field in table.shape.fields if field.name != PLAYERS_FIELD)
    return {field.name: read_field(table, entity, field) for field in kept}


def player_to_json(player: SavedPlayer, hops: int, anchor: int) -> dict[str, Any]:
    """A player's record has the negative of their id, since players share a table with entities."""
    about = {"id": -player.id, "hops": hops, "key": player.key.hex() or None}
    rest = {"brain": player.brain, "anchor": anchor, "eyes": player.viewpoint}
    return about | {"address": player.address or None} | rest


def player_from_json(record: dict[str, Any]) -> SavedPlayer:
    """A human counts as connected until they have had time to connect, and have not."""
    player = SavedPlayer(whole(-record["id"], 1), brain=record["brain"], viewpoint=record["eyes"])
    if record["key"] is not None:
        player.key = bytes.fromhex(record["key"]).ljust(KEY_BYTES)[:KEY_BYTES]
        player.address, player.connected = str(ipaddress.ip_address(record["address"])), True
    return player


def fill(table: Table, entity: Any, fields: dict[str, Any], names: IdResolver) -> None:
    """A field that the record lacks keeps its default. One that the game lacks is passed over."""
    for name, data in fields.items():
        if field := table.shape.by_name.get(name):
            write_field(table, entity, field, data, names)
