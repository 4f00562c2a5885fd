"""Which fields of an entity hold the state of its body."""

import math
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.number_kinds import Float, Number
from tickwire.game.schema.shape import ClassShape

BodyState = tuple[float, float, float, float, float, float]
"""x, y, the angle, and how fast each of those changes. Angles are in radians."""

_VELOCITIES = [
    ("vx", "vy"),
    *((f"{name}.x", f"{name}.y") for name in ("vel", "velocity")),
    *((f"{name}.0", f"{name}.1") for name in ("vel", "velocity")),
]
_SPINS = ("spin", "angular_velocity")


class BodyFields:
    """Reads and writes a `BodyState` in the fields of one type. A part with no field is zero."""

    def __init__(self, shape: ClassShape) -> None:
        self._shape = shape
        numbers = {name for name, field in shape.by_name.items() if isinstance(field.kind, Number)}
        velocity = next((pair for pair in _VELOCITIES if numbers.issuperset(pair)), ("", ""))
        angle = "angle" if "angle" in numbers else ""
        spin = next((name for name in _SPINS if name in numbers and angle), "")
        position = [shape.position.get(axis, "") for axis in "xy"]
        self._names = [*position, angle, *velocity, spin]
        self.has_position, self.has_velocity, self.spins = all(position), all(velocity), bool(spin)
        kind = shape.by_name[angle].kind if angle else None
        turn = kind.lane.turn if isinstance(kind, Float) else 0
        self._radians = math.tau / turn if turn else 1.0
        """How many radians one unit of the angle's field is."""
        self._scales = (1, 1, self._radians, 1, 1, self._radians)

    def check(self, label: str, *, is_dynamic: bool, is_moved: bool) -> None:
        if not self.has_position:
            raise DeclarationError(f"{label} needs the fields x and y, or a vector named pos")
        if is_dynamic and not self.has_velocity:
            raise DeclarationError(f"{label} needs the fields vx and vy, or a vector named vel")
        if is_dynamic and any(wrap.at < 2 for wrap in self._shape.wraps):
            raise DeclarationError(
                f"{label} is dynamic, so its position cannot have a wrap: it would pass through "
                "what is across the seam. Leave the wrap out, and teleport it at the world's edge"
            )
        moved = [*self._names[:2], *self._names[3:5]] if self.has_velocity else []
        moved += self._names[2::3] if self.spins else []
        for field in (self._shape.by_name[name] for name in self._names if name):
            if field.audience == "server":
                raise DeclarationError(f"{label}: clients need {field.name}, so it must be sent")
            if is_moved and field.name in moved and not isinstance(field.kind, Float):
                raise DeclarationError(f"{label} moves by fractions, so {field.name} must be float")

    def rate_lanes(self) -> list[int]:
        return [at for name in self._names[3:] for at in self._shape.lanes_of.get(name, ())]

    def read(self, entity: Any) -> BodyState:
        x, y, angle, vx, vy, spin = [getattr(entity, name) if name else 0.0 for name in self._names]
        return x, y, angle * self._radians, vx, vy, spin * self._radians

    def write(self, entity: Any, old: BodyState, new: BodyState) -> None:
        """Store what has changed. A value stops at its field's `min` or `max`."""
        for name, was, now, scale in zip(self._names, old, new, self._scales, strict=True):
            if name and now != was:
                value = now / scale + 0.0  # The sum turns -0.0 into 0.0.
                try:
                    setattr(entity, name, value)
                except ValueError:
                    kind: Any = self._shape.by_name[name].kind
                    setattr(entity, name, kind.clamp(value))
