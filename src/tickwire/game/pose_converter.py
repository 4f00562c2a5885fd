"""Converts one type's cells (see `pose_fields`) between world coordinates and a carrier's.

An offset is rounded to a fine binary grid. So `self.y = lift.y - 20` stores exactly -20 wherever
the lift is, and a client and a server that have it in different places agree on the offset.
"""

import math
from collections.abc import Sequence
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game import poses
from tickwire.game.poses import Angle, Pose
from tickwire.game.schema.number_kinds import Quaternion, Rotation
from tickwire.game.schema.pose_fields import (
    CARRIER_CELL,
    FIRST_COORDINATE,
    TELEPORTS_CELL,
    Cells,
    PoseFields,
    with_carrier_tag,
)

_GRID_BITS = 24


def _snapped(value: float, kind: Any) -> float:
    """The grid is finer still for a field whose step is near it."""
    bits = max(_GRID_BITS, 8 - math.frexp(kind.lane.step)[1])
    clamped: float = kind.lane.clamp(value)
    return math.ldexp(round(math.ldexp(clamped, bits)), -bits)


def _nearest_int(value: float) -> int:
    return math.floor(value + 0.5)


class PoseConverter:
    """The conversions of one type. A `frame` is the pose of the carrier in the world."""

    def __init__(self, fields: PoseFields, lanes_of: dict[str, range]) -> None:
        self.fields, self._axes, self._offset_cells = fields, fields.axes, fields.offset_cells
        self.lanes = [at for field in fields.leaves for at in lanes_of[field.name]]
        """Where each cell is in a state."""
        self._kinds: list[Any] = [field.kind for field in fields.coordinates]
        self._offset_kinds = [fields.leaves[at].kind for at in fields.offset_cells]
        self._turning: Any = fields.orientation and fields.orientation.kind
        self._turn_cell = len(fields.leaves) - 1
        self._is_rotation = isinstance(self._turning, Rotation)
        self._plane = (self._axes[0], self._axes[1]) if len(self._axes) == 2 else poses.XY

    def cells_in(self, state: State) -> Cells:
        return tuple([state[at] for at in self.lanes])

    def with_cells(self, state: State, cells: Cells) -> State:
        items = list(state)
        for at, cell in zip(self.lanes, cells, strict=True):
            items[at] = cell
        return tuple(items)

    def value(self, cells: Cells, at: int) -> Any:
        """The value of the leaf whose first cell this is."""
        is_rotation = self._is_rotation and at == self._turn_cell
        return Quaternion(*cells[at:]) if is_rotation else cells[at]

    def checked(self, cells: Cells) -> Cells:
        items: list[Any] = []
        for at, leaf in enumerate(self.fields.leaves):
            value = leaf.kind.check(self.value(cells, at))
            items += value if isinstance(value, Quaternion) else (value,)
        return tuple(items)

    def pose(self, world: Cells) -> Pose:
        position = [0.0, 0.0, 0.0]
        for at, axis in enumerate(self._axes, FIRST_COORDINATE):
            position[axis] = world[at]
        if self._turning is None:
            return Pose(position, None)
        turn = self.value(world, self._turn_cell)
        if not self._is_rotation:
            turn = Angle(turn, self._turning.lane.turn, self._plane)
        return Pose(position, turn)

    def to_world(self, cells: Cells, frame: Pose) -> Cells:
        """A rider's cells as they would be with no carrier. Each is brought into its range."""
        items = list(cells)
        items[TELEPORTS_CELL], items[CARRIER_CELL] = with_carrier_tag(cells[TELEPORTS_CELL], 0), 0
        for at in self._offset_cells:
            items[at] = 0.0
        for index, value in enumerate(self._position(cells, frame)):
            kind = self._kinds[index]
            is_real = kind.lanes[0].real
            value = kind.lane.clamp(value) if is_real else kind.clamp(_nearest_int(value))
            items[FIRST_COORDINATE + index] = value
        if self._turning is not None and frame.orientation is not None:
            turn = self.value(cells, self._turn_cell)
            if self._is_rotation:
                turn = poses.product(poses.as_quaternion(frame.orientation), turn)
                items[self._turn_cell :] = self._turning.check(turn) if any(turn) else Quaternion()
            else:
                items[self._turn_cell] = self._turning.lane.clamp(turn + self._angle_of(frame))
        return tuple(items)

    def to_rider(self, world: Cells, carrier: int, frame: Pose) -> Cells:
        items = list(world)
        items[TELEPORTS_CELL] = with_carrier_tag(world[TELEPORTS_CELL], carrier)
        items[CARRIER_CELL] = carrier
        for at, kind in enumerate(self._kinds, FIRST_COORDINATE):
            items[at] = kind.zero
        self._set_position(items, world[FIRST_COORDINATE:], frame)
        if self._turning is not None:
            self._set_turn(items, self.value(world, self._turn_cell), frame)
        return tuple(items)

    def with_value(self, cells: Cells, frame: Pose, at: int, value: Any) -> Cells:
        """A rider's cells, after a checked value in world coordinates is written to one leaf."""
        if value == self.value(self.to_world(cells, frame), at):
            return cells
        items, index = list(cells), at - FIRST_COORDINATE
        if index >= len(self._kinds):
            self._set_turn(items, value, frame)
            return tuple(items)
        position = self._position(cells, frame)
        if not self._kinds[index].lanes[0].real:
            # It keeps its fraction, or the length of a step would depend on the carrier's place.
            value += position[index] - _nearest_int(position[index])
        position[index] = value
        self._set_position(items, position, frame)
        return tuple(items)

    def _position(self, cells: Cells, frame: Pose) -> list[float]:
        offset = [cells[at] for at in self._offset_cells]
        offset = poses.turned(offset, self._axes, frame.orientation)
        return [frame.position[axis] + offset[n] for n, axis in enumerate(self._axes)]

    def _set_position(self, items: list[Any], position: Sequence[float], frame: Pose) -> None:
        offset = [
            self._kinds[n].lanes[0].towards(frame.position[axis], position[n])
            for n, axis in enumerate(self._axes)
        ]
        offset = poses.turned(offset, self._axes, frame.orientation, back=True)
        for at, value, kind in zip(self._offset_cells, offset, self._offset_kinds, strict=True):
            items[at] = _snapped(value, kind)

    def _set_turn(self, items: list[Any], turn: Any, frame: Pose) -> None:
        if not self._is_rotation:
            is_turned = frame.orientation is not None
            relative = _snapped(turn - self._angle_of(frame), self._turning) if is_turned else turn
            items[self._turn_cell] = relative
            return
        if frame.orientation is not None:
            turn = poses.product(poses.inverse(poses.as_quaternion(frame.orientation)), turn)
        items[self._turn_cell :] = self._turning.check(turn)

    def _angle_of(self, frame: Pose) -> float:
        return poses.angle_in(frame.orientation, self._plane, self._turning.lane.turn)
