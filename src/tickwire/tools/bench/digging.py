"""What a player of a sandbox game sees on a bad link, and what joining its world costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import tickwire as tw
from tickwire.testing import Link, Simulation

_CELL, _RADIUS, _SLOTS = 16, 640, 40
_FRAME = 1 / 60
_FRAMES_PER_DIG = 60
"""Long enough for the server's own change to be drawn before the next dig."""
_FRAMES_AFTER_ANSWER = 15
_JOIN_SECONDS = 20


@dataclass
class Loot:
    name: str
    count: int = 1


class DiggerControls(tw.Input):
    dig: bool = tw.press()
    cell: tuple[int, int] = tw.field(min=0, max=4095)


class LootChest(tw.Entity):
    pos: tuple[float, float]
    items: list[Loot | None]


class Digger(tw.Entity):
    pos: tuple[float, float]
    bag: list[Loot | None] = tw.field(audience="owner")

    def control(self, controls: DiggerControls, dt: float) -> None:
        if controls.dig and self.game.tiles[controls.cell]:
            self.game.tiles[controls.cell] = 0
            if earth := self.bag[-1]:
                earth.count += 1

    @tw.rpc("server")
    def swap(self, chest: LootChest, slot: int) -> None:
        self.bag[slot], chest.items[slot] = chest.items[slot], self.bag[slot]


def _quarry(side: int) -> type[tw.Game]:
    """Each tile is one of seven kinds at random, so no part of the map is cheaper than another."""

    class Quarry(tw.Game):
        controls, entities, interest = DiggerControls, (Digger, LootChest), tw.Radius(_RADIUS)

        tiles: tw.Grid[int] = tw.grid(side, side, min=0, max=255, cell=_CELL)

        def on_start(self) -> None:
            self.tiles.array[:] = np.random.default_rng(1).integers(1, 8, (side, side))

        def on_join(self, player: tw.Player) -> None:
            middle = (side * _CELL / 2, side * _CELL / 2)
            bag: list[Loot | None] = [Loot(f"item {slot}") for slot in range(_SLOTS)]
            self.world.spawn(Digger(pos=middle, bag=bag), owner=player)
            self.world.spawn(LootChest(pos=middle, items=[None] * _SLOTS))

    return Quarry


def _joined(
    side: int, link: Link, seed: int, play: Any = None
) -> tuple[Simulation[Any], tw.Client[Any]]:
    """Returns on the first frame on which the client is connected."""
    sim = Simulation(_quarry(side), seed)
    client = sim.join(link, play)
    while not client.connected:
        if client.error or sim.now > _JOIN_SECONDS:
            raise client.error or ValueError("the client could not join")
        sim.run(_FRAME)
    return sim, client


def join_bytes(side: int, link: Link, seed: int) -> int:
    """The bytes, with all headers, that are sent until a client has the tiles in its radius."""
    before = link.bytes_down
    sim, client = _joined(side, link, seed)
    x, y = np.ogrid[:side, :side]
    near = np.hypot(x - side / 2, y - side / 2) < _RADIUS / _CELL
    if (client.game.tiles.array != sim.game.tiles.array)[near].any():
        raise ValueError("the client is connected, but lacks tiles that are in its radius")
    return link.bytes_down - before


@dataclass
class DiggingResult:
    actions: int
    """This many tiles were dug, and this many items moved."""
    frames_to_show: int = 1
    """The most that a dug tile took to show for good. The frame of the press counts as one."""
    digging_corrections: int = 0
    moving_corrections: int = 0
    """Digging predicts the bag, so each change that an RPC makes to it counts as one."""
    frames_item_twice: int = 0
    frames_item_missing: int = 0


def digging(link: Link, actions: int, seed: int) -> DiggingResult:
    """One player digs tiles, and then moves items to a chest and back."""
    presses: list[DiggerControls] = []
    sim, client = _joined(256, link, seed, lambda _: presses.pop() if presses else None)
    sim.run(2)
    result, before = DiggingResult(actions), client.stats.corrections
    for number in range(actions):
        cell = (118 + number % 20, 118 + number // 20)
        presses.append(DiggerControls(dig=True, cell=cell))
        for frame in range(1, _FRAMES_PER_DIG):
            sim.run(_FRAME)
            if client.game.tiles[cell]:
                result.frames_to_show = max(result.frames_to_show, frame + 1)
        if sim.game.tiles[cell]:
            raise ValueError("the server did not dig a tile")
    result.digging_corrections = client.stats.corrections - before

    (digger,), (chest,) = client.view.all(Digger), client.view.all(LootChest)
    for number in range(actions):
        slot, request = number // 2 % _SLOTS, digger.swap(chest, number // 2 % _SLOTS)
        frames_after = _FRAMES_AFTER_ANSWER
        while frames_after:
            sim.run(_FRAME)
            frames_after -= request.status != "pending"
            empty = [digger.bag[slot], chest.items[slot]].count(None)
            result.frames_item_twice += empty == 0
            result.frames_item_missing += empty == 2
        if request.status == "refused":
            raise ValueError("the server did not move an item")
    result.moving_corrections = client.stats.corrections - before - result.digging_corrections
    return result
