"""Bodies and small games for the tests of `tickwire.physics`."""

from pymunk import Vec2d

import tickwire as tw
from tickwire import physics
from tickwire.testing import Simulation

DT = 1 / 60
FLOOR = physics.Segment((-5000, 50), (5000, 50), 50)
"""Its top is at y = 0. Gravity is toward greater y."""


class Thrust(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)


class Thing(tw.Entity):
    pos: Vec2d = tw.field(step=0.01)
    vel: Vec2d = tw.field(step=0.01)
    angle: float = tw.angle()
    spin: float = tw.field(step=0.001)


class Block(Thing):
    predicted_by = "all"
    body = physics.RigidBody(tw.Box(40, 40), damping=0.3)


class Marble(Thing):
    predicted_by = "all"
    body = physics.RigidBody(tw.Circle(10), elasticity=0.8, damping=0.3)


class Driver(Thing):
    body = physics.RigidBody(tw.Capsule(10, 20, "x"), mass=3, elasticity=0.5, damping=0.3)

    def control(self, controls, dt):
        self.body.apply_force((controls.dx * 1500, controls.dy * 1500))


def box_of_walls(half):
    corners = [(x * (half + 50), y * (half + 50)) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return [physics.Segment(corners[at - 1], corners[at], 50) for at in range(4)]


def game_of(*types, walls=(), members=None, **options):
    def predicted_step(self, dt):
        self.space.step(dt)

    usual = {"controls": Thrust, "entities": types, "space": physics.Space(walls, **options)}
    return type("Played", (tw.Game,), usual | {"predicted_step": predicted_step} | (members or {}))


def scene(*entities, **options):
    """A running game with these entities, and no players."""
    game = Simulation(game_of(*{type(each): None for each in entities}, **options)).game
    for each in entities:
        game.world.spawn(each)
    return game


def step(game, ticks=1):
    for _ in range(ticks):
        game.predicted_step(DT)


def state_of(thing):
    return thing.pos, thing.vel, thing.angle, thing.spin


def settle(game, limit=1200):
    """Step until a tick changes nothing at all, and return how many that took."""
    for tick in range(limit):
        before = [state_of(each) for each in game.world.all(Thing)]
        step(game)
        if before == [state_of(each) for each in game.world.all(Thing)]:
            return tick
    raise AssertionError("it never came to rest")
