# cython: wraparound=False
"""A box that holds all of one entity's hitboxes, whichever way it is turned."""

import math
from array import array
from math import inf
from typing import Any

from tickwire.game.box_tree import BoxTree, Sweep
from tickwire.game.schema.fields import POSITION
from tickwire.game.schema.number_kinds import Float, Int
from tickwire.game.schema.shape import ClassShape

_WIDTH, _RADIUS, _OFFSET, _TURNS, _PART = 0, 3, 4, 7, 8
"""Where a part's numbers are: three sides, a radius, an offset, and whether it turns."""
_ROUNDED = 1.0
"""More than the distance by which a rider's position moves when it is rounded to ints."""


class HitboxBounds:
    """Works out the bounds of the entities of one type, one at a time.

    The caller says where the entity is, with `place`, and gives each size that is not a constant.
    """

    def __init__(self, shape: ClassShape) -> None:
        self.wraps = shape.wraps
        self._parts = array("d", [0.0]) * (_PART * len(shape.hitboxes) + 1)
        self.size_names: list[str] = []
        """The attributes that give sizes. `set_size` takes an index in this list."""
        self._size_places: list[int] = []
        for part, hitbox in enumerate(shape.hitboxes.values()):
            offset = (*hitbox.offset, 0, 0, 0)[:3]
            for at, value in enumerate((*hitbox.sizes(), *offset, bool(hitbox.turn)), _PART * part):
                if isinstance(value, str):
                    self.size_names.append(value)
                    self._size_places.append(at)
                else:
                    self._parts[at] = abs(value)
        self.has_stored_sizes = all([is_stored(shape, name) for name in self.size_names])
        """Whether those are all fields. Any other attribute can change without a trace."""
        self._limits = array("d", [each for axis in POSITION for each in _limits(shape, axis)])
        kinds = [shape.by_name[name].kind for name in shape.position.values()]
        self._rounding = _ROUNDED if any([isinstance(kind, Int) for kind in kinds]) else 0.0
        self.place(0.0, 0.0, 0.0, 0.0)
        self.measure()

    def place(self, x: float, y: float, z: float, slack: float) -> None:
        """The entity is within `slack` of this point on each axis."""
        self.x, self.y, self.z, self.slack = x, y, z, slack

    def place_on(self, carrier: "HitboxBounds", offset: float) -> int:
        """The entity rides at this distance from one that has just been placed."""
        is_known = not carrier.slack or carrier.wraps is self.wraps or carrier.wraps == self.wraps
        self.place(
            min(max(carrier.x, self._limits[0]), self._limits[1]),
            min(max(carrier.y, self._limits[2]), self._limits[3]),
            min(max(carrier.z, self._limits[4]), self._limits[5]),
            carrier.slack + offset + self._rounding if is_known else inf,
        )
        return 0

    def set_size(self, index: int, size: float) -> int:
        """Call `measure` after the last."""
        at = self._size_places[index]
        self._parts[at] = abs(size) if size == size else inf
        return 0

    def measure(self) -> int:
        """Work out how far the hitboxes reach from the entity's position, along each axis."""
        self.half_x = self.half_y = self.half_z = 0.0
        for part in range(len(self._parts) // _PART):
            at = part * _PART
            self.half_x = max(self.half_x, self._reach(at, 0))
            self.half_y = max(self.half_y, self._reach(at, 1))
            self.half_z = max(self.half_z, self._reach(at, 2))
        return 0

    def _reach(self, at: int, axis: int) -> float:
        if not self._parts[at + _TURNS]:
            return self._corner(at, axis) + self._parts[at + _RADIUS]
        x, y, z = self._corner(at, 0), self._corner(at, 1), self._corner(at, 2)
        return math.sqrt(x * x + y * y + z * z) + self._parts[at + _RADIUS]

    def _corner(self, at: int, axis: int) -> float:
        return self._parts[at + _WIDTH + axis] / 2 + self._parts[at + _OFFSET + axis]

    def meets(self, sweep: Sweep) -> bool:
        x, y, z = self.half_x + self.slack, self.half_y + self.slack, self.half_z + self.slack
        return sweep.meets(self.x - x, self.x + x, self.y - y, self.y + y, self.z - z, self.z + z)

    def add_to(self, tree: BoxTree, number: int) -> int:
        x, y, z = self.half_x + self.slack, self.half_y + self.slack, self.half_z + self.slack
        return tree.add(
            number, self.x - x, self.x + x, self.y - y, self.y + y, self.z - z, self.z + z
        )


def size_of(entity: Any, name: str) -> float:
    try:
        return float(getattr(entity, name))
    except Exception:
        return inf  # The exact test raises the error, unless the query leaves this entity out.


def is_stored(shape: ClassShape, name: str) -> bool:
    """Whether a size can be read straight from a column."""
    is_number = name in shape.by_name and isinstance(shape.by_name[name].kind, Float | Int)
    return is_number and not (shape.pose and name in shape.pose.converted)


def _limits(shape: ClassShape, axis: str) -> tuple[float, float]:
    """The range to which a rider's coordinate is held."""
    if axis not in shape.position:
        return 0.0, 0.0
    kind = shape.by_name[shape.position[axis]].kind
    assert isinstance(kind, Float | Int)
    return (-inf, inf) if kind.wraps else (kind.low, kind.high)
