"""Hides a jump by drawing it spread over a short time."""

import math
from typing import Any

from tickwire.codec.lanes import Layout, State
from tickwire.game.schema.shape import TELEPORTS, ClassShape

FADE_SECONDS = 0.2
_MOST_STEADY_SECONDS = 0.5
"""The longest that a large error is reduced at a steady speed, before the usual fade ends it."""


def error_left(seconds: Any) -> Any:
    """The share of an error that is still drawn so long into its fade. It also takes an array."""
    left = 1 - seconds / FADE_SECONDS
    return left * left


class ErrorSmoother:
    """The difference between where an entity was drawn and where it is, fading to nothing."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._error: list[float] = []
        self._began, self._seconds = 0.0, FADE_SECONDS

    def is_over(self, now: float) -> bool:
        return not self._error or now - self._began >= self._seconds

    def hide(self, before: State, after: State, now: float) -> None:
        """Go on drawing as if `before` had not just become `after`, unless that is a teleport."""
        if before[TELEPORTS] != after[TELEPORTS]:
            self._error = []
        elif before != after:
            self._error, self._began = self._layout.error(self.apply(before, now), after), now

    def apply(self, state: State, now: float) -> State:
        if self.is_over(now):
            return state
        return self._layout.displace(state, self._error, self.weight(now - self._began))

    def weight(self, seconds: float) -> float:
        """The share of the difference that is still drawn so long into the fade."""
        return float(error_left(seconds))


class SteadySmoother(ErrorSmoother):
    """For a type with a `CorrectionRule`, which has momentum, so that a jerk is easily seen.

    The usual fade starts at a speed that grows with the error. Here a large error is first reduced
    at the rule's speed, until it is small enough for the usual fade to start no faster than that.
    """

    def __init__(self, shape: ClassShape, entity: Any) -> None:
        super().__init__(shape.layout)
        assert shape.correction_rule
        self._rule, self._entity = shape.correction_rule, entity
        gliding = list(shape.layout.gliding)
        self._position = [gliding.index(at) for at in shape.position_lanes() if at in gliding]
        self._rates = [gliding.index(at) for at in self._rule.rate_lanes if at in gliding]
        self._steady_seconds = 0.0

    def hide(self, before: State, after: State, now: float) -> None:
        super().hide(before, after, now)
        if before == after or not self._error:
            return
        for at in self._rates:
            self._error[at] = 0.0
        distance = math.hypot(*(self._error[at] for at in self._position))
        needed = distance / speed if (speed := self._rule.speed(self._entity)) > 0 else 0.0
        self._steady_seconds = min(max(needed - FADE_SECONDS / 2, 0.0), _MOST_STEADY_SECONDS)
        self._seconds = self._steady_seconds + FADE_SECONDS

    def weight(self, seconds: float) -> float:
        steady, tail = self._steady_seconds, FADE_SECONDS / 2
        left = steady - seconds + tail if seconds < steady else tail * error_left(seconds - steady)
        return float(left / (steady + tail))


def smoother_for(shape: ClassShape, entity: Any) -> ErrorSmoother:
    return SteadySmoother(shape, entity) if shape.correction_rule else ErrorSmoother(shape.layout)
