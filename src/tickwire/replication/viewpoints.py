# cython: wraparound=False, boundscheck=False
"""The places that a player sees from, and the observers that stand for them in a spatial grid."""

from collections.abc import Sequence
from typing import Any

from tickwire.game.accessors import shape_of
from tickwire.game.schema.references import PlayerReferent, Referent
from tickwire.game.schema.wraps import Wraps, with_images
from tickwire.game.spatial_grid import GridObserver, SpatialGrid

_NO_LEVELS: dict[str, Any] = {}


class Viewpoint:
    """One of a player's entities, or an item of `player.viewpoint`, in this snapshot."""

    def __init__(self, x: float, y: float, z: float, wraps: Wraps) -> None:
        self.move(x, y, z, wraps)

    def move(self, x: float, y: float, z: float, wraps: Wraps) -> None:
        self.x, self.y, self.z = x, y, z
        self.wraps = wraps
        self.levels = _NO_LEVELS
        """By the name of a field that is given as `within`, the key of the level that it is in."""
        self.has_line_of_sight = True

    def take_levels(self, entity: Any, fields: Sequence[str]) -> None:
        named = shape_of(entity).named
        self.levels = {}
        for field in fields:
            if field in named:
                self.levels[field] = group_key(field, getattr(entity, field))

    def looks_into(self, level: Any) -> bool:
        """A point, or an entity that lacks the level's field, looks into every level."""
        return level is None or bool(self.levels.get(level[0], level) == level)


def group_key(field: str, value: Any) -> Any:
    if isinstance(value, Referent):
        return field, isinstance(value, PlayerReferent), value.id
    return field, value


def move_observers(
    observers: list[GridObserver],
    viewpoints: list[Viewpoint],
    level: Any,
    grids: list[SpatialGrid],
    found: list[Any],
) -> None:
    """Put observers, which are interchangeable, at the viewpoints that look into a level, and at
    their images. Adds to `found` what they have crossed in the grids. None is every level.
    """
    count = 0
    for each in viewpoints:
        if not each.looks_into(level):
            continue
        if each.wraps:
            for x, y, z in with_images((each.x, each.y, each.z), each.wraps):
                count = _place(observers, count, x, y, z)
        else:
            count = _place(observers, count, each.x, each.y, each.z)
    for index, observer in enumerate(observers):
        if index >= count:
            observer.deactivate()
        for grid in grids:
            grid.crossings(observer, found)
    if count < len(observers):
        del observers[count:]


def _place(observers: list[GridObserver], index: int, x: float, y: float, z: float) -> int:
    if index == len(observers):
        observers.append(GridObserver())
    observer = observers[index]
    observer.move(x, y, z)
    return index + 1
