"""A deterministic game that changes a field of every type, in place and at every depth."""

import dataclasses
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, TypedDict

import pygame

import tickwire as tw

Stepped = Annotated[float, tw.field(step=0.5)]


@dataclass
class Item:
    kind: str
    count: int = 1
    wear: Stepped = 0.0
    marks: list[int] = dataclasses.field(default_factory=list)


class Spot(NamedTuple):
    x: int
    y: int


class Stats(TypedDict):
    level: int
    titles: list[str]


class Controls(tw.Input):
    choice: int = tw.field(min=0, max=255)


def change_list(items, dice, made, most):
    how = dice.randrange(5)
    if how < 2 and len(items) < most:
        items.insert(dice.randint(0, len(items)), made)
    elif items and how == 2:
        del items[dice.randrange(len(items))]
    elif items and how == 3:
        items[dice.randrange(len(items))] = made
    elif dice.randrange(8) == 0:
        items.reverse()


class Worker(tw.Entity):
    pos: pygame.Vector2 = tw.field(step=0.01)
    box: pygame.Rect
    hand: Item
    goal: Spot | None
    spare: Item | None
    mode: Literal["dig", "rest"]
    stats: Stats = tw.field(default_factory=lambda: {"level": 1, "titles": []})
    bag: list[Item | None] = tw.field(default_factory=lambda: [Item("rope")] * 16 + [None])
    belt: list[Item] = tw.field(default_factory=lambda: [Item("awl")])
    stock: dict[str, list[Stepped]]
    seen: set[tuple[int, int]]
    recent: deque[Stepped] = tw.field(default_factory=lambda: deque(maxlen=70))
    path: tuple[Stepped, ...]
    notes: bytearray
    chart: tw.Grid[bool] = tw.grid(20, 20)

    def control(self, controls, dt):
        self.work(controls.choice)

    def work(self, choice):
        dice = self.game.random
        number = (choice + dice.randrange(256)) % 256
        fraction, key = number / 7, f"key {number % 23}"
        self.pos.x += fraction / 20
        self.box.move_ip(number % 3, 1)
        for item in (self.bag[number % len(self.bag)], self.belt[0], self.hand, self.spare):
            if item is not None:
                item.count += 1
                item.wear += 1 / 1024  # This is too little to change what a client is sent.
                change_list(item.marks, dice, number, 4)
        match number % 8:
            case 0:
                self.bag.insert(number % 5, self.bag.pop())
                self.belt = [Item(key), *self.belt[:1]]
            case 1:
                self.bag[number % 7] = Item(key, wear=fraction) if number % 3 else None
            case 2:
                self.goal = Spot(number, -number) if number % 3 else None
                self.spare = self.bag[0] if number % 5 else None
            case 3:
                self.stats["level"] += 1
                change_list(self.stats["titles"], dice, key, 30)
            case 4:
                self.path = (*self.path[-80:], fraction, fraction + 1, 1000.1)
                self.mode = "dig" if number % 3 else "rest"
            case 5:
                self.notes[number % 9 : number % 9 + 1] = bytes([number]) * 20
            case _:
                self.stock[key] = self.stock.pop(key, [])  # Only the order changes.
        change_list(self.stock.setdefault(key, []), dice, fraction, 9)
        self.seen ^= {(number % 11, number % 13)}
        self.recent.append(fraction * 99)
        self.chart[number % 20, choice % 20] ^= True
        self.game.tiles[number % 40, choice % 40] = number
        self.game.heights[number % 3][choice % 100] += fraction / 1000
        self.game.floor[number * 2] = choice


class Workshop(tw.Game):
    tick_rate = send_rate = 20
    controls, entities = Controls, (Worker,)

    tiles: tw.Grid[int] = tw.grid(40, 40, max=255)
    floor: list[int] = tw.field(default_factory=lambda: [0] * 600)
    heights: list[list[Stepped]] = tw.field(default_factory=lambda: [[500.0] * 100] * 3)

    def on_join(self, player):
        self.world.spawn(Worker(), owner=player)


def restless(client):
    """Input that is always guessed wrongly."""
    return Controls(choice=client.stats.frames * 37 % 256)


def plain(value):
    """Data that is equal only if two values have the same types, bits and order."""
    if isinstance(value, tw.Grid):
        return value.array.tobytes()
    return repr(tuple(value) if isinstance(value, pygame.Vector2) else value)


def contents(game):
    things = [game, *game.world.all(Worker)]
    own = [(Worker if at else Workshop).__annotations__ for at in range(len(things))]
    return [
        {name: plain(getattr(thing, name)) for name in names}
        for thing, names in zip(things, own, strict=True)
    ]
