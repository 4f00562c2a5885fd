"""`game.time_scale`: how much game time passes in a tick.

Ticks go on at the same rate at any scale, so clocks, calls and snapshots know nothing of it. Only
`dt` changes. A tick runs at the scale with which it began, which is the one in the snapshot before
it, so a client that has that snapshot can predict it.
"""

from collections import deque
from typing import Any

from tickwire.game.logs import log
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.fields import TIME_SCALE_FIELD, Field
from tickwire.game.schema.number_kinds import Float

_NAME = "time_scale"
_KIND = Float(_NAME, 1e-6, 0.0, 100.0, 0.0, stepped=True, glides=False)
TIME_SCALE = Field(TIME_SCALE_FIELD, _KIND, 1.0, is_implicit=True)


class TimeScale:
    """The descriptor of `Game.time_scale`. A game's own use of that name hides it."""

    def __get__(self, game: Any, owner: type | None = None) -> Any:
        if game is None:
            return self
        if _NAME in vars(game):
            return vars(game)[_NAME]
        store = game._tw_place.store
        return 1.0 if store is None else store.time_scale

    def __set__(self, game: Any, value: Any) -> None:
        if _NAME in vars(game):
            vars(game)[_NAME] = value
        elif game._tw_place.store is None:
            log.warning(
                "%s.time_scale was set before the game started, so it is a local attribute and "
                "scales nothing. To scale time, set it in on_start or later",
                type(game).__name__,
            )
            vars(game)[_NAME] = value
        else:
            game._tw_time_scale = _checked(game, value)


def _checked(game: Any, value: Any) -> float:
    """Rounded as it is on the wire, so that clients predict with the very same `dt`."""
    if isinstance(value, bool):
        raise _KIND.wrong_type(value, "a number")
    scale = _KIND.check(value)
    if game.zones and scale != 1:
        raise UsageError(
            "time_scale is not for a game with zones, since each zone has its own copy of the "
            "game's fields, and time would pass differently on the two sides of a border"
        )
    return _KIND.lane.value(max(_KIND.lane.steps(scale), scale > 0))


def has_time_scale(cls: type) -> bool:
    """Whether the game's class has left the name to Tickwire."""
    return isinstance(getattr(cls, _NAME), TimeScale)


class TimeScaleLog:
    """The scales at which a server has run its last `span` ticks."""

    def __init__(self, span: int) -> None:
        self._changes = deque([(0, 1.0)])
        """Each scale with its first tick, oldest first."""
        self._span = span

    def note(self, tick: int, scale: float) -> None:
        if scale != self._changes[-1][1]:
            self._changes.append((tick, scale))
            while self._changes[1][0] < tick - self._span:
                self._changes.popleft()

    def at(self, tick: int) -> float:
        earlier = (scale for first, scale in reversed(self._changes) if first <= tick)
        return next(earlier, self._changes[0][1])

    def most_since(self, tick: int) -> float:
        most = 0.0
        for first, scale in reversed(self._changes):
            most = max(most, scale)
            if first <= tick:
                break
        return most
