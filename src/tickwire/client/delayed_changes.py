"""Draws the server's changes to a predicted entity's collections at the view's time.

A predicted entity is corrected as soon as a snapshot comes, while the others are drawn a little in
the past. So an item that the server moves from a chest into the player's bag would be drawn in both
for that long. Instead the bag, and the other fields that changed with it, wait for the view.
"""

from collections.abc import Collection
from typing import NamedTuple

from tickwire.codec.lanes import State
from tickwire.game.schema.shape import spliced


class DelayedChange(NamedTuple):
    """A correction that the view has yet to reach. It was made after `agreed_tick`, by `tick`."""

    tick: int
    agreed_tick: int
    lanes: Collection[int]
    predicted: State
    """What was being drawn before the correction."""
    agreed: State
    """What the server had at `agreed_tick`."""


def delayed(state: State, changes: list[DelayedChange], drawn: State | None, time: float) -> State:
    """`state` as it is drawn at the view's `time`, when the server's own entity is as `drawn`."""
    for change in reversed(changes):
        source = change.predicted
        # If snapshots were lost or came together, the change may be older than it seemed.
        if drawn and time > change.agreed_tick:
            source = drawn if any(drawn[at] != change.agreed[at] for at in change.lanes) else source
        state = spliced(state, source, change.lanes)
    return state
