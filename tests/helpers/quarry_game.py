"""A game with every structured type in its fields, calls, controls and hello."""

import enum
from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

import tickwire as tw


class Tile(enum.Enum):
    AIR = 0
    DIRT = 1
    GOLD = 7


class Vec(NamedTuple):
    x: float
    y: float


@dataclass
class Rect:
    centerx: int = 0
    centery: int = 0
    w: int = 2
    h: int = 2


@dataclass
class Item:
    kind: str
    count: Annotated[int, tw.field(min=0, max=99)] = 1
    tags: list[str] = field(default_factory=list, compare=False)

    def __post_init__(self):
        if not self.kind:
            raise ValueError("it has no kind")


@dataclass(frozen=True)
class Walk:
    to: Vec


@dataclass(frozen=True)
class Fly:
    to: Vec


class Notes(TypedDict):
    title: str
    page: NotRequired[int]


@dataclass
class Hello:
    name: str
    colour: tuple[int, int, int] = (0, 0, 0)


class Controls(tw.Input):
    move: Vec = tw.field(min=-1, max=1, step=1 / 8)
    dig: tuple[int, int] | None = tw.field(min=0, max=2047)
    stance: Literal["stand", "duck"] = "stand"


class Digger(tw.Entity):
    pos: Vec = tw.field(step=0.01)
    stance: Literal["stand", "duck"] = "stand"
    bag: list[Item | None] = tw.field(default_factory=lambda: [Item("pick"), None])
    order: Walk | Fly | int | None = None
    notes: Notes = tw.field(default_factory=lambda: {"title": "day 1"})

    def control(self, controls: Controls, dt: float) -> None:
        self.pos = Vec(self.pos.x + controls.move.x * dt, self.pos.y + controls.move.y * dt)
        self.stance = controls.stance
        if controls.dig is not None and self.game.tiles.contains(controls.dig):
            self.game.tiles[controls.dig] = Tile.AIR


class Cart(tw.Entity):
    rect: Rect


class Bat(tw.Entity):
    position: tuple[float, float] = (3, -3)


Everything = tuple[
    list[Item],
    Walk | Fly | Digger | Tile | str | float | None,
    dict[tuple[int, int], Notes],
    set[int],
    deque[Literal[1, "two", Tile.GOLD]],
    bytearray,
]


class Quarry(tw.Game):
    controls, entities, hello_class = Controls, (Digger, Cart, Bat), Hello

    tiles: tw.Grid[Tile] = tw.grid(2048, 2048, default=Tile.DIRT, cell=16)
    heat: tw.Grid[float] = tw.grid(9, 3, 10)
    rows: list[list[Item]]
    heights: list[int]
    chests: dict[tuple[int, int], Item]
    lit: set[tuple[int, int]]
    crews: list[tuple[Digger, int]]
    greeting: str = ""

    def on_start(self) -> None:
        self.world.spawn(Cart(rect=Rect(-3, 2)))
        self.world.spawn(Bat())

    def on_join(self, player: tw.Player) -> None:
        self.greeting = repr(player.hello)
        self.crews.append((self.world.spawn(Digger(), owner=player), 1))

    @tw.rpc("server")
    def echo(self, things: Everything) -> Everything:
        self.found(things[0][0], Fly(Vec(1, 2)))
        return things

    @tw.rpc("all")
    def found(self, item: Item, by: Walk | Fly) -> None:
        pass
