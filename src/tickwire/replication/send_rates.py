"""Send rates: holds back the changes of fields that may change only so often.

Fields with the same period share a clock, so that they change in the same snapshot.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import OWNER, TELEPORTS

_MOST_PATIENCE = 0.25
"""A change that may have been lost is sent again after its period, or this many seconds."""


class SendRateLimiter:
    """For one type."""

    def __init__(self, schema: Schema, type: int) -> None:
        shape, periods = schema.shapes[type], schema.periods[type]
        self._periods = sorted(set(periods.values()))
        self._patience = [
            schema.ticks(min(period / schema.send_rate, _MOST_PATIENCE)) for period in self._periods
        ]
        self._clock_of = [-1] * len(shape.layout.lanes)
        for name, period in periods.items():
            for at in shape.lanes_of[name]:
                self._clock_of[at] = self._periods.index(period)

    def apply(self, source: Any, before: State, wire: State, snapshot: int, tick: int) -> State:
        """`wire` itself if nothing is held back. Sets the source's `patience` and `as_of`."""
        count = len(self._periods)
        if not before:
            # Entities that are spawned together must not all change together ever after.
            source.clocks = [snapshot + source.id % each for each in self._periods], [NEVER] * count
            return wire
        (due, was_held_since), held_since = source.clocks, [NEVER] * count
        items, rung, patience = None, [], -1
        at_once = wire[TELEPORTS] != before[TELEPORTS] or wire[OWNER] != before[OWNER]
        for at in range(len(wire)):
            clock = self._clock_of[at]
            if wire[at] == before[at]:
                continue
            if clock < 0:
                patience = 0
            elif at_once or snapshot >= due[clock]:
                rung.append(clock)
                own = self._patience[clock]
                patience = own if patience < 0 else min(patience, own)
            else:
                items = items or list(wire)
                items[at], held_since[clock] = before[at], min(was_held_since[clock], tick)
        for clock in rung:
            due[clock] = snapshot + self._periods[clock]
        source.clocks, source.as_of = (due, held_since), min(held_since) - 1
        if patience >= 0:
            source.patience = patience
        return wire if items is None else tuple(items)


def throttle_for(schema: Schema, type: int) -> SendRateLimiter | None:
    return SendRateLimiter(schema, type) if schema.periods[type] else None
