"""Small games in different styles, each with one planted fault, and some that only look suspect."""

import math
import random
import time

import pygame
import pymunk

import tickwire as tw


class Keys(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)
    act: bool = tw.press()


class Walker(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)

    def control(self, controls, dt):
        self.x += controls.dx * 100 * dt
        self.y += controls.dy * 100 * dt


class Healthy(tw.Game):
    """Gives each player an entity of the first type, and starts with one of each of the others."""

    controls = Keys
    entities = (Walker,)

    def on_start(self):
        for cls in self.entities[1:]:
            self.world.spawn(cls())

    def on_join(self, player):
        self.world.spawn(self.entities[0](), owner=player)


class Drunk(tw.Entity):
    pos: pygame.Vector2 = tw.field(step=0.01)

    def control(self, controls, dt):
        self.pos += pygame.Vector2(controls.dx + random.uniform(-1, 1), controls.dy) * 100 * dt


class UsesRandom(Healthy):
    entities = (Drunk,)


class Gambler(tw.Entity):
    gold: int = 0

    def control(self, controls, dt):
        if controls.act:
            self.gold += random.randint(1, 6)


class RollsDice(Healthy):
    entities = (Gambler,)


class Jumper(Walker):
    def control(self, controls, dt):
        if random.random() < 0.1:
            self.teleport(x=self.x + 10)


class JumpsAtRandom(Healthy):
    entities = (Jumper,)


class Bobber(tw.Entity):
    rect: pygame.Rect = tw.field(default_factory=lambda: pygame.Rect(0, 0, 16, 16))

    def control(self, controls, dt):
        self.rect.x += 3 * controls.dx
        self.rect.y = round(40 * math.sin(3 * time.time()))


class UsesClock(Healthy):
    entities = (Bobber,)


class Dasher(tw.Entity):
    x: int = 0
    _cooldown = 0

    def control(self, controls, dt):
        self._cooldown = max(self._cooldown - 1, 0)
        if controls.act and not self._cooldown:
            self._cooldown = 40
        self.x += controls.dx * self._speed + (self._cooldown > 30)

    _speed = 2


class KeepsLocal(Healthy):
    entities = (Dasher,)

    def on_join(self, player):
        self.world.spawn(Dasher(), owner=player)._speed = 3


class Sprinter(tw.Entity):
    position: tuple[float, float] = tw.field(step=0.01)
    stamina: float = tw.field(default=1.0, audience="server")

    def control(self, controls, dt):
        self.stamina = min(max(self.stamina + (-dt if controls.dx else dt), 0.2), 1)
        self.position = (self.position[0] + controls.dx * self.stamina * 200 * dt, 0.0)


class HidesField(Healthy):
    entities = (Sprinter,)


class PushesInStep(Healthy):
    def step(self, dt):
        for walker in self.world.all(Walker):
            walker.y += 30 * dt


class PushesColumns(Healthy):
    def step(self, dt):
        self.world.columns(Walker).x += 30 * dt


class Sailor(Walker):
    def control(self, controls, dt):
        self.x += (controls.dx * 100 + self.game.wind) * dt


class ChangesWind(Healthy):
    entities = (Sailor,)
    wind: float = tw.field(step=0.01)

    def step(self, dt):
        self.wind = 50 * math.sin(self.tick * dt)


class Blinker(Walker):
    @tw.rpc("server")
    def blink(self) -> None:
        self.x += 50


class MovesByRpc(Healthy):
    entities = (Blinker,)


class Picky(Walker):
    @tw.rpc("server")
    def choose(self, slot: int) -> None:
        raise IndexError(slot)


class TrustsArguments(Healthy):
    entities = (Picky,)


class Raft(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    vx: float = tw.field(step=0.01)

    def step(self, dt):
        self.vx = 40 * math.cos(2 * self.game.tick * dt)
        self.x += self.vx * dt


class Gull(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(default=5000, step=0.01)

    def step(self, dt):
        self.x += 50 * dt


class Rider(Walker):
    """It looks at a gull that it never meets, and its sparks use Python's random."""

    def control(self, controls, dt):
        super().control(controls, dt)
        self._spark = random.random()
        for gull in self.world.all(Gull):
            if math.dist((self.x, self.y), (gull.x, gull.y)) < 10:
                self.y -= 1
        for raft in self.world.all(Raft):
            if math.dist((self.x, self.y), (raft.x, raft.y)) < 150:
                self.x += raft.vx * dt


class RidesRaft(Healthy):
    entities = (Rider, Gull, Raft)


class Prospector(Walker):
    gold: int = 0

    def control(self, controls, dt):
        Gambler.control(self, controls, dt)
        self.x += sum(raft.vx * dt for raft in self.world.all(Raft) if self.game.tick % 60 < 20)


class HasTwoFaults(Healthy):
    entities = (Prospector, Raft)


class OnlyLooks(RidesRaft):
    def on_start(self):
        self.world.spawn(Gull())


class Passenger(Walker):
    def control(self, controls, dt):
        super().control(controls, dt)
        here = self.x, self.y
        rafts = (raft for raft in self.world.all(Raft) if math.dist(here, (raft.x, raft.y)) < 60)
        self.attach(next(rafts, None))


class Ferries(Healthy):
    entities = (Passenger, Raft)


class NearRaft(Raft):
    predicted_by = tw.Near(20)


class HasSmallRadius(Healthy):
    entities = (Rider, Gull, NearRaft)


class Shover(Walker):
    def control(self, controls, dt):
        super().control(controls, dt)
        for other in self.world.all(Shover):
            if other is not self and math.dist((self.x, self.y), (other.x, other.y)) < 80:
                other.x += math.copysign(20 * dt, other.x - self.x)


class Shoves(Healthy):
    entities = (Shover,)


class SharedShover(Shover):
    predicted_by = tw.Near(300)


class ShovesWell(Healthy):
    entities = (SharedShover,)


class Mouse(Keys):
    turn: float = tw.delta(min=-1, max=1)


class Looker(Walker):
    predicted_by = "all"

    yaw: float = tw.angle()

    def control(self, controls, dt):
        self.yaw += controls.turn


class LooksAround(Healthy):
    controls, entities = Mouse, (Looker,)


class Cart(Walker):
    """Its velocity is only in the body, so a correction does not roll that back."""

    def __post_init__(self):
        self.space, self.body = pymunk.Space(), pymunk.Body(1, 1)
        self.space.add(self.body)

    def control(self, controls, dt):
        self.body.position = self.x, self.y
        self.body.force = 300 * controls.dx, 300 * controls.dy
        self.space.step(dt)
        self.x, self.y = self.body.position


class HidesVelocity(Healthy):
    entities = (Cart,)

    def step(self, dt):
        if self.tick == 60:
            self.world.all(Cart)[0].teleport(x=5)


class Conveyor(tw.Entity):
    def step(self, dt):
        for walker in self.world.all(Walker):
            walker.x += 20 * dt


class Conveys(Healthy):
    entities = (Walker, Conveyor)


class Counted(Walker):
    calls = [0]

    def control(self, controls, dt):
        Counted.calls[0] += 1
        self.x = Counted.calls[0] % 97


class KeepsGlobal(Healthy):
    entities = (Counted,)


class Favourite(Walker):
    def control(self, controls, dt):
        if self.world.is_authority:
            self.x += 10 * dt


class BranchesOnServer(Healthy):
    entities = (Favourite,)


class Respawns(Healthy):
    def step(self, dt):
        for walker in self.world.all(Walker) if self.tick % 45 == 0 else ():
            walker.teleport(x=random.uniform(0, 100), y=0)


class LooksAndRespawns(OnlyLooks):
    step = Respawns.step


class SpawnsNothing(Healthy):
    def on_join(self, player):
        pass


class ForgetsOwner(Healthy):
    def on_join(self, player):
        self.world.spawn(Walker())


class LeavesOneOut(Healthy):
    entities = (Walker, Gambler)


class Talks(tw.Game):
    topic: str = ""


class Puppet(tw.Entity):
    predicted_by = "nobody"

    def control(self, controls, dt):
        pass


class ForgetsControls(Healthy):
    controls = tw.Input
    entities = (Puppet,)


class Crasher(Walker):
    def control(self, controls, dt):
        if controls.act:
            raise ValueError("no sword")


class Raises(Healthy):
    entities = (Crasher,)


class CannotStart(Healthy):
    def on_start(self):
        raise FileNotFoundError("<script>alert(1)</script> \x1b[2J")


class TurnsAway(Healthy):
    def on_join(self, player):
        raise tw.Refused("members only")
