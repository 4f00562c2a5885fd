"""Draws the server's changes to a predicted entity's collections at the view's time.

A predicted entity is corrected as soon as a snapshot comes, while the others are drawn a little in
the past. So an item that the server moves from a chest into the player's bag would be drawn in both
for that long. Instead the bag, and the other fields that changed with it, wait for the view.
"""

from collections.abc import Collection
from typing import NamedTuple

from tickwire.codec.lanes import State
from tickwire.game.history import Track
from tickwire.game.schema.shape import ClassShape, spliced


class _Correction(NamedTuple):
    """A change that the view has yet to reach. It was made after `agreed_tick`, and by `tick`."""

    tick: int
    agreed_tick: int
    lanes: Collection[int]
    predicted: State
    """What was being drawn before it."""
    agreed: State
    """What the server had at `agreed_tick`."""


class DelayedChanges:
    """Keeps one predicted entity's collections in step with the view."""

    def __init__(self, shape: ClassShape) -> None:
        self.late_until = -1
        """Up to this tick, the server's states were late, so they differ from any prediction."""
        self._collections, self._stepped = shape.collections, shape.stepped_lanes
        self._corrections: list[_Correction] = []

    def note(self, wrong: set[int], since: int, replica: Track, predicted: State) -> None:
        """These lanes of the newest state were mispredicted. The last check was at `since`."""
        if wrong & self._collections and (agreed := replica.at(since)):
            lanes, agreed = wrong.intersection(self._stepped), replica.layout.dequantise(agreed)
            self._corrections.append(
                _Correction(replica.ticks[-1], since, lanes, predicted, agreed)
            )

    def apply(self, state: State, drawn: State, time: float, replica: Track, ours: Track) -> State:
        """`state` as it is drawn at the view's `time`, when the server's own entity is `drawn`."""
        self._corrections = [each for each in self._corrections if each.tick > time]
        for each in reversed(self._corrections):
            # If snapshots came together or out of order, the change is older than it seemed.
            differs = any(drawn[at] != each.agreed[at] for at in each.lanes)
            is_reached = differs and time > each.agreed_tick
            state = spliced(state, drawn if is_reached else each.predicted, each.lanes)
        lanes = self._unnoticed(drawn, int(time), replica, ours)
        return spliced(state, drawn, lanes) if lanes else state

    def _unnoticed(self, drawn: State, tick: int, replica: Track, ours: Track) -> list[int]:
        """The lanes of a change that the server undid before the next snapshot that was checked."""
        index = replica.find(tick)
        theirs, then = replica.states[index], ours.at(replica.ticks[index])
        is_end_of_rest = index > 0 and theirs is replica.states[index - 1]
        if not (theirs and then) or is_end_of_rest or replica.ticks[index] <= self.late_until:
            return []
        if not any(drawn[at] is theirs[at] and theirs[at] != then[at] for at in self._collections):
            return []
        rounded = replica.layout.quantise(then)
        return [at for at in self._stepped if theirs[at] != rounded[at]]
