"""How the cost of rays, rewinds and lines of sight grows with the number of entities.

Each public function is a workload of `growth`, with `size` entities.
"""

import math
import random
import time
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.timed_rounds import TimedRound

_SPACING = 10
"""The side of the square that each target has to itself, on average."""
_RAYS = 200
_RAY_LENGTH = 10
_PLAYERS = 8
_SHOTS_A_SECOND = 10
_TARGET_RADIUS = 0.5
_ORBIT = 3
"""The radius of the circle in which a target moves."""
_RADIANS_A_SECOND = 3
_ARROW_STEPS = 12
_MAP_TILES, _SOLID_SHARE = 64, 0.3
_TOP_SPEED = 10
_PACING = 0.4
"""The radius of the circle that a walker goes round, within one tile."""


class Aim(tw.Input):
    x: float = tw.field(step=0.001)
    y: float = tw.field(step=0.001)
    target: int = tw.field(min=0)
    fire: bool = tw.press()


class Target(tw.Entity):
    hitbox = tw.Circle(_TARGET_RADIUS)

    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)


class Rifle(tw.Entity):
    """Casts a short ray, in the world as its player saw it, at the place where they aimed."""

    def control(self, controls: Aim, dt: float) -> None:
        if controls.fire and self.world.is_authority:
            seen, start = self.world.as_seen_by(self.owner), controls.x - _RAY_LENGTH / 2
            hits = seen.raycast(Target, (start, controls.y), (1, 0), _RAY_LENGTH)
            self.game.shots += 1
            self.game.hits += any(hit.entity.id == controls.target for hit in hits)


class Arrow(tw.Entity):
    """Starts where its player drew a target, and looks for what it touches on each of its steps."""

    starts_in_past = True

    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    target: int
    age: int = 0

    def step(self, dt: float) -> None:
        if self.world.is_authority:
            touched = self.world.overlap(Target, tw.Circle(0.1), (self.x, self.y))
            if not self.age:
                self.game.shots += 1
                self.game.hits += any(each.id == self.target for each in touched)
        self.x += 30 * dt
        self.age += 1
        if self.age == _ARROW_STEPS:
            self.world.despawn(self)


class Bow(tw.Entity):
    def control(self, controls: Aim, dt: float) -> None:
        if controls.fire:
            arrow = Arrow(x=controls.x, y=controls.y, target=controls.target)
            self.world.spawn(arrow, owner=self.owner)


def _circle(game: Any, cls: type[tw.Entity], radius: float, seconds: float) -> None:
    """Move each entity round its own centre."""
    columns, angles = game.world.columns(cls), game.phases + _RADIANS_A_SECOND * seconds
    columns.x = game.centres[0] + radius * np.cos(angles)
    columns.y = game.centres[1] + radius * np.sin(angles)


class Range(tw.Game):
    """Targets at one density, each of which goes round a circle too fast to hit without rewind."""

    controls = Aim
    entities = (Target,)

    def prepare(self, count: int) -> None:
        rng = np.random.default_rng(1)
        self.side = _SPACING * math.sqrt(count)
        self.centres = rng.uniform(0, self.side, (2, count))
        self.phases = rng.uniform(0, math.tau, count)
        self.targets = [self.world.spawn(Target(x=x, y=y)) for x, y in self.centres.T]
        self.shots = self.hits = 0


class MovingRange(Range):
    entities: ClassVar[Any]
    """The second is the type of a player's weapon."""

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(self.entities[1](), owner=player)

    def step(self, dt: float) -> None:
        _circle(self, Target, _ORBIT, self.tick * dt)


class RifleRange(MovingRange):
    entities = (Target, Rifle)


class ArcheryRange(MovingRange):
    entities = (Target, Bow, Arrow)


def short_ray(size: int) -> Callable[[], float]:
    """One short ray among entities at one density. The time is for each ray."""
    sim, dice = Simulation(Range), random.Random(1)
    sim.game.prepare(size)
    world, (xs, ys) = sim.game.world, sim.game.centres

    def run() -> float:
        sim.run(1 / Range.tick_rate)
        starts = [tuple(dice.uniform(0, sim.game.side) for _ in "xy") for _ in range(_RAYS)]
        began = time.process_time()
        found = [world.raycast(Target, start, (1, 0), _RAY_LENGTH) for start in starts]
        seconds = time.process_time() - began
        for (x, y), hits in zip(starts, found, strict=True):
            gaps = np.hypot(xs - xs.clip(x, x + _RAY_LENGTH), ys - y)
            wanted = {sim.game.targets[row].id for row in np.flatnonzero(gaps <= _TARGET_RADIUS)}
            if {hit.entity.id for hit in hits} != wanted:
                raise ValueError(f"the ray from {x}, {y} should have hit {wanted}, not {hits}")
        return 1000 * seconds / _RAYS

    return run


def rewinding_shooters(size: int) -> TimedRound:
    """Eight players, who each cast ten rays a second in `as_seen_by`, among moving targets."""
    return _shooting(RifleRange, size)


def projectiles_in_past(size: int) -> TimedRound:
    """The same players, with projectiles that have `starts_in_past`."""
    return _shooting(ArcheryRange, size)


def _shooting(game: type[MovingRange], size: int) -> TimedRound:
    sim, dice = Simulation(game, seed=1), random.Random(1)
    sim.game.prepare(size)

    def play(client: Any) -> Aim:
        is_due = dice.random() < _SHOTS_A_SECOND / game.tick_rate
        target = client.view.get(dice.choice(sim.game.targets).id) if is_due else None
        return Aim(x=target.x, y=target.y, target=target.id, fire=True) if target else Aim()

    def check() -> None:
        if not sim.game.hits == sim.game.shots > 0:
            raise ValueError(f"only {sim.game.hits} of {sim.game.shots} perfect shots hit")

    clients = [sim.join(Link(rtt=0.1), play) for _ in range(_PLAYERS)]
    timed_round = TimedRound(sim, clients, "server", check)
    sim.game.shots = sim.game.hits = 0  # A player who is still joining cannot be rewound for.
    return timed_round


class Walker(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)


class Ruins(tw.Game):
    """Walkers among scattered blocks. Each player sees from one of the walkers.

    This is a hard map, since a line of sight passes many clusters that almost block it.
    """

    entities = (Walker,)
    interest = tw.LineOfSight("walls", speed=_TOP_SPEED, size=0.4)

    def prepare(self, count: int) -> None:
        rng = np.random.default_rng(1)
        is_solid = rng.random((_MAP_TILES, _MAP_TILES)) < _SOLID_SHARE
        self.walls = tw.Walls.from_tiles(is_solid)
        self.centres = rng.choice(np.argwhere(~is_solid.T), count).T + 0.5
        self.phases = rng.uniform(0, math.tau, count)
        self.walkers = [self.world.spawn(Walker(x=x, y=y)) for x, y in self.centres.T]

    def on_join(self, player: tw.Player) -> None:
        self.walkers[player.id - 1].owner = player

    def step(self, dt: float) -> None:
        _circle(self, Walker, _PACING, self.tick * dt)


def line_of_sight(size: int) -> Callable[[], list[float]]:
    """Eight players with a line of sight and no radius, in a map of 64 by 64 tiles."""
    sim = Simulation(Ruins, seed=1)
    sim.game.prepare(size)
    clients = [sim.join() for _ in range(_PLAYERS)]

    def check() -> None:
        walkers, walls = sim.game.walkers, sim.game.walls
        for client in clients:
            assert client.player
            eye = walkers[client.player.id - 1]
            shown = {each.id for each in client.view.all(Walker)}
            clear = {e.id for e in walkers if not walls.blocks((eye.x, eye.y), (e.x, e.y))}
            if not clear <= shown or len(shown) > size / 2:
                raise ValueError(f"a player with {len(clear)} in sight was shown {len(shown)}")

    timed_round = TimedRound(sim, clients, "server", check)

    def checked_round() -> list[float]:
        times = timed_round()
        check()
        return times

    return checked_round
