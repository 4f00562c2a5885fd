"""Rays, overlaps and displacements, where the ends of a position meet."""

import math
import random
from itertools import product

import pytest

import tickwire as tw
from tickwire.testing import Link, Simulation


class Rock(tw.Entity):
    x: float = tw.field(wrap=800)
    y: float = tw.field(min=-300, wrap=600)
    size: float = 10
    hitbox = tw.Circle("size")


class Post(tw.Entity):
    x: float = tw.field(wrap=800)
    y: float = 0
    hitbox = tw.Box(10, 10)


def world_of(*entities):
    class Space(tw.Game):
        def on_start(self):
            for each in entities:
                self.world.spawn(each)

    listed = {"entities": tuple({type(each) for each in entities})}
    return Simulation(type("Listed", (Space,), listed)).game.world


def test_a_ray_crosses_the_seam_and_its_point_is_in_range():
    world = world_of(rock := Rock(x=30))
    assert world.raycast(Rock, (790, 0), (1, 0)) == [tw.types.Hit(rock, "", 30, (20, 0))]
    assert world.raycast(Rock, (790, 0), (1, 0), 29) == []
    assert world.raycast(Rock, (-10, 600), (1, 0))[0].point == (20, 0)
    assert world.raycast(Rock, (790, 0), (-1, 0))[0].distance == 750


def test_a_ray_with_no_distance_goes_once_round_and_a_long_one_farther():
    world = world_of(Post(x=400, y=100))
    assert world.raycast(Post, (0, 0), (1200, 100)) == []
    for distance in (1300, 1e18):
        assert world.raycast(Post, (0, 0), (1200, 100), distance)[0].point[0] == pytest.approx(395)
    assert world.raycast(Post, (0, 0), (1, 0), 1e18) == []
    assert world.raycast(Post, (400, -1e6), (1e-320, 1))[0].point[1] == pytest.approx(95)


def test_a_hitbox_in_a_corner_is_touched_from_all_four():
    world = world_of(rock := Rock(x=1, y=299, size=50))
    for corner in product((10, 790), (-290, 290)):
        assert world.overlap(Rock, tw.Circle(1), corner) == [rock]
        assert world.raycast(Rock, corner, (1, 0))[0].distance == 0
    assert world.overlap(Rock, tw.Circle(1), (740, -240)) == []
    assert world.overlap(Rock, tw.Circle(math.inf), (400, 0)) == [rock]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_queries_agree_with_a_world_that_is_laid_out_many_times(dimensions):
    def kind(**options):
        class Thing(tw.Entity):
            pos: tuple[(float,) * dimensions] = tw.field(**options)
            turn: float = tw.angle()
            number: int
            hitbox = {
                "body": tw.Box(70, 6, 30, turn="turn"),
                "head": tw.Capsule(5, 20, offset=(20, 0), turn="turn"),
            }

        return Thing

    rng, Wrapped, Plain = random.Random(dimensions), kind(wrap=100), kind()

    def point(low=0, high=100):
        return tuple(rng.uniform(low, high) for _ in range(dimensions))

    things = [(point(), rng.uniform(0, 6), number) for number in range(2)]
    wrapped = world_of(*[Wrapped(pos=at, turn=turn, number=n) for at, turn, n in things])
    plain = world_of(*[
        Plain(pos=tuple(map(sum, zip(at, lap, strict=True))), turn=turn, number=n)
        for at, turn, n in things
        for lap in product(range(-200, 201, 100), repeat=dimensions)
    ])  # fmt: skip
    for _ in range(15):
        ray = point(), point(-1, 1), 140
        nearest = {hit.entity.number: hit.distance for hit in plain.raycast(Plain, *ray)[::-1]}
        found = {hit.entity.number: hit.distance for hit in wrapped.raycast(Wrapped, *ray)}
        assert found == pytest.approx(nearest)
        probe = tw.Box(60, 4, 20), point(), rng.uniform(0, 6)
        touched = {each.number for each in plain.overlap(Plain, *probe)}
        assert [each.number for each in wrapped.overlap(Wrapped, *probe)] == sorted(touched)


def test_displacement_is_the_short_way_round():
    class Flat(tw.Entity):
        x: float = tw.field(wrap=800)
        z: float = 0

    class Score(tw.Entity):
        points: int

    a, b = Rock(x=790, y=290), Rock(x=10, y=-290)
    world = world_of(a, b, flat := Flat(x=5, z=1), score := Score())
    assert (world.displacement(a, b), world.displacement(b, a)) == ((20, 20), (-20, -20))
    assert world.displacement(a, (10, 0)) == world.displacement((790, 290), (10, 0)) == (20, -290)
    assert world.displacement(flat, (795, 700)) == (-10, 699)
    with pytest.raises(ValueError, match="Score has no position"):
        world.displacement(a, score)


class Controls(tw.Input):
    fire: bool = tw.press()


def test_prediction_a_rewind_and_a_projectile_hit_across_the_seam():
    class Target(tw.Entity):
        x: int = tw.field(wrap=800)
        y: int = 0
        hitbox = tw.Circle(60)

        def step(self, dt):
            self.x += 1 if self.game.tick % 2 else -1

    class Shot(tw.Entity):
        x: float = tw.field(wrap=800)
        starts_in_past = True

        def step(self, dt):
            self.x += 20
            for target in self.world.overlap(Target, tw.Circle(1), (self.x, 0)):
                target.x -= 5  # This pushes it over the seam.
                self.world.despawn(self)

    class Gunner(tw.Entity):
        hits: int = 0

        def control(self, controls, dt):
            if controls.fire:
                self.hits += len(
                    self.world.as_seen_by(self.owner).raycast(Target, (700, 0), (1, 0), 50)
                )
                self.world.spawn(Shot(x=700))

    class Range(tw.Game):
        controls, entities = Controls, (Target, Shot, Gunner)

        def on_join(self, player):
            self.world.spawn(Gunner(), owner=player)
            self.world.spawn(Target(x=2))

        def step(self, dt):
            places.update(each.x for each in self.world.all(Target))

    places, sim = set(), Simulation(Range, seed=1)
    client = sim.join(Link.named("typical"))
    sim.run(1)
    client.update(Controls(fire=True))
    sim.run(3 / 60)
    assert client.view.all(Gunner)[0].hits == 1 and sim.game.world.all(Gunner)[0].hits == 0
    sim.run(1)
    assert sim.game.world.all(Gunner)[0].hits == 1 and not sim.game.world.all(Shot)
    assert {797} <= places <= {1, 2, 3, 796, 797, 798}
