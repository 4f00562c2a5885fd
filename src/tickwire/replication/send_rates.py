"""Send rates: holds back the changes of fields that may change only so often.

Fields with the same period share a clock, so that they change in the same snapshot.
"""

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import OWNER, TELEPORTS

_LONGEST_RESEND = 0.25
"""A change that may have been lost is sent again after its period, or this many seconds."""


class SendClocks:
    """When one entity's rate-limited fields may next be sent. Each list has an item a period."""

    def __init__(self, due: list[int]) -> None:
        self.due = due
        """The number of the snapshot from which a change may be sent."""
        self.held_since = [NEVER] * len(due)
        """The tick since which a change has been held back."""
        self.as_of, self.resend_ticks = NEVER, 0
        """The results of `SendRateLimiter.apply` that `CapturedEntity` has under the same names."""


class SendRateLimiter:
    """Applies the send rates of one type's fields to its entities' states."""

    def __init__(self, schema: Schema, type: int) -> None:
        shape, periods = schema.shapes[type], schema.periods[type]
        self._periods = sorted(set(periods.values()))
        seconds = [min(period / schema.send_rate, _LONGEST_RESEND) for period in self._periods]
        self._resend_ticks = [schema.ticks(each) for each in seconds]
        self._clock_of = [-1] * len(shape.layout.lanes)
        for name, period in periods.items():
            for at in shape.lanes_of[name]:
                self._clock_of[at] = self._periods.index(period)

    def start_clocks(self, id: int, snapshot: int) -> SendClocks:
        """They are staggered by id, so that entities spawned together do not change together."""
        return SendClocks([snapshot + id % period for period in self._periods])

    def apply(
        self, clocks: SendClocks, before: State, wire: State, snapshot: int, tick: int
    ) -> State:
        """`wire` with the changes since `before` that are not yet due undone, or `wire` itself."""
        due, was_held_since, held_since = clocks.due, clocks.held_since, [NEVER] * len(clocks.due)
        items, fired, resend_ticks = None, [], -1
        at_once = wire[TELEPORTS] != before[TELEPORTS] or wire[OWNER] != before[OWNER]
        for at in range(len(wire)):
            clock = self._clock_of[at]
            if wire[at] == before[at]:
                continue
            if clock < 0:
                resend_ticks = 0
            elif at_once or snapshot >= due[clock]:
                fired.append(clock)
                own = self._resend_ticks[clock]
                resend_ticks = own if resend_ticks < 0 else min(resend_ticks, own)
            else:
                items = items or list(wire)
                items[at], held_since[clock] = before[at], min(was_held_since[clock], tick)
        for clock in fired:
            due[clock] = snapshot + self._periods[clock]
        clocks.held_since, clocks.as_of = held_since, min(held_since) - 1
        if resend_ticks >= 0:
            clocks.resend_ticks = resend_ticks
        return wire if items is None else tuple(items)
