"""The fields that the models' games share: a position in each of its forms, and random data."""

import random
from dataclasses import dataclass

import pygame
from random_schemas import declare, stepped_fields
from random_values import change, comparable, random_grid, random_type

import tickwire as tw

STEP = 0.01
FORMS = ["floats", "ints", "vector", "tuple", "rect"]


@dataclass(frozen=True)
class Position:
    form: str
    wrap: int | None = None

    def at(self, x, y):
        """The fields of an entity that is at this place."""
        if self.form in ("floats", "ints"):
            return {"x": x, "y": y} if self.form == "floats" else {"x": int(x), "y": int(y)}
        if self.form == "rect":
            return {"rect": pygame.Rect(int(x) - 4, int(y) - 3, 8, 6)}
        return {"pos": pygame.Vector2(x, y) if self.form == "vector" else (x, y)}

    def distance(self, length):
        """The nearest that its coordinates can move by."""
        return round(length) if self.form in ("ints", "rect") else length

    def added_to(self, base):
        """A subclass with this position, which `x` and `y` read and write whatever its form."""
        wrap = {"wrap": self.wrap} if self.wrap else {}

        class Placed(base):
            if self.form == "floats":
                x: float = tw.field(step=STEP, **wrap)
                y: float = tw.field(step=STEP, **wrap)
            elif self.form == "ints":
                x: int = tw.field(**wrap)
                y: int = tw.field(**wrap)
            elif self.form == "vector":
                pos: pygame.Vector2 = tw.field(step=STEP, **wrap)
                x, y = _member("pos", "x"), _member("pos", "y")
            elif self.form == "tuple":
                pos: tuple[float, float] = tw.field(step=STEP, **wrap)
                x = property(lambda it: it.pos[0], lambda it, x: setattr(it, "pos", (x, it.y)))
                y = property(lambda it: it.pos[1], lambda it, y: setattr(it, "pos", (it.x, y)))
            else:
                rect: pygame.Rect = tw.field(**wrap)
                x, y = _member("rect", "centerx"), _member("rect", "centery")

        return Placed


def _member(field, name):
    return property(
        lambda entity: getattr(getattr(entity, field), name),
        lambda entity, value: setattr(getattr(entity, field), name, value),
    )


def random_data(rng, counts, **limits):
    """The types of as many fields as one of `counts` says, and perhaps that of a grid."""
    types = [random_type(rng, **limits) for _ in range(rng.choice(counts))]
    return *types, *[random_grid(rng) for _ in range(rng.choice([0, 0, 1]))]


def with_fields(types, base):
    """A subclass whose fields `f0`, `f1` and so on have these types, and do not glide."""
    return declare(f"Random{base.__name__}", base, stepped_fields(types))


def change_a_field(holder, rng, things, scale):
    if holder.declared:
        name = rng.choice(list(holder.declared))
        change(holder, name, holder.declared[name]["type"], rng, things, scale)


def with_logged_edits(types, base):
    """A subclass with random fields that can be checked against a list of their edits."""

    class Logged(with_fields(types, base)):
        seeds: list[int]

        def __post_init__(self):
            self.set_ups = getattr(self, "set_ups", 0) + 1

        def edit(self, seed):
            self.seeds.append(seed)
            change_a_field(self, random.Random(seed), [], scale=300)

        def check_edits(self):
            """Its fields are those of one that had the same edits, but was never in a world."""
            twin = Logged()
            for seed in self.seeds:
                twin.edit(seed)
            for name in self.declared:
                assert comparable(getattr(self, name)) == comparable(getattr(twin, name)), name
            assert self.set_ups == 1

    return Logged
