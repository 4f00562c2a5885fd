"""The things in the sky. A ship and its bullets are predicted; the server moves the rest."""

import enum

import tickwire as tw
from tickwire import math

WIDTH, HEIGHT = 1280, 720
SHIP_RADIUS = 14
SHIELDS = 3
THRUST = 1900
DRAG = 5.5
BULLET_SPEED = 820
RELOAD = 0.16
BEAM_RECHARGE = 1.4
BEAM_DAMAGE = 4
BEAM_WIDTH = 5


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 16)
    dy: float = tw.field(min=-1, max=1, step=1 / 16)
    aim: float = tw.angle()
    fire: bool = False
    beam: bool = tw.press()
    compensate: bool = True
    """Off only to show what lag compensation does."""


class Body(tw.Entity):
    x: float = tw.field(step=0.1)
    y: float = tw.field(step=0.1)

    def distance(self, other: "Body") -> float:
        return math.hypot(other.x - self.x, other.y - self.y)

    def bearing(self, other: "Body") -> float:
        return math.atan2(other.y - self.y, other.x - self.x)

    def move(self, heading: float, distance: float) -> None:
        self.x += math.cos(heading) * distance
        self.y += math.sin(heading) * distance

    def is_outside(self, margin: float) -> bool:
        return not (-margin < self.x < WIDTH + margin and -margin < self.y < HEIGHT + margin)


class Core(Body):
    """What the saucers have come for."""

    home_x: float = tw.field(audience="server")
    home_y: float = tw.field(audience="server")
    carrier: "Saucer | None" = None

    def step(self, dt: float) -> None:
        if self.carrier:
            self.x, self.y = self.carrier.x, self.carrier.y + 30
        else:
            self.x += (self.home_x - self.x) * 0.5 * dt
            self.y += (self.home_y - self.y) * 0.5 * dt


class Breed(enum.Enum):
    # radius, health, speed, score
    THIEF = (20, 4, 85, 100)
    HUNTER = (14, 2, 170, 50)
    GUNNER = (24, 7, 60, 200)
    MOTHER = (58, 70, 32, 2000)

    def __init__(self, radius: int, health: int, speed: int, score: int) -> None:
        self.radius = radius
        self.health = health
        self.speed = speed
        self.score = score


class Saucer(Body):
    breed: Breed = Breed.THIEF
    health: float = tw.field(default=1.0, step=0.02)
    """The share that is left."""
    toughness: float = tw.field(default=1.0, audience="server")
    phase: float = tw.field(audience="server")
    reload: float = tw.field(default=2.0, audience="server")

    def step(self, dt: float) -> None:
        self.phase += dt
        heading, speed = self._course()
        weave = 0.9 if self.breed is Breed.HUNTER else 0.5
        self.move(heading + math.sin(self.phase * 2.5) * weave, speed * dt)
        self.reload -= dt
        if self.reload <= 0 and not self.is_outside(0):
            self._shoot()

    def _prey(self) -> "Ship | None":
        return min((s for s in self.world.all(Ship) if s.shields), key=self.distance, default=None)

    def _course(self) -> tuple[float, float]:
        speed = self.breed.speed * min(1 + 0.04 * self.game.wave, 1.7)
        inward = math.atan2(HEIGHT / 2 - self.y, WIDTH / 2 - self.x)
        if self.breed is Breed.THIEF:
            cores = self.world.all(Core)
            if any(core.carrier is self for core in cores):
                return inward + math.pi, speed * 0.7
            if core := min((c for c in cores if not c.carrier), key=self.distance, default=None):
                if self.distance(core) < 24:
                    core.carrier = self
                return self.bearing(core), speed
        if self.breed in (Breed.THIEF, Breed.HUNTER) and (prey := self._prey()):
            return self.bearing(prey), speed
        far = math.hypot((self.x - WIDTH / 2) / 460, (self.y - HEIGHT / 2) / 240) > 1
        return inward + (0 if far else math.pi / 2), speed

    def _shoot(self) -> None:
        self.reload = 2.2
        headings = []
        if self.breed is Breed.MOTHER:
            headings = [self.phase + n * math.tau / 14 for n in range(14)]
        elif self.breed is Breed.GUNNER and (prey := self._prey()):
            headings = [self.bearing(prey) + spread for spread in (-0.2, 0, 0.2)]
        for heading in headings:
            self.world.spawn(Plasma(x=self.x, y=self.y, heading=heading))


class Plasma(Body):
    """A saucer's shot."""

    heading: float = tw.angle(audience="server")

    def step(self, dt: float) -> None:
        self.move(self.heading, 190 * dt)
        if self.is_outside(20):
            self.world.despawn(self)


class Bullet(Body):
    heading: float = tw.angle()

    def step(self, dt: float) -> None:
        self.move(self.heading, BULLET_SPEED * dt)
        if self.is_outside(20):
            self.world.despawn(self)


class Prize(Body):
    """Mends a ship's shields, and triples its guns for a while."""

    predicted_by = "nobody"

    life: float = tw.field(default=9.0, step=0.25)

    def step(self, dt: float) -> None:
        self.life -= dt
        if self.life <= 0:
            self.world.despawn(self)


class Ship(Body):
    shields: int = SHIELDS
    heading: float = tw.angle()
    beam: float = tw.field(step=0.02)
    """The seconds for which the beam is still seen."""
    safe: float = tw.field(default=2.0, step=0.1)
    """The seconds for which nothing can hurt it, or until it returns if it has no shields."""
    vx: float = tw.field(step=0.1, audience="owner")
    vy: float = tw.field(step=0.1, audience="owner")
    reload: float = tw.field(step=0.01, audience="owner")
    recharge: float = tw.field(step=0.01, audience="owner")
    triple: float = tw.field(step=0.1, audience="owner")

    def control(self, controls: Controls, dt: float) -> None:
        for timer in ("beam", "safe", "reload", "recharge", "triple"):
            setattr(self, timer, max(getattr(self, timer) - dt, 0.0))
        if not self.shields:
            return
        push = THRUST / max(math.hypot(controls.dx, controls.dy), 1)
        self.vx += (controls.dx * push - self.vx * DRAG) * dt
        self.vy += (controls.dy * push - self.vy * DRAG) * dt
        self.x = min(max(self.x + self.vx * dt, SHIP_RADIUS), WIDTH - SHIP_RADIUS)
        self.y = min(max(self.y + self.vy * dt, SHIP_RADIUS), HEIGHT - SHIP_RADIUS)
        self.heading = controls.aim
        if controls.fire and not self.reload:
            self.reload = RELOAD
            for spread in (-0.14, 0, 0.14) if self.triple else (0,):
                bullet = Bullet(x=self.x, y=self.y, heading=self.heading + spread)
                self.world.spawn(bullet, owner=self.owner)
        if controls.beam and not self.recharge:
            self.recharge, self.beam = BEAM_RECHARGE, 0.2
            if self.world.is_authority:
                self._burn(self.world.as_seen_by(self.owner) if controls.compensate else self.world)

    def _burn(self, seen: tw.World) -> None:
        """The beam hits whatever was in its line on this player's screen."""
        hits = [self.world.get(saucer.id) for saucer in seen.all(Saucer) if self.aims_at(saucer)]
        self.game.count_shot(hit=bool(hits))
        for saucer in filter(None, hits):
            self.game.damage(saucer, BEAM_DAMAGE, self)

    def aims_at(self, saucer: Saucer) -> bool:
        off = self.bearing(saucer) - self.heading
        miss = abs(math.sin(off)) * self.distance(saucer)
        return math.cos(off) > 0 and miss < saucer.breed.radius + BEAM_WIDTH
