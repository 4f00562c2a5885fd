"""Hides a jump by drawing it spread over a short time."""

from typing import Any

from tickwire.codec.lanes import Layout, State
from tickwire.game.schema.shape import TELEPORTS

FADE_SECONDS = 0.2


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
