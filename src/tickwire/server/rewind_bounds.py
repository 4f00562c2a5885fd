# cython: wraparound=False
"""The broad phase of a rewound world: which entities are worth drawing for a ray or a shape.

An entity is drawn from the few states on either side of the view time. So it lies within the range
of those states, give or take a curve or an extrapolation. That range is read from the versions,
with no state made and nothing interpolated.
"""

import math
from inspect import getattr_static
from math import inf
from typing import Any

from tickwire.game.box_tree import BoxTree, Sweep
from tickwire.game.history import ViewTime
from tickwire.game.hitbox_bounds import HitboxBounds, is_stored, size_of
from tickwire.game.riders import MAX_CARRIERS
from tickwire.game.schema.fields import POSITION
from tickwire.game.schema.ids import PREDICTED
from tickwire.game.schema.motion import FIX, DeadReckoning, Hermite, fix_field
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.replication.acked_tracks import AckedTrack, AckedTracks
from tickwire.replication.dead_reckoning import longest_path
from tickwire.replication.interpolation import longest_bridge


class LaneRange:
    """The values that one lane can be drawn with: from `middle`, as far as `spread` each way."""

    def __init__(self, shape: ClassShape, name: str) -> None:
        self._at = shape.lanes_of[name].start
        self._lane = shape.layout.lanes[self._at]
        self._step = _step_of(shape, self._at)
        rates = [shape.lanes_of.get(fix_field(rate, name)) for rate in "va"]
        self._speed, self._acceleration = [lanes.start if lanes else 0 for lanes in rates]
        """The lanes of its rates of change, if it is dead-reckoned, or else 0."""
        self._speed_step = _step_of(shape, self._speed)
        self._acceleration_step = _step_of(shape, self._acceleration)
        self.middle = self.spread = 0.0

    def measure(self, track: AckedTrack, window: "Window") -> int:
        origin, low, high, turn = 0.0, inf, -inf, self._lane.turn
        for entry in range(window.first, window.end):
            if window.has_gap and track.is_absent(entry):
                continue
            value, travel = track.steps_of(entry, self._at) * self._step, 0.0
            if self._speed:
                window.time_fix(track, entry)
                value, travel = self._on_path(track, entry, window, value), self._travel
            if low > high:
                origin = value
            change = self._lane.towards(origin, value) if turn else value - origin
            low, high = min(low, change - travel), max(high, change + travel)
        self.middle = origin + (low + high) / 2
        self.spread = (high - low) * (0.5 + window.overshoot) + 2 * self._step
        if turn and high - low + 2 * self._step >= turn / 2:
            self.spread = turn  # The short way between two of them may be the other way round.
        return 0

    def _on_path(self, track: AckedTrack, entry: int, window: "Window", value: float) -> float:
        """Where a fix has it at the start of the window. Sets how far it then has to travel."""
        speed, acceleration = track.steps_of(entry, self._speed) * self._speed_step, 0.0
        if self._acceleration:
            acceleration = track.steps_of(entry, self._acceleration) * self._acceleration_step
        start, end = window.least_age, window.most_age
        self._travel = (abs(speed) + abs(acceleration) * max(abs(start), abs(end))) * (end - start)
        moved: float = self._lane.moved(value, speed * start + acceleration * start * start / 2)
        return moved


def _step_of(shape: ClassShape, at: int) -> float:
    return shape.layout.lanes[at].step or 1.0


class Window:
    """The entries of a track that an interpolator can read at one view time."""

    def __init__(self, schema: Schema, type: int) -> None:
        shape, self._dt = schema.shapes[type], schema.dt
        self._smoothing = max(schema.smoothing[type], default=0)
        self._bridge = longest_bridge(schema)
        self._extrapolation = shape.motion.extrapolate / schema.dt
        self._is_curved = isinstance(shape.motion, Hermite)
        if isinstance(shape.motion, DeadReckoning):
            self._fix_tick = shape.lanes_of[f"{FIX}_tick"].start
            self._longest_path = longest_path(shape.motion)
        self.first = self.end = 0
        self.has_gap = False
        """Whether the entity may be absent."""
        self.overshoot = 0.0
        """How far outside the range of those states it can be drawn, as a share of that range."""
        self.least_age = self.most_age = 0.0

    def find(self, track: AckedTrack, moment: ViewTime) -> bool:
        """Returns False if the entity is sure not to be there."""
        time, is_beyond = moment.time, moment.time > moment.after
        self._earliest = min(time, min(moment.before, moment.after))
        self._latest = max(time, max(moment.before, moment.after))
        first, count = track.entries() - 1, track.entries()
        while first > 0 and track.tick_of(first) > self._earliest - self._smoothing:
            first -= 1
        end = first
        while end < count and track.tick_of(end) <= max(self._latest, time + self._bridge):
            end += 1
            if not is_beyond and track.tick_of(end - 1) >= self._latest:
                break
        if end == first:
            return False
        self.has_gap, self.overshoot = track.tick_of(first) > self._earliest, 0.0
        if is_beyond:
            self.overshoot = min(time - self._earliest, self._extrapolation)
        if self._is_curved:
            self.overshoot += (track.tick_of(end - 1) - track.tick_of(first)) / 2
        self.first, self.end = first - 1 if first and self.overshoot else first, end
        absences = 0
        for entry in range(self.first, end):
            absences += track.is_absent(entry)
        self.has_gap = self.has_gap or absences > 0
        return absences < end - self.first

    def time_fix(self, track: AckedTrack, entry: int) -> int:
        """Work out how many seconds old an entry's fix is at each end of the window."""
        tick = track.steps_of(entry, self._fix_tick)
        self.least_age = self.most_age = 0.0
        if tick:
            self.least_age = min((self._earliest - tick) * self._dt, self._longest_path)
            self.most_age = min((self._latest - tick) * self._dt, self._longest_path)
        return 0


class TypeBounds:
    """Bounds the entities of one type, as one client drew them."""

    def __init__(self, schema: Schema, type: int, rewind: "RewindBounds") -> None:
        shape, self._type, self._rewind = schema.shapes[type], type, rewind
        self._window, self._bounds = Window(schema, type), HitboxBounds(shape)
        has_own_model = isinstance(shape.motion, DeadReckoning) and callable(shape.motion.model)
        self._can_place = bool(shape.pose) and not (
            has_own_model or hasattr(shape.cls, "constrain")
        )
        """False if the game's own code says where they are drawn."""
        self._is_predicted = shape.predicted or shape.owner_sent
        self._sizes = [_size_range(shape, name) for name in self._bounds.size_names]
        """For each size, its lane's range, or None if it is a local attribute."""
        names = zip(self._bounds.size_names, self._sizes, strict=True)
        are_known = all([size is not None or _is_local(shape, name) for name, size in names])
        self.can_bound = self._can_place and are_known
        self._moment: ViewTime | None = None
        if shape.pose:
            names_by_axis = [shape.position.get(axis) for axis in POSITION]
            self._x, self._y, self._z = [LaneRange(shape, n) if n else None for n in names_by_axis]
            leaves = [shape.pose.leaves[at] for at in shape.pose.offset_cells]
            self._offsets = [LaneRange(shape, leaf.name) for leaf in leaves]
            self._carrier_lane = len(shape.layout.lanes) - 1

    def forget(self) -> None:
        """Call when the tracks or the view time have changed."""
        self._moment = None

    def near(self, sweep: Sweep, moment: ViewTime) -> list[int]:
        """The ids of the entities that the sweep may touch. Call only if `can_bound`."""
        if self._moment is None or None in self._sizes:
            self._moment = moment
            self._measure_all(moment)
        found: list[int] = []
        sweep.set_wraps(self._bounds.wraps)
        self._tree.find(sweep, found)
        return [self._ids[index] for index in found]

    def _measure_all(self, moment: ViewTime) -> None:
        tracks: dict[int, Any] = self._rewind.tracks.by_type[self._type]
        self._ids, self._tree = list(tracks), BoxTree(len(tracks))
        for index, track in enumerate(tracks.values()):
            if self._window.find(track, moment):
                if self._sizes:
                    self._measure_sizes(track)
                self._place(track, moment, 0)
                self._bounds.add_to(self._tree, index)

    def _measure_sizes(self, track: AckedTrack) -> int:
        for index in range(len(self._sizes)):
            size = self._sizes[index]
            if size is None:
                name = self._bounds.size_names[index]
                self._bounds.set_size(index, size_of(track.captured.entity, name))
            else:
                size.measure(track, self._window)
                self._bounds.set_size(index, abs(size.middle) + size.spread)
        return self._bounds.measure()

    def _place(self, track: AckedTrack, moment: ViewTime, depth: int) -> int:
        """Put `_bounds` where the entity is, once `_window` has been found for its track."""
        window, carrier = self._window, -1
        for entry in range(window.first, window.end):
            if not (window.has_gap and track.is_absent(entry)):
                other = track.steps_of(entry, self._carrier_lane)
                if carrier >= 0 and other != carrier:
                    return self._place_anywhere()
                carrier = other
        if carrier:
            return self._place_rider(track, carrier, moment, depth)
        self._slack = 0.0
        x, y = self._middle(self._x, track), self._middle(self._y, track)
        z = self._middle(self._z, track)
        self._bounds.place(x, y, z, self._slack)
        return 0

    def _middle(self, axis: LaneRange | None, track: AckedTrack) -> float:
        if axis is None:
            return 0.0
        axis.measure(track, self._window)
        self._slack = max(self._slack, axis.spread)
        return axis.middle

    def _place_rider(self, track: AckedTrack, id: int, moment: ViewTime, depth: int) -> int:
        square = 0.0
        for offset in self._offsets:
            offset.measure(track, self._window)
            farthest = abs(offset.middle) + offset.spread
            square += farthest * farthest
        under = self._rewind.tracks.by_id.get(id)
        if under is None or depth >= MAX_CARRIERS:
            return self._place_anywhere()
        carrier = self._rewind.of_type(under.captured.type)
        # A carrier that the player predicts is in the present, and not where its track has it.
        if carrier._is_predicted or id >= PREDICTED or not carrier._can_place:
            return self._place_anywhere()
        if not carrier._window.find(under, moment) or carrier._window.has_gap:
            return self._place_anywhere()
        carrier._place(under, moment, depth + 1)
        return self._bounds.place_on(carrier._bounds, math.sqrt(square))

    def _place_anywhere(self) -> int:
        self._bounds.place(0.0, 0.0, 0.0, inf)
        return 0


def _size_range(shape: ClassShape, name: str) -> LaneRange | None:
    is_sent = name in shape.lanes_of and is_stored(shape, name)
    return LaneRange(shape, name) if is_sent else None


def _is_local(shape: ClassShape, name: str) -> bool:
    """Whether this is a plain attribute, which a rewound entity shares with the present one."""
    return name not in shape.named and not hasattr(getattr_static(shape.cls, name, None), "__get__")


class RewindBounds:
    """The `TypeBounds` of one client, each made when it is first needed."""

    def __init__(self, schema: Schema, tracks: AckedTracks) -> None:
        self._schema, self.tracks = schema, tracks
        self._types: dict[int, TypeBounds] = {}

    def of_type(self, type: int) -> TypeBounds:
        if type not in self._types:
            self._types[type] = TypeBounds(self._schema, type, self)
        return self._types[type]

    def forget(self) -> None:
        for each in self._types.values():
            each.forget()
