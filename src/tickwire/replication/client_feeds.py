# cython: wraparound=False, boundscheck=False
"""Decides which entities are due in one client's next snapshot.

The client has a *feed* (see `entity_feed`) for each entity that it is being told about. An entity
is *due* from when its state changes until the client acknowledges a packet that was sent after
that. Nothing is ever resent: the next snapshot has the newer state.

Most feeds are *plain*: the client has a baseline, and is to get the version that all others do. For
those, `choose` reads one cache line of the feed and one integer of the capture. Everything else,
such as rates, references, large values and prediction, is in `_consider`, which also decides
whether a feed is plain from then on.

The records that a client's prediction needs go first, and are never left out. The client's own
entities are among them even at rest. An entity of a *shared* type, which clients predict although
they do not own it, is there only while it is due. So a client that has all of those records of a
snapshot knows that the other shared entities are as they were.

The methods that return 0 have no result. They are compiled as C functions, where -1 means an error.
"""

from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.containers import IntList
from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.ids import EVERYONE, PREDICTED, SHARED, parts_of, slot_of
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.client_state_filter import ClientStateFilter
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.feed_table import FeedTable
from tickwire.replication.filtered_feeds import FilteredFeeds
from tickwire.replication.interest_index import InterestIndex
from tickwire.replication.large_values import MAX_SHARED, LargeValueSender
from tickwire.replication.sent_packet_log import SentPacketLog
from tickwire.replication.shared_feeds import SharedFeeds


def _replaces(captured: CapturedEntity, old: CapturedEntity) -> bool:
    """Whether an entity is back from another zone, or a faulty zone has reused its id."""
    return captured is not old and (captured.gone == NEVER or captured.type != old.type)


class ClientFeeds:
    """All the feeds of one client. It shows and hides entities, and lists those that are due."""

    def __init__(
        self, index: InterestIndex, player: int, large_values: LargeValueSender, due: IntList
    ) -> None:
        self.table = FeedTable()
        self.own = IntList()
        """The aliases whose records this client's prediction needs in this snapshot."""
        self.is_own_held = False
        """Whether one more is needed, but is held back by a large value."""
        self.due = due
        """The other aliases that are due, in order. All clients use this one list in turn."""
        self.others_due = 0
        """How many those were, before any were left out for lack of room."""
        self.shared = SharedFeeds(index.capture.store, player, self.visible)
        self.level_changed = 0
        """The last tick at which the client came into another level, or 0."""
        self.cost = 0
        """About how many bytes all that are due would take."""
        self.unacked_since = self.unready_since = NEVER
        """When the oldest feed opened that has no ack yet, and the oldest that has no state yet."""
        self.packet_log = SentPacketLog(index.capture, self.table)
        self._capture, self.index = index.capture, index
        self._player, self.slot = player, slot_of(player)
        state_filter = ClientStateFilter(index, large_values, self.visible)
        self.filters = FilteredFeeds(
            index.capture, player, self.table, self.packet_log, state_filter
        )
        self.has_grid_interest = state_filter.grids.applies

    def parts(self) -> list[Any]:
        """The objects that nearly every snapshot uses, to be prefetched."""
        table = self.table
        parts = [self, self.own, self.shared, self.packet_log, self.packet_log.notes, self.filters]
        return [*parts, table, table.awake, table.unused, table.aliases, table.captured]

    def holds(self, id: int) -> bool:
        """Whether the client can see this entity."""
        alias = self.table.aliases.get(id)
        return alias >= 0 and not self.table.rows[alias].hidden

    def holds_capture(self, captured: CapturedEntity) -> bool:
        """As `holds`, but false for an entity that went to another zone and is back.

        That has a new capture, while the old one's feed lasts until the client knows it has gone.
        """
        alias = self.table.aliases.get(captured.id)
        if alias < 0 or self.table.rows[alias].hidden:
            return False
        return self.table.captured[alias] is captured

    def held(self) -> list[int]:
        """The ids of all the entities that the client can see."""
        return [each.id for each in self.table.captured if each and self.holds(each.id)]

    def has_just_hidden(self, id: int) -> bool:
        alias = self.table.aliases.get(id)
        if alias < 0:
            return False
        return self.table.rows[alias].hidden and self.table.rows[alias].gone == self._capture.tick

    def visible(self, id: int) -> Any:
        """The entity, if the client can see it."""
        if not self.holds(id):
            return None
        captured = self.table.captured[self.table.aliases.get(id)]
        return captured.entity

    def show(self, captured: CapturedEntity) -> int:
        """Returns the entity's alias."""
        table, alias = self.table, self.table.aliases.get(captured.id)
        if alias >= 0 and _replaces(captured, table.captured[alias]):
            self._retire(table.rows[alias])
            alias = -1
        if alias < 0:
            alias = table.open(captured, self._capture.tick)
        elif table.rows[alias].hidden:
            table.begin(table.rows[alias], self._capture.tick)
        table.wake(table.rows[alias])
        self._review_references_to(captured)
        self.shared.note_shown(captured)
        return alias

    def hide(self, captured: CapturedEntity) -> None:
        feed = self.table.rows[self.table.aliases.get(captured.id)]
        feed.hidden, feed.gone = True, self._capture.tick
        self.table.wake(feed)
        self.shared.forget(feed)
        self._review_references_to(captured)

    def pin(self, captured: CapturedEntity) -> None:
        """Make sure that the client gets this entity's state, which a call to it refers to."""
        alias = self.table.aliases.get(captured.id)
        if alias < 0 or captured.gone != NEVER:
            alias = self.show(captured)
        self.table.pin(self.table.rows[alias], captured, self._capture.tick)

    def _review_references_to(self, captured: CapturedEntity) -> None:
        if self.index.referrers:
            for id in self.index.referrers.get(captured.id, ()):
                self._mark_stale(id)

    def _mark_stale(self, id: int) -> None:
        alias = self.table.aliases.get(id)
        if alias >= 0:
            self.table.mark_stale(alias)

    def choose(self, lossy: bool) -> None:
        """Find what is due for this snapshot."""
        self._lossy, self.is_own_held, self.cost = lossy, False, 0
        self.unacked_since = self.unready_since = NEVER
        table, due, tick = self.table, self.due, self._capture.tick
        if self.filters.is_used and self.filters.on_hidden_carriers:
            for id, rider in self.filters.on_hidden_carriers.items():
                if rider.captured_at == tick:
                    self._mark_stale(id)
        self.own.clear()
        due.clear()
        due.reserve(table.awake.count)
        common = self._capture.common_versions
        for word in range(len(table.awake.words)):
            bits = table.awake.words[word]
            while bits:
                alias, bits = word << 5 | intrinsics.lowest_bit(bits), bits & bits - 1
                feed = table.rows[alias]
                version = common.items[feed.slot] if feed.is_plain else 0
                if version and version != feed.state:
                    feed.wanted = feed.state = version
                    feed.changed = tick
                if not version or feed.acked >= feed.changed:
                    self._consider(feed, table.captured[alias], tick)
                    continue
                due.items[due.end], due.end = alias, due.end + 1
                self.cost += feed.cost
        self.others_due = due.end
        self._prefetch_versions()

    def _prefetch_versions(self) -> None:
        """In a loop this short the loads overlap, where the coder would wait for each in turn."""
        values, rows = self._capture.versions.address, self.table.rows
        for at in range(self.due.end):
            feed = rows[self.due.items[at]]
            intrinsics.prefetch(values + 8 * feed.state)
            intrinsics.prefetch(values + 8 * feed.first)
            intrinsics.prefetch(values + 8 * feed.second)
            intrinsics.prefetch(values + 8 * feed.third)

    def _consider(self, feed: EntityFeed, captured: CapturedEntity, tick: int) -> int:
        owned, feed.is_plain = captured.owner == self._player, False
        predicts = captured.predictor == self.slot or captured.predictor == EVERYONE
        if captured.predictor == SHARED:
            if self.shared.decide(feed, captured, tick):
                self.packet_log.change(feed, captured, feed.state, tick)
            predicts = feed.is_shared
        prediction = self.shared.prediction(feed)
        # A version held back by a rate or a fix may date from before the client could see it, or be
        # older than what it was sent while it predicted it.
        if predicts or (captured.as_of < max(feed.opened, prediction.switched) and not owned):
            wanted = captured.truth_for_owner if owned else captured.truth_for_others
        else:
            wanted = captured.for_owner if owned else captured.for_others
        if feed.hidden or captured.gone != NEVER:
            return self._consider_gone(feed, captured, wanted, tick)
        if wanted != feed.wanted or feed.stale:
            self._refresh(feed, captured, wanted, tick)
        elif feed.is_filtered and self.table.filtered[feed.alias].is_large:
            self.filters.fit(feed, captured, tick)
        if feed.pinned_at and feed.stale:
            feed.pinned_at = tick + 1  # A large value has yet to be delivered.
        elif feed.acked >= min(feed.pinned_at, feed.changed):
            feed.pinned_at = 0
        if feed.acked < 0:
            self.unacked_since = min(self.unacked_since, feed.opened)
        if not feed.state:
            self.unready_since = min(self.unready_since, feed.opened)
        elif feed.stale and self.table.filtered[feed.alias].is_held:
            feed.rested = feed.acked >= feed.changed
            self.is_own_held |= feed.is_shared
        elif predicts and self.shared.is_always_sent(captured):
            # Even at rest, so that the client can tell "as you predicted" from a lost packet.
            self._mark_own(feed, captured)
        elif feed.acked < prediction.switched or (
            predicts and feed.acked < max(feed.changed, prediction.input_at)
        ):
            self._mark_own(feed, captured)
        elif feed.acked < feed.changed:
            if not (captured.resend_ticks and self._can_wait(feed, captured.resend_ticks, tick)):
                self._mark_due(feed, captured)
            is_steered = captured.traits.has_owner_fields or captured.traits.is_controlled
            is_special = feed.is_filtered or feed.pinned_at or feed.rested or (owned and is_steered)
            feed.is_plain = feed.acked >= 0 and not is_special
        elif feed.stale or (
            feed.is_shared and prediction.input and prediction.input != captured.input
        ):
            feed.rested = True  # In the second case, what the input names may come into view.
        else:
            self.table.sleep(feed)
        return 0

    def _can_wait(self, feed: EntityFeed, resend_ticks: int, tick: int) -> bool:
        """Whether to wait for the ack of a rate-limited change. Under loss it is sent twice."""
        waited = tick - feed.sent_at
        if feed.acked < 0 or feed.sent_at < feed.changed or waited >= resend_ticks:
            return False
        return not (self._lossy and feed.sent_at == feed.changed and 3 * waited <= resend_ticks)

    def _consider_gone(
        self, feed: EntityFeed, captured: CapturedEntity, wanted: int, tick: int
    ) -> int:
        self.packet_log.end_rest(feed, captured)
        feed.gone = min(feed.gone, captured.gone)
        if not feed.pinned_at:
            feed.state = 0  # The version will expire.
            return self._retire(feed) if feed.sent_at < 0 else self._mark_gone(feed, captured)
        if feed.stale or not feed.is_filtered:
            # Its versions will soon expire, so the last that the client may see is copied now.
            last = feed.wanted if feed.hidden else wanted
            fresh = not feed.is_filtered or (captured.gone == tick and not feed.hidden)
            self.filters.filter(feed, captured, last if fresh else 0, tick)
        elif self.table.filtered[feed.alias].is_large:
            # The record of an entity that has gone has no baseline.
            self.filters.fit(feed, captured, tick)
        if feed.acked < 0:
            self.unacked_since = min(self.unacked_since, feed.opened)
        if not feed.state:
            self.unready_since = min(self.unready_since, feed.opened)
            self.is_own_held |= feed.is_shared
            return 0
        return self._mark_gone(feed, captured)

    def _mark_gone(self, feed: EntityFeed, captured: CapturedEntity) -> int:
        if feed.gone <= self.level_changed:
            # The client is not ready for its new level until it knows what has gone with the old.
            self.unacked_since = min(self.unacked_since, self.level_changed)
        needed = feed.is_shared or feed.acked < self.shared.prediction(feed).switched
        return self._mark_own(feed, captured) if needed else self._mark_due(feed, captured)

    def _mark_own(self, feed: EntityFeed, captured: CapturedEntity) -> int:
        self.packet_log.end_rest(feed, captured)
        self.cost += feed.cost
        return self.own.append(feed.alias)

    def _mark_due(self, feed: EntityFeed, captured: CapturedEntity) -> int:
        if feed.sent_at < 0 and not feed.cost:
            feed.cost = self._first_cost(captured, feed.state)
        self.cost += feed.cost
        return self.due.append(feed.alias)

    def _first_cost(self, captured: CapturedEntity, version: int) -> int:
        """A guess at the bytes of a record with no baseline."""
        layout, cost = captured.traits.layout, 2
        for at in range(len(layout.lanes)):
            cost += 2 * (self._capture.versions.number(layout, version, at) != 0)
        for at in layout.blobs:  # Each one's stamp has been counted as a number.
            cost += min(len(self._capture.state(captured, version)[at]), MAX_SHARED) - 2
        return cost

    def _refresh(self, feed: EntityFeed, captured: CapturedEntity, wanted: int, tick: int) -> int:
        feed.wanted, feed.stale = wanted, False
        hides = captured.has_references and self._refers_to_hidden(captured)
        jumps = self.filters.map_is_late and self.filters.jumps(feed, captured, wanted)
        if feed.is_filtered or captured.has_large_values or hides or jumps:
            return self.filters.filter(feed, captured, wanted, tick)
        return 0 if wanted == feed.state else self.packet_log.change(feed, captured, wanted, tick)

    def _refers_to_hidden(self, captured: CapturedEntity) -> bool:
        for id in captured.references:
            if not self.holds(id):
                return True
        return False

    def look_at_grids(self, places: dict[Any, Any]) -> None:
        """Say where the client sees from. Call before `choose`, if `has_grid_interest`."""
        for id in self.filters.state_filter.grids.look(places):
            if self.holds(id) and self.table.rows[self.table.aliases.get(id)].gone == NEVER:
                self._mark_stale(id)

    def has_delivered(self, id: int, tick: int) -> bool:
        """Whether snapshots can now carry this entity as of that tick, or later."""
        return self.filters.has_delivered(id, tick)

    def edited(self) -> list[int]:
        """The ids of the entities that the client may be drawing, whose blobs have just changed.

        It draws what it has spawned in prediction even before that has been sent.
        """
        found = []
        new = [each.id for each in self._capture.new if each.traits.shape.layout.blobs]
        for id in self._capture.edited + new:
            if self.holds(id):
                is_predicted = id >= PREDICTED and parts_of(id)[1] in (self.slot, EVERYONE)
                if is_predicted or self.table.rows[self.table.aliases.get(id)].sent_at >= 0:
                    found.append(id)
        return found

    def pin_change(self, id: int) -> int:
        """Make sure that an entity's last change is sent, and return its tick for a call to await.

        Returns 0 if the client has that change, or never will.
        """
        alias = self.table.aliases.get(id)
        if alias < 0 or self.table.is_leaving(self.table.rows[alias]):
            return 0
        feed = self.table.rows[alias]
        # An entity that has just been hidden must not be found in the view with its older state.
        changed = max(feed.changed, feed.gone) if feed.hidden else feed.changed
        if feed.acked >= changed:
            return 0
        feed.pinned_at = self._capture.tick
        self.table.wake(feed)
        return changed

    def exact(self, feed: EntityFeed, captured: CapturedEntity) -> State:
        """The unquantised state of an entity that this client predicts, as it may see it."""
        exact = captured.exact
        if captured.owner != self._player and captured.traits.has_owner_fields:
            exact = captured.traits.shape.for_others(exact, in_steps=False)
        return self.filters.exact(feed, captured, exact) if feed.is_filtered else exact

    def acknowledge_absence(self, tick: int, alias: int, had_state: bool) -> None:
        feed = self.table.rows[alias]
        if feed.opened > tick or feed.gone > tick:
            return
        if not feed.pinned_at or (had_state and feed.changed <= tick and not feed.stale):
            self._retire(feed)

    def _retire(self, feed: EntityFeed) -> int:
        self.shared.forget(feed)
        if feed.is_filtered:
            captured = self.table.captured[feed.alias]
            self.filters.state_filter.discard(captured, self.table.filtered[feed.alias])
        self.table.close(feed)
        return 0

    def close(self) -> None:
        """Unregister from the shared capture, which outlives the client."""
        for alias in range(len(self.table.captured)):
            if self.table.rows[alias].opened != NEVER:
                self._retire(self.table.rows[alias])
