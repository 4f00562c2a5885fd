"""What a client keeps about each entity that it predicts."""

import enum
import math
from typing import Any

from tickwire.client.delayed_changes import DelayedChanges
from tickwire.client.error_smoothing import SteadySmoother
from tickwire.client.shared_locals import SharedLocals
from tickwire.codec.lanes import State
from tickwire.game.accessors import store_of
from tickwire.game.history import NEVER, Track
from tickwire.game.riders import StoredPose, state_on_carrier
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.table import Table


class PredictionStatus(enum.Enum):
    """How a predicted entity is kept in line with the server's."""

    CHECKED = enum.auto()
    """Compared with each snapshot."""
    PROVISIONAL = enum.auto()
    """Spawned here, and shown only until the view's time reaches the server's entity."""
    OWNER_SENT = enum.auto()
    """We send its position, so it is never rolled back."""


class PredictedEntity:
    """An entity that this client runs, with its exact state for each recent tick."""

    def __init__(self, entity: Any, table: Table, status: PredictionStatus, born: int) -> None:
        self.entity = entity
        self.id: int = entity.id
        self.table = table
        self.layout = table.shape.layout
        self.status = status
        self.born = self.checked = born
        self.died = NEVER
        self.agreed: State = ()
        """Its state at the tick when it was last `checked`."""
        self.checked_late = -1
        """The tick of the last late state that was checked: see `large_values`."""
        self.guess: State = ()
        """If it is another player's, the input that it is run with."""
        self.delay = 0.0
        """How many ticks behind the rest of the prediction it is drawn: see `guess_delays`."""
        self.delayed = DelayedChanges(table.shape)
        self.history = Track(self.layout)
        """This has a state only for the ticks that changed it."""
        self.fade = SteadySmoother(table.shape, entity)
        self.locals = SharedLocals(entity)

    @property
    def state(self) -> State:
        return self.history.states[-1]

    def has(self, method: str | None) -> bool:
        return method is None or hasattr(self.table.shape.cls, method)

    def at(self, tick: int) -> State:
        """Its state at a tick, or the oldest that is known."""
        return self.history.at(tick) or self.history.states[0]

    def drawn(self, time: float) -> State:
        """Its newest state, with what glides as it was at this time, less its `delay`."""
        time, state = time - self.delay, self.state
        if time >= self.history.ticks[-1]:
            return state
        start, end = self.at(tick := math.floor(time)), self.at(tick + 1)
        if start[TELEPORTS] != state[TELEPORTS] or end[TELEPORTS] != state[TELEPORTS]:
            start = self.on_carrier_of(state, start, tick)
            end = self.on_carrier_of(state, end, tick + 1)
        if start[TELEPORTS] != state[TELEPORTS]:  # It waits where it landed, for time to catch up.
            start = end = next(s for s in self.history.states if s[TELEPORTS] == state[TELEPORTS])
        return self.layout.blend(start, end, time - tick, state)

    def on_carrier_of(self, other: State, state: State, tick: int) -> State:
        """Its `state` at a tick, relative to the carrier that it has in `other`."""

        def find(id: int) -> StoredPose | None:
            world = store_of(self.entity)
            carrier = world.predicted.get(id)
            if carrier is None or (theirs := carrier.table.converter) is None:
                return world.find_pose(id)  # type: ignore[no-any-return]
            return StoredPose(theirs, theirs.cells_in(carrier.at(tick)))

        return state_on_carrier(find, self.table.converter, state, other[-1])

    def has_moved(self, since: int) -> bool:
        """Whether a snapshot would show any change in it after that tick."""
        before, state = self.at(since), self.state
        return before != state and self.layout.quantise(before) != self.layout.quantise(state)
