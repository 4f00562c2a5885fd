"""The arithmetic of `tw.delta`: amounts go in at any rate, and come out one tick's share at a time.

Amounts are counted in the steps of their lanes. What a tick cannot take, because it is a fraction
of a step or is past the lane's range, is carried to the next.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from tickwire.codec.lanes import Lane, RealLane, State

_ROUNDING_ERROR = 1e-9


class DeltaCarry:
    """The amounts of one player's deltas that no tick has used yet."""

    def __init__(self, lanes: Mapping[int, Lane], ticks: int) -> None:
        """`lanes` are by their places in a state. It carries what `ticks` more ticks can use."""
        self.amounts: list[Any] = [0] * len(lanes)
        self._places = list(lanes)
        self._ranges = [_whole_steps(lane) for lane in lanes.values()]
        self._ticks = ticks + 1

    def add(self, amounts: Iterable[float]) -> None:
        # Even a range that ends at zero leaves room for what rounding up has borrowed.
        self.amounts = [
            min(max(had + more, min(least * self._ticks, -0.5)), max(most * self._ticks, 0.5))
            for had, more, (least, most) in zip(self.amounts, amounts, self._ranges, strict=True)
        ]

    def add_state(self, state: State) -> None:
        self.add([state[at] for at in self._places])

    def clear(self) -> None:
        self.amounts = [0] * len(self.amounts)

    def take(self, state: State) -> State:
        """The state with one tick's share in place of its own deltas."""
        if not self._places:
            return state
        items = list(state)
        for index, (least, most) in enumerate(self._ranges):
            items[self._places[index]] = share = min(
                max(_nearest(self.amounts[index]), least), most
            )
            self.amounts[index] -= share
        return tuple(items)


def _nearest(amount: float) -> int:
    """A half goes toward zero. Otherwise what is left would be rounded back, on every tick."""
    if isinstance(amount, int):
        return amount
    return int(math.copysign(math.ceil(abs(amount) - 0.5 - _ROUNDING_ERROR), amount))


def _whole_steps(lane: Lane) -> tuple[int, int]:
    """The lane's range, less a step at an end that lies between two steps."""
    if not isinstance(lane, RealLane):
        return lane.least, lane.most
    is_cut_low = lane.least < lane.low / lane.step - _ROUNDING_ERROR
    is_cut_high = lane.most > lane.high / lane.step + _ROUNDING_ERROR
    return lane.least + is_cut_low, lane.most - is_cut_high
