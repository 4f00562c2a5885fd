"""The rules of examples/football.py, without its score and its effect, and a bot that plays it."""

import math
import random
from typing import Any

from pymunk import Vec2d

import tickwire as tw
from tickwire import physics

_QUARTER = [Vec2d(450, 75), Vec2d(400, 75), Vec2d(400, 190), Vec2d(340, 250)]
_HALF = _QUARTER + [Vec2d(-x, y) for x, y in reversed(_QUARTER)]
_OUTLINE = _HALF + [-corner for corner in _HALF]
_WALLS = [
    physics.Polygon([a, b, b + out, a + out])
    for a, b in zip(_OUTLINE, _OUTLINE[1:] + _OUTLINE[:1], strict=True)
    for out in [(b - a).perpendicular_normal() * -40]
]
_NETS = [
    physics.Collider(tw.Box(50, 150, offset=(x, 0)), name="net", sensor=True) for x in (457, -457)
]
_REACTION = (0.1, 0.3)
"""The least and the most seconds between two of a bot's decisions."""


class Steering(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)


class PitchBody(tw.Entity):
    predicted_by = "all"

    pos: Vec2d = tw.field(step=0.01)
    vel: Vec2d = tw.field(step=0.01)
    angle: float = tw.angle()
    spin: float = tw.field(step=0.001)


class PitchCar(PitchBody):
    body = physics.RigidBody(tw.Box(44, 26), mass=4, friction=0.1, elasticity=0.5, damping=0.25)

    team: int

    def control(self, controls: Steering, dt: float) -> None:
        self.game.inputs_run.setdefault((self.game.tick, self.team), (controls.dx, controls.dy))
        ahead = Vec2d(tw.math.cos(self.angle), tw.math.sin(self.angle))
        skid = self.vel - ahead * self.vel.dot(ahead)
        self.vel -= (ahead * controls.dy * 420 + skid * 6) * dt
        self.spin += (controls.dx * 3.4 - self.spin) * 12 * dt

    def line_up(self) -> None:
        place = (480 * (self.team - 0.5), 0)
        self.teleport(pos=place, vel=(0, 0), angle=math.pi * self.team, spin=0)


class PitchBall(PitchBody):
    body = physics.RigidBody(tw.Circle(16), mass=1, friction=0.5, elasticity=0.8, damping=0.5)

    restart_in: float = tw.field(glide=False)

    def on_contact(self, contact: physics.Contact) -> None:
        if contact.other_part == "net" and not self.restart_in:
            self.restart_in = 2


class CarFootball(tw.Game):
    controls, entities = Steering, (PitchCar, PitchBall)
    space = physics.Space(_WALLS + _NETS)

    def __post_init__(self) -> None:
        self.inputs_run: dict[tuple[int, int], tuple[int, int]] = {}
        """By tick and team, the controls with which this copy of the game first ran a car."""

    def on_start(self) -> None:
        self.world.spawn(PitchBall())

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(PitchCar(team=len(self.world.all(PitchCar))), owner=player).line_up()

    def predicted_step(self, dt: float) -> None:
        self.space.step(dt)
        for ball in self.world.all(PitchBall):
            if ball.restart_in > dt:
                ball.restart_in -= dt
            elif ball.restart_in:
                ball.teleport(pos=(0, 0), vel=(0, 0), spin=0, restart_in=0)
                for car in self.world.all(PitchCar):
                    car.line_up()


class BallChaser:
    """Drives at the ball that it sees, and changes its keys no faster than a person would."""

    def __init__(self, seed: int) -> None:
        self._rng, self._next, self._held = random.Random(seed), 0.0, Steering()

    def controls(self, client: Any, now: float) -> Steering:
        cars = client.player.owned(PitchCar) if client.connected else []
        if cars and now >= self._next:
            car, ball = cars[0], client.view.all(PitchBall)[0]
            aim = (ball.pos - car.pos).angle + self._rng.gauss(0, 0.2)
            off = math.remainder(aim - car.angle, math.tau)
            is_stuck = car.vel.length < 20 and self._rng.random() < 0.3
            self._held = Steering(dx=(off > 0.3) - (off < -0.3), dy=1 if is_stuck else -1)
            self._next = now + self._rng.uniform(*_REACTION)
        return self._held
