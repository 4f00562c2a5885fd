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


def smoothstep(share: float) -> float:
    """Eases a share from 0 to 1, so that a blend starts and ends with no change of speed."""
    return share * share * (3 - 2 * share)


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
        if before != after:
            self._start(self.apply(before, now), after, now)

    def _start(self, shown: State, true: State, now: float) -> None:
        is_teleport = shown[TELEPORTS] != true[TELEPORTS]
        self._error, self._began = [] if is_teleport else self._layout.error(shown, true), now

    def apply(self, state: State, now: float) -> State:
        if self.is_over(now):
            return state
        return self._layout.displace(state, self._error, self.weight(now - self._began))

    def weight(self, seconds: float) -> float:
        """The share of the difference that is still drawn so long into the fade."""
        return float(error_left(seconds))


class SteadySmoother(ErrorSmoother):
    """Fades the corrections of a predicted entity, at no more than a given speed.

    The usual fade starts at a speed that grows with the error. Here a large error is first reduced
    at the given speed, until it is small enough for the usual fade to start no faster than that.
    """

    def __init__(self, shape: ClassShape, entity: Any) -> None:
        super().__init__(shape.layout)
        self._shape, self._entity = shape, entity
        self._speed = self._steady_seconds = 0.0

    def restart(self, shown: State, true: State, now: float, speed: float) -> None:
        """Fade from `shown`. A `CorrectionRule` overrides `speed`, and 0 keeps that of a fade that
        is under way.
        """
        rule, gliding = self._shape.correction_rule, self._layout.gliding
        speed = speed or (0.0 if self.is_over(now) else self._speed)
        self._speed = speed = rule.speed(self._entity) if rule else speed
        self._start(shown, true, now)
        error = dict(zip(gliding, self._error, strict=False))
        if rule:
            self._error = [0.0 if at in rule.rate_lanes else each for at, each in error.items()]
        distance = math.hypot(*(error.get(at, 0.0) for at in self._shape.position_lanes()))
        needed = distance / speed if speed > 0 else 0.0
        self._steady_seconds = min(max(needed - FADE_SECONDS / 2, 0.0), _MOST_STEADY_SECONDS)
        self._seconds = self._steady_seconds + FADE_SECONDS

    def weight(self, seconds: float) -> float:
        steady, tail = self._steady_seconds, FADE_SECONDS / 2
        left = steady - seconds + tail if seconds < steady else tail * error_left(seconds - steady)
        return float(left / (steady + tail))
