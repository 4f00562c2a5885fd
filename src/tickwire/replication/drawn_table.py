# cython: wraparound=False
"""What one table of an `InterpolatedStore` shows, and which of its entities must be drawn again.

An entity is *at rest* once the view time has passed its newest state, since every later time then
draws it alike. So a frame visits only the entities that have had a record lately. Most of those
have merely moved, and are loaded here. The others are left in `pending`, for the store to draw.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import Track, ViewTime
from tickwire.game.schema.motion import DeadReckoning
from tickwire.game.store import Store
from tickwire.game.table import Table
from tickwire.replication.interpolation import interpolator_for
from tickwire.replication.snapshot_receiver import SnapshotReceiver


class DrawnTable:
    """The states that one table's entities were last loaded with."""

    def __init__(self, store: Store, table: Table, tracks: dict[int, Track]) -> None:
        shape = table.shape
        self.table, self.interpolator = table, interpolator_for(store, table.index)
        self.shown: dict[int, State] = {}
        self.pending: set[int] = set()
        """The ids that the store must draw, whatever their tracks say."""
        self.outdated: set[int] = set()
        """The ids of the entities that refer to one which has come or gone."""
        self._entities, self._layout = store.entities, shape.layout
        self._smoothing = store.schema.longest_smoothing
        self._is_plain = not (
            table.index == 0
            or shape.grids
            or hasattr(shape.cls, "constrain")
            or isinstance(shape.motion, DeadReckoning)
            or any([field.kind.is_flat for field in shape.declared_at(shape.referring)])
        )
        """Whether an entity that has only moved needs nothing but to be loaded."""
        self._look = 0
        self._tracks = tracks
        self._receiver: SnapshotReceiver | None = None
        """Without one, any of the tracks may change at any time."""
        self._drawn_to = -1
        """A record that came before the snapshot of this tick had its full effect when drawn."""

    def follow(self, receiver: SnapshotReceiver) -> None:
        self._receiver, self._tracks = receiver, receiver.tracks[self.table.index]
        self._drawn_to = -1

    def advance(self, moment: ViewTime, look: int, skipped: dict[int, Any]) -> None:
        """Load the entities that have only moved, and add the others that differ to `pending`.

        It does nothing if `look` is the same as in the last call.
        """
        if look == self._look:
            return
        self._look, receiver = look, self._receiver
        if receiver is None:
            self._advance_all(moment, skipped)
            return
        recent = receiver.recent[self.table.index]
        reached = min(moment.before, int(moment.time), receiver.newest) - self._smoothing
        since = min(self._drawn_to, reached)
        if since <= recent.forgotten_to:
            self._advance_all(moment, skipped)
        else:
            for replica in recent.since(since):
                self._advance_one(replica.id, replica, moment, skipped)
        self._drawn_to = reached

    def _advance_all(self, moment: ViewTime, skipped: dict[int, Any]) -> None:
        for id in self.shown:
            if id not in self._tracks:
                self.pending.add(id)
        if self.table.has_referring_blobs:  # Who is there is not followed, so look them all up.
            self.outdated.update(self.shown)
        for id, track in self._tracks.items():
            self._advance_one(id, track, moment, skipped)

    def _advance_one(self, id: Any, track: Track, moment: ViewTime, skipped: Any) -> None:
        if id in skipped or id in self.pending:
            return
        if not self._is_plain:
            self.pending.add(id)
            return
        state, old = self.interpolator.drawn(track, moment), self.shown.get(id)
        if state is None or not old:
            if state is not old:
                self.pending.add(id)
        elif state != old:
            is_rider = self.table.carriers is not None and state[len(state) - 1] != 0
            if is_rider or not self._layout.only_reals_differ(old, state):
                self.pending.add(id)
            else:
                self.shown[id] = state
                self.table.load_gliding(self._entities[id], state)

    def states_of(
        self, ids: set[int], skipped: dict[int, Any], moment: ViewTime
    ) -> dict[int, State]:
        """The states that their tracks give to those of these entities that are there."""
        states = {}
        for id in ids:
            track = None if id in skipped else self._tracks.get(id)
            if track is not None and (state := self.interpolator.drawn(track, moment)) is not None:
                states[id] = state
        return states

    def load_moved(self, states: dict[int, State], before: dict[int, State]) -> list[int]:
        """Load the states that differ from before only in floats that glide.

        Returns in order the ids of the others that differ or are outdated, for the store to load.
        """
        rest, outdated, self.outdated = [], self.outdated, set()
        for id in outdated:
            if self.shown.get(id):
                rest.append(id)
        for id, state in states.items():
            old = before.get(id)
            if not state or id in outdated or state == old:
                continue
            if old and self._is_plain and self._layout.only_reals_differ(old, state):
                self.table.load_gliding(self._entities[id], state)
            else:
                rest.append(id)
        rest.sort()
        return rest


def advance_tables(
    drawn: list[DrawnTable], moment: ViewTime, look: int, skipped: list[dict[int, Any]]
) -> set[int]:
    """Advance each table, and return the indexes of those that the store has yet to finish."""
    unfinished = set()
    for index, each in enumerate(drawn):
        each.advance(moment, look, skipped[index])
        if each.pending or each.outdated:
            unfinished.add(index)
    return unfinished
