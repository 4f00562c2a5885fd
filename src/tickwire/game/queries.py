"""Rays and overlaps against the hitboxes of entities.

Every hitbox is a turned box grown by a radius, and 2D is 3D with z = 0.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Generic, TypeVar

from tickwire import math
from tickwire.game.schema.hitboxes import Hitbox

E = TypeVar("E")
Vector = tuple[float, float, float]
Axes = tuple[Vector, Vector, Vector]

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
    entities: Iterable[E], origin: Sequence[float], direction: Sequence[float], distance: float
) -> list[Hit[E]]:
    """The nearest hit on each entity, nearest first."""
    start, heading = _vector(origin), _vector(direction)
    if len(origin) != len(direction) or not (length := math.hypot(*heading)):
        raise ValueError(
            f"the direction {direction} is zero, or not as long as the origin {origin}"
        )
    heading = along((0, 0, 0), heading, 1 / length)
    hits = []
    for entity in entities:
        found = [(solid.ray(start, heading), part) for part, solid in _solids(entity, len(origin))]
        within = [(far, part) for far, part in found if far is not None and far <= distance]
        if within:
            far, part = min(within)
            hits.append(Hit(entity, part, far, along(start, heading, far)[: len(origin)]))
    return sorted(hits, key=lambda hit: hit.distance)


def overlap(
    entities: Iterable[E], shape: Hitbox, at: Sequence[float], turn: float | Sequence[float]
) -> list[E]:
    axes = rotated_axes(tuple(turn) if isinstance(turn, Sequence) else turn)
    probe = _solid(shape, None, _vector(at), axes)
    return [e for e in entities if any(probe.overlaps(s) for _, s in _solids(e, len(at)))]


def _vector(values: Sequence[float]) -> Vector:
    if len(values) not in (2, 3) or not all(map(math.isfinite, values)):
        raise ValueError(f"a point or a direction is two or three finite numbers, not {values}")
    return values[0], values[1], values[2] if len(values) == 3 else 0.0


def _solids(entity: Any, dimensions: int) -> Iterator[tuple[str, Solid]]:
    shape = entity._tw_shape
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
