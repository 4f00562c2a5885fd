"""Which entities of shared types one client predicts, and with what inputs.

A type is *shared* if clients predict its entities although they do not own them.
"""

from collections.abc import Callable
from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.ids import SHARED
from tickwire.game.schema.references import FunctionResolver
from tickwire.game.store import Store
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.entity_feed import EntityFeed


class SharedFeeds:
    """The part of one client's feeds that decides what it is told to predict."""

    def __init__(self, store: Store, player: int, visible: Callable[[int], Any]) -> None:
        """`visible` gives the entity with an id, if the client can see it."""
        self.ids: set[int] = set()
        """The entities of shared types that the client is told to predict."""
        self._player, self._controls = player, store.schema.controls
        self._names: Any = FunctionResolver(visible, store.player)
        self._newly_shown: list[CapturedEntity] = []

    def note_shown(self, captured: CapturedEntity) -> None:
        if captured.traits.is_near_only:
            self._newly_shown.append(captured)

    def take_newly_shown(self) -> list[CapturedEntity]:
        """The entities with a `tw.Near` radius that have been shown since the last call."""
        found, self._newly_shown = self._newly_shown, []
        return found

    def forget(self, feed: EntityFeed) -> None:
        """Its entity has gone, or has left the client's view."""
        if feed.is_shared:
            self.ids.discard(feed.captured.id)

    def decide(self, feed: EntityFeed, tick: int) -> bool:
        """Set `is_shared` and `input` for this snapshot. Returns whether the first has changed."""
        captured = feed.captured
        if feed.hidden or captured.gone != NEVER:
            return False
        is_near = feed.is_near or not captured.traits.is_near_only
        is_shared = (is_near and captured.input is not None) or self.is_always_sent(feed)
        given = captured.input if is_shared and captured.owner != self._player else ()
        given = self._controls.among(given, self._names) if given else ()
        if given != feed.input:
            feed.input, feed.input_at = given, tick
        if is_shared == feed.is_shared:
            return False
        self.forget(feed)
        feed.is_shared, feed.switched = is_shared, tick
        if is_shared:
            self.ids.add(captured.id)
        return True

    def is_always_sent(self, feed: EntityFeed) -> bool:
        """Whether an entity that the client predicts is in each of its snapshots and digests."""
        captured = feed.captured
        is_steered = captured.owner == self._player and captured.traits.is_controlled
        return is_steered or captured.predictor != SHARED

    def is_predicted(self, feed: EntityFeed) -> bool:
        """Whether a record that prediction needs is of an entity that is to stay predicted."""
        return feed.gone == NEVER and (feed.is_shared or feed.captured.predictor != SHARED)

    def input_for(self, feed: EntityFeed) -> State | None:
        """The input with which to predict another player's entity, if the client may lack it."""
        return feed.input if feed.input and feed.acked < feed.input_at else None
