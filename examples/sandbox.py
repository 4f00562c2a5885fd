"""A world of tiles to dig and build in, in pygame. It is saved, with every player's hero.

A and D walk, and W jumps. The left button digs, the right one builds, and the wheel chooses with
what. Beside a chest, click an item to move it.

`tickwire dev examples/sandbox.py` runs two players. Run it with no address to host, or one to join.
"""

import argparse
import enum
import random
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Annotated

import pygame
from pygame import Rect, Vector2

import tickwire as tw

WIDTH, HEIGHT = 800, 600
SIDE, CELL, HORIZON = 256, 16, 64  # The map's side and the horizon are in cells.
SPEED, JUMP, GRAVITY, REACH = 130, 290, 900, 5 * CELL
SLOTS, STACK = 40, 99


class Tile(enum.Enum):
    AIR, GRASS, DIRT, STONE, GOLD, WOOD, LEAVES = range(7)


@dataclass
class Item:
    tile: Tile
    count: int = 1


Slot = Annotated[int, tw.field(min=0, max=SLOTS - 1)]


def add(slots: list[Item | None], item: Item) -> bool:
    """Put it on a stack of its kind, or else in an empty slot. False if there is no room."""
    for stack in slots:
        if stack and stack.tile is item.tile and stack.count + item.count <= STACK:
            stack.count += item.count
            return True
    if has_room := None in slots:
        slots[slots.index(None)] = item
    return has_room


class Controls(tw.Input):
    walk: int = tw.field(min=-1, max=1)
    jump: bool = False
    dig: bool = False
    build: bool = False
    cell: tuple[int, int] = tw.field(min=0, max=SIDE - 1)
    slot: Slot = 0


class Member(tw.Player):
    name: str = ""


class Chest(tw.Entity):
    pos: Vector2
    items: list[Item | None] = tw.field(default_factory=lambda: [None] * SLOTS)


class Hero(tw.Entity["Sandbox"]):
    persistent = True

    pos: Vector2 = tw.field(step=0.01)
    fall: float = tw.field(audience="owner")
    cooldown: float = tw.field(audience="owner")
    bag: list[Item | None] = tw.field(default_factory=lambda: [None] * SLOTS, audience="owner")

    def control(self, controls: Controls, dt: float) -> None:
        """All of this is predicted, the writes to the map and the bag included."""
        self.move(Vector2(controls.walk * SPEED * dt, 0))
        self.fall = min(self.fall + GRAVITY * dt, 500)
        if not self.move(Vector2(0, self.fall * dt)):
            self.fall = -JUMP if controls.jump and self.fall > 0 else 0
        self.cooldown = max(self.cooldown - dt, 0)
        if not self.cooldown and self.reaches(centre_of(controls.cell)):
            if controls.dig:
                self.dig(controls.cell)
            elif controls.build:
                self.build(controls.cell, controls.slot)

    def move(self, by: Vector2) -> bool:
        """Go as far as the tiles allow, a pixel at a time. False if one was in the way."""
        goal, tiles = self.pos + by, self.game.tiles
        while self.pos != goal:
            ahead = self.pos.move_towards(goal, 1)
            if any(tiles.get(at, Tile.STONE) is not Tile.AIR for at in self.cells(ahead)):
                return False
            self.pos = ahead
        return True

    def cells(self, pos: Vector2) -> list[tuple[int, ...]]:
        """The cells that its body would touch there."""
        return [self.game.tiles.cell_at(pos + point) for point in product((-5, 5), (-13, 0, 13))]

    def reaches(self, point: Vector2) -> bool:
        return self.pos.distance_to(point) < REACH

    def dig(self, cell: tuple[int, int]) -> None:
        tile = self.game.tiles[cell]
        if tile is not Tile.AIR and add(self.bag, Item(tile)):
            self.game.tiles[cell], self.cooldown = Tile.AIR, 0.15

    def build(self, cell: tuple[int, int], slot: int) -> None:
        item = self.bag[slot]
        if item and self.game.tiles[cell] is Tile.AIR and cell not in self.cells(self.pos):
            self.game.tiles[cell], self.cooldown = item.tile, 0.15
            self.bag[slot] = Item(item.tile, item.count - 1) if item.count > 1 else None

    @tw.rpc("server")
    def put(self, chest: Chest, slot: Slot) -> None:
        self.transfer(chest, self.bag, slot, chest.items)

    @tw.rpc("server")
    def take(self, chest: Chest, slot: Slot) -> None:
        self.transfer(chest, chest.items, slot, self.bag)

    def transfer(
        self, chest: Chest, source: list[Item | None], slot: int, target: list[Item | None]
    ) -> None:
        """This is not predicted, since two players may reach for the same item."""
        if not (self.reaches(chest.pos) and (item := source[slot]) and add(target, item)):
            raise tw.Refused("that cannot be moved")
        source[slot] = None


def centre_of(cell: tuple[int, int]) -> Vector2:
    return (Vector2(cell) + Vector2(0.5)) * CELL


def ground_at(x: int) -> int:
    return HORIZON + round(5 * tw.math.sin(x / 13) + 2 * tw.math.sin(x / 5))


class Sandbox(tw.Game):
    controls = Controls
    entities = (Hero, Chest)
    player_class = Member
    hello_class = Annotated[str, tw.field(max_length=16)]
    interest = tw.Radius(640)  # A client is sent only the heroes, chests and tiles this near.

    tiles: tw.Grid[Tile] = tw.grid(SIDE, SIDE, cell=CELL)

    def on_start(self) -> None:
        """Make a new world. If there is a saved one, it then takes the place of this."""
        for x in range(SIDE):
            top = ground_at(x)
            rock = self.random.choices((Tile.STONE, Tile.GOLD), (30, 1), k=SIDE - top - 6)
            self.tiles[x, top:] = [Tile.GRASS, *[Tile.DIRT] * 5, *rock]
            if x % 32 == 16:
                self.tiles[x - 2 : x + 3, top - 8 : top - 5] = Tile.LEAVES
                self.tiles[x - 1 : x + 2, top - 9] = Tile.LEAVES
                self.tiles[x, top - 5 : top] = Tile.WOOD
            elif x % 32 == 3:
                chest = self.world.spawn(Chest(pos=centre_of((x, top - 1))))
                add(chest.items, Item(Tile.WOOD, 50))

    def on_join(self, player: Member) -> None:
        player.name = tw.printable(player.hello) or f"Player {player.id}"
        if not player.owned(Hero):  # One who has been here before has their hero back already.
            x = SIDE // 2 + player.id % 4
            self.world.spawn(Hero(pos=centre_of((x, HORIZON - 12))), owner=player)


COLOURS = {
    Tile.GRASS: (96, 168, 72),
    Tile.DIRT: (134, 96, 62),
    Tile.STONE: (112, 116, 128),
    Tile.GOLD: (232, 190, 64),
    Tile.WOOD: (176, 128, 72),
    Tile.LEAVES: (52, 128, 68),
}
SKY, CAVE = (120, 180, 228), (52, 40, 36)
BAG_BOXES = [Rect(10 + n % 20 * 39, HEIGHT - 84 + n // 20 * 39, 37, 37) for n in range(SLOTS)]
CHEST_BOXES = [Rect(400 + n % 10 * 39, 10 + n // 10 * 39, 37, 37) for n in range(SLOTS)]


def speckled(colour: tuple[int, int, int]) -> pygame.Surface:
    picture = pygame.Surface((CELL, CELL))
    for corner in product(range(0, CELL, 4), repeat=2):
        picture.fill(pygame.Color(colour).lerp("black", random.random() / 7), (corner, (4, 4)))
    return picture


class Window:
    def __init__(self, client: tw.Client[Sandbox]) -> None:
        pygame.font.init()
        pygame.display.set_caption("Sandbox")
        self.client, self.slot = client, 0
        self.screen, self.font = pygame.display.set_mode((WIDTH, HEIGHT)), pygame.Font(None, 20)
        self.pictures = {tile: speckled(colour) for tile, colour in COLOURS.items()}
        self.map, self.camera = pygame.Surface((SIDE * CELL, SIDE * CELL)), self.screen.get_rect()

    def run(self) -> None:
        client, clock = self.client, pygame.time.Clock()
        while not (client.connected or pygame.event.peek(pygame.QUIT)):
            client.update()
            clock.tick(60)
        self.paint(product(range(SIDE), repeat=2))  # From here on, only what changes is painted.
        while not pygame.event.get(pygame.QUIT):
            client.update(self.controls())
            for event in client.events:
                if isinstance(event, tw.Changed) and event.field == "tiles":
                    self.paint(event.cells)  # They were dug or built on, or have come into range.
            for hero in client.player.owned(Hero):
                chest = next((c for c in client.view.all(Chest) if hero.reaches(c.pos)), None)
                self.use_mouse(hero, chest)
                self.draw(hero, chest)
            pygame.display.flip()
            clock.tick(60)

    def controls(self) -> Controls:
        keys, mouse = pygame.key.get_pressed(), pygame.mouse.get_pos()
        dig, _, build = pygame.mouse.get_pressed()
        return Controls(
            walk=keys[pygame.K_d] - keys[pygame.K_a],
            jump=keys[pygame.K_w],
            dig=dig,
            build=build,
            cell=self.client.game.tiles.cell_at(Vector2(mouse) + self.camera.topleft),
            slot=self.slot,
        )

    def use_mouse(self, hero: Hero, chest: Chest | None) -> None:
        for event in pygame.event.get(exclude=pygame.QUIT):
            if event.type == pygame.MOUSEWHEEL:
                self.slot = (self.slot - event.y) % SLOTS
            elif event.type == pygame.MOUSEBUTTONDOWN and event.button == 1 and chest:
                for boxes, call in ((BAG_BOXES, hero.put), (CHEST_BOXES, hero.take)):
                    if (slot := Rect(event.pos, (1, 1)).collidelist(boxes)) >= 0:
                        call(chest, slot)

    def paint(self, cells: Iterable[tuple[int, ...]]) -> None:
        for x, y in cells:
            box = Rect(x * CELL, y * CELL, CELL, CELL)
            if (tile := self.client.game.tiles[x, y]) is Tile.AIR:
                self.map.fill(CAVE if y > ground_at(x) else SKY, box)
            else:
                self.map.blit(self.pictures[tile], box)

    def draw(self, me: Hero, chest: Chest | None) -> None:
        screen, view = self.screen, self.client.view
        self.camera = screen.get_rect(center=me.pos).clamp(self.map.get_rect())
        screen.blit(self.map, (0, 0), self.camera)
        for each in view.all(Chest):
            x, y = each.pos - self.camera.topleft
            pygame.draw.rect(screen, (124, 68, 32), (x - 11, y - 8, 22, 16), 0, 0, 5, 5)
            pygame.draw.line(screen, "gold", (x - 11, y - 2), (x + 10, y - 2), 2)
        for hero in view.all(Hero):
            x, y = map(int, hero.pos - self.camera.topleft)
            pygame.draw.rect(screen, "teal" if hero is me else "tomato", (x - 5, y - 4, 11, 18))
            pygame.draw.circle(screen, "bisque", (x, y - 8), 6)
            self.write(hero.owner.name, midbottom=(x, y - 18))
        self.draw_slots(me.bag, BAG_BOXES, "#303848")
        pygame.draw.rect(screen, "gold", BAG_BOXES[self.slot], 2, 4)
        if chest:
            self.draw_slots(chest.items, CHEST_BOXES, "#4a3424")
        tw.draw_net_graph(self.client, screen)

    def draw_slots(self, items: list[Item | None], boxes: list[Rect], colour: str) -> None:
        pygame.draw.rect(self.screen, "gray10", boxes[0].union(boxes[-1]).inflate(8, 8), 0, 6)
        for item, box in zip(items, boxes, strict=True):
            pygame.draw.rect(self.screen, colour, box, 0, 4)
            if item:
                self.screen.blit(self.pictures[item.tile], box.move(6, 6))
                self.write(str(item.count), bottomright=box.move(-3, -1).bottomright)

    def write(self, text: str, **place: tuple[int, int]) -> None:
        picture = self.font.render(text, True, "white")
        self.screen.blit(picture, picture.get_rect(**place))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("address", nargs="?")
    parser.add_argument("--name", default="")
    given = parser.parse_args()
    if given.address:
        client = tw.connect(Sandbox, given.address, hello=given.name)
    else:
        client = tw.host(Sandbox, hello=given.name, save="sandbox.save")
    with client:
        Window(client).run()
