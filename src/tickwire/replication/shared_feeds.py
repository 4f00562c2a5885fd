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


class SharedPrediction:
    """What one client has been told about predicting one entity of a shared type."""

    def __init__(self) -> None:
        self.switched = self.verified = -1
        """The last ticks at which the feed's `is_shared` changed, and at which a digest showed that
        the client had predicted a change exactly.
        """
        self.input: State = ()
        self.input_at = -1
        """The input with which the client is to predict it, and the tick at which that changed."""


_BLANK = SharedPrediction()


class SharedFeeds:
    """The part of one client's feeds that decides what it is told to predict."""

    def __init__(self, store: Store, player: int, visible: Callable[[int], Any]) -> None:
        """`visible` gives the entity with an id, if the client can see it."""
        self.ids: set[int] = set()
        """The entities of shared types that the client is told to predict."""
        self._player, self._controls = player, store.schema.controls
        self._names: Any = FunctionResolver(visible, store.player)
        self._newly_shown: list[CapturedEntity] = []
        self._by_alias: dict[int, SharedPrediction] = {}

    def prediction(self, feed: EntityFeed) -> SharedPrediction:
        """For a feed that has none, this is a blank one, which must not be changed."""
        return self._by_alias[feed.alias] if feed.has_prediction else _BLANK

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
            self.ids.discard(feed.id)

    def decide(self, feed: EntityFeed, captured: CapturedEntity, tick: int) -> bool:
        """Set `is_shared` and the input for this snapshot. Returns whether the first changed."""
        if feed.hidden or captured.gone != NEVER:
            return False
        if not feed.has_prediction:
            self._by_alias[feed.alias], feed.has_prediction = SharedPrediction(), True
        prediction = self.prediction(feed)
        is_near = feed.is_near or not captured.traits.is_near_only
        is_shared = (is_near and captured.input is not None) or self.is_always_sent(captured)
        given = captured.input if is_shared and captured.owner != self._player else ()
        given = self._controls.among(given, self._names) if given else ()
        if given != prediction.input:
            prediction.input, prediction.input_at = given, tick
        if is_shared == feed.is_shared:
            return False
        self.forget(feed)
        feed.is_shared, prediction.switched = is_shared, tick
        if is_shared:
            self.ids.add(captured.id)
        return True

    def is_always_sent(self, captured: CapturedEntity) -> bool:
        """Whether an entity that the client predicts is in each of its snapshots and digests."""
        is_steered = captured.owner == self._player and captured.traits.is_controlled
        return is_steered or captured.predictor != SHARED

    def is_predicted(self, feed: EntityFeed, captured: CapturedEntity) -> bool:
        """Whether a record that prediction needs is of an entity that is to stay predicted."""
        return feed.gone == NEVER and (feed.is_shared or captured.predictor != SHARED)

    def has_moved(self, feed: EntityFeed, tick: int) -> bool:
        """Whether its state has changed on this tick, and not merely who predicts it."""
        return feed.changed == tick and self.prediction(feed).switched != tick

    def needs_exact(
        self, feed: EntityFeed, captured: CapturedEntity, was_wrong: bool, tick: int
    ) -> bool:
        """Whether its record must have exact values. `was_wrong` is what the digest showed."""
        if not feed.has_prediction:
            return was_wrong
        prediction = self.prediction(feed)
        if was_wrong:
            prediction.verified = -1
        elif self.has_moved(feed, tick):
            prediction.verified = tick
        # No digest covers a shared entity at rest, so its last state must arrive exactly. That
        # includes one whose last change fell in a snapshot that was skipped.
        is_unverified = prediction.verified < feed.changed and not self.is_always_sent(captured)
        return was_wrong or is_unverified

    def input_for(self, feed: EntityFeed) -> State | None:
        """The input with which to predict another player's entity, if the client may lack it."""
        prediction = self.prediction(feed)
        return prediction.input if prediction.input and feed.acked < prediction.input_at else None

    def omit_input(self, feed: EntityFeed, tick: int) -> None:
        """This tick's record has no room for the input, so an ack of it must not count for that."""
        if self.input_for(feed) is not None:
            self.prediction(feed).input_at = tick + 1
