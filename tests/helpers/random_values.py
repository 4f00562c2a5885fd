"""Random field types, random values of them, and random edits in place at any depth.

A type is a name, or a tuple of a name and the types inside, such as `("dict", "str", "rect")`.
"""

import dataclasses
import enum
import functools
import zlib
from collections import deque
from typing import Literal, NamedTuple, NewType, NotRequired, TypedDict

import pygame
import pymunk
from panda3d.core import LVector3f
from pyglet.math import Vec2

import tickwire as tw

Colour = enum.Enum("Colour", "RED GREEN BLUE")
LITERALS = ("north", "south", 3)


class Span:
    """A class that only `tw.structure` makes known."""

    def __init__(self, low, high):
        self.low, self.high = low, high

    def __iter__(self):
        return iter((self.low, self.high))


tw.structure(Span, low=float, high=float)


@dataclasses.dataclass
class Claim:
    """Its reference cannot be None, so it is left out of its list when the entity goes."""

    on: tw.Entity
    share: int


_STRUCTURES = {
    "vector": (pygame.Vector2, "x y", "quarters"),
    "vector3": (pygame.Vector3, "x y z", "quarters"),
    "frect": (pygame.FRect, "x y w h", "quarters"),
    "rect": (pygame.Rect, "x y w h", "byte"),
    "color": (pygame.Color, "r g b a", "byte"),
    "panda3d": (LVector3f, "x y z", "quarters"),
    "span": (Span, "low high", "quarters"),
    "pymunk": (pymunk.Vec2d, "x y", "quarters"),
    "pyglet": (Vec2, "x y", "quarters"),
}
"""Each has its class, its members and their type. The default step does not round quarters."""
_ANNOTATIONS = {name: each[0] for name, each in _STRUCTURES.items()} | {
    **dict.fromkeys(["float", "angle", "quarters"], float),
    **{cls.__name__: cls for cls in (int, bool, str, bytes, bytearray)},
    "byte": NewType("Byte", int),
    "enum": Colour,
    "literal": Literal[LITERALS],
    "rotation": tw.Quaternion,
    "entity": tw.Entity | None,
    "claims": list[Claim],
    "crowd": set[tw.Entity],
}
LEAVES = [name for name in _ANNOTATIONS if name not in ("angle", "rotation")]
_COLLECTIONS = {"list": list, "deque": deque, "set": set, "frozenset": frozenset, "dict": dict}
_RECORDS = ("tuple", "named", "frozen", "dataclass", "typed")
_OPTIONS = {"byte": int, "str": str, "enum": Colour, "color": pygame.Color, "list": list}
"""What a union can hold besides a dataclass. Each is known by its class."""


def random_type(rng, depth=3, *, is_key=False, is_fixed=False, refers=True):
    """`is_key` makes it hashable, and `is_fixed` makes it fit for an input."""
    refers, is_plain = refers and not is_key, is_key or is_fixed
    if not depth or rng.random() < 0.15:
        names = ["int", "byte", "bool", "enum", "literal"]
        names += ["str", "bytes"] * (not is_fixed) + ["quarters", *_STRUCTURES] * (not is_key)
        names += ["bytearray", "str"] * (not is_plain) + ["entity"] * 2 * refers
        return rng.choice(names + ["claims", "crowd"] * (refers and not is_plain))

    def inner(**changes):
        limits = {"is_key": is_key, "is_fixed": is_fixed, "refers": refers} | changes
        return random_type(rng, depth - 1, **limits)

    heads = [*_RECORDS[: 3 if is_key else 5], "optional"] + ["union"] * (not is_key)
    heads += ["tuples", "frozenset"] * (not is_fixed)
    match head := rng.choice(heads + ["list", "list", "deque", "set", "dict"] * (not is_plain)):
        case "set" | "frozenset":
            return head, inner(is_key=True)
        case "dict":
            return head, inner(is_key=True), inner()
        case "union":
            other = rng.choice(
                ["byte", "enum", "color"] + ["str", ("list", inner())] * (not is_fixed)
            )
            return head, ("dataclass", inner()), other
    return head, *[inner() for _ in range(rng.randint(1, 3) if head in _RECORDS else 1)]


def random_grid(rng):
    sizes = rng.choice([(5, 3), (40, 20), (9, 9, 3)])
    return "grid", rng.choice(["enum", "bool", "quarters", "small"]), sizes


def has_floats(type):
    if isinstance(type, tuple):
        return type[0] != "grid" and any(map(has_floats, type[1:]))
    return _STRUCTURES.get(type, [type])[-1] == "quarters"


@functools.cache
def annotation(type):
    if isinstance(type, str):
        return int if type == "small" else _ANNOTATIONS[type]
    if type[0] == "grid":
        return tw.Grid[annotation(type[1])]
    head, inner = type[0], tuple(map(annotation, type[1:]))
    name, members = f"R{zlib.crc32(repr(type).encode())}", dict(zip("abc", inner, strict=False))
    match head:
        case "optional":
            return inner[0] | None
        case "union":
            return inner[0] | inner[1]
        case "tuple":
            return tuple[inner]
        case "tuples":
            return tuple[inner[0], ...]
        case "named":
            return NamedTuple(name, list(members.items()))
        case "typed":  # Its third key can be left out.
            return TypedDict(name, members | ({"c": NotRequired[inner[2]]} if inner[2:] else {}))
        case "dataclass" | "frozen":
            return dataclasses.make_dataclass(name, members.items(), frozen=head == "frozen")
    return _COLLECTIONS[head][inner]


def draw(type, rng, things, old=None, scale=3000):
    """A value that may refer to `things`. No text in it is longer than `scale`."""
    size = min(rng.choice([0, 1, 3, 3, 40, 3000]), scale)
    match type:
        case "float" | "angle":
            return rng.choice([(old or 0) + rng.gauss(0, 3), rng.uniform(-1e9, 1e9), 0])
        case "int":
            return rng.choice([(old or 0) // 2 + 1, rng.randrange(-(2**63), 2**63), -(2**63)])
        case "quarters":
            return rng.randrange(400) / 4
        case "byte" | "small":
            return rng.randrange(256)
        case "bool":
            return rng.random() < 0.5
        case "str":
            return "".join(rng.choices("aé🚀\0", k=size))
        case "bytes" | "bytearray":
            return annotation(type)(rng.randbytes(size))
        case "enum" | "literal":
            return rng.choice(LITERALS if type == "literal" else list(Colour))
        case "entity":
            return rng.choice([None, *things])
        case "claims":
            return [Claim(each, rng.randrange(9)) for each in things[:size]]
        case "crowd":
            return set(rng.sample(things, min(size, len(things))))
        case "rotation":
            return [rng.gauss(0, 1) for _ in range(4)]
        case str():
            cls, members, item = _STRUCTURES[type]
            return cls(*[draw(item, rng, things) for _ in members.split()])
    head, *inner = type
    if head in ("optional", "union"):
        option = rng.choice([*inner, *[None] * (head == "optional")])
        return option and draw(option, rng, things, scale=scale)
    if head in _RECORDS:
        values = [draw(each, rng, things, scale=scale) for each in inner]
        if head == "typed":
            return dict(zip(rng.choice(["ab", "abc"]), values, strict=False))
        return tuple(values) if head == "tuple" else annotation(type)(*values)
    count = min(size, 40 if scale > 40 else 3)
    scale = scale if count <= 1 else 40 if count <= 3 and scale > 40 else 3
    rows = [[draw(each, rng, things, scale=scale) for each in inner] for _ in range(count)]
    return dict(rows) if head == "dict" else _COLLECTIONS.get(head, tuple)(row[0] for row in rows)


def change(target, name, type, rng, things, scale=3000):
    """Edits a field in place, or else gives it a new value."""
    value = getattr(target, name)
    is_edit = type[0] == "grid" or rng.random() < 0.75
    if not (is_edit and edit(type, value, rng, things)):
        setattr(target, name, draw(type, rng, things, value, scale))


def edit(type, value, rng, things):
    """Changes the value, or something inside it. Returns False if it found nothing that can."""

    def new(type):
        return draw(type, rng, things, scale=3)

    def deeper(type, item):
        return rng.random() < 0.6 and edit(type, item, rng, things)

    match type:
        case ("optional", item):
            return value is not None and edit(item, value, rng, things)
        case ("union", record, other):
            cls = _OPTIONS[other if isinstance(other, str) else other[0]]
            return edit(other if isinstance(value, cls) else record, value, rng, things)
        case ("tuples", item):
            return bool(value) and edit(item, rng.choice(value), rng, things)
        case (head, *members) if head in _RECORDS:
            at = rng.randrange(len(members))
            name, member = "abc"[at], members[at]
            if head in ("tuple", "named", "frozen"):
                return edit(
                    member, getattr(value, name) if head == "frozen" else value[at], rng, things
                )
            if head == "dataclass":
                if not deeper(member, getattr(value, name)):
                    setattr(value, name, new(member))
            elif name == "c" and name in value and rng.random() < 0.3:
                del value[name]
            elif name not in value or not deeper(member, value[name]):
                value[name] = new(member)
        case ("list" | "deque", item):
            if not (value and deeper(item, value[rng.randrange(len(value))])):
                _edit_sequence(value, new(item), rng)
        case "bytearray":
            _edit_sequence(value, new("byte"), rng)
        case "claims" if things:
            if value and rng.random() < 0.5:
                rng.choice(value).share += 1
            else:
                _edit_sequence(value, Claim(rng.choice(things), 0), rng)
        case ("dict", key, item):
            old = rng.choice(list(value)) if value else None
            if not value or rng.random() < 0.3:
                value[new(key)] = new(item)
            elif rng.random() < 0.3:
                popped = value.pop(old)
                value.update({old: popped} if rng.random() < 0.5 else {})
            elif not deeper(item, value[old]):
                value[old] = new(item)
        case ("set", item):
            value.remove(rng.choice(list(value))) if value and rng.random() < 0.4 else value.add(
                new(item)
            )
        case "crowd" if things:
            value ^= {rng.choice(things)}
        case ("grid", item, sizes):
            at = [rng.randrange(size) for size in sizes]
            value[rng.choice([at[0], at[0], slice(None)]), *at[1:]] = new(item)
        case str() if type in _STRUCTURES and not isinstance(value, tuple):
            _, members, item = _STRUCTURES[type]
            setattr(value, rng.choice(members.split()), new(item))
        case _:
            return False
    return True


def _edit_sequence(items, new, rng):
    at = rng.randrange(len(items) or 1)
    match rng.randrange(7) if items else 0:
        case 0 | 1:
            items.append(new)
        case 2:
            items.insert(at, new)
        case 3:
            items[at] = new
        case 4:
            del items[at]
        case 5:
            items.reverse()
        case 6:
            items.rotate(at) if isinstance(items, deque) else items.__setitem__(
                slice(at, at + 2), [new]
            )


def comparable(value, shown=None):
    """The value as nested tuples, with a dict's order, and with ids for entities.

    An entity whose id is not in `shown` is None, or else is left out of its collection.
    """

    def is_kept(item):
        entity = item.on if isinstance(item, Claim) else item
        return shown is None or not isinstance(entity, tw.Entity) or entity.id in shown

    if value is None or isinstance(value, int | str | bytes | enum.Enum):
        return value
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, tw.Entity):
        return ("entity", value.id) if is_kept(value) else None
    if isinstance(value, bytearray | tw.Grid):
        return bytes(value) if isinstance(value, bytearray) else value.array.tobytes()
    if isinstance(value, set | frozenset):
        return frozenset(comparable(item, shown) for item in value if is_kept(item))
    if dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, dict):
        is_record = value.keys() <= set("abc")  # The keys of a TypedDict have no order.
        value = sorted(value.items(), key=lambda pair: pair[0]) if is_record else value.items()
    return tuple(comparable(x, shown) for x in value if not isinstance(x, Claim) or is_kept(x))
