"""Rays and overlaps against the hitboxes of entities.

Every hitbox is a turned box grown by a radius, and 2D is 3D with z = 0. An entity whose
position wraps has a copy of its hitboxes in every lap of the world, and those in reach are tested.

These are the exact tests, which are run only on the entities that a broad phase finds nearby.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Generic, TypeVar

from tickwire import math
from tickwire.game.box_tree import MOST_LAPS, Sweep, ray_length
from tickwire.game.schema.fields import POSITION
from tickwire.game.schema.hitboxes import Hitbox
from tickwire.game.schema.wraps import Wrap, Wraps

E = TypeVar("E")
Vector = tuple[float, float, float]
Axes = tuple[Vector, Vector, Vector]
Finder = Callable[[Sweep], Iterable[E]]
"""Gives, in id order, every entity that a sweep touches, and perhaps others."""

UNROTATED: Axes = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Hit(Generic[E]):
    """Where a ray met an entity's hitbox."""

    entity: E
    part: str
    """The key of the part that was hit, if the entity's `hitbox` is a dict."""
    distance: float
    point: tuple[float, ...]
    """Where the entity's position wraps, this is within its range too."""


@dataclass(slots=True)
class Solid:
    """A hitbox placed in the world: a box, its *core*, grown by a radius.

    `half` is half of each side. With a radius, at most one is not zero: a sphere or a capsule.
    """

    centre: Vector
    axes: Axes
    half: Vector
    radius: float

    def _local(self, vector: Vector) -> Vector:
        return dot(vector, self.axes[0]), dot(vector, self.axes[1]), dot(vector, self.axes[2])

    def _distance_to_core(self, point: Vector) -> float:
        local = self._local(along(point, self.centre, -1))
        return math.hypot(*(max(abs(p) - h, 0) for p, h in zip(local, self.half, strict=True)))

    def extent(self, at: int) -> float:
        """How far it reaches from its centre, along one of the world's axes."""
        sides = zip(self.half, self.axes, strict=True)
        return self.radius + math.fsum(half * abs(axis[at]) for half, axis in sides if axis[at])

    def bounds(self) -> Vector:
        """Half of each side of a box about its centre, outside which it `overlaps` nothing."""
        reach = abs(self.radius) + math.hypot(*self.half)
        if reach == self.radius or not self._is_regular():
            return reach, reach, reach
        return self.extent(0), self.extent(1), self.extent(2)

    def _is_regular(self) -> bool:
        """False for a negative size, or for the axes of a quaternion whose length is not 1."""
        are_units = all(abs(dot(axis, axis) - 1) < 1e-9 for axis in self.axes)
        return are_units and all(0 <= size < math.inf for size in (*self.half, self.radius))

    def moved(self, at: int, distance: float) -> "Solid":
        return replace(self, centre=along(self.centre, UNROTATED[at], distance))

    def ray(self, origin: Vector, direction: Vector) -> float | None:
        """The distance along a unit direction to the surface; 0 from inside."""
        if self._distance_to_core(origin) <= self.radius:
            return 0.0
        start, heading = self._local(along(origin, self.centre, -1)), self._local(direction)
        if not self.radius:
            return _ray_at_box(start, heading, self.half)
        ends = (along(start, self.half, side) for side in (1, -1))
        found = [_ray_at_ball(end, heading, self.radius) for end in ends]
        if length := max(self.half):
            axis = UNROTATED[self.half.index(length)]
            across = (along(v, axis, -dot(v, axis)) for v in (start, heading))
            side = _ray_at_ball(next(across), next(across), self.radius)
            if side is not None and abs(dot(along(start, heading, side), axis)) <= length:
                found.append(side)
        return min((distance for distance in found if distance is not None), default=None)

    def overlaps(self, other: "Solid") -> bool:
        reach = self.radius + other.radius
        farthest = reach + math.hypot(*self.half) + math.hypot(*other.half)
        if math.dist(self.centre, other.centre) > farthest:
            return False
        if not reach:
            return not self._separated(other)
        round_one, rest = (self, other) if self.radius else (other, self)
        return round_one._spine_distance(rest) <= reach

    def _spine_distance(self, other: "Solid") -> float:
        """The least distance from this core, a line, to the other. It is convex along the line, so
        a golden-section search finds it.
        """
        length = max(self.half)
        axis = self.axes[self.half.index(length)]

        def distance(at: float) -> float:
            return other._distance_to_core(along(self.centre, axis, at))

        low, high = -length, length
        while high - low > 1e-7 * length:
            left, right = high - (high - low) * _GOLDEN, low + (high - low) * _GOLDEN
            low, high = (low, right) if distance(left) <= distance(right) else (left, high)
        return distance(low)

    def _separated(self, other: "Solid") -> bool:
        """The separating axis test, for two boxes."""
        between = along(other.centre, self.centre, -1)
        edges = [_cross(a, b) for a, b in product(self.axes, other.axes)]
        for axis in (*self.axes, *other.axes, *edges):
            projections = math.sum(
                half * abs(dot(axis, edge))
                for box in (self, other)
                for half, edge in zip(box.half, box.axes, strict=True)
            )
            if dot(axis, axis) > 1e-18 and abs(dot(between, axis)) > projections:
                return True
        return False


def raycast(
    near: Finder[E], origin: Sequence[float], direction: Sequence[float], distance: float
) -> list[Hit[E]]:
    """The nearest hit on each entity, nearest first."""
    start, heading = _vector(origin), _vector(direction)
    if len(origin) != len(direction) or not (length := math.hypot(*heading)):
        raise ValueError(
            f"the direction {direction} is zero, or not as long as the origin {origin}"
        )
    heading = along((0, 0, 0), heading, 1 / length)
    hits = []
    for entity in near(Sweep(len(origin), start, heading, distance, (0, 0, 0))):
        solids, limit = _solids(entity, len(origin)), distance
        if wraps := _wraps(entity, len(origin)):
            limit = ray_length(wraps, heading, distance)
            path = _MovingSolid(Solid(start, UNROTATED, (0, 0, 0), 0), heading, 0.0, limit)
            solids = path.copies(solids, wraps) if limit >= 0 else iter(())
        found = [(solid.ray(start, heading), part) for part, solid in solids]
        within = [(far, part) for far, part in found if far is not None and far <= limit]
        if within:
            far, part = min(within)
            point = list(along(start, heading, far)[: len(origin)])
            for wrap in wraps:
                point[wrap.at] = wrap.inside(point[wrap.at])
            hits.append(Hit(entity, part, far, tuple(point)))
    return sorted(hits, key=lambda hit: hit.distance)


def overlap(
    near: Finder[E], shape: Hitbox, at: Sequence[float], turn: float | Sequence[float]
) -> list[E]:
    axes = rotated_axes(tuple(turn) if isinstance(turn, Sequence) else turn)
    probe, found = _solid(shape, None, _vector(at), axes), []
    for entity in near(Sweep(len(at), probe.centre, (0, 0, 0), 0, probe.bounds())):
        solids = _solids(entity, len(at))
        if wraps := _wraps(entity, len(at)):
            solids = _MovingSolid(probe, (0, 0, 0), 0.0, 0.0).copies(solids, wraps)
        if any(probe.overlaps(solid) for _, solid in solids):
            found.append(entity)
    return found


def displacement(start: Any, end: Any, point_wraps: Wraps) -> tuple[float, ...]:
    """From one entity or point to another. Two points wrap as the game's types do."""
    shapes = [each._tw_shape for each in (start, end) if hasattr(each, "_tw_shape")]
    for shape in shapes:
        if not shape.position:
            raise ValueError(f"a {shape.name} has no position, so it has no displacement")
    axes = sorted({POSITION.index(axis) for shape in shapes for axis in shape.axes})
    places = []
    for each in (start, end):
        if hasattr(each, "_tw_shape"):
            places.append(each._tw_shape.position_of(each))
            continue
        values: Sequence[float] = _vector(each)
        if len(each) == len(axes):  # Its numbers are the entity's own coordinates, such as x and z.
            values = tuple(values[axes.index(at)] if at in axes else 0.0 for at in range(3))
        else:
            axes = sorted({*axes, *range(len(each))})
        places.append(values)
    change = [b - a for a, b in zip(*places, strict=True)]
    wraps = [wrap for shape in shapes for wrap in shape.wraps] if shapes else point_wraps
    for at, length in {wrap.at: wrap.length for wrap in wraps}.items():
        change[at] = math.remainder(change[at], length)
    return tuple(float(change[at]) for at in axes)


@dataclass(slots=True)
class _MovingSolid:
    """A solid that is moved along a heading, from one distance to another. A ray is a point."""

    solid: Solid
    heading: Vector
    near: float
    far: float

    def copies(
        self, solids: Iterable[tuple[str, Solid]], wraps: Wraps
    ) -> Iterator[tuple[str, Solid]]:
        """The copies of these parts, from all laps of the world, that it may touch."""
        for part, solid in solids:
            for copy, within in self._along_axis(solid, wraps[0]):
                yield from within.copies([(part, copy)], wraps[1:]) if wraps[1:] else [(part, copy)]

    def _along_axis(self, other: Solid, wrap: Wrap) -> Iterator[tuple[Solid, "_MovingSolid"]]:
        """Each copy that it passes on one axis, with the stretch in which it is beside that."""
        at, _, length = wrap
        speed, gap = self.heading[at], other.centre[at] - self.solid.centre[at]
        reach = self.solid.extent(at) + other.extent(at) + 1e-9 * length
        reach = min(MOST_LAPS * length, reach)
        low, high = sorted((speed * self.near, speed * self.far))
        first = math.ceil((low - reach - gap) / length)
        for lap in range(first, math.floor((high + reach - gap) / length) + 1):
            within, offset = self, gap + lap * length
            if speed:
                enter, leave = sorted(((offset - reach) / speed, (offset + reach) / speed))
                near, far = (min(max(each, self.near), self.far) for each in (enter, leave))
                within = replace(self, near=near, far=far)
            yield other.moved(at, lap * length), within


def _wraps(entity: Any, dimensions: int) -> Wraps:
    wraps: Wraps = entity._tw_shape.wraps
    return wraps and tuple(wrap for wrap in wraps if wrap.at < dimensions)


def _vector(values: Sequence[float]) -> Vector:
    if len(values) not in (2, 3) or not all(map(math.isfinite, values)):
        raise ValueError(f"a point or a direction is two or three finite numbers, not {values}")
    return values[0], values[1], values[2] if len(values) == 3 else 0.0


def _solids(entity: Any, dimensions: int) -> Iterator[tuple[str, Solid]]:
    shape = entity._tw_shape
    if not shape.hitboxes:
        return
    position = shape.position
    x, y = getattr(entity, position["x"]), getattr(entity, position["y"])
    z = getattr(entity, position["z"]) if dimensions == 3 and "z" in position else 0.0
    for part, hitbox in shape.hitboxes.items():
        axes = UNROTATED
        if hitbox.turn:
            turn, unit = getattr(entity, hitbox.turn), shape.by_name[hitbox.turn].kind.lanes[0].turn
            axes = rotated_axes(turn * math.tau / unit if unit else turn)
        yield part, _solid(hitbox, entity, (x, y, z), axes)


def _solid(hitbox: Hitbox, entity: Any, centre: Vector, axes: Axes) -> Solid:
    x, y, z, radius = (getattr(entity, s) if isinstance(s, str) else s for s in hitbox.sizes())
    for axis, distance in zip(axes, hitbox.offset, strict=False):
        centre = along(centre, axis, distance)
    return Solid(centre, axes, (x / 2, y / 2, z / 2), radius)


def _ray_at_ball(start: Vector, heading: Vector, radius: float) -> float | None:
    """Where a ray from outside meets a ball at the origin, in multiples of `heading`."""
    a, b, c = dot(heading, heading), dot(start, heading), dot(start, start) - radius * radius
    if b >= 0 or c < 0 or b * b < a * c:
        return None
    return (-b - math.sqrt(b * b - a * c)) / a


def _ray_at_box(start: Vector, heading: Vector, half: Vector) -> float | None:
    enter, leave = 0.0, math.inf
    for at, speed, edge in zip(start, heading, half, strict=True):
        if speed:
            near, far = sorted(((-edge - at) / speed, (edge - at) / speed))
            enter, leave = max(enter, near), min(leave, far)
        elif abs(at) > edge:
            return None
    return enter if enter <= leave else None


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def along(start: Vector, direction: Vector, distance: float) -> Vector:
    x, y, z = direction
    return start[0] + x * distance, start[1] + y * distance, start[2] + z * distance


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def rotated_axes(turn: float | tuple[float, ...]) -> Axes:
    """The rotated x, y and z axes, from radians about z or from a unit quaternion."""
    if not isinstance(turn, tuple):
        cos, sin = math.cos(turn), math.sin(turn)
        return (cos, sin, 0), (-sin, cos, 0), (0, 0, 1)
    x, y, z, w = turn
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)),
        (2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)),
        (2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)),
    )
