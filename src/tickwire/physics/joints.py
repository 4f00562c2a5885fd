"""Joints, which a body's class declares.

A joint's `to` names a field. If that holds an entity with a body, the two are joined. If it holds a
point, the body is joined to that place in the world. If it holds None, there is no joint. So joints
are made and broken by assigning to fields, and need no state of their own.
"""

from dataclasses import KW_ONLY, dataclass

import pymunk
from pymunk.constraints import Constraint

from tickwire.game.schema.hitboxes import Size
from tickwire.physics.colliders import Point


@dataclass(frozen=True)
class Joint:
    """The base of the joints. `at` is on this body, and `at_other` on the other."""

    to: str
    _: KW_ONLY
    at: Point = (0.0, 0.0)
    at_other: Point = (0.0, 0.0)
    collides: bool = True
    """Whether the two bodies still collide with each other."""

    def numbers(self) -> tuple[Size, ...]:
        """Its settings that may be the name of an attribute of the entity."""
        raise NotImplementedError

    def make(
        self, a: pymunk.Body, b: pymunk.Body, at_b: Point, numbers: tuple[float, ...]
    ) -> list[Constraint]:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class HingeJoint(Joint):
    """Holds two points together. With a `torque`, a motor turns this body at `speed`."""

    collides: bool = False
    speed: Size = 0.0
    """In radians a second, relative to the other body."""
    torque: Size = 0.0

    def numbers(self) -> tuple[Size, ...]:
        return self.speed, self.torque

    def make(
        self, a: pymunk.Body, b: pymunk.Body, at_b: Point, numbers: tuple[float, ...]
    ) -> list[Constraint]:
        speed, torque = numbers
        made: list[Constraint] = [pymunk.PivotJoint(a, b, self.at, at_b)]
        if torque > 0 and min(a.moment, b.moment) < float("inf"):
            made.append(pymunk.SimpleMotor(a, b, speed))
            made[-1].max_force = torque
        return made


@dataclass(frozen=True)
class DistanceJoint(Joint):
    """Holds two points this far apart, as a rod does. With `slack`, they may be nearer."""

    length: Size
    _: KW_ONLY
    slack: bool = False

    def numbers(self) -> tuple[Size, ...]:
        return (self.length,)

    def make(
        self, a: pymunk.Body, b: pymunk.Body, at_b: Point, numbers: tuple[float, ...]
    ) -> list[Constraint]:
        if self.slack:
            return [pymunk.SlideJoint(a, b, self.at, at_b, 0, numbers[0])]
        if numbers[0] <= 0:  # A rod with no length has no direction to push in.
            return [pymunk.PivotJoint(a, b, self.at, at_b)]
        rod = pymunk.PinJoint(a, b, self.at, at_b)
        rod.distance = numbers[0]
        return [rod]


@dataclass(frozen=True)
class SpringJoint(Joint):
    """Pulls or pushes two points toward this distance, with a force of `stiffness` a unit."""

    length: Size
    stiffness: Size
    damping: Size = 0.0

    def numbers(self) -> tuple[Size, ...]:
        return self.length, self.stiffness, self.damping

    def make(
        self, a: pymunk.Body, b: pymunk.Body, at_b: Point, numbers: tuple[float, ...]
    ) -> list[Constraint]:
        length, stiffness, damping = numbers
        return [pymunk.DampedSpring(a, b, self.at, at_b, length, stiffness, max(damping, 0))]
