"""A player's hello and plain attributes, such as `player.team = 2`, as bytes for another machine.

Those attributes have no declared type, so each value is written with a tag. Only plain data can be,
and the structures that the game uses in its fields or its hello. Any other value is *left behind*,
with a warning.

    version | has a hello | checksum of the hello's type, hello | (name, tagged value)...
"""

import enum
import functools
import numbers
import operator
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game.logs import log
from tickwire.game.player import ENGINE_ATTRIBUTES, Player, set_hello
from tickwire.game.schema.choice_kinds import EnumKind
from tickwire.game.schema.fields import is_engine_class
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.number_kinds import INT_LEAST, INT_MOST
from tickwire.game.schema.records import RecordKind
from tickwire.game.schema.references import Referent
from tickwire.game.schema.schema import Schema
from tickwire.game.store import Store

VERSION = 1
MAX_ATTRIBUTE_BYTES = 4096
_MAX_DEPTH = 8
_LEFT_BEHIND: Any = object()


class _Tag(enum.IntEnum):
    """The first byte of a value."""

    LEFT_BEHIND, NONE, BOOL, INT, FLOAT, STR, BYTES, ENUM, ENTITY, PLAYER = range(10)
    LIST, TUPLE, SET, FROZENSET, DICT = range(10, 15)
    BYTEARRAY, DEQUE, RECORD = range(15, 18)


_COLLECTIONS: dict[int, type] = {
    _Tag.LIST: list,
    _Tag.TUPLE: tuple,
    _Tag.SET: set,
    _Tag.FROZENSET: frozenset,
}
_BUILT_IN: dict[type, _Tag] = {
    type(None): _Tag.NONE,
    str: _Tag.STR,
    bytes: _Tag.BYTES,
    bytearray: _Tag.BYTEARRAY,
    dict: _Tag.DICT,
    deque: _Tag.DEQUE,
}
_BUILT_IN |= {cls: _Tag(tag) for tag, cls in _COLLECTIONS.items()}


def attribute_names(player: Player, schema: Schema) -> list[str]:
    """The attributes that the game has set on a player, less those that start with _."""
    names = vars(player).keys() - ENGINE_ATTRIBUTES - {"hello" if schema.hello.kind else ""}
    return sorted(name for name in names if not name.startswith("_"))


def save_attributes(player: Player, schema: Schema) -> bytes:
    writer, hello = Writer(), player._tw_hello if schema.hello.kind else None
    writer.raw(bytes([VERSION, hello is not None]))
    if hello is not None:
        writer.fixed(_hello_checksum(schema), 4)
        writer.sized(hello)
    for name in attribute_names(player, schema):
        writer.sized(name.encode())
        try:
            _write(part := Writer(), vars(player)[name], schema, _MAX_DEPTH)
            writer.raw(part.finish())
        except ValueError as error:
            _warn_once(schema, f"player.{name}", str(error))
            writer.byte(_Tag.LEFT_BEHIND)
    return writer.finish()


def restore_attributes(player: Player, data: bytes, store: Store) -> None:
    """An entity that is not in the store reads as None. Raises `Malformed`, and changes nothing."""
    reader, schema, values = Reader(data), store.schema, {}
    if reader.byte() != VERSION:
        raise Malformed("a player was saved by a newer Tickwire")
    checksum, hello = (reader.fixed(4), reader.sized()) if reader.below(2) else (None, b"")
    while reader.left():
        name = _text(reader)
        if name.startswith("_") or name in ENGINE_ATTRIBUTES:
            raise Malformed(f"a player cannot have an attribute named {name!r:.40}")
        values[name] = _read(reader, store, _MAX_DEPTH)
    if schema.hello.kind and checksum == _hello_checksum(schema):
        set_hello(player, hello, schema.hello)
    for name in {*attribute_names(player, schema)} - values.keys():
        del vars(player)[name]
    for name, value in values.items():
        if value is _LEFT_BEHIND and player.key and name in schema.group_fields:
            value = frozenset()  # With no value, their entities' groups would be shown to them.
        if value is not _LEFT_BEHIND:
            _assign(player, name, value)


def _assign(player: Player, name: str, value: Any) -> None:
    """A later release of the game may have made the attribute a field, of any type."""
    try:
        setattr(player, name, value)
    except (TypeError, ValueError, AttributeError) as error:
        log.warning("player %d cannot be given their saved %r: %s", player.id, name, error)


def _hello_checksum(schema: Schema) -> int:
    """A hello that was saved under another `hello_class` cannot be read."""
    return zlib.crc32(schema.hello.kind.description.encode()) if schema.hello.kind else 0


@functools.lru_cache(maxsize=256)
def _warn_once(schema: Schema, name: str, why: str) -> None:
    log.warning(
        "%s cannot go to another zone or host, since %s. Nor is it saved. Keep plain data in it, "
        "or start its name with _ if it is meant to stay local",
        name,
        why,
    )


def _write(writer: Writer, value: Any, schema: Schema, depth: int) -> None:
    """Raises `ValueError`, with the reason, for a value that cannot travel."""
    record = _records(schema).get(value.__class__.__qualname__)
    tag = _Tag.RECORD if record and record.cls is value.__class__ else _tag_of(value)
    writer.byte(tag)
    if record and tag is _Tag.RECORD:
        writer.sized(record.cls.__qualname__.encode())
        value = dict(zip(record.members, record.values_of(value), strict=True))
    elif tag is _Tag.DEQUE:
        writer.natural(0 if value.maxlen is None else value.maxlen + 1)
    if tag in (*_COLLECTIONS, _Tag.DICT, _Tag.DEQUE, _Tag.RECORD):
        if not depth:
            raise ValueError(f"it is nested over {_MAX_DEPTH} deep")
        writer.natural(len(value))
        for item in value:
            for part in (item, value[item]) if isinstance(value, dict) else (item,):
                _write(writer, part, schema, depth - 1)
    elif tag in (_Tag.BOOL, _Tag.INT):
        if not INT_LEAST <= value <= INT_MOST:
            raise ValueError("it has an int of over 64 bits")
        writer.integer(int(value))
    elif tag is _Tag.FLOAT:
        writer.real(float(value))
    elif tag in (_Tag.STR, _Tag.BYTES, _Tag.BYTEARRAY):
        writer.sized(value.encode() if tag is _Tag.STR else bytes(value))
    elif tag is _Tag.ENUM:
        names = [each.name for each in (value if isinstance(value, enum.Flag) else [value])]
        writer.sized(f"{type(value).__module__}:{type(value).__qualname__}".encode())
        writer.natural(len(names))
        for name in names:
            writer.sized(str(name).encode())
    elif tag in (_Tag.ENTITY, _Tag.PLAYER):
        writer.natural(value.id)
    if len(writer.data) > MAX_ATTRIBUTE_BYTES:
        raise ValueError(f"it takes over {MAX_ATTRIBUTE_BYTES:,} bytes")


def _tag_of(value: Any) -> _Tag:
    """A subclass of a built-in type would lose its behaviour, so only a field's own ones pass."""
    for kind, tag in (
        (enum.Enum, _Tag.ENUM),
        (Player, _Tag.PLAYER),
        (Referent, _Tag.ENTITY),
        (bool, _Tag.BOOL),
        (numbers.Integral, _Tag.INT),
        (float, _Tag.FLOAT),
    ):
        if isinstance(value, kind):
            return tag
    cls = next(each for each in type(value).__mro__ if not is_engine_class(each))
    if cls not in _BUILT_IN:
        raise ValueError(f"it has a value of type {type(value).__name__}")
    return _BUILT_IN[cls]


def _read(reader: Reader, store: Store, depth: int) -> Any:
    """A value that has a part which cannot be found here is left behind as a whole."""
    match tag := _Tag(reader.below(len(_Tag))):
        case _Tag.LEFT_BEHIND:
            return _LEFT_BEHIND
        case _Tag.NONE:
            return None
        case _Tag.BOOL:
            return bool(reader.integer())
        case _Tag.INT:
            return reader.integer()
        case _Tag.FLOAT:
            return reader.real()
        case _Tag.STR:
            return _text(reader)
        case _Tag.BYTES:
            return reader.sized()
        case _Tag.BYTEARRAY:
            return bytearray(reader.sized())
        case _Tag.ENUM:
            name, count = _text(reader), reader.below(reader.left() + 1)
            return _member(store.schema, name, [_text(reader) for _ in range(count)])
        case _Tag.ENTITY:
            return store.world.get(reader.below(MAX_ID + 1))
        case _Tag.PLAYER:
            return store.player(reader.below(MAX_ID + 1))
    if not depth:
        raise Malformed("a player's attribute is nested too deeply")
    if tag is _Tag.RECORD:
        kind = _records(store.schema).get(_text(reader))
        return _structure(kind, _read_items(reader, _Tag.DICT, store, depth))
    if tag is not _Tag.DEQUE:
        return _read_items(reader, tag, store, depth)
    maxlen = reader.below(1 << 63) - 1
    items = _read_items(reader, _Tag.LIST, store, depth)
    return items if items is _LEFT_BEHIND else deque(items, None if maxlen < 0 else maxlen)


def _read_items(reader: Reader, tag: _Tag, store: Store, depth: int) -> Any:
    count = reader.below(MAX_ATTRIBUTE_BYTES) * (2 if tag is _Tag.DICT else 1)
    items = [_read(reader, store, depth - 1) for _ in range(count)]
    if any(item is _LEFT_BEHIND for item in items):
        return _LEFT_BEHIND
    try:
        if tag is _Tag.DICT:
            return dict(zip(items[::2], items[1::2], strict=True))
        return _COLLECTIONS[tag](items)
    except TypeError:
        raise Malformed("a player's attribute has a key that cannot be one") from None


def _structure(kind: RecordKind | None, members: Any) -> Any:
    """It may be from another release, in which the class had other members."""
    if kind is None or members is _LEFT_BEHIND:
        return _LEFT_BEHIND
    members = {kind.renamed.get(name, name): value for name, value in members.items()}
    if unknown := [name for name in members if name not in kind.members]:
        log.warning(
            "a player's %s loses %.80r, which it does not declare", kind.cls.__name__, unknown
        )
    try:
        return kind.build(
            [members[n] if n in members else kind.default_of(n) for n in kind.members]
        )
    except (TypeError, ValueError, OverflowError) as error:
        log.warning("a player's %s cannot be made: %s", kind.cls.__name__, error)
        return _LEFT_BEHIND


def _kinds_in(schema: Schema) -> Iterator[FieldKind]:
    """The kinds of the game's fields and of its hello, with all those inside them."""
    kinds = [field.kind for shape in schema.shapes for field in shape.declared.values()]
    kinds += [schema.hello.kind] if schema.hello.kind else []
    while kinds:
        yield (kind := kinds.pop())
        kinds += getattr(kind, "inner", ())


@functools.lru_cache(maxsize=64)
def _records(schema: Schema) -> dict[str, RecordKind]:
    """The structures that the game uses, by name."""
    kinds = (kind for kind in _kinds_in(schema) if isinstance(kind, RecordKind))
    return {kind.cls.__qualname__: kind for kind in kinds if kind.cls is not tuple}


def _member(schema: Schema, path: str, names: list[str]) -> Any:
    if (cls := _enum_named(schema, path, frozenset(names))) is None:
        return _LEFT_BEHIND
    if issubclass(cls, enum.Flag):
        return functools.reduce(operator.or_, (cls[name] for name in names), cls(0))
    return cls[names[0]] if names else _LEFT_BEHIND


@functools.lru_cache(maxsize=1024)
def _enum_named(schema: Schema, path: str, names: frozenset[str]) -> Any:
    """Find an enum among those that exist, with a field's preferred. Nothing is imported for it.

    The module only decides between namesakes, since one machine may run it as `__main__`.
    """
    module, _, qualname = path.partition(":")
    declared = [type(kind.zero) for kind in _kinds_in(schema) if isinstance(kind, EnumKind)]
    fitting = [
        cls
        for cls in {*_subclasses(enum.Enum)}
        if cls.__qualname__ == qualname and names <= cls.__members__.keys()
    ]
    in_module = [cls for cls in fitting if cls.__module__ == module] or fitting
    if len(found := [cls for cls in in_module if cls in declared] or in_module) == 1:
        return found[0]
    _warn_once(schema, f"a player's {qualname!r:.80}", "not exactly one enum here has that name")
    return None


def _subclasses(cls: Any) -> Iterator[Any]:
    for each in cls.__subclasses__():
        yield each
        yield from _subclasses(each)


def _text(reader: Reader) -> str:
    return reader.sized().decode(errors="replace")
