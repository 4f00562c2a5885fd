"""A game's types, for TypeScript and for editors."""

import enum
import json
from collections.abc import Iterable
from typing import Any

from tickwire.game.entity import Entity
from tickwire.game.js_forms import (
    TYPE_KEY,
    is_object,
    names_types,
    real_options,
    shown_fields,
    shows_carrier,
)
from tickwire.game.schema.choice_kinds import Bool, EnumKind, LiteralKind
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import ABSENT_KEY, FieldKind
from tickwire.game.schema.number_kinds import Number, Rotation
from tickwire.game.schema.records import RecordKind, StructureKind, TupleKind
from tickwire.game.schema.references import PLAYER, Reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.sequence_kinds import SequenceOf
from tickwire.game.schema.shape import ClassShape
from tickwire.game.schema.signatures import RpcSignature
from tickwire.game.schema.table_kinds import DictOf, SetOf
from tickwire.game.schema.text_kinds import Text
from tickwire.game.schema.unions import UnionOf
from tickwire.game.time_scale import has_time_scale

_GAME = ("readonly players: readonly Player[];", "readonly tick: number;")


def declarations(schema: Schema) -> str:
    game, shapes, hello = schema.shapes[0], schema.entity_shapes, schema.hello.kind
    player = _members(schema.player_shape, skip="owner") if schema.player_shape else []
    families: dict[str, list[str]] = {"Entity": []}
    for shape in shapes:
        for cls in shape.cls.__mro__:
            if issubclass(cls, Entity):
                families.setdefault(cls.__name__, []).append(_entry("Types", shape.name))
    members = [f"readonly {n}: {' | '.join(each) or 'never'};" for n, each in families.items()]
    controls = [f"{field.name}?: {_given(field.kind)};" for field in schema.controls.fields]
    scale = ["readonly time_scale: number;"] * has_time_scale(game.cls)
    lines = [
        f"// The types of {game.name}. Written by `tickwire web`.",
        'import type { Grid, Manifest } from "./tickwire.js";',
        "export const manifest: Manifest;",
        _block("export interface Controls", controls),
        _block("export interface Game", [*_GAME, *scale, *_members(game)]),
        _block("export interface Player", ["readonly id: number;", *player]),
        f"export type Hello = {_given(hello) if hello else 'never'};",
        _block("interface Types", map(_entity, shapes)),
        "/** By the name of a class or of a base class. */",
        _block("export interface Entities", members),
        f"export type Effect = {_calls(schema, 'source', effects=True)};",
        f"export type Call = {_calls(schema, 'target', effects=False)};",
    ]
    return "\n".join(lines) + "\n"


def _entry(table: str, name: str) -> str:
    return f"{table}[{json.dumps(name)}]"


def _block(opening: str, lines: Iterable[str]) -> str:
    body = "".join(f"\n  {part}" for line in lines for part in line.split("\n"))
    return f"{opening} {{{body}\n}}"


def _entity(shape: ClassShape) -> str:
    own = [f"readonly $type: {json.dumps(shape.name)};", "readonly id: string;", *_members(shape)]
    own += ['readonly attached_to: Entities["Entity"] | null;'] * shows_carrier(shape)
    return _block(f"{shape.name}:", own) + ";"


def _members(shape: ClassShape, skip: str = "") -> list[str]:
    fields = shown_fields(shape, skip)
    lines = [f"readonly {field.name}: {_type(field.kind)};" for field in fields]
    return lines + [_method(rpc) for rpc in shape.rpcs if rpc.to == "server"]


def _method(rpc: RpcSignature) -> str:
    """An RPC's declaration. Parameters get an underscore, so none is a reserved word."""
    marks = {name: "?" * (name in rpc.defaulted) for name in rpc.kinds}
    parameters = ", ".join(f"_{name}{marks[name]}: {_given(k)}" for name, k in rpc.kinds.items())
    return f"{rpc.name}({parameters}): Promise<{_type(rpc.result) if rpc.result else 'null'}>;"


def _calls(schema: Schema, role: str, *, effects: bool) -> str:
    found = []
    for shape in schema.shapes:
        target = "Game" if shape is schema.shapes[0] else _entry("Types", shape.name)
        for rpc in shape.rpcs:
            if rpc.to != "server" and rpc.effect == effects:
                args = "; ".join(f"{name}: {_type(kind)}" for name, kind in rpc.kinds.items())
                found.append(f'{{ name: "{rpc.name}"; {role}: {target}; args: {{ {args} }} }}')
    return "".join(f"\n  | {call}" for call in found) or "never"


def _given(kind: FieldKind) -> str:
    """The type of a value that a page gives. It takes more forms than one that the page reads."""
    return _type(kind, is_given=True)


def _type(kind: FieldKind, is_given: bool = False) -> str:
    match kind:
        case Number():
            return "number"
        case Bool():
            return "boolean"
        case Text():
            return "string"
        case Rotation():
            return "readonly [number, number, number, number]"
        case EnumKind():
            names = " | ".join(json.dumps(member.name) for member in kind.members)
            return f"ReadonlyArray<{names}>" if kind.flags else names
        case LiteralKind():
            return " | ".join(map(_literal, kind.members))
        case SequenceOf():
            return f"ReadonlyArray<{_type(kind.item, is_given)}>"
        case SetOf():
            item = _type(kind.item, is_given)
            return f"ReadonlySet<{item}>" + f" | ReadonlyArray<{item}>" * is_given
        case DictOf():
            return f"ReadonlyMap<{_type(kind.key, is_given)}, {_type(kind.value, is_given)}>"
        case RecordKind():
            return _record(kind, is_given, names_type=False)
        case UnionOf():
            options = [
                _record(each, is_given, names_type=names_types(kind))
                if isinstance(each, RecordKind)
                else _type(each, is_given)
                for each in real_options(kind)
            ]
            return " | ".join(dict.fromkeys(options + ["null"] * kind.optional)) or "null"
        case GridKind():
            at = ", [x: number, y: number, z: number]" * (len(kind.layout.sizes) == 3)
            return f"Grid<{_type(kind.item)}{at}>"
        case Reference():
            target = "Player" if kind.target == PLAYER else _entry("Entities", kind.target)
            return f"{target} | null" if kind.optional else target
    return "Uint8Array"


def _literal(value: Any) -> str:
    if isinstance(value, enum.Flag):
        return f"readonly {json.dumps([member.name for member in value])}"
    if isinstance(value, bytes):
        return "Uint8Array"
    return json.dumps(value.name if isinstance(value, enum.Enum) else value)


def _record(kind: RecordKind, is_given: bool, *, names_type: bool) -> str:
    types = {name: _type(member, is_given) for name, member in kind.members.items()}
    array = f"readonly [{', '.join(types.values())}]"
    if not is_object(kind):
        return array
    members = [f"readonly {TYPE_KEY}: {json.dumps(kind.cls.__name__)}"] * names_type
    for name, member in kind.members.items():
        is_optional = member.matches(ABSENT_KEY) or (is_given and name in kind.defaults)
        key = name if name.isidentifier() else json.dumps(name)
        members.append(f"readonly {key}{'?' * is_optional}: {types[name]}")
    may_be_array = is_given and not names_type and isinstance(kind, TupleKind | StructureKind)
    return f"{{ {'; '.join(members)} }}" + f" | {array}" * may_be_array
