"""Rays and overlaps against the hitboxes of entities."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tickwire import math
from tickwire.game.geometry import UNROTATED, Axes, Solid, Vector, along, axes_of
from tickwire.game.schema.hitboxes import Hitbox

E = TypeVar("E")


@dataclass(frozen=True)
class Hit(Generic[E]):
    """Where a ray met an entity's hitbox."""

    entity: E
    part: str
    """The key of the part that was hit, if the entity's `hitbox` is a dict."""
    distance: float
    point: tuple[float, ...]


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
    axes = axes_of(tuple(turn) if isinstance(turn, Sequence) else turn)
    probe = _solid(shape, None, _vector(at), axes)
    return [e for e in entities if any(probe.overlaps(s) for _, s in _solids(e, len(at)))]


def _vector(values: Sequence[float]) -> Vector:
    if len(values) not in (2, 3) or not all(map(math.isfinite, values)):
        raise ValueError(f"a point or a direction is two or three finite numbers, not {values}")
    return values[0], values[1], values[2] if len(values) == 3 else 0.0


def _solids(entity: Any, dimensions: int) -> Iterator[tuple[str, Solid]]:
    shape = entity._tw_shape
    for part, hitbox in shape.hitboxes.items():
        axes = UNROTATED
        if hitbox.turn:
            turn, unit = getattr(entity, hitbox.turn), shape.by_name[hitbox.turn].kind.lanes[0].turn
            axes = axes_of(turn * math.tau / unit if unit else turn)
        z = entity.z if dimensions == 3 and "z" in shape.by_name else 0.0
        yield part, _solid(hitbox, entity, (entity.x, entity.y, z), axes)


def _solid(hitbox: Hitbox, entity: Any, centre: Vector, axes: Axes) -> Solid:
    x, y, z, radius = (getattr(entity, s) if isinstance(s, str) else s for s in hitbox.sizes())
    for axis, distance in zip(axes, hitbox.offset, strict=False):
        centre = along(centre, axis, distance)
    return Solid(centre, axes, (x / 2, y / 2, z / 2), radius)
