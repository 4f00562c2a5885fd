"""Which fields of a type hold its pose, and the built-in fields that let it ride on a carrier.

While an entity is attached, its position and orientation are stored relative to its carrier. A
float with no limits holds that *offset* in its own column. An int cannot hold a turned offset, nor
a field with a range a negative one, so each of those has a built-in float for it.

An entity's *cells* are the lanes of these fields, as a short tuple: its count of teleports, its
carrier's id, its position, the built-in offsets, and its orientation.
"""

import math
from collections.abc import Mapping
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import POSITION, Field
from tickwire.game.schema.hitboxes import Hitbox
from tickwire.game.schema.ids import MAX_ID
from tickwire.game.schema.number_kinds import MAX_STEPS, Float, Int

Cells = tuple[Any, ...]
TELEPORTS_CELL, CARRIER_CELL, FIRST_COORDINATE = range(3)

CARRIER = "_tw_carrier"
"""The built-in field that has the id of an entity's carrier, or 0. It is the type's last lane."""
OFFSET = "_tw_offset_"
_SETTING = "orientation_field"
_INT_OFFSET_STEP = 1 / 256

_TELEPORT_BITS, _CARRIER_TAGS = 32, (1 << 31) - 1


def with_carrier_tag(teleports: int, carrier: int) -> int:
    """The lane of teleports has a hash of the carrier's id above the count. Nothing is interpolated
    or held back across a change in that lane, so nothing is across a change of carrier either.
    """
    tag = 1 + carrier % _CARRIER_TAGS if carrier else 0
    return tag << _TELEPORT_BITS | teleport_count(teleports)


def teleport_count(teleports: int) -> int:
    """The real teleports in that lane."""
    return teleports % (1 << _TELEPORT_BITS)


class PoseFields:
    """The fields that make up the pose of a type whose position everyone is sent."""

    def __init__(
        self,
        cls: type,
        fields: Mapping[str, Field],
        position: Mapping[str, str],
        hitboxes: Mapping[str, Hitbox],
    ) -> None:
        self.axes = [POSITION.index(axis) for axis in position]
        self.coordinates = [fields[name] for name in position.values()]
        self.offsets = {
            field.name: _offset_field(axis, field)
            for axis, field in zip(position, self.coordinates, strict=True)
            if not _holds_offsets(field)
        }
        """By coordinate, the built-in field that has its offset, if it needs one."""
        is_field = any(field.declared_name == _SETTING for field in fields.values())
        is_method = hasattr(getattr(cls, _SETTING, None), "__get__")
        self.is_orientation_stated = hasattr(cls, _SETTING) and not (is_field or is_method)
        self.orientation = (
            _stated_orientation(cls, fields)
            if self.is_orientation_stated
            else _usual_orientation(fields, hitboxes)
        )
        carrier = Field(CARRIER, Int("carrier", 0, MAX_ID), 0, is_implicit=True)
        self.extra = [*self.offsets.values(), carrier]
        turning = [self.orientation] if self.orientation else []
        self.leaves = [fields["_tw_teleports"], carrier, *self.coordinates]
        self.leaves += [*self.offsets.values(), *turning]
        """The fields whose lanes are the cells."""
        self.cell_of = {field.name: at for at, field in enumerate(self.leaves)}
        self.converted = [field.name for field in (*self.coordinates, *turning)]
        """The leaves that game code reads and writes in world coordinates."""
        self.offset_cells = [
            self.cell_of[self.offsets.get(field.name, field).name] for field in self.coordinates
        ]


def _holds_offsets(field: Field) -> bool:
    kind = field.kind
    return isinstance(kind, Float) and -kind.low == kind.high == MAX_STEPS * kind.lane.step


def _offset_field(axis: str, field: Field) -> Field:
    lane = field.kind.lanes[0]
    step = lane.step or _INT_OFFSET_STEP
    kind = Float(field.kind.label, step, -math.inf, math.inf, 0.0, stepped=True, glides=lane.glides)
    return Field(OFFSET + axis, kind, 0.0, is_implicit=True)


def _can_orient(field: Field | None) -> bool:
    if field is None or field.name in POSITION:
        return False
    return field.kind.is_angular and field.audience == "all"


def _stated_orientation(cls: type, fields: Mapping[str, Field]) -> Field | None:
    name = getattr(cls, _SETTING)
    if name is None:
        return None
    if not (isinstance(name, str) and _can_orient(fields.get(name))):
        raise DeclarationError(
            f"{cls.__name__}.{_SETTING} must be None, or the name of a tw.angle or tw.rotation "
            f"field that everyone is sent, not {name!r}"
        )
    return fields[name]


def _usual_orientation(fields: Mapping[str, Field], hitboxes: Mapping[str, Hitbox]) -> Field | None:
    names = [hitbox.turn for hitbox in hitboxes.values() if hitbox.turn]
    names += [name for name in fields if "." not in name]
    return next((fields[name] for name in names if _can_orient(fields[name])), None)
