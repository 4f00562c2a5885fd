"""The shapes of bodies and walls, and what their surfaces are like.

Every shape comes down to an *outline*: one point, two, or a convex polygon, grown by a radius.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

import pymunk

from tickwire.game.grid_walls import GridSource
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.hitboxes import Hitbox, Size
from tickwire.game.walls import Walls

Point = tuple[float, float]


@dataclass(frozen=True)
class Segment:
    """A line from `a` to `b`, with round ends. It is twice as thick as its radius."""

    a: Point
    b: Point
    radius: float = 0.0


@dataclass(frozen=True)
class Polygon:
    """A convex polygon, whose corners `radius` rounds. Make a concave one from several."""

    corners: Sequence[Point]
    radius: float = 0.0


Geometry = Hitbox | Segment | Polygon


@dataclass(frozen=True)
class Collider:
    """A shape with a name or a surface of its own. What it leaves out is as for its body."""

    shape: Geometry | Walls
    _: KW_ONLY
    name: str = ""
    friction: float | None = None
    elasticity: float | None = None
    sensor: bool | None = None
    filter: pymunk.ShapeFilter | None = None

    @property
    def grid(self) -> GridSource | None:
        """The grid whose solid cells it is, if it is not one shape."""
        return self.shape._source if isinstance(self.shape, Walls) else None

    def sizes(self) -> tuple[Size, ...]:
        return self.shape.sizes() if isinstance(self.shape, Hitbox) else ()


def as_colliders(
    shapes: Iterable[Any], usual: dict[str, Any], *, takes_grids: bool = False
) -> list[Collider]:
    """A collider for each of these shapes, with the `usual` value for whatever it leaves out."""
    colliders = []
    for each in shapes:
        collider = each if isinstance(each, Collider) else Collider(each)
        if not (takes_grids and collider.grid):
            outline_of(collider.shape, lambda name: 1.0)
        missing = {name: usual[name] for name in usual if getattr(collider, name) is None}
        colliders.append(collider := replace(collider, **missing))
        for name in ("friction", "elasticity"):
            check_number(name, getattr(collider, name))
        if not isinstance(collider.filter, pymunk.ShapeFilter):
            raise DeclarationError(f"filter is a pymunk.ShapeFilter, not {collider.filter!r}")
    return colliders


def check_number(name: str, value: Any, most: float = math.inf) -> None:
    if not (isinstance(value, int | float) and 0 <= value <= most and math.isfinite(value)):
        wanted = "at least 0" if most == math.inf else f"from 0 to {most}"
        raise DeclarationError(f"{name} must be a number, {wanted}, not {value!r}")


def as_point(name: str, value: Any) -> Point:
    try:
        x, y = map(float, value)
    except (TypeError, ValueError):
        x = y = math.nan
    if not (math.isfinite(x) and math.isfinite(y)):
        raise DeclarationError(f"{name} must be two numbers, not {value!r}")
    return x, y


class Outline(NamedTuple):
    """A shape in its body's coordinates, with its sizes known."""

    points: Sequence[Point]
    radius: float

    def area(self) -> float:
        if len(self.points) > 2:
            return pymunk.area_for_poly(self.points, self.radius)
        return pymunk.area_for_segment(self.points[0], self.points[-1], self.radius)

    def moment(self, mass: float) -> float:
        """Its moment of inertia about the body's position."""
        if len(self.points) == 1:
            return pymunk.moment_for_circle(mass, 0, self.radius, self.points[0])
        if len(self.points) == 2:
            return pymunk.moment_for_segment(mass, self.points[0], self.points[1], self.radius)
        return pymunk.moment_for_poly(mass, self.points, radius=self.radius)

    def make(self, body: pymunk.Body, collider: Collider) -> pymunk.Shape:
        shape: Any
        if len(self.points) == 1:
            shape = pymunk.Circle(body, self.radius, self.points[0])
        elif len(self.points) == 2:
            shape = pymunk.Segment(body, self.points[0], self.points[1], self.radius)
        else:
            shape = pymunk.Poly(body, self.points, radius=self.radius)
        shape.friction, shape.elasticity = collider.friction, collider.elasticity
        shape.sensor, shape.filter = collider.sensor, collider.filter
        return shape  # type: ignore[no-any-return]


def outline_of(shape: object, size_of: Callable[[str], float]) -> Outline:
    """`size_of` gives a size that the shape names, and does not state."""
    if isinstance(shape, Hitbox):
        width, height, _, radius = (size_of(s) if isinstance(s, str) else s for s in shape.sizes())
        for size in (width, height):
            check_number(f"a size of {shape}", size)
        x, y = as_point(f"the offset of {shape}", (*shape.offset, 0, 0)[:2])
        signs = ((-1, -1), (1, -1), (1, 1), (-1, 1))
        points = [(x + across * width / 2, y + up * height / 2) for across, up in signs]
    elif not isinstance(shape, Segment | Polygon):
        raise DeclarationError(
            f"{shape!r} is not a shape for physics. Use tw.Circle, tw.Box, tw.Capsule, "
            "physics.Polygon or physics.Segment. A Space also takes tw.Walls.from_grid('tiles')"
        )
    else:
        given = (shape.a, shape.b) if isinstance(shape, Segment) else shape.corners
        points, radius = [as_point(f"a point of {shape}", each) for each in given], shape.radius
    check_number(f"the radius of {shape}", radius)
    points = list(dict.fromkeys(points))
    if isinstance(shape, Polygon):
        points = _anticlockwise(points)
    return Outline(points, radius)


def _anticlockwise(corners: list[Point]) -> list[Point]:
    """pymunk would quietly fill a concave polygon in, so that is refused."""
    edges = zip(corners, corners[1:] + corners[:1], strict=True)
    sides = [
        (bx - ax) * (y - ay) - (by - ay) * (x - ax)
        for (ax, ay), (bx, by) in edges
        for x, y in corners
    ]
    least, most = min(sides, default=0), max(sides, default=0)
    if least == most or min(-least, most) > 1e-9 * (most - least):
        raise DeclarationError(
            f"a Polygon needs three or more corners, in order, and must be convex: {corners}"
        )
    return corners if most > -least else corners[::-1]
