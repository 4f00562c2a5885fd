"""Makes one client its own copy of a state, where the one that all clients share will not do.

That is when it refers to an entity that the client cannot see, when it has a large value that must
be delivered first, and when the entity has gone but a call needs its last state.
"""

from collections.abc import Callable
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.references import FunctionResolver
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.hidden_references import strip_hidden
from tickwire.replication.interest_index import InterestIndex
from tickwire.replication.large_values import LargeValueSender


class FilteredState:
    """One client's own copy of one entity's state."""

    def __init__(self, shown: State) -> None:
        self.wanted: State = ()
        self.shown = shown
        """What snapshots carry. It is empty while a new entity waits for a large value."""
        self.version = 0
        """The version of `shown`. No other client has it, so it lasts as long as this one needs."""
        self.behind: int | None = None
        """A bit for each blob lane whose large value is still on its way, or None if none is."""
        self.complete_at = -1
        """While some lanes are behind, the last tick as of which all were up to date."""


class ClientStateFilter:
    """Removes hidden references and undelivered large values from one client's states."""

    def __init__(
        self, index: InterestIndex, large_values: LargeValueSender, visible: Callable[[int], Any]
    ) -> None:
        self._capture, self._hides, self._large_values = index.capture, index.hides, large_values
        self._names: Any = FunctionResolver(visible, index.capture.store.player)

    def apply(self, captured: CapturedEntity, filtered: FilteredState, wanted: int) -> bool:
        """`wanted` is a version, or 0 for the same as before. Returns whether `shown` changed."""
        versions, free_list = self._capture.versions, captured.traits.free_list
        before, tick = filtered.shown, self._capture.tick
        if wanted:
            filtered.wanted = self._capture.state(captured, wanted)
        state = self.without_hidden(captured, filtered.wanted)
        if free_list.layout.blobs:
            state, behind, as_of = self._large_values.substitute(captured, state, before, tick)
            filtered.behind, filtered.complete_at = behind or None, as_of
        filtered.shown = state
        if state:
            filtered.version = versions.revise(free_list, filtered.version, captured.id, state)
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
            self._capture.versions.retire(captured.traits.free_list, filtered.version)
        self._large_values.release(captured.id)
