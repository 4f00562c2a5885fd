import math
import random

import pytest

import tickwire as tw
from tickwire.testing import Simulation

QUARTER_ABOUT_X = (math.sqrt(0.5), 0, 0, math.sqrt(0.5))


def world_with(hitbox, **fields):
    class Solid(tw.Entity):
        x: float
        y: float
        z: float
        size: float = 2
        heading: float = tw.angle(turn=360)
        spin: tw.Quaternion = tw.rotation()

    cls = type("Target", (Solid,), {"hitbox": hitbox})
    world = Simulation(type("Space", (tw.Game,), {"entities": (cls,)})).game.world
    return world, world.spawn(cls(**fields))


@pytest.mark.parametrize(
    ("hitbox", "fields", "origin", "direction", "distance"),
    [
        (tw.Circle(1), {"x": 5, "z": 99}, (0, 0), (2, 0), 4),
        (tw.Circle("size"), {"x": 5}, (0, 0), (1, 0), 3),
        (tw.Circle(1), {"x": 5}, (0, 0), (-1, 0), None),
        (tw.Circle(1), {"x": 5}, (0, 1.01), (1, 0), None),
        (tw.Circle(1), {}, (0.5, 0), (1, 0), 0),
        (tw.Box(2, 4), {"x": 5}, (0, 1.9), (1, 0), 4),
        (tw.Box(2, 4, turn="heading"), {"x": 5, "heading": 90}, (0, 0), (1, 0), 3),
        (tw.Box(2, 2, turn="heading"), {"x": 5, "heading": 45}, (0, 0), (1, 0), 5 - math.sqrt(2)),
        (tw.Circle(1, offset=(3, 0), turn="heading"), {"heading": 90}, (0, 9), (0, -1), 5),
        (tw.Sphere(1), {"z": 5}, (0, 0, 0), (0, 0, 1), 4),
        (tw.Box(2, 4, 6, turn="spin"), {"spin": QUARTER_ABOUT_X}, (0, 0, 9), (0, 0, -1), 7),
        (tw.Capsule(1, 4), {}, (9, 1.9), (-1, 0), 8),
        (tw.Capsule(1, 4), {}, (0, 9), (0, -1), 6),
        (tw.Capsule(1, 4), {}, (9, 2.6), (-1, 0), 8.2),
        (tw.Capsule(1, 4), {}, (9, 3.1), (-1, 0), None),
        (tw.Capsule(1, 4, axis="z"), {}, (0, 0, -9), (0, 0, 1), 6),
    ],
)
def test_rays(hitbox, fields, origin, direction, distance):
    world, target = world_with(hitbox, **fields)
    found = [hit.distance for hit in world.raycast(type(target), origin, direction)]
    assert found == ([] if distance is None else [pytest.approx(distance)])


def test_hits_come_nearest_first_with_their_part_and_point():
    parts = {"body": tw.Box(2, 2), "head": tw.Circle(0.5, offset=(0, 1.5))}
    world, far = world_with(parts, x=9)
    cls = type(far)
    near = world.spawn(cls(x=4, y=-1.5))
    hits = world.raycast(cls, (0, 0), (1, 0))
    assert hits == [tw.types.Hit(near, "head", 3.5, (3.5, 0)), tw.types.Hit(far, "body", 8, (8, 0))]
    assert world.raycast(cls, (0, 0), (1, 0), 7) == hits[:1]
    assert world.raycast(cls, (0, 0), (1, 0), ignore=near) == hits[1:]
    with pytest.raises(ValueError, match="zero"):
        world.raycast(cls, (0, 0), (0, 0))


@pytest.mark.parametrize(
    ("hitbox", "shape", "direction", "turn", "touching_at"),
    [
        (tw.Circle(1), tw.Circle(2), (0.6, 0.8), 0, 3),
        (tw.Box(2, 2), tw.Circle(1), (1, 1), 0, 1 + math.sqrt(0.5)),
        (tw.Box(2, 2), tw.Box(2, 2), (1, 0), math.pi / 4, 1 + math.sqrt(2)),
        (tw.Capsule(1, 4), tw.Capsule(0.5, 2), (0, 1), math.pi / 2, 3.5),
        (tw.Capsule(1, 4, axis="x"), tw.Capsule(1, 9), (0, 0, 1), 0, 2),
        (tw.Sphere(1), tw.Box(2, 4, 6), (0, 0, 1), QUARTER_ABOUT_X, 3),
        (tw.Box(2, 2, 2), tw.Capsule(1, 4), (0, 0, 1), QUARTER_ABOUT_X, 4),
        (tw.Box(2, 2, 2), tw.Box(2, 4, 6), (0, 1, 0), QUARTER_ABOUT_X, 4),
    ],
)
def test_overlaps(hitbox, shape, direction, turn, touching_at):
    world, target = world_with(hitbox)
    for distance, expected in [
        (0, [target]),
        (touching_at - 0.001, [target]),
        (touching_at + 0.001, []),
    ]:
        at = [part * distance for part in direction]
        assert world.overlap(type(target), shape, at, turn) == expected


@pytest.mark.parametrize("hitbox", [tw.Box(1, 2, 3, turn="spin"), tw.Capsule(0.7, 3, turn="spin")])
def test_a_ray_ends_where_a_point_begins_to_overlap(hitbox):
    rng, hits = random.Random(1), 0
    world, target = world_with(hitbox)
    for _ in range(300):
        target.spin = [rng.gauss(0, 1) for _ in range(4)]
        origin = [rng.choice([-4, 4]) + rng.random() for _ in range(3)]
        direction = [rng.gauss(-part, 1) for part in origin]
        found = world.raycast(type(target), origin, direction)
        length = math.hypot(*direction)
        inside = (
            n / 20
            for n in range(250)
            if world.overlap(
                type(target),
                tw.Sphere(1e-9),
                [o + d * n / 20 / length for o, d in zip(origin, direction, strict=True)],
            )
        )
        if (first := next(inside, None)) is not None:
            hits += 1
            assert first - 0.05 <= found[0].distance <= first
    assert hits > 50
