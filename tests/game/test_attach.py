"""`attach` in one world: poses of every form, chains, errors, columns and saved games."""

import copy
import json
import math
from itertools import pairwise

import numpy as np
import pygame
import pytest

import tickwire as tw
from tickwire.testing import Simulation

ANN = tw.Identity(bytes(32))


def about(axis, degrees):
    half = math.radians(degrees) / 2
    return (*(math.sin(half) * (axis == each) for each in "xyz"), math.cos(half))


class Disc(tw.Entity):
    x: float = 0
    y: float = 0
    angle: float = tw.angle()


class Degrees(tw.Entity):
    pos: pygame.Vector2
    heading: float = tw.angle(turn=360)


class Pair(tw.Entity):
    position: tuple[float, float]


class Whole(tw.Entity):
    x: int = 0
    y: int = 0


class Boxed(tw.Entity, pygame.sprite.Sprite):
    rect: pygame.Rect = tw.field(default_factory=lambda: pygame.Rect(0, 0, 8, 6))


class Fenced(tw.Entity):
    x: float = tw.field(min=100, max=200)
    y: float = tw.field(min=0)


class Looped(tw.Entity):
    x: float = tw.field(wrap=800)
    y: float = 0


class Slider(tw.Entity):
    x: float = 0


class Ship(tw.Entity):
    x: float = 0
    y: float = 0
    z: float = 0
    turn: tuple[float, float, float, float] = tw.rotation()


class Aimer(Disc):
    orientation_field = None


class Tank(Disc):
    hull: float = tw.angle()
    hitbox = tw.Box(4, 2, turn="hull")


class Pack(Disc):
    persistent = True


class Note(tw.Entity):
    text: str = ""


class Spy(tw.Entity):
    x: float = tw.field(audience="owner")


class Cart(Disc):
    motion = tw.DeadReckoning(sender="owner", max_speed=100, threshold=1)

    def control(self, controls, dt):
        pass


class Yard(tw.Game):
    entities = (Disc, Degrees, Pair, Whole, Boxed, Fenced, Looped, Slider, Ship, Aimer, Tank)
    entities += (Pack, Note, Spy, Cart)


@pytest.fixture
def sim():
    return Simulation(Yard)


@pytest.fixture
def spawn(sim):
    return sim.game.world.spawn


FORMS = {
    "floats": (lambda: Disc(x=110, y=50), lambda it: (it.x, it.y)),
    "vector": (lambda: Degrees(pos=pygame.Vector2(110, 50)), lambda it: tuple(it.pos)),
    "tuple": (lambda: Pair(position=(110, 50)), lambda it: it.position),
    "ints": (lambda: Whole(x=110, y=50), lambda it: (it.x, it.y)),
    "sprite": (lambda: Boxed(rect=pygame.Rect(106, 47, 8, 6)), lambda it: it.rect.center),
    "bounded": (lambda: Fenced(x=110, y=50), lambda it: (it.x, it.y)),
    "wrapped": (lambda: Looped(x=110, y=50), lambda it: (it.x, it.y)),
}


def test_each_form_of_position_moves_and_turns_with_its_carrier_on_every_screen(sim, spawn):
    disc, client = spawn(Disc(x=130, y=50)), sim.join()
    riders = [(spawn(make()), place) for make, place in FORMS.values()]
    for rider, place in riders:
        rider.attach(disc)
        assert (place(rider), rider.attached_to) == ((110, 50), disc)
    disc.x, disc.angle = 150, math.pi / 2
    sim.run(1)
    for rider, place in riders:
        seen = client.view.get(rider.id)
        assert place(seen) == pytest.approx((150, 30), abs=0.01)
        assert seen.attached_to is client.view.get(disc.id)
        assert place(copy.copy(rider)) == place(rider) == pytest.approx((150, 30))
        rider.attach(None)
    disc.x = 0
    assert all(place(rider) == pytest.approx((150, 30)) for rider, place in riders)
    assert riders[0][0].angle == math.pi / 2 and riders[1][0].heading == pytest.approx(90)


def test_writes_are_in_world_coordinates(spawn):
    disc = spawn(Disc(x=0.3, y=0.7, angle=1))
    plain, vector, whole, boxed = (spawn(cls()) for cls in (Disc, Degrees, Whole, Boxed))
    for rider in (plain, vector, whole, boxed):
        rider.attach(disc)
    plain.x, plain.angle = 5, 2
    vector.pos += (3, 4)
    vector.pos.y += 1
    for _ in range(10):
        whole.x += 1
        boxed.rect.x += 1
    assert (plain.x, plain.y, plain.angle, *vector.pos) == pytest.approx((5, 0, 2, 3, 5), abs=1e-6)
    assert (whole.x, whole.y, boxed.rect.topleft) == (10, 0, (10, 0))
    before = plain.x, plain.y, plain.angle
    plain.x, plain.y, plain.angle = before
    assert (plain.x, plain.y, plain.angle) == before


def test_an_offset_that_was_assigned_stays_exact_wherever_the_carrier_goes(spawn):
    lift, hero = spawn(Disc(y=0.1)), spawn(Disc())
    hero.attach(lift)
    hero.y = lift.y - 20
    for _ in range(100):
        lift.y += 1 / 3
        assert hero.y == lift.y - 20


def test_a_rider_keeps_to_its_range_and_crosses_a_wrap(spawn):
    belt = spawn(Looped(x=795))
    fenced, looped, slider = spawn(Fenced(x=150)), spawn(Looped(x=5)), spawn(Slider(x=1))
    looped.attach(belt)
    belt.x -= 7
    assert looped.x == 798
    fenced.attach(slider)
    with pytest.raises(ValueError, match="from 100"):
        fenced.x = 99
    slider.x = 500
    assert fenced.x == 200
    slider.x = 2
    assert fenced.x == 151


def test_rotations_and_angles_mix_in_a_chain(spawn):
    ship, turret, flat = spawn(Ship()), spawn(Ship(x=10)), spawn(Degrees(pos=pygame.Vector2(5, 0)))
    gun, disc = spawn(Ship(x=10, z=2)), spawn(Disc())
    turret.attach(ship)
    gun.attach(turret)
    flat.attach(ship)
    ship.turn, ship.z = about("z", 90), 7
    assert (*flat.pos, flat.heading) == pytest.approx((0, 5, 90))
    ship.turn = about("y", 90)
    assert (gun.x, gun.y, gun.z, *gun.turn) == pytest.approx((2, 0, -3, *about("y", 90)))
    assert (*flat.pos, flat.heading) == (5, 0, 0)
    turret.turn = about("z", 0)
    assert (gun.x, gun.y, gun.z) == pytest.approx((0, 0, -1), abs=1e-6)
    ship.attach(disc)
    disc.angle = math.pi
    assert np.abs(gun.turn) == pytest.approx(about("z", 180), abs=1e-6)


def test_the_orientation_is_the_hitboxs_or_the_one_that_the_class_names(spawn):
    for carrier, field, place in [(Tank, "angle", 9), (Tank, "hull", -9), (Aimer, "angle", 9)]:
        under, crate = spawn(carrier()), spawn(Disc(x=9))
        crate.attach(under)
        setattr(under, field, math.pi)
        assert crate.x == place
    with pytest.raises(tw.DeclarationError, match="orientation_field must be None, or the name"):
        type("Wrong", (Disc,), {"orientation_field": "x"})


def test_a_despawned_carrier_leaves_its_riders_and_a_despawned_rider_keeps_its_place(sim, spawn):
    disc, hero, hat, bag = (spawn(Disc(x=x)) for x in (10, 11, 12, 13))
    hero.attach(disc)
    hat.attach(hero)
    bag.attach(hero)
    disc.x = 110
    sim.game.world.despawn(bag)
    sim.game.world.despawn(disc)
    assert [(e.x, e.attached_to) for e in (hero, hat, bag)] == [
        (111, None),
        (112, hero),
        (113, None),
    ]


def test_what_cannot_be_attached_is_refused_and_nothing_changes(sim, spawn):
    chain = [spawn(Disc(x=x)) for x in range(9)]
    for under, over in pairwise(chain):
        over.attach(under)
    first, gone = chain[0], spawn(Disc())
    sim.game.world.despawn(gone)
    refusals = [
        (first, first, "to itself"),
        (first, chain[3], "a cycle"),
        (first, spawn(Disc()), "at most 8 carriers"),
        (spawn(Disc()), chain[-1], "at most 8 carriers"),
        (first, Disc(), "spawn this Disc"),
        (Disc(), first, "spawn this Disc"),
        (chain[1], gone, "has been despawned"),
        (gone, first, "has been despawned"),
        (first, spawn(Note()), "Note has none"),
        (spawn(Note()), first, "Note has none"),
        (first, spawn(Spy()), "Spy has an audience"),
        (spawn(Cart()), first, "its owner sends"),
        (first, Simulation(Yard).game.world.spawn(Disc()), "another world"),
    ]
    for rider, carrier, why in refusals:
        with pytest.raises(tw.UsageError, match=why):
            rider.attach(carrier)
    with pytest.raises(TypeError, match="an entity or None"):
        first.attach(sim.game)
    assert [(e.x, e.attached_to) for e in chain] == list(enumerate([None, *chain[:-1]]))


def test_a_view_cannot_attach(sim, spawn):
    spawn(Disc()), spawn(Disc())
    client = sim.join()
    sim.run(0.5)
    one, other = client.view.all(Disc)
    with pytest.raises(Exception, match="attached_to is read-only"):
        one.attach(other)


def test_columns_are_in_world_coordinates(sim, spawn):
    lift, rider, other = (spawn(Slider(x=x)) for x in (10, 11, 50))
    rider.attach(lift)
    client, columns = sim.join(), sim.game.world.columns(Slider)
    lift.x = 20
    assert sim.game.world.all(Slider, x=21) == [rider]
    assert columns.x.tolist() == [20, 21, 50]
    columns.x += 100
    assert (rider.x, lift.x, other.x) == (121, 120, 150)
    xs = columns.x
    xs[1:] = 125, 0
    sim.run(0.5)
    xs[0] = 0
    sim.run(0.5)
    assert xs.tolist() == client.view.columns(Slider).x.tolist() == [0, 5, 0]
    xs[1] = math.nan
    with pytest.raises(ValueError, match="through columns"):
        sim.run(0.1)
    assert rider.x == 5


def test_a_save_has_world_coordinates_and_restores_the_chain(tmp_path):
    sim = Simulation(Yard, save=(path := tmp_path / "yard.save"))
    whole, hero, disc = map(sim.game.world.spawn, (Whole(x=13), Disc(x=11), Disc(x=10)))
    hero.attach(disc)
    whole.attach(hero)
    sim.run(3.5)
    disc.x = 110
    sim.close()
    saved = json.loads(path.read_text())
    assert sorted(each["fields"]["x"] for each in saved["entities"]) == [110, 111, 113]
    # A file that has been edited into a cycle loses one link of it.
    records = {each["id"]: each["fields"] for each in saved["entities"]}
    for _ in range(2):
        world = Simulation(Yard, save=path).game.world
        loaded = [world.get(each.id) for each in (disc, hero, whole)]
        assert [each.x for each in loaded] == [110, 111, 113]
        assert sum(each.attached_to is not None for each in loaded) == 2
        records[disc.id]["_tw_carrier"] = whole.id
        (path := tmp_path / "edited.save").write_text(json.dumps(saved))


def test_what_is_put_away_leaves_its_riders_and_comes_back_on_its_own_carriers_only(sim, spawn):
    client = sim.join(identity=ANN)
    sim.run(0.5)
    (player,) = sim.game.players
    ferry, parrot = spawn(Disc()), spawn(Disc(x=3))
    hero, bag = (spawn(Pack(x=x), player) for x in (1, 2))
    for rider, carrier in [(hero, ferry), (bag, hero), (parrot, hero)]:
        rider.attach(carrier)
    ferry.x = 100
    client.close()
    sim.run(0.5)
    ferry.x = 200
    sim.join(identity=ANN)
    sim.run(0.5)
    hero, bag = sim.game.world.all(Pack)
    places = [(each.x, each.attached_to) for each in (hero, bag, parrot)]
    assert places == [(101, None), (102, hero), (103, None)]


def test_a_game_keeps_its_own_uses_of_the_names():
    class Mixin:
        def attach(self):
            return "its own"

    class Older(tw.Entity, Mixin):
        x: float = 0
        orientation_field: str = "north"

    class Field(tw.Entity):
        x: float = 0
        attached_to: int = 3

        def orientation_field(self):
            return None

    older = Older()
    older.attached_to = "a wall"
    assert (older.attach(), older.attached_to, Field().attached_to) == ("its own", "a wall", 3)
    fields = dict.fromkeys(["x", "y", *(f"f{n}" for n in range(92))], int)
    assert len(tw.fields(type("Wide", (tw.Entity,), {"__annotations__": fields}))) == 94
