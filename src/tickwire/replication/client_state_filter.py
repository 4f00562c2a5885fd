"""Makes a state fit one client, where the one that all clients share will not do.

That is when it names an entity that the client cannot see, when it has a long value that must be
delivered first, and when the entity has gone but a call needs its last state.
"""

from collections.abc import Callable
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.references import FunctionResolver
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.hidden_references import censored
from tickwire.replication.interest_index import InterestIndex
from tickwire.replication.large_values import LargeValueSender


class FilteredState:
    def __init__(self, shown: State) -> None:
        self.wanted: State = ()
        self.shown = shown
        """Empty while a new entity waits for a large value."""
        self.version = 0
        """Of `shown`. It is this client's own, so it lasts however long the client takes."""
        self.behind: int | None = None
        """A bit for each blob lane of `shown` that is not yet as wanted, if there are any."""
        self.complete_at = -1
        """While there are: the tick as of which all were."""


class ClientStateFilter:
    def __init__(
        self,
        capture: Capture,
        interest_index: InterestIndex,
        large_values: LargeValueSender,
        visible: Callable[[int], Any],
    ) -> None:
        self._capture = capture
        self._interest_index = interest_index
        self._large_values = large_values
        self._names: Any = FunctionResolver(visible, interest_index.store.player)

    def fit(self, source: CapturedEntity, fitting: FilteredState, wanted: int) -> bool:
        """`wanted` is a version, or 0 for the same as before. Returns whether `shown` changed."""
        capture, before = self._capture, fitting.shown
        if wanted:
            fitting.wanted = capture.state(source, wanted)
        state = self.censor(source, fitting.wanted)
        if source.reading.free_list.layout.blobs:
            state, behind, fitting.complete_at = self._large_values.substitute(
                source, state, before, capture.tick
            )
            fitting.behind = behind or None
        fitting.shown = state
        if state:
            free_list = source.reading.free_list
            fitting.version = capture.versions.revise(free_list, fitting.version, source.id, state)
        return state != before

    def censor(self, source: CapturedEntity, state: State) -> State:
        if not (self._interest_index.hides and source.reading.shape.referring):
            return state
        current = source.gone == NEVER and self._names.entity(source.id) is not None
        if current and all(self._names.entity(id) is not None for id in source.entry.named):
            return state
        return censored(source.reading.shape, state, self._names)

    def discard(self, source: CapturedEntity, fitting: FilteredState) -> None:
        if fitting.version:
            self._capture.versions.retire(source.reading.free_list, fitting.version)
        self._large_values.release(source.id)
