"""Random games of things with hitboxes, which move in every way that the engine allows."""

import math
import random

import numpy as np

import tickwire as tw
from tickwire.game import queries

SIDE = 40
MOTIONS = [
    tw.Linear(),
    tw.Hermite(),
    tw.DeadReckoning(0.3),
    tw.DeadReckoning(0.3, model="acceleration"),
    tw.DeadReckoning(0.3, model=lambda values, speeds, seconds: [v + seconds for v in values]),
]


class Keys(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 8)
    fire: bool = tw.press()


class Thing(tw.Entity):
    level: int
    size: float = tw.field(default=0.3, step=0.01)
    heading: float = tw.angle()
    spin: tw.Quaternion = tw.rotation()
    local = 0.2

    @property
    def grown(self):
        return 0.1 + self.size * self.level


def random_shape(dice, sizes=(), turns=(None,)):
    def size():
        return dice.choice([0.05, 0.4, dice.uniform(0, 3), *sizes])

    offset = tuple(dice.uniform(-2, 2) for _ in range(dice.choice([0, 0, 2, 3])))
    options = {"offset": offset, "turn": dice.choice(turns)}
    return dice.choice(
        [
            tw.Sphere(size(), **options),
            tw.Box(size(), size(), size(), **options),
            tw.Capsule(size(), size(), dice.choice("xyz"), **options),
        ]
    )


def random_rotation(dice):
    parts = [dice.uniform(-1, 1) for _ in range(4)]
    return tuple(part / math.sqrt(sum(each * each for each in parts)) for part in parts)


def random_type(dice, name, wrap, **settings):
    sizes = dice.choice([(), (), ("size",), ("size",), ("local",), ("grown",)])
    parts = [random_shape(dice, sizes, (None, "heading", "spin")) for _ in range(2)]
    motion = dice.choice(MOTIONS[:1] * 2 + MOTIONS)
    is_reckoned = isinstance(motion, tw.DeadReckoning)
    number = float if is_reckoned else dice.choice([float, float, int])
    limits = dice.choice([{"wrap": SIDE}] if wrap else [{}, {}, {"min": 0, "max": SIDE}])
    step = {"step": 0.01} if number is float else {}
    axes = dice.choice(["xy", "xyz"])
    namespace = {axis: tw.field(**step, **limits) for axis in axes}
    namespace |= {"__annotations__": dict.fromkeys(axes, number), "axes": axes, "motion": motion}
    namespace["hitbox"] = dice.choice([parts[0], dict(zip("ab", parts, strict=True))])
    if not (is_reckoned or settings) and dice.random() < 0.3:
        namespace["send_rate"] = 10
    if not settings and dice.random() < 0.1:
        namespace["constrain"] = lambda self: setattr(self, "x", min(self.x, 30))
    return type(name, (Thing,), namespace | {"number": number} | settings)


def put(thing, axis, value):
    setattr(thing, axis, thing.number(min(max(value, 0), SIDE)))


def spawn(world, cls, dice, owner=None):
    thing = cls(level=dice.randrange(2), heading=dice.uniform(0, 6), spin=random_rotation(dice))
    for axis in cls.axes:
        put(thing, axis, dice.uniform(0, 3 if axis == "z" else SIDE))
    return world.spawn(thing, owner=owner)


def has_riders(seed):
    return seed % 5 not in (1, 2)


def disturb(world, kinds, dice, seed):
    """Make one change, of any of the kinds that an index could miss."""
    things = [each for cls in kinds for each in world.all(cls)]
    thing, other, choice = dice.choice(things), dice.choice(things), dice.randrange(9)
    if choice == 0:
        spawn(world, type(thing), dice)
    elif choice == 1 and len(things) > 20:
        world.despawn(thing)
    elif choice == 2 and has_riders(seed):
        chain = [other]
        while chain[-1].attached_to is not None:
            chain.append(chain[-1].attached_to)
        is_free = len(chain) < 3 and thing not in chain and dice.random() < 0.7
        is_carrier = any(each.attached_to is thing for each in things)
        thing.attach(other if is_free and not is_carrier else None)
    elif choice == 3:
        thing.size = dice.uniform(0, 3)
        thing.local = dice.uniform(0, 3)
    elif choice == 4:
        thing.heading, thing.spin = dice.uniform(0, 6), random_rotation(dice)
    elif choice == 5 and seed % 4 == 1:
        xs = world.columns(type(thing)).x
        xs[:] = np.roll(xs, 1) if dice.random() < 0.2 else xs
        xs[dice.randrange(len(xs))] = dice.randrange(SIDE)
    else:
        put(thing, dice.choice("xy"), dice.uniform(0, SIDE))
        if choice == 6:
            thing.teleport()


def random_game(seed, visit, **settings):
    """`visit(world, kinds, dice, player)` is called in each `control`, wherever that runs."""
    dice = random.Random(seed)
    wraps = seed % 3 == 0
    kinds = [random_type(dice, name, wraps and dice.random() < 0.8) for name in ("A", "B", "C")]

    def control(self, controls, dt):
        put(self, "x", self.x + 2 * controls.dx)
        visit(self.world, kinds, random.Random(f"{seed} {self.game.tick}"), self.owner)

    hero = random_type(dice, "Hero", wraps, control=control)

    class Yard(tw.Game):
        controls, entities = Keys, (*kinds, hero, *settings.pop("entities", ()))

        def on_start(self):
            for cls in kinds * 10:
                spawn(self.world, cls, self.random)

        def on_join(self, player):
            own = spawn(self.world, hero, self.random, player)
            if has_riders(seed) and player.id == 1:
                own.attach(self.world.all(kinds[0])[0])
                spawn(self.world, kinds[1], self.random).attach(own)

        def step(self, dt):
            for cls in kinds:
                for thing in self.world.all(cls):
                    if (self.tick + 7 * thing.id) % 50 < 30 and thing.id % 4:
                        put(thing, "x", thing.x + 1.2 * math.sin(thing.id + self.tick / 4) + 0.4)
                        thing.heading += 0.1
                        if thing.x > SIDE - 0.5:
                            thing.x = 0
            if self.tick % 3 == 0:
                disturb(self.world, kinds, self.random, seed)

    return type("Yard", (Yard,), settings), kinds


def wander(client):
    return Keys(dx=math.sin(client.stats.frames / 9), fire=client.stats.frames % 15 == 0)


def random_query(dice, kinds, things):
    """The name of a query and its arguments. Most pass near one of these things."""
    near, dimensions = dice.choice(things), dice.choice([2, 3])
    _, solid = dice.choice([*queries._solids(near, dimensions)])
    spread = dice.choice([0.05, 0.5, 2])
    at = [each + dice.uniform(-spread, spread) for each in solid.centre[:dimensions]]
    at[0] += SIDE * dice.choice([0] * 8 + [-1, 3])
    options = dice.choice([{}, {}, {"level": 1}, {"ignore": near}])
    cls = dice.choice([Thing, Thing, type(near), dice.choice(kinds)])
    if dice.random() < 0.4:
        turn = dice.choice([0, dice.uniform(0, 6), random_rotation(dice), (0.5, 0, 1, 1)])
        return "overlap", (cls, random_shape(dice), at, turn), options
    direction = [dice.choice([0, 1, dice.uniform(-1, 1)]) for _ in at]
    direction[0] += not any(direction)
    back = dice.choice([0, 2, 50])
    at = [start - back * speed for start, speed in zip(at, direction, strict=True)]
    return "raycast", (cls, at, direction, dice.choice([0, 3, 10, 100, math.inf])), options
