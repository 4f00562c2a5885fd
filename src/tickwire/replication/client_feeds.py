# cython: wraparound=False, boundscheck=False
"""The feeds of one client, and so what it is due.

An entity is due from when its state changes until the client acknowledges a packet that was sent
after that. Nothing is ever resent: the next snapshot has the newer state. A feed that is not due
sleeps, and costs nothing.
"""

import heapq
from typing import Any

from tickwire.codec.delta import MAX_INLINE
from tickwire.codec.lanes import State
from tickwire.codec.versions import FIRST_LANE
from tickwire.game.history import NEVER
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.client_state_filter import ClientStateFilter, FilteredState
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.interest_index import InterestIndex
from tickwire.replication.large_values import LargeValueSender
from tickwire.replication.sent_packet_log import SentPacketLog

_NEVER, _EVERYONE, _ROW_MIDDLE = NEVER, EVERYONE, FIRST_LANE + 1


class ClientFeeds:
    def __init__(
        self,
        capture: Capture,
        interest_index: InterestIndex,
        player: int,
        large_values: LargeValueSender,
    ) -> None:
        self.own: list[EntityFeed] = []
        """Due, and predicted by this client."""
        self.awake: list[EntityFeed] = []
        """In order of alias. The others that are due are marked so."""
        self.has_fitted = False
        """Whether any state has been made to fit, so that there may be large values."""
        self.others_due = 0
        self.cost = 0
        """About how many bytes all that are due would take."""
        self.unacked_since = self.unready_since = _NEVER
        self.by_id: dict[int, EntityFeed] = {}
        self.by_alias: list[EntityFeed] = []
        self.packet_log = SentPacketLog(
            capture, interest_index.store.schema, self.by_id, self.by_alias
        )
        self._capture = capture
        self._interest_index = interest_index
        self._player, self._slot = player, slot_of(player)
        self._state_filter = ClientStateFilter(capture, interest_index, large_values, self.visible)
        self._free_aliases: list[int] = []

    def holds(self, id: int) -> bool:
        """Whether the entity is in the client's sight."""
        feed = self.by_id.get(id)
        return feed is not None and not feed.hidden

    def has_just_hidden(self, id: int) -> bool:
        feed = self.by_id.get(id)
        return feed is not None and feed.hidden and feed.gone == self._capture.tick

    def visible(self, id: int) -> Any:
        """The entity, if the client can see it."""
        feed = self.by_id.get(id)
        return None if feed is None or feed.hidden else feed.source.entity

    def show(self, source: CapturedEntity) -> EntityFeed:
        feed = self.by_id.get(source.id)
        if feed is not None and feed.source is not source and source.gone == _NEVER:
            self._retire(feed)  # it went to another zone, and is back
            feed = None
        if feed is None:
            if not self._free_aliases:
                self._make_feeds()
            feed = self.by_id[source.id] = self.by_alias[heapq.heappop(self._free_aliases)]
            feed.open(source, self._capture.tick)
        elif feed.hidden:
            feed.begin(self._capture.tick)
            feed.wanted = feed.state = 0  # they may not have lasted
        feed.wake()
        self._review_references_to(source)
        return feed

    def _make_feeds(self) -> None:
        first = len(self.by_alias)
        self._free_aliases = list(range(first, first + min(max(first, 8), 16)))
        self.by_alias += [EntityFeed(alias, self.awake) for alias in self._free_aliases]

    def hide(self, source: CapturedEntity) -> None:
        feed = self.by_id[source.id]
        feed.hidden, feed.gone = True, self._capture.tick
        feed.wake()
        self._review_references_to(source)

    def name(self, source: CapturedEntity) -> None:
        """A call names this entity, which the client could see when the call was made."""
        feed = self.by_id.get(source.id)
        if feed is None or source.gone != _NEVER:
            feed = self.show(source)
        feed.wake()
        feed.named_at = self._capture.tick
        if feed.source is not source:
            feed.source, feed.stale = source, True

    def _review_references_to(self, source: CapturedEntity) -> None:
        if self._interest_index.referrers:
            for id in self._interest_index.referrers.get(source.id, ()):
                feed = self.by_id.get(id)
                if feed is not None:
                    feed.stale = True
                    feed.wake()

    def choose(self, lossy: bool) -> None:
        """Find what is due for this snapshot."""
        self._lossy = lossy
        if self.own:
            self.own = []
        self.others_due = self.cost = 0
        self.unacked_since = self.unready_since = _NEVER
        awake, kept, tick = self.awake, 0, self._capture.tick
        self._fetch()
        for index in range(len(awake)):
            feed = awake[index]
            feed.due = False
            if feed.opened != _NEVER:
                self._consider(feed, tick)
            if feed.opened == _NEVER:
                feed.listed = False
            elif feed.listed:
                if kept < index:
                    awake[kept] = feed
                kept += 1
        if kept < len(awake):
            del awake[kept:]

    def _fetch(self) -> None:
        """Bring the sources and their versions into the cache. In a loop this short the fetches
        overlap, where later each would be waited for in turn.
        """
        versions, total = self._capture.versions, 0
        for feed in self.awake:
            total ^= feed.source.gone ^ versions.values[feed.first + _ROW_MIDDLE]
            total ^= versions.values[feed.second + _ROW_MIDDLE]
            total ^= versions.values[feed.third + _ROW_MIDDLE]
        for feed in self.awake:
            total ^= versions.values[feed.source.for_others + _ROW_MIDDLE]
        self._fetched = total  # or the C compiler would leave it all out

    def _consider(self, feed: EntityFeed, tick: int) -> int:
        source = feed.source
        owned = source.owner == self._player
        predicts = source.predictor == self._slot or source.predictor == _EVERYONE
        # Rates and dead reckoning keep old values, perhaps from when the client could not see it.
        if predicts or (source.as_of < feed.opened and not owned):
            wanted = source.truth_for_owner if owned else source.truth_for_others
        else:
            wanted = source.for_owner if owned else source.for_others
        if feed.hidden or source.gone != _NEVER:
            return self._consider_gone(feed, wanted, tick)
        if wanted != feed.wanted or feed.stale:
            self._refresh(feed, wanted, tick)
        if feed.named_at:
            feed.review_naming(tick)
        if feed.acked < 0:
            self.unacked_since = min(self.unacked_since, feed.opened)
        if not feed.state:
            self.unready_since = min(self.unready_since, feed.opened)
        elif predicts:
            # Even at rest, so that the client can tell "as you predicted" from a lost packet.
            self._end_rest(feed)
            self.own.append(feed)
            self.cost += feed.cost
        elif feed.acked < feed.changed:
            if not (source.patience and self._can_wait(feed, tick)):
                self._mark_due(feed)
        elif feed.stale:
            feed.rested = True
        else:
            feed.sleep()
        return 0

    def _can_wait(self, feed: EntityFeed, tick: int) -> bool:
        """A change with a rate is not sent over and over, but under loss it gets a second copy."""
        waited, patience = tick - feed.sent_at, feed.source.patience
        if feed.acked < 0 or feed.sent_at < feed.changed or waited >= patience:
            return False
        return not (self._lossy and feed.sent_at == feed.changed and 3 * waited <= patience)

    def _consider_gone(self, feed: EntityFeed, wanted: int, tick: int) -> int:
        self._end_rest(feed)
        feed.gone = min(feed.gone, feed.source.gone)
        if not feed.named_at:
            feed.state = 0  # it will not last
            return self._retire(feed) if feed.sent_at < 0 else self._mark_due(feed)
        if feed.stale or feed.fitting is None:
            # Its versions will soon expire, so the last that the client may see is copied now.
            last = feed.wanted if feed.hidden else wanted
            fresh = feed.fitting is None or (feed.source.gone == tick and not feed.hidden)
            self._fit(feed, last if fresh else 0, tick)
        if feed.acked < 0:
            self.unacked_since = min(self.unacked_since, feed.opened)
        if not feed.state:
            self.unready_since = min(self.unready_since, feed.opened)
            return 0
        return self._mark_due(feed)

    def _mark_due(self, feed: EntityFeed) -> int:
        if feed.sent_at < 0 and not feed.cost:
            feed.cost = _first_cost(self._capture.state(feed.source, feed.state))
        feed.due = True
        self.others_due += 1
        self.cost += feed.cost
        return 0

    def _refresh(self, feed: EntityFeed, wanted: int, tick: int) -> int:
        feed.wanted, feed.stale = wanted, False
        source = feed.source
        hides = source.has_references and self._names_hidden(source)
        if feed.fitting is not None or source.has_long_values or hides:
            return self._fit(feed, wanted, tick)
        return 0 if wanted == feed.state else self._change(feed, wanted, tick)

    def _names_hidden(self, source: CapturedEntity) -> bool:
        entry = source.entry
        for id in entry.named:
            if not self.holds(id):
                return True
        return False

    def _fit(self, feed: EntityFeed, wanted: int, tick: int) -> int:
        if feed.fitting is None:
            shown = self._capture.state(feed.source, feed.state) if feed.state else ()
            feed.fitting, self.has_fitted = FilteredState(shown), True
        if self._state_filter.fit(feed.source, feed.fitting, wanted):
            self._change(feed, feed.fitting.version, tick)
        feed.state, feed.stale = feed.fitting.version, feed.fitting.behind is not None
        return 0

    def _change(self, feed: EntityFeed, state: int, tick: int) -> int:
        self._end_rest(feed)
        feed.state, feed.changed = state, tick
        return 0

    def _end_rest(self, feed: EntityFeed) -> int:
        """Call while the state is still the one that it rested in."""
        if not feed.rested:
            return 0
        feed.rested, feed.first, last = False, feed.state, self._capture.previous_tick
        self.packet_log.note(feed.acked, feed.source.id, feed.state)
        # A field with a rate only seems to rest, and is guessed better from its real changes.
        brief = feed.source.patience and 2 * (last - feed.acked) < self._capture.versions.lifetime
        if last > feed.acked and feed.gone == feed.source.gone == _NEVER and not brief:
            # Naming this as the baseline tells the client when the entity began to move.
            feed.acknowledge(last, feed.state)
            self.packet_log.note(last, feed.source.id, feed.state)
        return 0

    def shows(self, id: int, tick: int) -> bool:
        """Whether snapshots now have this entity's long values as they were at that tick."""
        feed = self.by_id.get(id)
        if feed is None or feed.fitting is None or (feed.gone != _NEVER and not feed.named_at):
            return True
        return feed.fitting.behind is None or bool(feed.fitting.complete_at >= tick)

    def promise(self, id: int) -> int:
        """The tick of a last change that a call can wait for, since it is now sure to be sent.

        0 if the client has it, or never will.
        """
        feed = self.by_id.get(id)
        if feed is None or feed.acked >= feed.changed or not (feed.named_at or feed.gone == _NEVER):
            return 0
        feed.named_at = self._capture.tick
        return feed.changed

    def exact(self, feed: EntityFeed) -> State:
        """Of one that this client predicts."""
        source, exact = feed.source, feed.source.exact
        if source.owner != self._player and source.reading.has_secrets:
            exact = source.reading.shape.for_others(exact, in_steps=False)
        return self._state_filter.censor(source, exact) if feed.fitting is not None else exact

    def acknowledge_absence(self, tick: int, alias: int, had_state: bool) -> None:
        feed = self.by_alias[alias]
        if feed.opened > tick or feed.gone > tick:
            return
        if not feed.named_at or (had_state and feed.changed <= tick and not feed.stale):
            self._retire(feed)

    def _retire(self, feed: EntityFeed) -> int:
        del self.by_id[feed.source.id]
        heapq.heappush(self._free_aliases, feed.alias)
        if feed.fitting is not None:
            self._state_filter.discard(feed.source, feed.fitting)
        feed.opened, feed.fitting = _NEVER, None
        return 0

    def close(self) -> None:
        """Leave nothing behind in what outlives the client."""
        for feed in list(self.by_id.values()):
            if feed.source.sleepers is not None:
                feed.source.sleepers.discard(feed)
            self._retire(feed)


def _first_cost(state: State) -> int:
    cost = 2
    for item in state:
        cost += min(len(item), MAX_INLINE) if isinstance(item, bytes) else 2 * bool(item)
    return cost
