"""pymunk's objects for one entity. They are kept only to save making them again."""

import math
from typing import Any

import pymunk

from tickwire import math as exact_math
from tickwire.physics.body_fields import BodyState
from tickwire.physics.rigid_body import BodyType

Bounds = tuple[float, float, float, float]
"""The least x, the greatest x, the least y and the greatest y."""


def _stay(body: pymunk.Body, dt: float) -> None:
    """Chipmunk moves bodies before it solves their contacts. `Solver` moves them afterwards."""


class BodyCopy:
    """One entity's body, as a step sees it. Each step sets all that can differ between two."""

    def __init__(self, type: BodyType, sizes: dict[str, float], is_dynamic: bool) -> None:
        self.type, self.sizes, self.is_dynamic = type, sizes, is_dynamic
        outlines, self.mass, moment = type.measure(sizes)
        if is_dynamic:
            self.body = pymunk.Body(self.mass, moment)
        else:
            self.body = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        self.body.position_func = _stay
        self.shapes = [
            outline.make(self.body, collider)
            for outline, collider in zip(outlines, type.colliders, strict=True)
        ]
        self.is_solid = not all(collider.sensor for collider in type.colliders)
        self.is_elastic = self.bounces = any(collider.elasticity for collider in type.colliders)
        self._discs = [(x, y, each.radius) for each in outlines for x, y in each.points]
        self.reach = max(exact_math.hypot(x, y) + radius for x, y, radius in self._discs)
        """How far its farthest point is from its position."""
        self._is_round = not any(x or y for x, y, _ in self._discs)
        self._angle, self._extent = math.nan, (0.0, 0.0, 0.0, 0.0)

        self.entity: Any = None
        self.id = self.root = 0
        """`root` is the id of the last of its carriers, or its own if it is not attached."""
        self.state: BodyState = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        self.is_ours = False
        """Whether its fields can be changed here. On a client, that means that it is predicted."""
        self.rests_in: Any = None
        """The last problem in which it came first, and whose solution moved nothing."""
        self.wall_test: tuple[Any, Any, bool] = None, None, False
        """The last solver and place at which it was tested, and whether it was clear of walls."""
        self.clearance: tuple[Any, float, float, float] = None, 0.0, 0.0, 0.0
        """A solver, a place, and how far it can move from there and touch none of those walls."""

    def bounds(self) -> Bounds:
        x, y, angle, _, _, _ = self.state
        angle = 0.0 if self._is_round else angle
        if angle != self._angle:
            cos, sin, margin = exact_math.cos(angle), exact_math.sin(angle), self.reach * 1e-6
            xs = [(a * cos - b * sin, radius + margin) for a, b, radius in self._discs]
            ys = [(a * sin + b * cos, radius + margin) for a, b, radius in self._discs]
            self._angle = angle
            self._extent = (
                min([at - radius for at, radius in xs]),
                max([at + radius for at, radius in xs]),
                min([at - radius for at, radius in ys]),
                max([at + radius for at, radius in ys]),
            )
        left, right, low, high = self._extent
        return x + left, x + right, y + low, y + high

    def place(self) -> None:
        self.body.angle, self.body.position = self.state[2], self.state[:2]

    def set_bouncing(self, bounces: bool) -> None:
        if self.is_elastic and bounces != self.bounces:
            self.bounces = bounces
            for shape, collider in zip(self.shapes, self.type.colliders, strict=True):
                shape.elasticity = (collider.elasticity or 0.0) * bounces

    def velocity_at(self, point: pymunk.Vec2d) -> pymunk.Vec2d:
        x, y, _, vx, vy, spin = self.state
        return pymunk.Vec2d(vx - (point.y - y) * spin, vy + (point.x - x) * spin)
