"""The arithmetic of *poses*: a position with an orientation. It is the same on every machine."""

from typing import NamedTuple

from tickwire import math
from tickwire.game.queries import rotated_axes
from tickwire.game.schema.number_kinds import Quaternion

Plane = tuple[int, int]
"""The indexes of two axes. A positive angle turns the first towards the second."""
XY: Plane = (0, 1)


class Angle(NamedTuple):
    """An orientation in one plane, in its field's own unit, of which `full_turn` make a circle."""

    amount: float
    full_turn: float
    plane: Plane


Orientation = Angle | Quaternion | None


class Pose(NamedTuple):
    """Where an entity is in the world, with 0 for an axis that it lacks, and how it is turned."""

    position: list[float]
    orientation: Orientation


ORIGIN = Pose([0.0, 0.0, 0.0], None)


def _normal(plane: Plane) -> tuple[int, int]:
    """The axis that a plane turns about, and whether that is forwards or backwards."""
    axis = 3 - plane[0] - plane[1]
    return axis, -1 if axis == 1 else 1


def angle_in(orientation: Orientation, plane: Plane, full_turn: float) -> float:
    """The part of an orientation that turns in this plane."""
    if isinstance(orientation, Quaternion):
        axis, sign = _normal(plane)
        return math.atan2(sign * orientation[axis], orientation.w) * full_turn / math.pi
    if orientation is None or orientation.plane != plane:
        return 0.0
    if orientation.full_turn == full_turn:
        return orientation.amount
    return orientation.amount * full_turn / orientation.full_turn


def as_quaternion(orientation: Angle | Quaternion) -> Quaternion:
    if isinstance(orientation, Quaternion):
        return orientation
    half = orientation.amount * math.pi / orientation.full_turn
    (axis, sign), parts = _normal(orientation.plane), [0.0, 0.0, 0.0, math.cos(half)]
    parts[axis] = sign * math.sin(half)
    return Quaternion(*parts)


def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b`, followed by `a`."""
    return Quaternion(
        a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y,
        a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
        a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w,
        a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z,
    )


def inverse(rotation: Quaternion) -> Quaternion:
    return Quaternion(-rotation.x, -rotation.y, -rotation.z, rotation.w)


def turned(
    vector: list[float], axes: list[int], orientation: Orientation, *, back: bool = False
) -> list[float]:
    """A vector that has only these axes, turned as far as it can be while it stays in them."""
    if orientation is None or len(axes) < 2:
        return vector
    if len(axes) == 3 and isinstance(orientation, Quaternion):
        x, y, z = rotated_axes(inverse(orientation) if back else orientation)
        return [x[n] * vector[0] + y[n] * vector[1] + z[n] * vector[2] for n in axes]
    plane = orientation.plane if isinstance(orientation, Angle) else (axes[0], axes[1])
    radians = angle_in(orientation, plane, math.tau)
    if not (radians and plane[0] in axes and plane[1] in axes):
        return vector
    cos, sin = math.cos(radians), math.sin(-radians if back else radians)
    a, b, result = axes.index(plane[0]), axes.index(plane[1]), vector.copy()
    result[a], result[b] = vector[a] * cos - vector[b] * sin, vector[a] * sin + vector[b] * cos
    return result
