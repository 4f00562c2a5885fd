"""A game's types, for TypeScript and for editors."""

import json
from collections.abc import Iterable

from tickwire.game.entity import Entity
from tickwire.game.schema.containers import DictOf, ListOf
from tickwire.game.schema.kinds import Bool, EnumKind, FieldKind, Number, Rotation, Text
from tickwire.game.schema.references import PLAYER, Reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.game.schema.signatures import RpcSignature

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
    controls = [f"{field.name}?: {_type(field.kind)};" for field in schema.controls.fields]
    lines = [
        f"// The types of {game.name}. Written by `tickwire web`.",
        'import type { Manifest } from "./tickwire.js";',
        "export const manifest: Manifest;",
        _block("export interface Controls", controls),
        _block("export interface Game", [*_GAME, *_members(game)]),
        _block("export interface Player", ["readonly id: number;", *player]),
        f"export type Hello = {_type(hello) if hello else 'never'};",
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
    return _block(f"{shape.name}:", own) + ";"


def _members(shape: ClassShape, skip: str = "") -> list[str]:
    fields = [f for f in shape.sent if not f.name.startswith("_") and f.name != skip]
    lines = [f"readonly {field.name}: {_type(field.kind)};" for field in fields]
    return lines + [_method(rpc) for rpc in shape.rpcs if rpc.to == "server"]


def _method(rpc: RpcSignature) -> str:
    """An RPC's declaration. Parameters get an underscore, so none is a reserved word."""
    marks = {name: "?" * (name in rpc.defaulted) for name in rpc.kinds}
    parameters = ", ".join(f"_{name}{marks[name]}: {_type(k)}" for name, k in rpc.kinds.items())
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


def _type(kind: FieldKind) -> str:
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
        case ListOf():
            return f"ReadonlyArray<{_type(kind.item)}>"
        case DictOf():
            return f"ReadonlyMap<{_type(kind.key)}, {_type(kind.value)}>"
        case Reference():
            target = "Player" if kind.target == PLAYER else _entry("Entities", kind.target)
            return f"{target} | null" if kind.optional else target
    return "Uint8Array"
