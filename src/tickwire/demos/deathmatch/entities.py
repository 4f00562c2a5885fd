"""Fighters, rockets and the ball. Each shows one way of hiding the delay."""

from collections.abc import Iterator

import tickwire as tw
from tickwire import math
from tickwire.demos.deathmatch import level

RADIUS = 14
SPEED = 270
HEALTH = 100
BALL_RADIUS = 18
BLAST_RADIUS = 70

AIM_WATCH = tw.AimWatch()
_QUICK = tw.LineOfSight(level.WALLS, speed=SPEED, size=40)
"""The interest of what outruns a fighter. Counting it as larger has it sent early enough."""


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 16)
    dy: float = tw.field(min=-1, max=1, step=1 / 16)
    aim: float = tw.angle()
    rifle: bool = tw.press()
    shotgun: bool = tw.press()
    rocket: bool = tw.press()
    compensate: bool = True
    """Off only to show what lag compensation does."""


class Ball(tw.Entity):
    """A ball that nobody owns and everybody predicts, so it moves the moment it is touched."""

    predicted_by = "all"
    interest = _QUICK

    x: float = tw.field(step=0.1)
    y: float = tw.field(step=0.1)
    vx: float = tw.field(step=0.1)
    vy: float = tw.field(step=0.1)

    def step(self, dt: float) -> None:
        x, y = self.x + self.vx * dt, self.y + self.vy * dt
        self.x, self.y = level.clear_of_walls(x, y, BALL_RADIUS)
        if self.x != x:
            self.vx = math.copysign(self.vx, self.x - x)
        if self.y != y:
            self.vy = math.copysign(self.vy, self.y - y)
        slowing = max(1 - 160 * dt / (math.hypot(self.vx, self.vy) or 1), 0)
        self.vx *= slowing
        self.vy *= slowing


class Fighter(tw.Entity):
    motion = tw.Hermite()
    hitbox = tw.Circle(RADIUS)

    x: float = tw.field(step=0.1)
    y: float = tw.field(step=0.1)
    aim: float = tw.angle()
    health: int = 0
    reload: float = tw.field(step=0.01, audience="owner")
    rocket_reload: float = tw.field(step=0.01, audience="owner")
    back_at: int = tw.field(audience="server")

    def control(self, controls: Controls, dt: float) -> None:
        self.reload = max(self.reload - dt, 0.0)
        self.rocket_reload = max(self.rocket_reload - dt, 0.0)
        if not self.health:
            return
        stride = SPEED * dt / max(math.hypot(controls.dx, controls.dy), 1)
        self.x += controls.dx * stride
        self.y += controls.dy * stride
        self.aim = controls.aim
        self.constrain()
        self._kick_balls()
        seen = self.world.as_seen_by(self.owner if controls.compensate else None)
        AIM_WATCH.look(self, self.aim, self._foes_in_view(seen))
        if controls.rifle and not self.reload:
            self.reload = 0.25
            victim = self._shoot(seen, self.aim, 34)
            AIM_WATCH.shot(self, victim)
            self.game.count_shot(hit=victim is not None)
        elif controls.shotgun and not self.reload:
            self.reload = 0.8
            for _ in range(7):
                # The same spread on both ends, so the pellets that are drawn are those that hit.
                self._shoot(seen, self.aim + self.game.random.gauss(0, 0.09), 13)
        if controls.rocket and not self.rocket_reload:
            self.rocket_reload = 3
            self.world.spawn(Rocket(x=self.x, y=self.y, heading=self.aim), owner=self.owner)

    def constrain(self) -> None:
        """Tickwire calls this too, so that no curve or guess is drawn inside a wall."""
        self.x, self.y = level.clear_of_walls(self.x, self.y, RADIUS)

    def _kick_balls(self) -> None:
        for ball in self.world.all(Ball):
            dx, dy = ball.x - self.x, ball.y - self.y
            if 0 < (gap := math.hypot(dx, dy)) < RADIUS + BALL_RADIUS:
                ball.vx, ball.vy = dx / gap * 1.5 * SPEED, dy / gap * 1.5 * SPEED

    def _foes_in_view(self, seen: tw.World) -> Iterator["Fighter"]:
        here = self.x, self.y
        for foe in seen.all(Fighter):
            if foe is not self and foe.health and not level.WALLS.blocks(here, (foe.x, foe.y)):
                yield foe

    def _shoot(self, seen: tw.World, heading: float, damage: int) -> "Fighter | None":
        far = level.reach(self.x, self.y, heading)
        direction = math.cos(heading), math.sin(heading)
        hits = seen.raycast(Fighter, (self.x, self.y), direction, far, ignore=self)
        hit = next((hit for hit in hits if hit.entity.health), None)
        self.tracer(heading, hit.distance if hit else far)
        if hit and (victim := self.world.get(hit.entity.id)):
            self.wound(victim, damage)
        return hit.entity if hit else None

    def wound(self, victim: "Fighter", damage: int) -> None:
        self.splash(victim)
        if self.world.is_authority:
            self.game.hurt(victim, damage, self.owner)

    @tw.effect
    def tracer(self, heading: float, length: float) -> None:
        """The window finds effects in `client.events`."""

    @tw.effect
    def splash(self, victim: "Fighter") -> None:
        """A hit. The shooter sees it at once, and then whether the server agreed."""


class Rocket(tw.Entity):
    """A projectile that hits the others where the shooter saw them."""

    starts_in_past = True
    interest = _QUICK

    x: float = tw.field(step=0.1)
    y: float = tw.field(step=0.1)
    heading: float = tw.angle()

    def step(self, dt: float) -> None:
        self.x += math.cos(self.heading) * 520 * dt
        self.y += math.sin(self.heading) * 520 * dt
        if level.tile_at(self.x, self.y) not in level.FLOOR or self._others_within(4):
            self.burst(self.x, self.y)
            for victim in self._others_within(BLAST_RADIUS) if self.world.is_authority else ():
                self.game.hurt(victim, 60, self.owner)
            self.world.despawn(self)

    def _others_within(self, radius: float) -> list[Fighter]:
        near = self.world.overlap(Fighter, tw.Circle(radius), (self.x, self.y))
        return [each for each in near if each.health and each.owner is not self.owner]

    @tw.effect
    def burst(self, x: float, y: float) -> None:
        """An explosion."""
