"""Dead reckoning: the path that a fix implies, and the sender's choice of when to make a new one.

A *fix* is the values of an entity's reckoned fields at one tick, with their rates of change and
that tick. It is part of the wire state, and clients extrapolate from it. So an entity that keeps to
its path is, to the rest of replication, an entity at rest.
"""

import math
from collections import deque
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.schema.motion import FIX, DeadReckoning, Model, fix_field
from tickwire.game.schema.shape import TELEPORTS, ClassShape, spliced
from tickwire.game.store import Store

_OVERDUE_SECONDS = 0.5
"""A path stops this long after the next fix should have come."""


def longest_path(motion: DeadReckoning) -> float:
    """For how many seconds a fix is followed."""
    return motion.timeout + _OVERDUE_SECONDS


class ReckoningModel:
    """Makes fixes for one type of entity, and extrapolates from them."""

    def __init__(self, store: Store, shape: ClassShape) -> None:
        self._guard = store.role.guard
        assert isinstance(shape.motion, DeadReckoning)
        self.motion = motion = shape.motion
        self.layout = shape.layout
        self.dt = store.schema.dt
        thresholds = motion.thresholds(shape.by_name)
        self.names = list(thresholds)
        self.position = shape.position_lanes()
        self._thresholds = list(thresholds.values())

        def lanes(rate: str) -> list[int]:
            found = (shape.lanes_of.get(fix_field(rate, name)) for name in thresholds)
            return [each.start for each in found if each]

        self.values = [shape.lanes_of[name].start for name in thresholds]
        self.speeds, self._accelerations = lanes("v"), lanes("a")
        self.tick = shape.lanes_of[f"{FIX}_tick"].start
        self.lanes = [*self.values, *self.speeds, *self._accelerations, self.tick]
        self._reals = self.layout.reals

    def at(self, wire: State, time: float) -> State:
        """The exact state that a fix implies at this time. With no fix, the entity stays put."""
        items = list(self.layout.dequantise(wire))
        if items[self.tick]:
            age = (time - items[self.tick]) * self.dt
            seconds = min(age, longest_path(self.motion))
            values, speeds = [items[at] for at in self.values], [items[at] for at in self.speeds]
            if callable(model := self.motion.model):
                values = self._guard.run(self._run_model, model, values, speeds, seconds) or values
            else:
                values = [value + v * seconds for value, v in zip(values, speeds, strict=True)]
                for index, at in enumerate(self._accelerations):
                    values[index] += items[at] * seconds * seconds / 2
            for at, value in zip(self.values, values, strict=True):
                items[at] = self._reals[at].clamp(value) if math.isfinite(value) else items[at]
        return tuple(items)

    def is_still(self, wire: State) -> bool:
        """Whether a fix implies the same state at every time."""
        if not wire[self.tick]:
            return True
        state, rates = self.layout.dequantise(wire), (*self.speeds, *self._accelerations)
        return not (callable(self.motion.model) or any(state[at] for at in rates))

    def _run_model(self, model: Model, values: list[float], *rest: Any) -> list[float]:
        answer = [float(value) for value in model(values, *rest)]
        if len(answer) != len(values):
            raise ValueError(f"a dead reckoning model must return {', '.join(self.names)}")
        return answer

    def differences(self, start: State, end: State) -> list[float]:
        return [self._reals[at].towards(start[at], end[at]) for at in self.values]

    def distance(self, start: State, end: State) -> float:
        return math.hypot(*(self._reals[at].towards(start[at], end[at]) for at in self.position))

    def is_off_path(self, path: State, exact: State) -> bool:
        errors = zip(self.differences(path, exact), self._thresholds, strict=True)
        too_far = self.distance(path, exact) > self.motion.threshold
        return too_far or any(abs(error) > threshold for error, threshold in errors)

    def fix(self, recent: "deque[tuple[int, State]]") -> State:
        """A wire state with a fix, from the last three exact states or fewer."""
        (tick, exact), *older = reversed(recent)
        items = list(exact)
        items[self.tick] = tick
        if older:
            span = (tick - older[0][0]) * self.dt
            speeds = [change / span for change in self.differences(older[0][1], exact)]
            if self._accelerations and len(older) > 1:
                before = (older[0][0] - older[1][0]) * self.dt
                changes = self.differences(older[1][1], older[0][1])
                for index, at in enumerate(self._accelerations):
                    acceleration = 2 * (speeds[index] - changes[index] / before) / (span + before)
                    items[at] = self._reals[at].clamp(acceleration)
                    speeds[index] += acceleration * span / 2
            for at, speed in zip(self.speeds, speeds, strict=True):
                items[at] = self._reals[at].clamp(speed)
        return self.layout.quantise(tuple(items))

    def with_fix(self, wire: State, fix: State) -> State:
        return spliced(wire, fix, self.lanes)


class FixMaker:
    """Decides when one entity needs a new fix. It runs on the server, or on an owner that sends."""

    def __init__(self, reckoning: ReckoningModel) -> None:
        self.fix: State = ()
        self._reckoning = reckoning
        self._recent: deque[tuple[int, State]] = deque(maxlen=3)
        self._time_scale = 1.0
        self._fixes_due = 0
        """Speeds are in real time, so they are measured again when the time scale has changed."""

    def observe(self, tick: int, exact: State, time_scale: float) -> bool:
        """Take the entity's state at this tick. Returns whether that made a new fix.

        In a pause there is no fix, so the entity stays put whatever its model would do.
        """
        if time_scale != self._time_scale:
            self._time_scale, self._fixes_due = time_scale, 2
        while self._fixes_due and len(self._recent) > 1:
            self._recent.popleft()
        reckoning, old = self._reckoning, self.fix
        if old and old[TELEPORTS] != exact[TELEPORTS]:
            self._recent.clear()
            old = ()
        self._recent.append((tick, exact))
        if not time_scale:
            self.fix = ()
            return False
        if not old or self._fixes_due or reckoning.is_off_path(reckoning.at(old, tick), exact):
            self.fix, self._fixes_due = reckoning.fix(self._recent), max(self._fixes_due - 1, 0)
        elif (tick - old[reckoning.tick]) * reckoning.dt >= reckoning.motion.timeout:
            new = reckoning.fix(self._recent)
            same = all(new[at] == old[at] for at in reckoning.lanes[:-1])
            resting = same and reckoning.at(new, tick) == reckoning.at(new, tick + 1)
            # At rest the server keeps its old fix. An owner renews it, to show that time passes.
            self.fix = old if resting and reckoning.motion.sender == "server" else new
        return self.fix is not old


def owner_sent(store: Store) -> dict[int, ReckoningModel]:
    """The models of the types whose fixes are sent by their owners, by type."""
    return {t.index: ReckoningModel(store, t.shape) for t in store.tables if t.shape.owner_sent}
