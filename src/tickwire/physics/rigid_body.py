"""`RigidBody`, which an entity's class declares."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

import pymunk

from tickwire.game.accessors import shape_of, store_of
from tickwire.game.replicated import CheckedMember, members_of
from tickwire.game.schema.errors import DeclarationError, UsageError
from tickwire.game.schema.hitboxes import Size
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape, CorrectionRule
from tickwire.game.tick import scaled_dt
from tickwire.physics.body_fields import BodyFields
from tickwire.physics.colliders import (
    Collider,
    Geometry,
    Outline,
    as_colliders,
    as_point,
    check_number,
    outline_of,
)
from tickwire.physics.joints import Joint

_KINDS = ("dynamic", "kinematic", "static")
_NO_FILTER = pymunk.ShapeFilter()
_CORRECTION_WIDTHS = 3.0
"""A correction moves a body on the screen by at most this many times its width in a second."""


class RigidBody(CheckedMember):
    """Makes an entity a body in the game's `Space`. With no shapes, it has those of its `hitbox`.

    Its state is in the entity's fields: a position, and `vel` or `vx` and `vy`. With an `angle` its
    shapes turn, and with a `spin` too, collisions turn it. Its position is its centre of mass.
    """

    def __init__(
        self,
        *shapes: Geometry | Collider,
        kind: Literal["dynamic", "kinematic", "static"] = "dynamic",
        mass: Size = 1.0,
        moment: Size | None = None,
        friction: float = 0.6,
        elasticity: float = 0.0,
        damping: float = 1.0,
        spin_damping: float | None = None,
        gravity_scale: float = 1.0,
        sensor: bool = False,
        filter: pymunk.ShapeFilter = _NO_FILTER,
        joints: Sequence[Joint] = (),
    ) -> None:
        """`damping` is the share of its speed that it keeps after a second, as in pymunk."""
        if kind not in _KINDS:
            raise DeclarationError(f"a body's kind is one of {_KINDS}, not {kind!r}")
        self.kind, self.mass, self.moment, self.joints = kind, mass, moment, tuple(joints)
        self.damping, self.gravity_scale = damping, float(gravity_scale)
        self.spin_damping = damping if spin_damping is None else spin_damping
        check_number("damping", self.damping, 1)
        check_number("spin_damping", self.spin_damping, 1)
        check_number("the size of gravity_scale", abs(gravity_scale))
        for joint in self.joints:
            if not isinstance(joint, Joint):
                raise DeclarationError(
                    f"{joint!r} is not a HingeJoint, a DistanceJoint or a SpringJoint. pymunk's "
                    "own constraints keep state, so they cannot be rolled back"
                )
            as_point("a joint's at", joint.at)
            as_point("a joint's at_other", joint.at_other)
        self._surface: dict[str, Any] = {"friction": friction, "elasticity": elasticity}
        self._surface |= {"sensor": sensor, "filter": filter}
        self._colliders = as_colliders(shapes, self._surface)
        self._types: dict[type, BodyType] = {}

    def type_of(self, shape: ClassShape) -> "BodyType":
        if shape.cls not in self._types:
            parts = [Collider(part, name=name) for name, part in shape.hitboxes.items()]
            colliders = self._colliders or as_colliders(parts, self._surface)
            self._types[shape.cls] = BodyType(self, shape, colliders)
        return self._types[shape.cls]

    def check(self, shape: ClassShape, schema: Schema) -> None:
        if shape is schema.shapes[0] or len(members_of(shape.cls, RigidBody)) > 1:
            raise DeclarationError(f"{shape.name}: a RigidBody is for an entity, which has one")
        if not members_of(schema.shapes[0].cls, BodySpace):
            raise DeclarationError(
                f"{shape.name} has a RigidBody, so {schema.shapes[0].name} needs "
                "'space = physics.Space()', and 'self.space.step(dt)' in its predicted_step"
            )
        type = self.type_of(shape)
        shape.correction_rule = CorrectionRule(type.correction_speed, type.fields.rate_lanes())

    @overload
    def __get__(self, entity: None, owner: type) -> Self: ...
    @overload
    def __get__(self, entity: object, owner: type) -> "BoundBody": ...
    def __get__(self, entity: Any, owner: type) -> "Self | BoundBody":
        return self if entity is None else BoundBody(entity, self.type_of(shape_of(entity)))

    def __set__(self, entity: Any, value: Any) -> None:
        raise UsageError("a RigidBody is a setting: set it in the class body")


class BodySpace(CheckedMember):
    """The base of `Space`, by which a body can tell that its game has one."""


class BodyType:
    """A `RigidBody` as it applies to one entity class."""

    def __init__(self, body: RigidBody, shape: ClassShape, colliders: list[Collider]) -> None:
        self.body, self.colliders, self.fields = body, colliders, BodyFields(shape)
        self.is_moved = body.kind != "static" and not shape.owner_sent
        """Whether a step moves it. An entity whose owner sends its position moves by itself."""
        self.is_dynamic = body.kind == "dynamic" and self.is_moved
        self.hears_contacts = hasattr(shape.cls, "on_contact")
        self._label = label = f"the body of {shape.name}"
        sizes = [body.mass, body.moment, *(size for each in colliders for size in each.sizes())]
        self.size_names = [*dict.fromkeys(size for size in sizes if isinstance(size, str))]
        """The attributes of an entity that its mass and its shapes depend on."""
        if not colliders:
            raise DeclarationError(f"{label} needs a shape, as in RigidBody(tw.Circle(10))")
        self.fields.check(label, is_dynamic=self.is_dynamic, is_moved=self.is_moved)
        shape.cls._tw_check_hook("on_contact", ("self", "contact"))  # type: ignore[attr-defined]
        of_joints = [each for joint in body.joints for each in (joint.to, *joint.numbers())]
        for name in (*self.size_names, *(each for each in of_joints if isinstance(each, str))):
            if not hasattr(shape.cls, name):
                raise DeclarationError(f"{label}: {name!r} is not a field or an attribute")
            if name in shape.declared and shape.declared[name].audience == "server":
                raise DeclarationError(f"{label}: clients need {name}, so it must be sent")
        ones = dict.fromkeys(self.size_names, 1.0)
        self._inertia = ones, self.measure(ones, DeclarationError)[1:]

    def sizes_of(self, entity: Any) -> dict[str, float]:
        return {name: getattr(entity, name) for name in self.size_names}

    def correction_speed(self, entity: Any) -> float:
        try:
            sizes = self.sizes_of(entity)
            outlines = [outline_of(each.shape, sizes.__getitem__) for each in self.colliders]
        except Exception:  # This runs outside the guard on game code. The step reports the error.
            return 0.0
        discs = [(point, each.radius) for each in outlines for point in each.points]
        return _CORRECTION_WIDTHS * min(
            max(at[axis] + radius for at, radius in discs)
            - min(at[axis] - radius for at, radius in discs)
            for axis in (0, 1)
        )

    def inertia(self, sizes: dict[str, float]) -> tuple[float, float]:
        """The mass and the moment of inertia, which are worked out again only for other sizes."""
        if (last := self._inertia)[0] != sizes:
            last = self._inertia = sizes, self.measure(sizes)[1:]
        return last[1]

    def measure(
        self, sizes: dict[str, float], error: type[Exception] = ValueError
    ) -> tuple[list[Outline], float, float]:
        """The outline of each collider, the mass, and the moment of inertia."""
        outlines = [outline_of(each.shape, sizes.__getitem__) for each in self.colliders]
        if not self.is_dynamic:
            return outlines, math.inf, math.inf
        given = (self.body.mass, self.body.moment)
        mass, moment = (sizes[each] if isinstance(each, str) else each for each in given)
        if not (isinstance(mass, int | float) and 0 < mass < math.inf):
            raise error(f"{self._label} needs a mass above 0, not {mass!r}")
        if moment is None:
            pairs = zip(outlines, self.colliders, strict=True)
            solid = [outline for outline, collider in pairs if not collider.sensor] or outlines
            if (area := math.fsum(outline.area() for outline in solid)) <= 0:
                raise error(f"{self._label} has no area. Give it a size or a radius")
            moment = math.fsum(each.moment(mass * each.area() / area) for each in solid)
        if not moment > 0:
            raise error(f"{self._label} needs a moment above 0, not {moment!r}")
        return outlines, mass, moment if self.fields.spins else math.inf


class BoundBody:
    """What `entity.body` gives. Its methods change the entity's velocity and spin at once."""

    def __init__(self, entity: Any, type: BodyType) -> None:
        self._entity, self._type = entity, type

    def apply_impulse(self, impulse: Sequence[float], at: Sequence[float] | None = None) -> None:
        """Give it a blow. `at` is a point in the world, and is its centre by default."""
        x, y, *_ = self._type.fields.read(self._entity)
        turning = 0 if at is None else (at[0] - x) * impulse[1] - (at[1] - y) * impulse[0]
        self._push(impulse[0], impulse[1], turning)

    def apply_force(self, force: Sequence[float], at: Sequence[float] | None = None) -> None:
        """Push it for the length of this tick."""
        dt = self._dt()
        self.apply_impulse((force[0] * dt, force[1] * dt), at)

    def apply_torque(self, torque: float) -> None:
        """Turn it for the length of this tick."""
        self._push(0, 0, torque * self._dt())

    def _dt(self) -> float:
        if (store := store_of(self._entity)) is None:
            raise UsageError("a force needs an entity that has been spawned")
        return scaled_dt(store)

    def _push(self, x: float, y: float, turning: float) -> None:
        entity, fields = self._entity, self._type.fields
        mass, moment = self._type.inertia(self._type.sizes_of(entity))
        old = fields.read(entity)
        new = (*old[:3], old[3] + x / mass, old[4] + y / mass, old[5] + turning / moment)
        fields.write(entity, old, new)
