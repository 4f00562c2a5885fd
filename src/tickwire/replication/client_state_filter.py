"""Makes a state fit one client, where the one that all clients share will not do.

That is when it names an entity that the client cannot see, when it has a long value that must be
delivered first, and when the entity has gone but a call needs its last state.
"""

from collections.abc import Callable
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.references import Lookup
from tickwire.replication.capture import Capture, Source
from tickwire.replication.hidden_references import censored
from tickwire.replication.interest_index import Survey
from tickwire.replication.large_values import ParcelSender


class Fitting:
    def __init__(self, shown: State) -> None:
        self.wanted: State = ()
        self.shown = shown
        """Empty while a new entity waits for a parcel."""
        self.version = 0
        """Of `shown`. It is this client's own, so it lasts however long the client takes."""
        self.behind: int | None = None
        """A bit for each blob lane of `shown` that is not yet as wanted, if there are any."""
        self.complete_at = -1
        """While there are: the tick as of which all were."""


class Tailor:
    def __init__(
        self, capture: Capture, survey: Survey, parcels: ParcelSender, visible: Callable[[int], Any]
    ) -> None:
        self._capture = capture
        self._survey = survey
        self._parcels = parcels
        self._names: Any = Lookup(visible, survey.store.player)

    def fit(self, source: Source, fitting: Fitting, wanted: int) -> bool:
        """`wanted` is a version, or 0 for the same as before. Returns whether `shown` changed."""
        capture, before = self._capture, fitting.shown
        if wanted:
            fitting.wanted = capture.state(source, wanted)
        state = self.censor(source, fitting.wanted)
        if source.reading.shelf.layout.blobs:
            state, behind, fitting.complete_at = self._parcels.substitute(
                source, state, before, capture.tick
            )
            fitting.behind = behind or None
        fitting.shown = state
        if state:
            shelf = source.reading.shelf
            fitting.version = capture.versions.revise(shelf, fitting.version, source.id, state)
        return state != before

    def censor(self, source: Source, state: State) -> State:
        if not (self._survey.hides and source.reading.shape.referring):
            return state
        current = source.gone == NEVER and self._names.entity(source.id) is not None
        if current and all(self._names.entity(id) is not None for id in source.entry.named):
            return state
        return censored(source.reading.shape, state, self._names)

    def discard(self, source: Source, fitting: Fitting) -> None:
        if fitting.version:
            self._capture.versions.retire(source.reading.shelf, fitting.version)
        self._parcels.release(source.id)
