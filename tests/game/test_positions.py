"""Each way of writing a position glides, and serves whatever needs to know where an entity is."""

import itertools
import random
import warnings

import panda3d.core as panda
import pygame
import pymunk
import pytest
from arena import Controls
from support import frames, joined, own

import tickwire as tw
from tickwire.testing import Simulation

FORMS = {
    "ints": ({"x": int, "y": int}, lambda x: {"x": x}, lambda it: it.x),
    "vector": ({"pos": pygame.Vector2}, lambda x: {"pos": (x, 0)}, lambda it: it.pos.x),
    "3d": ({"position": panda.Vec3}, lambda x: {"position": (x, 0, 0)}, lambda it: it.position.x),
    "named": ({"pos": pymunk.Vec2d}, lambda x: {"pos": (x, 0)}, lambda it: it.pos.x),
    "floats": ({"pos": tuple[float, float]}, lambda x: {"pos": (x, 0)}, lambda it: it.pos[0]),
    "int tuple": ({"pos": tuple[int, int]}, lambda x: {"pos": (x, 0)}, lambda it: it.pos[0]),
    "rect": (
        {"rect": pygame.Rect},
        lambda x: {"rect": (x - 5, -5, 10, 10)},
        lambda it: it.rect.centerx,
    ),
    "frect": (
        {"rect": pygame.FRect},
        lambda x: {"rect": (x - 5, -5, 10, 10)},
        lambda it: it.rect.centerx,
    ),
}


def play(hints, bases=(tw.Entity,), interest=None, **namespace):
    cls = type(tw.Entity)("Mover", bases, {"__annotations__": hints, **namespace})
    settings = {"entities": (cls,), "send_rate": 20, "interest": interest, "controls": Controls}
    return cls, *joined(type("Game", (tw.Game,), settings), play=lambda client: Controls(dx=1))


def track(sim, client, entity, move, read):
    """What the client draws on each frame, once it has settled, as the server moves an entity."""
    shown = []
    for frame in frames(sim, 1):
        move(frame)
        shown += [read(client.view.get(entity.id))] if frame > 25 else []
    return shown


def steps_of(shown):
    return [after - before for before, after in itertools.pairwise(shown)]


@pytest.mark.parametrize("form", FORMS)
def test_a_position_glides_and_serves_a_radius_and_a_hitbox(form):
    hints, at, read = FORMS[form]
    cls, sim, client = play(hints, interest=tw.Radius(400), hitbox=tw.Circle(2))
    sim.game.players[0].viewpoint = (0, 0)
    world = sim.game.world
    near, far = world.spawn(cls(**at(0))), world.spawn(cls(**at(900)))

    def move(frame):
        setattr(near, *at(4 * frame).popitem())

    assert all(3 <= step <= 5 for step in steps_of(track(sim, client, near, move, read)))
    assert client.view.get(far.id) is None
    assert world.overlap(cls, tw.Circle(1), (902, 0)) == [far]
    assert [hit.entity for hit in world.raycast(cls, (900, -9), (0, 1))] == [far]


@pytest.mark.parametrize("form", ["vector", "floats", "frect"])
def test_dead_reckoning_follows_a_position(form):
    hints, at, read = FORMS[form]
    cls, sim, client = play(hints, motion=tw.DeadReckoning(0.5))
    mover = sim.game.world.spawn(cls(**at(0)))
    shown = track(sim, client, mover, lambda frame: setattr(mover, *at(frame).popitem()), read)
    assert steps_of(shown)[-10:] == pytest.approx([1] * 10, abs=0.2)


@pytest.mark.parametrize(
    ("hints", "options", "glides", "is_announced"),
    [
        ({"x": int}, {}, True, True),
        ({"x": int}, {"glide": False}, False, True),
        ({"health": int}, {}, False, True),
        ({"health": int}, {"glide": True}, True, True),
        ({"health": float}, {}, True, False),
        ({"health": float}, {"glide": False}, False, True),
    ],
)
def test_glide_says_whether_a_number_is_interpolated(hints, options, glides, is_announced):
    (name,) = hints
    cls, sim, client = play(hints, **{name: tw.field(**options)})
    mover, events = sim.game.world.spawn(cls()), []

    def move(frame):
        setattr(mover, name, 4 * frame)
        events.extend(each for each in client.events if isinstance(each, tw.Changed))

    steps = steps_of(track(sim, client, mover, move, lambda it: getattr(it, name)))
    assert (0 not in steps, bool(events)) == (glides, is_announced)


@pytest.mark.parametrize("form", ["ints", "vector", "rect"])
def test_a_coordinate_that_wraps_is_drawn_the_short_way_round(form):
    hints, at, read = FORMS[form]
    name = next(iter(hints))
    cls, sim, client = play(hints, **{name: tw.field(wrap=50 if name == "x" else (50, 80))})
    mover = sim.game.world.spawn(cls(**at(-1)))
    assert read(mover) == 49
    shown = track(sim, client, mover, lambda frame: setattr(mover, *at(4 * frame).popitem()), read)
    assert all(0 <= x < 50 for x in shown)
    assert all(3 <= step % 50 <= 5 for step in steps_of(shown))


def test_columns_reach_the_members_of_a_vector():
    cls, sim, client = play({"pos": pygame.Vector2, "size": tuple[int, int]}, pos=tw.field(wrap=10))
    movers = [sim.game.world.spawn(cls(pos=(x, 1))) for x in (1, 9)]
    movers[0].pos.y += 1
    columns = sim.game.world.columns(cls)
    columns.pos.x += 2
    columns.size[1] = 7
    movers[0].pos.y += 1
    sim.run(0.5)
    for world in (sim.game.world, client.view):
        assert [(it.pos, it.size) for it in world.all(cls)] == [((3, 3), (0, 7)), ((1, 1), (0, 7))]
    assert client.view.columns(cls).pos.y.tolist() == [3, 1]


def test_a_sprite_moves_by_its_rect_in_prediction_and_collides():
    def control(self, controls, dt):
        self.rect.x += round(3 * controls.dx)
        self.vel.rotate_ip(7)

    hints, bases = {"rect": pygame.Rect, "vel": pygame.Vector2}, (tw.Entity, pygame.sprite.Sprite)
    cls, sim, client = play(hints, bases, control=control)
    hero = sim.game.world.spawn(cls(rect=(0, 0, 9, 9), vel=(1, 0)), owner=sim.game.players[0])
    wall = sim.game.world.spawn(cls(rect=(0, 0, 999, 9)))
    sim.run(1)
    seen, screen = own(client, cls), pygame.Surface((400, 9))
    assert seen.rect.x >= hero.rect.x - 6 > 100
    assert client.stats.corrections <= 1
    assert pygame.sprite.spritecollide(hero, [wall], False) == [wall]
    seen.image = pygame.Surface((9, 9))
    seen.image.fill("red")
    pygame.sprite.Group(seen).draw(screen)
    assert screen.get_at(seen.rect.center) == pygame.Color("red")


@pytest.mark.parametrize(
    ("name", "hint"), [("pos", list[float]), ("pos", pygame.Vector2 | None), ("x", float | None)]
)
def test_a_position_that_cannot_glide_gets_a_warning(name, hint):
    with pytest.warns(UserWarning, match=rf"Mover\.{name} is not a position"):
        play({name: hint})


def test_a_position_that_is_a_rank_gets_none():
    with warnings.catch_warnings(action="error"):
        cls, *_ = play({"position": int})
    assert cls(position=2).position == 2


@pytest.mark.parametrize("form", ["vector", "floats", "frect"])
def test_a_dead_reckoned_structure_is_recorded_and_played_back(form, tmp_path):
    hints, at, read = FORMS[form]
    namespace = {"__annotations__": hints, "motion": tw.DeadReckoning(1, model="acceleration")}
    cls = type(tw.Entity)("Mover", (tw.Entity,), namespace)
    game = type("Game", (tw.Game,), {"entities": (cls,)})
    with Simulation(game, record=tmp_path / "match.twr") as sim:
        sim.game.world.spawn(cls(**at(40)))
        sim.run(1)
    with tw.Replay(game, tmp_path / "match.twr") as replay:
        replay.advance(0.5)
        assert [read(each) for each in replay.view.all(cls)] == [40]


@pytest.mark.parametrize("hint", [float, int])
def test_a_radius_reaches_across_the_ends_of_a_position_that_wraps(hint):
    options = {"x": tw.field(min=-400, wrap=800), "y": tw.field(wrap=600)}
    cls, sim, client = play({"x": hint, "y": hint}, interest=tw.Radius(50), **options)
    world, rng = sim.game.world, random.Random(1)
    me = world.spawn(cls(), owner=sim.game.players[0])
    others = [world.spawn(cls(x=x, y=y)) for x in (-390, 0, 390) for y in (10, 300, 590)]
    for _ in range(12):
        me.x, me.y = rng.choice((-395, 0, 395)), rng.choice((5, 300, 595))
        sim.run(0.4)
        near = [it for it in others if (it.x == 0, it.y == 300) == (me.x == 0, me.y == 300)]
        assert [it.id for it in client.view.all(cls)] == [it.id for it in (me, *near)]


def test_a_viewpoint_that_is_a_point_reaches_across_them_too():
    options = {"x": tw.field(min=-400, wrap=800), "y": tw.field(wrap=600)}
    cls, sim, client = play({"x": float, "y": float}, interest=tw.Radius(50), **options)
    corner, middle = (sim.game.world.spawn(cls(x=x, y=y)) for x, y in ((-390, 10), (0, 300)))
    for point, seen in [((395, 595), corner), ((1600, -300), middle), ((-405, 5), corner)]:
        sim.game.players[0].viewpoint = point
        sim.run(0.4)
        assert [it.id for it in client.view.all(cls)] == [seen.id]
