"""Makes one client its own copy of a state, where the one that all clients share will not do.

That is when it refers to or rides on an entity that the client cannot see, when it has a blob that
may not fit in a snapshot, and when the entity has gone but a call needs its last state.
"""

from collections.abc import Callable
from typing import Any, Final

from tickwire.codec.blob_delta import LargeValue
from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.riders import world_pose_of
from tickwire.game.schema.pose_fields import Cells
from tickwire.game.schema.references import FunctionResolver
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.grid_interest import GridInterest
from tickwire.replication.hidden_references import strip_hidden, unattached
from tickwire.replication.interest_index import InterestIndex
from tickwire.replication.large_values import Baseline, LargeValueSender


class FilteredState:
    """One client's own copy of one entity's state."""

    def __init__(self, shown: State, tick: int) -> None:
        self.wanted: State = ()
        self.visible: State = ()
        """`wanted`, less the references and the parts of grids that the client cannot see."""
        self.is_large = False
        """If so, whether it fits depends on the baseline, and is decided for each snapshot."""
        self.shown = shown
        """The last state that could be sent. It is empty while a new entity is held."""
        self.version = 0
        """The version of `shown`. No other client has it, so it lasts as long as this one needs."""
        self.sources: dict[int, LargeValue] = {}
        self.is_held = self.is_behind = False
        """See `large_values`. It is behind if it is held or late."""
        self.as_of = tick - 1
        """The tick of the fields in `shown` that do not glide."""
        self.needs_map_at = 0
        """The tick of a jump that must wait for the game's grids to arrive; or 0."""
        self.world_pose: Cells = ()
        """If the client cannot see the entity's carrier, its exact pose in the world."""


class ClientStateFilter:
    """Removes from one client's states what it may not see, and what has yet to be delivered."""

    def __init__(
        self, index: InterestIndex, large_values: LargeValueSender, visible: Callable[[int], Any]
    ) -> None:
        self._capture, self._hides, self._large_values = index.capture, index.hides, large_values
        self._names: Any = FunctionResolver(visible, index.capture.store.player)
        self.grids = GridInterest(index.capture.store.schema, large_values)
        self.on_hidden_carriers: Final[dict[int, CapturedEntity]] = {}
        """The riders that are sent in world coordinates, and so change when their carriers do."""

    def restrict(self, captured: CapturedEntity, filtered: FilteredState, wanted: int) -> None:
        """Work out what is `visible`. `wanted` is a version, or 0 for the same as before."""
        if wanted:
            filtered.wanted = self._capture.state(captured, wanted)
        state, layout = self.without_hidden(captured, filtered.wanted), captured.traits.shape.layout
        self._review_carrier(captured, filtered)
        if filtered.world_pose:
            state = unattached(captured.traits.table, state, filtered.world_pose, in_steps=True)
        filtered.visible = self.grids.restrict(captured, state, self._capture.tick)
        limit = captured.traits.inline_limit
        filtered.is_large = any([len(state[at]) > limit for at in layout.blobs])

    def _review_carrier(self, captured: CapturedEntity, filtered: FilteredState) -> None:
        """Of an entity that has left the client's sight, no newer pose is taken."""
        self.on_hidden_carriers.pop(captured.id, None)
        carrier = filtered.wanted[-1] if captured.traits.shape.pose and filtered.wanted else 0
        if not carrier:
            filtered.world_pose = ()
        elif captured.gone == NEVER and self._names.entity(captured.id) is not None:
            filtered.world_pose = ()
            if self._names.entity(carrier) is None:
                filtered.world_pose = world_pose_of(captured.entity)
                self.on_hidden_carriers[captured.id] = captured

    def choose(
        self, captured: CapturedEntity, filtered: FilteredState, base: Baseline, opened: int
    ) -> bool:
        """Work out what this snapshot can carry. Returns whether `shown` changed."""
        before, tick = filtered.shown, self._capture.tick
        state, filtered.sources, as_of = filtered.visible, {}, tick
        if filtered.needs_map_at:
            state = ()
        elif filtered.is_large:
            shown_at = max(filtered.as_of, opened)
            sendable = self._large_values.sendable(captured, state, base, tick, shown_at)
            state, filtered.sources, as_of = sendable
            self.grids.prefetch(captured, tick)
        filtered.is_held, filtered.is_behind = not state, not state or as_of < tick
        if filtered.is_held:
            return False
        versions, layout = self._capture.versions, captured.traits.layout
        filtered.shown, filtered.as_of = state, as_of
        filtered.version = versions.revise(layout, filtered.version, captured.id, state)
        return state != before

    def without_hidden(self, captured: CapturedEntity, state: State) -> State:
        if not (self._hides and captured.traits.shape.referring):
            return state
        current = captured.gone == NEVER and self._names.entity(captured.id) is not None
        if current and all(self._names.entity(id) is not None for id in captured.references):
            return state
        return strip_hidden(captured.traits.shape, state, self._names)

    def discard(self, captured: CapturedEntity, filtered: FilteredState) -> None:
        if filtered.version:
            self._capture.versions.retire(captured.traits.layout, filtered.version)
        self._large_values.release(captured.id)
        self.grids.forget(captured.id)
        self.on_hidden_carriers.pop(captured.id, None)
