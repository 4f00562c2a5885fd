"""A platformer in pygame, with lifts, coins, a crown to carry and a door to a second level.

The arrow keys walk, Space jumps, and Up goes through a door. Players push each other.

`tickwire dev examples/platformer.py` runs two players. Run it with no address to host, or with one
to join.
"""

import math
import sys
from collections.abc import Iterator

import pygame
from pygame import FRect, Vector2

import tickwire as tw

CELL, SPEED, JUMP, GRAVITY = 32, 200, 480, 1400
LEVELS = [
    """
    #............................#
    #............................#
    #....o.o......o..o..o......D.#
    #....###..................####
    #............................#
    #............................#
    #............................#
    #............................#
    #........................o.o.#
    #.......................######
    #...................o........#
    #..................###.......#
    #............o..o............#
    #............................#
    #........S........C.....o.o..#
    ##############################
    """,
    """
    #............................#
    #............................#
    #............................#
    #.............o.o............#
    #............#####...........#
    #............................#
    #.......o.............o......#
    #......###...........###.....#
    #............................#
    #..o......................o..#
    #.###....................###.#
    #............................#
    #.....###............###.....#
    #............................#
    #..D.....S......o.o.o........#
    ##############################
    """,
]
MAPS = [level.split() for level in LEVELS]
WIDTH, HEIGHT = len(MAPS[0][0]) * CELL, len(MAPS[0]) * CELL


def cells(level: int, mark: str) -> Iterator[FRect]:
    for y, row in enumerate(MAPS[level]):
        yield from (FRect(x * CELL, y * CELL, CELL, CELL) for x, at in enumerate(row) if at == mark)


WALLS = [list(cells(level, "#")) for level in range(len(MAPS))]
DOORS = [next(cells(level, "D")) for level in range(len(MAPS))]


class Controls(tw.Input):
    walk: int = tw.field(min=-1, max=1)
    jump: bool = tw.press()
    enter: bool = tw.press()


class Thing(tw.Entity):
    level: int = 0
    pos: Vector2 = tw.field(step=0.01)

    SIZE = (16, 16)

    def box(self) -> FRect:
        return FRect(self.pos - Vector2(self.SIZE) / 2, self.SIZE)


class Lift(Thing):
    """Everyone predicts it, so a player lands on it where the server has it."""

    predicted_by = "all"

    velocity: Vector2
    period: float = tw.field(glide=False)
    left: float = tw.field(glide=False)

    SIZE = (96, 12)

    def step(self, dt: float) -> None:
        self.pos += self.velocity * dt
        self.left -= dt
        if self.left <= 0:
            self.velocity, self.left = -self.velocity, self.period


class Coin(Thing):
    """Those who are near predict it, so it goes the moment that it is touched."""

    predicted_by = tw.Near(150)


class Crown(Thing):
    """Its radius is more than a hero's, so that any hero who is predicted can pick it up."""

    predicted_by = tw.Near(300)

    SIZE = (18, 10)


class Hero(Thing):
    """Those who are near predict it too, with its player's last input, and so can push it."""

    predicted_by = tw.Near(200)

    fall: float = 0
    coins: int = 0

    SIZE = (24, 30)

    def control(self, controls: Controls, dt: float) -> None:
        self.move(Vector2(controls.walk * SPEED * dt, 0))
        self.push_others()
        self.fall = min(self.fall + GRAVITY * dt, 700)
        lift = self.lift_below(self.fall * dt)
        if lift:
            self.pos.y = lift.pos.y - (lift.SIZE[1] + self.SIZE[1]) / 2
        if lift or not self.move(Vector2(0, self.fall * dt)):
            self.fall = -JUMP if controls.jump and self.fall > 0 else 0
        self.attach(lift)
        self.pick_up()
        if controls.enter and self.box().colliderect(DOORS[self.level]):
            self.go_to(1 - self.level)

    def move(self, by: Vector2) -> bool:
        """Along one axis. If a wall is in the way, stop against it and return False."""
        self.pos += by
        walls = WALLS[self.level]
        if (hit := self.box().inflate(-0.1, -0.1).collidelist(walls)) < 0:
            return True
        for axis in (0, 1):
            if by[axis]:
                gap = math.copysign((CELL + self.SIZE[axis]) / 2, by[axis])
                self.pos[axis] = walls[hit].center[axis] - gap
        return False

    def push_others(self) -> None:
        for other in self.world.all(Hero, level=self.level):
            if other is not self and self.box().colliderect(other.box()):
                side = 1 if other.pos.x >= self.pos.x else -1
                other.move(Vector2((self.pos.x + side * self.SIZE[0] - other.pos.x) / 2, 0))
                self.move(Vector2(other.pos.x - side * self.SIZE[0] - self.pos.x, 0))

    def lift_below(self, drop: float) -> Lift | None:
        feet = self.box()
        for lift in self.world.all(Lift, level=self.level) if drop >= 0 else ():
            top = lift.box()
            if (
                top.left < feet.right
                and feet.left < top.right
                and -3 < top.top - feet.bottom <= drop
            ):
                return lift
        return None

    def pick_up(self) -> None:
        for coin in self.world.all(Coin, level=self.level):
            if self.box().colliderect(coin.box()):
                self.coins += 1
                self.world.despawn(coin)
        for crown in self.world.all(Crown, level=self.level):
            if crown.attached_to is None and self.box().colliderect(crown.box()):
                crown.pos = self.pos - (0, 20)
                crown.attach(self)

    def go_to(self, level: int) -> None:
        for crown in self.world.all(Crown, level=self.level):
            if crown.attached_to is self:
                crown.level = level
        self.teleport(level=level, pos=Vector2(DOORS[level].center))


class Platformer(tw.Game):
    controls = Controls
    entities = (Hero, Lift, Coin, Crown)
    interest = tw.Group("level")

    def on_start(self) -> None:
        for pos, velocity, period in [((96, 474), (0, -60), 6.2), ((310, 102), (180, 0), 2.6)]:
            motion = {"velocity": Vector2(velocity), "period": period, "left": period}
            self.world.spawn(Lift(pos=Vector2(pos), **motion))
        self.world.spawn(Crown(pos=Vector2(next(cells(0, "C")).midbottom) - (0, 5)))
        self.scatter_coins()

    def scatter_coins(self) -> None:
        for level in range(len(MAPS)):
            for cell in cells(level, "o"):
                self.world.spawn(Coin(level=level, pos=Vector2(cell.center)))

    def on_join(self, player: tw.Player) -> None:
        start = Vector2(next(cells(0, "S")).center) + Vector2(player.id % 4 * 40, 0)
        self.world.spawn(Hero(pos=start), owner=player)

    def step(self, dt: float) -> None:
        if not self.world.all(Coin):
            self.scatter_coins()


SKIES = [(126, 184, 230), (44, 36, 66)]
STONES = [(92, 128, 76), (104, 92, 128)]


def draw(
    screen: pygame.Surface, font: pygame.Font, client: tw.Client[Platformer], me: Hero
) -> None:
    view = client.view
    screen.fill(SKIES[me.level])
    for wall in WALLS[me.level]:
        pygame.draw.rect(screen, STONES[me.level], wall.inflate(-1, -1), 0, 3)
    door = DOORS[me.level].inflate(0, 12).move(0, -6)
    pygame.draw.rect(screen, (110, 64, 36), door, 0, 0, 16, 16)
    for lift in view.all(Lift):
        pygame.draw.rect(screen, (70, 76, 92), lift.box(), 0, 4)
    for coin in view.all(Coin):
        pygame.draw.circle(screen, "gold", coin.pos, 8)
    for hero in view.all(Hero):
        pygame.draw.rect(screen, "teal" if hero is me else "tomato", hero.box(), 0, 6)
        count = font.render(str(hero.coins), True, "white")
        screen.blit(count, count.get_rect(center=hero.pos))
    for crown in view.all(Crown):
        corners = [(-9, 5), (-9, -5), (-4, 0), (0, -7), (4, 0), (9, -5), (9, 5)]
        pygame.draw.polygon(screen, "orange", [crown.pos + corner for corner in corners])


def play(client: tw.Client[Platformer]) -> None:
    pygame.font.init()
    pygame.display.set_caption("Platformer")
    screen, clock = pygame.display.set_mode((WIDTH, HEIGHT)), pygame.time.Clock()
    font = pygame.Font(None, 22)
    while not any(event.type == pygame.QUIT for event in pygame.event.get()):
        held, pressed = pygame.key.get_pressed(), pygame.key.get_just_pressed()
        walk = held[pygame.K_RIGHT] - held[pygame.K_LEFT]
        client.update(Controls(walk=walk, jump=pressed[pygame.K_SPACE], enter=pressed[pygame.K_UP]))
        for me in client.player.owned(Hero) if client.player else ():
            draw(screen, font, client, me)
        pygame.display.flip()
        clock.tick(60)


if __name__ == "__main__":
    with tw.connect(Platformer, sys.argv[1]) if sys.argv[1:] else tw.host(Platformer) as client:
        play(client)
