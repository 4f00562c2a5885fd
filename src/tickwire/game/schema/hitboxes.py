"""The values of an entity's `hitbox`. They are centred on its position, plus `offset`.

A size is a number, or the name of an attribute of the entity that gives it. `turn` names an angle
field, which turns the shape about z, or a rotation field.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import Field
from tickwire.game.schema.motion import position_in

Size = float | str


@dataclass(frozen=True, kw_only=True)
class Hitbox:
    """The base of the shapes that rays and overlaps are tested against."""

    offset: tuple[float, ...] = ()
    turn: str | None = None

    def sizes(self) -> tuple[Size, Size, Size, Size]:
        """The width, height, depth and radius. Every shape is a box grown by a radius."""
        raise NotImplementedError


@dataclass(frozen=True)
class Sphere(Hitbox):
    """A round hitbox."""

    radius: Size

    def sizes(self) -> tuple[Size, Size, Size, Size]:
        return 0, 0, 0, self.radius


class Circle(Sphere):
    """A sphere, for a game with no z."""


@dataclass(frozen=True)
class Box(Hitbox):
    """A rectangular hitbox. A game with no z leaves out `depth`."""

    width: Size
    height: Size
    depth: Size = 0

    def sizes(self) -> tuple[Size, Size, Size, Size]:
        return self.width, self.height, self.depth, 0


@dataclass(frozen=True)
class Capsule(Hitbox):
    """A cylinder with round ends. `length` is between the centres of those ends."""

    radius: Size
    length: Size
    axis: Literal["x", "y", "z"] = "y"

    def sizes(self) -> tuple[Size, Size, Size, Size]:
        x, y, z = (self.length if self.axis == axis else 0 for axis in "xyz")
        return x, y, z, self.radius


def declared_hitboxes(cls: type, fields: Mapping[str, Field]) -> dict[str, Hitbox]:
    """A class's hitboxes by part. A `hitbox` that is not a shape, or a dict of them, is ignored."""
    label, value = f"{cls.__name__}.hitbox", getattr(cls, "hitbox", None)
    parts: dict[str, Any] = value if isinstance(value, dict) else {"": value}
    if not any(isinstance(part, Hitbox) for part in parts.values()):
        return {}
    if not {"x", "y"} <= position_in(fields).keys():
        raise DeclarationError(f"{label} needs the fields x and y, a vector named pos, or a rect")
    for part in parts.values():
        if not isinstance(part, Hitbox) or len(part.offset) > 3:
            raise DeclarationError(f"{label}: {part!r} is not a hitbox")
        if isinstance(part, Capsule) and part.axis not in ("x", "y", "z"):
            raise DeclarationError(f"{label}: axis is 'x', 'y' or 'z', not {part.axis!r}")
        for size in part.sizes():
            if not (size in fields or hasattr(cls, size) if isinstance(size, str) else size >= 0):
                raise DeclarationError(f"{label}: {size!r} is neither a size nor an attribute")
        if part.turn and not (part.turn in fields and fields[part.turn].kind.is_angular):
            raise DeclarationError(f"{label}: {part.turn} must be a tw.angle or tw.rotation field")
    return parts
