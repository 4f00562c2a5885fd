"""The server's side of `tw.delta`: each input's amounts are used once, even if it comes late.

No tick gets more than a delta's range, so holding inputs back gains no speed.
"""

from collections import deque
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.json_values import whole
from tickwire.game.schema.inputs import HOLD_SECONDS
from tickwire.game.schema.number_kinds import INT_LEAST, INT_MOST
from tickwire.game.schema.schema import Schema
from tickwire.replication.input_commands import InputCommand


class DeltaBuffer:
    """Sums the deltas of one client's inputs, and gives each tick its share."""

    def __init__(self, schema: Schema) -> None:
        self._controls = schema.controls
        self._carry = schema.delta_carry()
        self._most_late = schema.ticks(HOLD_SECONDS)
        self._waiting: deque[InputCommand] = deque()
        self._summed: deque[InputCommand] = deque(maxlen=2 * self._most_late + 2)
        """The latest that have been summed. After a handoff, some are summed again."""
        self._through = 0
        """The inputs up to this tick have been summed, here or by the player's last zone."""

    def add(self, command: InputCommand, tick: int) -> None:
        """Commands come in order. `tick` is the last that has been run."""
        state, controls = command.state, self._controls
        is_fresh = tick - command.tick < self._most_late or controls.pressed(state)
        if is_fresh and command.tick > self._through and controls.has_moved(state):
            self._waiting.append(command)

    def share(self, state: State, tick: int, press_tick: int) -> State:
        """The state with the deltas for this tick.

        A press that is a little late is not given those that followed it, which would turn its aim.
        """
        until = press_tick if press_tick and tick - press_tick <= self._most_late else tick
        self._sum(until)
        return self._carry.take(state)

    def drop_through(self, tick: int) -> None:
        self._sum(tick)
        self._carry.clear()
        self._through = max(self._through, tick)

    def _sum(self, until: int) -> None:
        while self._waiting and self._waiting[0].tick <= until:
            self._summed.append(command := self._waiting.popleft())
            self._carry.add_state(command.state)
            self._through = command.tick

    def hand_over(self) -> list[int]:
        return [self._through, *map(round, self._carry.amounts)]

    def take_over(self, handed: list[Any]) -> None:
        """Go on from where another zone's `hand_over` left off."""
        self._through = whole(handed[0])
        known = [*self._summed, *self._waiting]
        self._waiting = deque(command for command in known if command.tick > self._through)
        self._summed.clear()
        self._carry.clear()
        self._carry.add([whole(amount, INT_LEAST, INT_MOST) for amount in handed[1:]])
