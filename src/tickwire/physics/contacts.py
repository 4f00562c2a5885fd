"""What an entity's `on_contact` is given."""

from dataclasses import dataclass
from typing import Any

import pymunk


@dataclass(frozen=True, slots=True)
class Contact:
    """One of an entity's shapes is touching another shape on this tick."""

    other: Any
    """The other entity, or None for a wall."""
    point: pymunk.Vec2d
    normal: pymunk.Vec2d
    """The way in which the other pushes this entity, with a length of 1."""
    speed: float
    """How fast the two were closing. It is large for a hit, and about 0 for resting contact."""
    part: str
    other_part: str
    """These two are the names of the colliders."""
