"""The past of one entity. A *track* is a list of its states, each with its tick.

One class serves every use of the past. A client's track holds what it has received, and is both its
store of delta baselines and its interpolation buffer. The server makes, for a client, a track of
what that client has acknowledged, to draw what the client drew with the same code. Prediction keeps
a track of exact states to roll back to.

A state lasts until the next one, so the state "at" a tick is the latest one not after it.
"""

from tickwire.codec.lanes import Layout, State

MAX_TICK = 1 << 44
NEVER = 1 << 60
ABSENT: State = ()
"""The state of an entity that has been despawned or is out of sight."""
TIME_STEPS = 256
"""A view time is a whole number of 256ths of a tick, so that it crosses the wire unchanged."""


class ViewTime:
    """The time that a client drew, with the ticks of the snapshots that it had on either side.

    While the client extrapolates, both ticks are that of its newest snapshot, and the time is
    later.
    """

    def __init__(self, time: float, before: int, after: int) -> None:
        self.time = time
        self.before = before
        self.after = after


class Track:
    """One entity's states, in order of tick."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.ticks: list[int] = []
        self.states: list[State] = []

    def find(self, tick: int) -> int:
        """The index of the state at this tick, or -1. Searches from the end, where most are."""
        index = len(self.ticks) - 1
        while index >= 0:
            found = self.ticks[index]
            if found <= tick:
                break
            index -= 1
        return index

    def at(self, tick: int) -> State | None:
        index = self.find(tick)
        return self.states[index] if index >= 0 else None

    def put(self, tick: int, state: State) -> None:
        index = self.find(tick)
        if index >= 0 and self.ticks[index] == tick:
            self.states[index] = state
        else:
            self.ticks.insert(index + 1, tick)
            self.states.insert(index + 1, state)

    def forget_before(self, tick: int) -> None:
        """Keep what is needed to answer for this tick and later."""
        count = 0
        while count + 1 < len(self.ticks):
            following = self.ticks[count + 1]
            if following > tick:
                break
            count += 1
        if count:
            del self.ticks[:count]
            del self.states[:count]

    def forget_after(self, tick: int) -> None:
        keep = self.find(tick) + 1
        del self.ticks[keep:]
        del self.states[keep:]
