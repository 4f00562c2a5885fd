"""How bodies, walls, contacts and joints behave in one world."""

import math
import subprocess
import sys

import pygame
import pymunk
import pytest
from physics_games import FLOOR, Block, Marble, Thing, game_of, scene, settle, state_of, step
from pymunk import Vec2d

import tickwire as tw
from tickwire import physics
from tickwire.physics import RigidBody
from tickwire.testing import Simulation

DOWN = {"walls": [FLOOR], "gravity": (0, 900)}
WRAPPED = {"__annotations__": {"pos": Vec2d}, "pos": tw.field(wrap=(800, None))}


def thing(*shapes, members=None, name="Made", **options):
    return type(name, (Thing,), {"body": RigidBody(*shapes, **options), **(members or {})})


def test_a_bouncing_ball_loses_height_and_comes_to_a_full_stop():
    game, heights = scene(ball := thing(tw.Circle(10), elasticity=0.7)(pos=(0, -210)), **DOWN), []
    for _ in range(120):
        step(game)
        heights.append(-ball.pos.y - 10)
    assert max(heights[45:]) == pytest.approx(200 * 0.7**2, rel=0.15)
    settle(game)
    assert ball.vel == (0, 0) and ball.pos.y == pytest.approx(-10, abs=0.2)


@pytest.mark.parametrize("height", [1, 4, 10])
def test_a_stack_stands_and_rests(height):
    blocks = [Block(pos=(at % 2 * 3, -22 - 42 * at)) for at in range(height)]
    assert settle(scene(*blocks, **DOWN)) < 40 * height
    assert blocks[-1].pos.y == pytest.approx(20 - 40 * height, abs=0.2 * height)
    assert all(abs(each.pos.x) < 6 and each.vel == (0, 0) for each in blocks)


def test_a_light_body_bears_a_heavy_one_and_drops_it_when_it_goes():
    heavy = thing(tw.Box(40, 40), mass=10)(pos=(2, -62))
    game = scene(light := Block(pos=(0, -21)), heavy, **DOWN)
    settle(game)
    assert heavy.pos == pytest.approx((2, -60), abs=0.5)
    game.world.despawn(light)
    settle(game)
    assert heavy.pos.y == pytest.approx(-20, abs=0.3)


def test_a_velocity_that_is_set_on_every_tick_does_not_carry_a_body_into_a_wall():
    game = scene(block := Block(pos=(0, -30)), walls=[FLOOR])
    for _ in range(60):
        block.vel = (0, 300)
        step(game)
    assert block.pos.y == pytest.approx(-20, abs=0.3)


def test_a_body_that_flies_at_a_long_slope_meets_it():
    slope = physics.Segment((-900, 900), (900, -900), 5)
    game = scene(
        ball := thing(tw.Circle(10), friction=0)(pos=(-400, 0), vel=(300, 0)), walls=[slope]
    )
    for _ in range(120):
        step(game)
        assert -(ball.pos.x + ball.pos.y) / math.sqrt(2) > 15 - 300 / 60
    assert ball.vel == pytest.approx((150, -150))


def test_a_slow_body_with_nothing_to_stop_it_goes_on():
    game = scene(drifter := thing(tw.Circle(10))(vel=(0.01, 0)))
    step(game, 60)
    assert drifter.pos.x == pytest.approx(0.01)


def test_a_world_in_metres_rests_as_well():
    floor = physics.Segment((-9, 1), (9, 1), 1)
    made = thing(tw.Box(0.5, 0.5))
    game = scene(
        *[made(pos=(0, -0.3 - 0.55 * n)) for n in range(4)], walls=[floor], gravity=(0, 10)
    )
    settle(game)
    assert game.world.all(made)[-1].pos.y == pytest.approx(-1.75, abs=0.02)


def test_forces_and_impulses_go_by_mass_and_moment():
    game = scene(disc := thing(tw.Circle(10), mass=2)())
    disc.body.apply_impulse((0, 20), at=(10, 0))
    assert (disc.vel, disc.spin) == ((0, 10), pytest.approx(200 / (2 * 10**2 / 2)))
    for _ in range(60):
        disc.body.apply_force((8, 0))
        disc.body.apply_torque(-200)
        step(game)
    assert (*disc.vel, disc.spin) == pytest.approx((4, 10, 0))


def test_a_force_acts_for_the_game_time_of_its_tick():
    class Rocket(thing(tw.Circle(10), mass=2)):
        def step(self, dt):
            self.body.apply_force((8, 0))

    sim = Simulation(game_of(Rocket))
    rocket, sim.game.time_scale = sim.game.world.spawn(Rocket()), 0.25
    sim.run(1)
    assert rocket.vel.x == pytest.approx(1)


def test_state_may_be_in_separate_fields_in_other_vectors_and_in_degrees():
    class Plain(tw.Entity):
        hitbox = tw.Circle(5)
        body = RigidBody()
        x: float = tw.field(max=30)
        y: float
        vx: float
        vy: float
        angle: float = tw.angle(turn=360)
        angular_velocity: float

    class Vectors(tw.Entity):
        body = RigidBody(tw.Circle(5), gravity_scale=0)
        position: pygame.Vector2
        velocity: tuple[float, float]

    plain = Plain(vx=60, vy=60, angular_velocity=90)
    vectors = Vectors(position=(0, 500), velocity=(6, 0))
    step(scene(plain, vectors), 60)
    assert (plain.x, plain.y, plain.angle) == pytest.approx((30, 60, 90))
    assert tuple(vectors.position) == pytest.approx((6, 500))


def test_sizes_mass_and_gravity_may_be_fields():
    class Balloon(Thing):
        body = RigidBody(tw.Circle("size"), mass="size")
        size: float = 10

    members = {"__annotations__": {"pull": tuple[float, float]}}
    game = scene(balloon := Balloon(pos=(0, -50)), walls=[FLOOR], gravity="pull", members=members)
    assert settle(game) == 0
    game.pull = (0, 900)
    settle(game)
    balloon.size = 30
    settle(game)
    assert balloon.pos.y == pytest.approx(-30, abs=0.5)


def test_a_kinematic_lift_carries_a_body_and_a_static_one_with_a_velocity_is_a_belt():
    lift = thing(tw.Box(200, 20), kind="kinematic", friction=1)(pos=(0, 10), vel=(30, -60))
    belt = thing(tw.Box(400, 20), kind="static", name="Belt")(pos=(900, 10), vel=(50, 0))
    crate = thing(tw.Box(40, 40), name="Crate")
    game = scene(lift, belt, a := crate(pos=(0, -20)), b := crate(pos=(900, -20)), gravity=(0, 900))
    step(game, 60)
    assert lift.pos == pytest.approx((30, -50)) and a.pos == pytest.approx((30, -80), abs=1)
    assert belt.pos == (900, 10) and b.vel.x == pytest.approx(50, abs=0.1)


def test_an_attached_body_follows_its_carrier_pushes_others_and_falls_when_let_go():
    cart = thing(tw.Box(40, 40), friction=0, name="Cart")(pos=(0, -20), vel=(120, 0))
    plough, marble = Block(pos=(30, -25), vel=(0, -99)), Marble(pos=(90, -10))
    load = thing(tw.Box(30, 10), friction=0, name="Load")(pos=(-5, -45), vel=(120, 0))
    game = scene(cart, plough, marble, load, **DOWN)
    plough.attach(cart)  # The load touches both of them, so they are solved together.
    step(game, 40)
    assert plough.pos - cart.pos == pytest.approx((30, -5), abs=0.01) and plough.vel == (0, 0)
    assert cart.vel.x == pytest.approx(120, abs=1) and marble.pos.x > plough.pos.x + 28
    plough.attach(None)
    game.world.despawn(cart)
    step(game, 60)
    assert plough.pos.y == pytest.approx(-20, abs=0.3)


def test_filters_and_levels_keep_bodies_apart():
    class Roomed(Marble):
        room: str

    ghost = thing(tw.Circle(10), filter=pymunk.ShapeFilter(mask=0), members={"room": "a"})
    one, two, three = (Roomed(pos=(0, -50), room=room) for room in "abc")
    walls = {"a": [FLOOR], "b": [tw.Box(100, 20, offset=(0, 110))]}
    everywhere = thing(tw.Box(100, 20), kind="static", name="Shelf")(pos=(500, -90))
    shelved = [Roomed(pos=(500, -200), room=room) for room in "ac"]
    things = (one, two, three, fallen := ghost(), everywhere, *shelved)
    game = scene(*things, walls=walls, gravity=(0, 900), level="room")
    step(game, 400)
    assert (*one.pos, *two.pos) == pytest.approx((0, -10, 0, 90), abs=0.3)
    assert shelved[0].pos == shelved[1].pos == pytest.approx((500, -110), abs=0.3)
    assert min(three.pos.y, fallen.pos.y) > 1000


def test_substeps_stop_a_fast_body_at_a_thin_wall():
    wall, ends = physics.Segment((100, -50), (100, 50), 1), []
    for substeps in (1, 8):
        step(scene(ball := Marble(pos=(20, 0), vel=(3000, 0)), walls=[wall], substeps=substeps), 5)
        ends.append(ball.pos.x)
    assert ends[1] < 100 < ends[0]


def test_contacts_are_reported_with_their_speed_and_parts():
    heard = []
    pad = physics.Collider(tw.Box(60, 20, offset=(0, -100)), name="pad", sensor=True)
    members = {"on_contact": lambda self, contact: heard.append(contact)}
    ball = thing(physics.Collider(tw.Circle(10), name="skin"), members=members)(
        pos=(0, -150), vel=(0, 300)
    )
    step(scene(ball, block := Block(pos=(0, -20)), walls=[pad]), 21)
    first, last = heard[0], heard[-1]
    assert (first.other, first.part, first.other_part) == (None, "skin", "pad")
    assert (last.other, last.normal, last.speed) == (block, (0, -1), pytest.approx(300))
    assert last.point == pytest.approx((0, -40), abs=3) and block.vel.y > 100


def test_a_sensor_that_two_reach_at_once_is_taken_by_one():
    takers = []

    class Coin(tw.Entity):
        body = RigidBody(tw.Circle(20), kind="static", sensor=True)
        pos: Vec2d

        def on_contact(self, contact):
            takers.append(contact.other)
            self.world.despawn(self)

    walker = thing(tw.Circle(5), kind="kinematic")
    step(scene(Coin(), first := walker(pos=(-15, 0)), walker(pos=(15, 0))), 3)
    assert takers == [first]


def test_joints_hold_while_their_fields_name_something():
    class Bob(Thing):
        hook: Vec2d | None = None
        above: "Bob | None" = None
        joints = (
            physics.DistanceJoint("hook", 100),
            physics.DistanceJoint("above", 50, slack=True),
        )
        body = RigidBody(tw.Circle(5), damping=0.1, joints=joints)

    top, low = Bob(pos=(100, 0), hook=Vec2d(0, 0)), Bob(pos=(120, 0))
    game = scene(top, low, gravity=(0, 900))
    low.above = top
    for _ in range(60):
        step(game)
        assert top.pos.length == pytest.approx(100, abs=2) and (low.pos - top.pos).length < 53
    settle(game)
    assert (*top.pos, *low.pos) == pytest.approx((0, 100, 0, 150), abs=3)
    low.above = None
    step(game, 60)
    assert low.pos.y > 300 and top.pos.y < 101


def test_a_spring_stretches_under_a_weight_and_a_motor_drives_a_cart():
    class Weight(Thing):
        hook: Vec2d
        body = RigidBody(tw.Circle(5), joints=[physics.SpringJoint("hook", 50, 30, 8)])

    class Wheel(Thing):
        cart: Block | None = None
        rate: float = 5
        axle = physics.HingeJoint("cart", at_other=(0, 0), speed="rate", torque=1e4)
        body = RigidBody(tw.Circle(40), friction=1, joints=[axle])

    weight = Weight(pos=(900, -450), hook=(900, -500))
    cart = type("Cart", (Block,), {"body": RigidBody(tw.Box(20, 20), moment=math.inf)})(
        pos=(0, -40)
    )
    game = scene(weight, cart, wheel := Wheel(pos=(0, -40)), Block(pos=(-900, -20)), **DOWN)
    wheel.cart = cart
    step(game, 180)
    assert weight.pos.y == pytest.approx(-450 + 900 / 30, abs=3)
    assert cart.vel.x == pytest.approx(5 * 40, rel=0.02) and (cart.pos - wheel.pos).length < 0.5


def test_a_body_with_a_bad_size_is_reported_and_the_rest_go_on():
    class Shrunk(Thing):
        body = RigidBody(tw.Circle(5), mass="mass")
        mass: float

    sim = Simulation(game_of(Shrunk, Marble), raise_errors=False)
    bad, good = (sim.game.world.spawn(each(vel=(60, 0))) for each in (Shrunk, Marble))
    sim.run(0.2)
    assert state_of(bad)[0] == (0, 0) and good.pos.x > 5


def bare(body, **fields):
    return type("Bare", (tw.Entity,), {"body": body, "__annotations__": fields})


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda: game_of(bare(RigidBody(tw.Circle(1)), size=int)), "needs the fields x and y"),
        (lambda: game_of(bare(RigidBody(tw.Circle(1)), pos=Vec2d)), "needs the fields vx and vy"),
        (lambda: game_of(bare(RigidBody(tw.Circle(1)), rect=pygame.Rect, vel=Vec2d)), "be float"),
        (lambda: game_of(thing()), "needs a shape"),
        (lambda: game_of(thing(tw.Circle(0))), "has no area"),
        (lambda: game_of(thing(tw.Circle("radius"))), "'radius' is not a field"),
        (lambda: game_of(thing(tw.Circle(1), mass=0)), "needs a mass above 0"),
        (lambda: game_of(Block, level="room"), "needs the field Block.room"),
        (lambda: game_of(Block, walls={1: [FLOOR]}), "need the name of a field"),
        (lambda: game_of(thing(tw.Circle(1), members=WRAPPED)), "cannot have a wrap"),
        (lambda: game_of(Block, walls=tw.Walls.from_grid("map")), "Played.map to be a tw.Grid"),
        (lambda: game_of(Block, walls=[tw.Walls.from_tiles("#")]), "takes tw.Walls.from_grid"),
        (lambda: RigidBody(tw.Walls.from_grid("map")), "is not a shape for physics"),
        (lambda: game_of(Block, gravity=900), "must be two numbers"),
        (lambda: type("Spaceless", (tw.Game,), {"entities": (thing(FLOOR),)}), "physics.Space"),
        (lambda: RigidBody(pymunk.Circle(None, 5)), "is not a shape for physics"),
        (lambda: RigidBody(tw.Circle(1), damping=3), "damping must be a number, from 0 to 1"),
        (lambda: RigidBody(tw.Circle(1), joints=[pymunk.PinJoint]), "cannot be rolled back"),
        (lambda: RigidBody(physics.Polygon([(0, 0), (4, 0), (1, 1), (0, 4)])), "must be convex"),
    ],
)
def test_a_mistake_is_refused_when_the_game_is_declared(declare, words):
    with pytest.raises(tw.DeclarationError, match=words):
        declare()


def test_a_space_that_nothing_steps_is_pointed_out():
    with pytest.warns(UserWarning, match="nothing steps the Space of Played"):
        game_of(Block, members={"predicted_step": lambda self, dt: None})


def test_a_space_cannot_be_changed_on_one_side():
    with pytest.raises(tw.UsageError, match="clients would not know"):
        scene(Block()).space.gravity = (0, 1)


@pytest.mark.processes
def test_the_core_does_not_import_pymunk():
    program = "import sys; sys.modules['pymunk'] = None; import tickwire, tickwire.physics"
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert said.strip().endswith("pip install 'tickwire[physics]'")
