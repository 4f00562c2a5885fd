"""A type of each kind that a field can have, with random values and random edits in place."""

import bisect
import copy
import dataclasses
import enum
import heapq
import operator
import random
import types
import typing
from collections import deque
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NewType, NotRequired, TypedDict

import pygame

Gold = NewType("Gold", int)


class Tile(enum.Enum):
    AIR = 0
    DIRT = 1
    ORE = 7


@dataclass
class Item:
    kind: str
    count: int = 1


@dataclass(kw_only=True)
class Sword(Item):
    runes: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Stats:
    health: int = 10
    speed: float = 1.5


@dataclass(frozen=True, order=True)
class Task:
    priority: int
    note: str = field(compare=False, default="")


class Cell(NamedTuple):
    x: int
    y: int = 3


class Options(TypedDict):
    volume: int
    title: NotRequired[str]
    keys: NotRequired[list[int]]


@dataclass
class Sheet:
    stats: Stats
    held: Item | None
    pos: pygame.Vector2
    bag: list[Item]
    edits: set[int]


HINTS = {
    "ints": list[int],
    "rows": list[list[int]],
    "floats": list[float],
    "bag": list[Item | Sword | None],
    "tasks": list[Task],
    "pairs": list[tuple[int, str]],
    "vectors": list[pygame.Vector2],
    "log": deque[str],
    "queue": deque[Stats],
    "names": set[str],
    "cells": set[Cell],
    "groups": dict[frozenset[int], bytes],
    "chests": dict[tuple[int, int], list[Gold]],
    "nested": dict[str, dict[int, Tile]],
    "data": bytearray,
    "buffers": dict[int, bytearray],
    "options": Options,
    "settings": list[Options],
    "sheet": Sheet,
    "sheets": dict[str, Sheet],
    "maybe": list[int] | None,
    "fixed": tuple[list[int], Stats],
    "any_length": tuple[list[str], ...],
    "mixed": list[int | float | str | Literal["a", True] | pygame.Rect | pygame.Color],
}


def random_value(hint, rng, most=60):
    """`most` is about the greatest number of items."""
    origin, inside = typing.get_origin(hint) or hint, typing.get_args(hint)
    count = rng.choice([0, 2, most // 2, most])

    def of(hint):
        return random_value(hint, rng, max(most // 5, 2) if rng.random() < 0.95 else most)

    if origin in (typing.Union, types.UnionType):
        return random_value(rng.choice(inside), rng, most)
    if origin is tuple and inside[1:] != (...,):
        return tuple(random_value(each, rng, most) for each in inside)
    if origin in (list, set, frozenset, tuple):
        return origin(of(inside[0]) for _ in range(count))
    if origin is deque:
        return deque((of(inside[0]) for _ in range(count)), rng.choice([None, count + 1]))
    if origin is dict:
        return {of(inside[0]): of(inside[1]) for _ in range(count)}
    if hint is Options:
        kept = [key for key in hint.__annotations__ if key == "volume" or rng.random() < 0.6]
        return {key: random_value(members_of(hint)[key], rng, most) for key in kept}
    if members := members_of(hint):
        return hint(**{name: random_value(each, rng, most) for name, each in members.items()})
    if origin is Literal or hint is Tile:
        return rng.choice(inside or list(Tile))
    if hint in (bytes, bytearray):
        return hint(rng.randbytes(count * 20))
    if sizes := {pygame.Vector2: 2, pygame.Rect: 4, pygame.Color: 4}.get(hint):
        return hint(*rng.randbytes(sizes))
    number = rng.choice([0, rng.randrange(-999, 999), rng.randrange(1 << 40)])
    return {float: number / 8, str: f"é{number}", type(None): None}.get(hint, number)


def members_of(hint):
    has_members = dataclasses.is_dataclass(hint) or hint in (Cell, Options)
    return typing.get_type_hints(hint) if has_members else {}


def _hint_of(value, hint):
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return hint
    options = {typing.get_origin(each) or each: each for each in typing.get_args(hint)}
    return options.get(type(value))


def random_edit(plain, hint, rng):
    """A function that makes one change, at any depth, to `plain` or to a value that equals it."""
    hint = _hint_of(plain, hint)
    inside, members = typing.get_args(hint), members_of(hint)
    if members and hint is not Cell:
        parts = {
            name: each for name, each in members.items() if hint is not Options or name in plain
        }
    elif isinstance(plain, dict | list | deque | tuple) and inside:
        keys = list(plain) if isinstance(plain, dict) else range(len(plain))
        is_fixed = isinstance(plain, tuple) and ... not in inside
        parts = {key: inside[key if is_fixed else isinstance(plain, dict)] for key in keys}
    else:
        parts = {}
    if parts and (isinstance(plain, tuple) or rng.random() < 0.5):
        key = rng.choice(list(parts))
        get = (
            operator.attrgetter(key) if dataclasses.is_dataclass(hint) else operator.itemgetter(key)
        )
        if edit := random_edit(get(plain), parts[key], rng):
            return lambda it: edit(get(it))
    if not (edits := _own_edits(plain, hint, rng)):
        return None
    edit, *arguments = rng.choice(edits)
    call = (lambda it, *args: getattr(it, edit)(*args)) if isinstance(edit, str) else edit
    return lambda it: call(it, *copy.deepcopy(arguments))


def _own_edits(plain, hint, rng):
    """Each is a method's name or a function, and then its arguments."""
    inside, members, n = typing.get_args(hint), members_of(hint), rng.randrange(-3, 40)

    def new(hint):
        return random_value(hint, rng, 6)

    if hint is Options:
        title = {"title": new(str)}
        edits = [("__setitem__", "keys", new(list[int])), ("pop", "keys", 0), ("update", title)]
        return [*edits, ("setdefault", "title", "a"), ("__ior__", title), ("pop", "title")]
    if dataclasses.is_dataclass(hint) and hint is not Task:
        return [(setattr, name, new(each)) for name, each in members.items()]
    if hint is pygame.Vector2:
        step = pygame.Vector2(n, 1)
        edits = [("__iadd__", step), ("__imul__", -1), ("__setitem__", 1, n), ("update", n, 2)]
        return [*edits, (setattr, "yx", step), ("rotate_ip", n), ("scale_to_length", 3)]
    if hint is pygame.Rect:
        return [("move_ip", n, 1), ("inflate_ip", n, 3), (setattr, "bottom", n), ("normalize",)]
    if hint is pygame.Color:
        return [(setattr, "g", n), ("update", "red")]
    if type(plain) is dict:
        key = rng.choice([*plain, new(inside[0])])
        entries = [("__setitem__", key), ("setdefault", new(inside[0])), ("pop", key)]
        edits = [(*each, new(inside[1])) for each in entries] + [("__delitem__", key)]
        edits += [("update", new(hint)), ("__ior__", new(hint)), ("popitem",)]
        return [*edits, (lambda it: it.update({key: it.pop(key)}),)] * 4 + [("clear",)]
    if type(plain) is set:
        some = {*rng.sample(sorted(plain), len(plain) * 9 // 10), new(inside[0])}
        item = rng.choice(sorted(some))
        edits = [(name, item) for name in ("add", "discard", "remove")] + [("add", new(inside[0]))]
        edits += [(name, new(hint)) for name in ("update", "__ior__", "__ixor__", "__isub__")]
        edits += [("intersection_update", some), ("__iand__", some)]
        return edits * 4 + [("clear",), ("difference_update", some)]
    if type(plain) not in (list, deque, bytearray):
        return []
    is_bytes = hint is bytearray
    item, more = (n % 256, rng.randbytes(abs(n))) if is_bytes else (new(inside[0]), list(new(hint)))
    at = rng.randint(-len(plain) - 1, len(plain))
    span, stride = slice(at, at + n % 5), slice(at, None, rng.choice([-2, 7]))
    edits = [("append", item), ("extend", more), ("__iadd__", more), ("insert", at, item)]
    edits += [("pop",), ("__setitem__", at, item), ("__delitem__", at)]
    edits += [(lambda it: it.remove(it[at]),)]
    rare = [("clear",), ("reverse",), (lambda it: random.Random(n).shuffle(it),)]
    if type(plain) is deque:
        edits += [("appendleft", item), ("extendleft", more), ("popleft",), ("rotate", n)]
    else:
        edits += [("pop", at), ("__setitem__", span, more), ("__delitem__", span)]
        rare += [("__delitem__", stride), ("__setitem__", stride, more), ("__imul__", n % 2)]
    if is_bytes:
        edits += [(lambda it: memoryview(it).__setitem__(at, item),)] * 3
    if hint in (list[int], list[Task], list[tuple[int, str]], list[list[int]]):
        edits += [(each, item) for each in (heapq.heappush, heapq.heapreplace, bisect.insort)]
        rare += [(heapq.heapify,), (heapq.heappop,), ("sort",)]
    return edits * 3 + rare


def spelt_out(value):
    """Like the value under `==`, except that types, order and every member count."""
    if dataclasses.is_dataclass(value):
        return value.__class__, [spelt_out(getattr(value, n)) for n in members_of(value.__class__)]
    if isinstance(value, dict):
        is_ordered = "volume" not in value
        return [
            spelt_out(each) for each in (value.items() if is_ordered else sorted(value.items()))
        ]
    if isinstance(value, list | tuple | deque):
        return getattr(value, "maxlen", None), [spelt_out(each) for each in value]
    return repr(sorted(value) if isinstance(value, set | frozenset) else value)
