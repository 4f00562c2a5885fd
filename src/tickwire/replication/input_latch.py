"""From the controls of each frame to those of each tick, with no press or delta lost or repeated.

A press waits with all the controls of its frame, and with the deltas up to that frame. Presses take
their ticks in the order in which they were given.
"""

import math
from collections import deque

from tickwire.codec.lanes import State
from tickwire.game.history import ViewTime
from tickwire.game.schema.inputs import HOLD_SECONDS, Input
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.schema import Schema

MAX_WAITING_PRESSES = 256
_LONGEST_BURST = 0.1
"""Presses that come faster than ticks for longer than this are from a key that is being held."""


class InputLatch:
    """Holds the controls that frames give until a tick takes them."""

    def __init__(self, schema: Schema, view: IdResolver) -> None:
        self.held = schema.controls.neutral
        """The latest controls, without their presses and deltas."""
        self._schema = schema
        self._controls = schema.controls
        self._view = view
        self._presses: deque[tuple[State, ViewTime]] = deque(maxlen=MAX_WAITING_PRESSES)
        self._press_began = self._burst_began = self._pressed_at = -math.inf
        self._carry = schema.delta_carry()
        self._waiting_since = math.inf
        """The time of the first frame since the last tick in which ticks were paused."""

    def give(
        self, controls: Input | None, moment: ViewTime | None, now: float, paused: bool
    ) -> None:
        """Take one frame's controls. `paused` says that no ticks are being made.

        `moment` is None while there is nothing to act on, and then presses and deltas are ignored.
        """
        shape = self._controls
        if shape.deltas:
            self._waiting_since = min(self._waiting_since, now if paused else math.inf)
            self._sum_deltas(controls, now, is_wanted=moment is not None)
        if controls is None:
            return
        state = shape.to_wire(controls)
        self.held = shape.held(state)
        if moment is None or not shape.pressed(state):
            return
        if now - self._pressed_at >= self._schema.dt:
            self._burst_began = now
        self._pressed_at = now
        if self._presses and self._shares_a_tick(now, paused):
            first, moment = self._presses[-1]
            self._presses[-1] = shape.with_presses(first, tuple(map(max, first, state))), moment
        else:
            self._presses.append((self._carry.take(state), moment))
            self._press_began = now

    def _sum_deltas(self, controls: Input | None, now: float, *, is_wanted: bool) -> None:
        """Those of a long wait for a tick are dropped, since they would all be used at once."""
        if not is_wanted or now - self._waiting_since > HOLD_SECONDS + self._schema.dt:
            self._carry.clear()
        elif controls is not None:
            self._carry.add(self._controls.amounts(controls))

    def _shares_a_tick(self, now: float, paused: bool) -> bool:
        """Whether this frame's press is merged with the last one that is waiting."""
        if paused and now - self._press_began >= self._schema.dt:
            return False
        is_alike = self._controls.held(self._presses[-1][0]) == self.held
        return is_alike or now - self._burst_began > _LONGEST_BURST

    def let_go(self) -> None:
        self.held = self._controls.let_go(self.held)

    def latched(self, moment: ViewTime, *, is_late: bool = False) -> tuple[State, ViewTime]:
        """The next tick's controls and their view time, less references to unseen entities.

        If the tick `is_late`, the deltas are kept for one that will reach the server in time.
        """
        state, self._waiting_since = self.held, math.inf
        if self._presses:
            state, moment = self._presses.popleft()
        elif not is_late:
            state = self._carry.take(state)
        return self._controls.among(state, self._view), moment
