"""A game with a field of every type. `stored/save-1-types.json` was saved from it."""

import enum
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, NewType, NotRequired, TypedDict

import pygame

import tickwire as tw

Gold = NewType("Gold", int)


class Tile(enum.Enum):
    AIR = 0
    DIRT = 1
    ROCK = 7


class Perk(enum.Flag):
    FAST = 1
    TALL = 2


class Marker(tw.Entity):
    pos: pygame.Vector2 = tw.field(step=0.01)


@dataclass
class Item:
    kind: str
    count: Annotated[int, tw.field(was="amount")] = 1


@dataclass(frozen=True)
class Sword:
    damage: int = 1


@dataclass(frozen=True)
class Shield:
    damage: int = 1


class Cell(NamedTuple):
    column: int
    row: int


class Options(TypedDict):
    volume: float
    title: NotRequired[str]
    mood: NotRequired[int | None]


@dataclass
class Quest:
    goal: Marker | None = None
    steps: int = 0
    rewards: list[Item] = field(default_factory=list)
    visited: set[Marker] = field(default_factory=set)


@dataclass
class Grudge:
    against: Marker
    size: float


class Adventurer(tw.Entity):
    pos: pygame.Vector2 = tw.field(step=0.01)
    aim: pygame.Vector3
    box: pygame.Rect
    area: pygame.FRect
    tint: pygame.Color
    facing: tw.Quaternion = tw.rotation()
    gold: Gold
    perks: Perk
    stance: Literal["calm", 3, True, None]
    level: int | None
    title: str | None
    hand: Sword | Shield | None
    mark: Marker | Cell | None
    answer: int | float | str | list[int] | Item
    cell: Cell
    pair: tuple[int, str]
    options: Options
    quest: Quest
    bag: list[Item | None]
    arms: list[Sword | Shield]
    path: list[pygame.Vector2] = tw.field(step=0.5)
    scores: tuple[float, ...]
    tags: set[str]
    seen: frozenset[Cell]
    chat: deque[str]
    raw: bytearray
    chests: dict[tuple[int, int], list[Item]]
    grudges: list[Grudge]
    notes: dict[Tile, tuple[float, ...]] = tw.field(audience="server", step=0.5)
    home: pygame.Vector2 = tw.field(audience="server")
    map: tw.Grid[bool] = tw.grid(20, 3)
    heights: tw.Grid[float] = tw.grid(2, 9, 3, default=0.5, audience="server")


def values(marker):
    """A value for each of an adventurer's fields, other than its position."""
    return {
        "aim": pygame.Vector3(1 / 3, -2, 3),
        "box": pygame.Rect(-3, 4, 5, 7),
        "area": pygame.FRect(0.1, 0.2, 0.3, 7),
        "tint": pygame.Color(1, 2, 3, 4),
        "facing": tw.Quaternion(0, 0.6, 0, 0.8),
        "gold": 1 << 60,
        "perks": Perk.FAST | Perk.TALL,
        "stance": True,
        "level": 0,
        "title": "\u00e9p\u00e9iste",
        "hand": Shield(4),
        "mark": marker,
        "answer": 3.0,
        "cell": Cell(2, -1),
        "pair": (1, "one"),
        "options": {"volume": 0.1, "mood": None},
        "quest": Quest(marker, 2, [Item("key")], {marker}),
        "bag": [None, Item("dirt", 3)] * 20,
        "arms": [Sword(2), Shield(2)],
        "path": [pygame.Vector2(0.1, 0.2)],
        "scores": (1 / 3, 2.0),
        "tags": {"b", "a"},
        "seen": frozenset({Cell(1, 2)}),
        "chat": deque(["hi"], 3),
        "raw": bytearray(range(256)) * 3,
        "chests": {(2, 1): [Item("gem")], (0, 0): []},
        "grudges": [Grudge(marker, 0.25)],
        "notes": {Tile.ROCK: (0.1,)},
        "home": pygame.Vector2(1 / 7, 2),
        "map": [[x == 17, False, True] for x in range(20)],
        "heights": [[[x + y / 3 - z for z in range(3)] for y in range(9)] for x in range(2)],
    }


def assert_has_values(adventurer, marker):
    for name, wanted in values(marker).items():
        found = getattr(adventurer, name)
        found = found.tolist() if isinstance(found, tw.Grid) else found
        assert found == wanted and isinstance(found, type(wanted)), name
    assert adventurer.chat.maxlen == 3 and list(adventurer.chests) == [(2, 1), (0, 0)]


class Traveller(Adventurer):
    persistent = True


class Member(tw.Player):
    persistent = True
    best: Item | None = None


class Adventure(tw.Game):
    tick_rate = 20
    entities, player_class = (Adventurer, Traveller, Marker), Member

    tiles: tw.Grid[Tile] = tw.grid(40, 20, default=Tile.DIRT)
