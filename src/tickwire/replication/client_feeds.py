# cython: wraparound=False, boundscheck=False
"""Decides which entities are due in one client's next snapshot.

The client has a *feed* (see `entity_feed`) for each entity that it is being told about. An entity
is *due* from when its state changes until the client acknowledges a packet that was sent after
that. Nothing is ever resent: the next snapshot has the newer state. A feed that is not due *sleeps*
until its entity changes, and costs nothing.

The records that a client's prediction needs go first, and are never left out. The client's own
entities are among them even at rest. An entity of a *shared* type, which clients predict although
they do not own it, is there only while it is due. So a client that has all of those records of a
snapshot knows that the other shared entities are as they were.

The methods that return 0 have no result. They are compiled as C functions, where -1 means an error.
"""

import heapq
from typing import Any

from tickwire.codec.lanes import State
from tickwire.codec.versions import FIRST_LANE
from tickwire.game.history import NEVER
from tickwire.game.schema.ids import EVERYONE, PREDICTED, SHARED, parts_of, slot_of
from tickwire.game.schema.pose_fields import teleport_count
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.store import GAME_ID
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.client_state_filter import ClientStateFilter, FilteredState
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.hidden_references import unattached
from tickwire.replication.interest_index import InterestIndex
from tickwire.replication.large_values import MAX_SHARED, NO_BASELINE, Baseline, LargeValueSender
from tickwire.replication.sent_packet_log import SentPacketLog
from tickwire.replication.shared_feeds import SharedFeeds

_ROW_MIDDLE = FIRST_LANE + 1


class ClientFeeds:
    """All the feeds of one client. It opens and closes them, and marks those that are due."""

    def __init__(self, index: InterestIndex, player: int, large_values: LargeValueSender) -> None:
        self.own: list[EntityFeed] = []
        """The feeds whose records this client's prediction needs in this snapshot."""
        self.is_own_held = False
        """Whether one more is needed, but is held back by a large value."""
        self.shared = SharedFeeds(index.capture.store, player, self.visible)
        self.level_changed = 0
        """The last tick at which the client came into another level, or 0."""
        self.awake: list[EntityFeed] = []
        """The feeds that are not asleep, in order of alias. Those not in `own` may be `due`."""
        self.has_filtered = False
        """Whether any state has been filtered. If none has, there are no large values to send."""
        self.others_due = 0
        self.cost = 0
        """About how many bytes all that are due would take."""
        self.unacked_since = self.unready_since = NEVER
        """When the oldest feed opened that has no ack yet, and the oldest that has no state yet."""
        self.by_id: dict[int, EntityFeed] = {}
        self.by_alias: list[EntityFeed] = []
        self.packet_log = SentPacketLog(index.capture, self.by_id, self.by_alias)
        self._capture, self.index = index.capture, index
        self._player, self.slot = player, slot_of(player)
        self._state_filter = ClientStateFilter(index, large_values, self.visible)
        self.has_grid_interest = self._state_filter.grids.applies
        self._free_aliases: list[int] = []
        self._map_is_late = False

    def holds(self, id: int) -> bool:
        """Whether the client can see this entity."""
        feed = self.by_id.get(id)
        return feed is not None and not feed.hidden

    def has_just_hidden(self, id: int) -> bool:
        feed = self.by_id.get(id)
        return feed is not None and feed.hidden and feed.gone == self._capture.tick

    def visible(self, id: int) -> Any:
        """The entity, if the client can see it."""
        feed = self.by_id.get(id)
        return None if feed is None or feed.hidden else feed.captured.entity

    def show(self, captured: CapturedEntity) -> EntityFeed:
        feed = self.by_id.get(captured.id)
        if feed is not None and feed.captured is not captured and captured.gone == NEVER:
            self._retire(feed)  # it went to another zone, and is back
            feed = None
        if feed is None:
            if not self._free_aliases:
                self._make_feeds()
            feed = self.by_id[captured.id] = self.by_alias[heapq.heappop(self._free_aliases)]
            feed.open(captured, self._capture.tick)
        elif feed.hidden:
            feed.begin(self._capture.tick)
        feed.wake()
        self._review_references_to(captured)
        self.shared.note_shown(captured)
        return feed

    def _make_feeds(self) -> None:
        first = len(self.by_alias)
        self._free_aliases = list(range(first, first + min(max(first, 8), 16)))
        self.by_alias += [EntityFeed(alias, self.awake) for alias in self._free_aliases]

    def hide(self, captured: CapturedEntity) -> None:
        feed = self.by_id[captured.id]
        feed.hide(self._capture.tick)
        self.shared.forget(feed)
        self._review_references_to(captured)

    def pin(self, captured: CapturedEntity) -> None:
        """Make sure that the client gets this entity's state, which a call to it refers to."""
        feed = self.by_id.get(captured.id)
        if feed is None or captured.gone != NEVER:
            feed = self.show(captured)
        feed.pin(captured, self._capture.tick)

    def _review_references_to(self, captured: CapturedEntity) -> None:
        if self.index.referrers:
            for id in self.index.referrers.get(captured.id, ()):
                feed = self.by_id.get(id)
                if feed is not None:
                    feed.mark_stale()

    def choose(self, lossy: bool) -> None:
        """Find what is due for this snapshot."""
        self._lossy = lossy
        if self.own:
            self.own = []
        self.others_due = self.cost = 0
        self.is_own_held = False
        self.unacked_since = self.unready_since = NEVER
        awake, kept, tick = self.awake, 0, self._capture.tick
        if self.has_filtered:
            for id, rider in self._state_filter.on_hidden_carriers.items():
                if rider.captured_at == tick:
                    feed = self.by_id[id]
                    feed.mark_stale()
        self._prefetch()
        for index in range(len(awake)):
            feed = awake[index]
            feed.due = False
            if feed.opened != NEVER:
                self._consider(feed, tick)
            if feed.opened == NEVER:
                feed.listed = False
            elif feed.listed:
                if kept < index:
                    awake[kept] = feed
                kept += 1
        if kept < len(awake):
            del awake[kept:]

    def _prefetch(self) -> None:
        """Bring the entities and their versions into the CPU's cache. In a loop this short the
        loads overlap, where later each would be waited for in turn.
        """
        versions, total = self._capture.versions, 0
        for feed in self.awake:
            total ^= feed.captured.gone ^ versions.values[feed.first + _ROW_MIDDLE]
            total ^= versions.values[feed.second + _ROW_MIDDLE]
            total ^= versions.values[feed.third + _ROW_MIDDLE]
        for feed in self.awake:
            total ^= versions.values[feed.captured.for_others + _ROW_MIDDLE]
        self._fetched = total  # If the result were unused, the C compiler would drop the loads.

    def _consider(self, feed: EntityFeed, tick: int) -> int:
        captured = feed.captured
        owned = captured.owner == self._player
        predicts = captured.predictor == self.slot or captured.predictor == EVERYONE
        if captured.predictor == SHARED:
            if self.shared.decide(feed, tick):
                self._change(feed, feed.state, tick)
            predicts = feed.is_shared
        # A version held back by a rate or a fix may date from before the client could see it, or be
        # older than what it was sent while it predicted it.
        if predicts or (captured.as_of < max(feed.opened, feed.switched) and not owned):
            wanted = captured.truth_for_owner if owned else captured.truth_for_others
        else:
            wanted = captured.for_owner if owned else captured.for_others
        if feed.hidden or captured.gone != NEVER:
            return self._consider_gone(feed, wanted, tick)
        if wanted != feed.wanted or feed.stale:
            self._refresh(feed, wanted, tick)
        elif feed.filtered is not None and feed.filtered.is_large:
            self._fit(feed, tick)
        if feed.pinned_at:
            feed.update_pin(tick)
        if feed.acked < 0:
            self.unacked_since = min(self.unacked_since, feed.opened)
        if not feed.state:
            self.unready_since = min(self.unready_since, feed.opened)
        elif feed.stale and feed.filtered.is_held:
            feed.rested = feed.acked >= feed.changed
            self.is_own_held |= feed.is_shared
        elif predicts and self.shared.is_always_sent(feed):
            # Even at rest, so that the client can tell "as you predicted" from a lost packet.
            self._mark_own(feed)
        elif feed.acked < feed.switched or (
            predicts and feed.acked < max(feed.changed, feed.input_at)
        ):
            self._mark_own(feed)
        elif feed.acked < feed.changed:
            if not (captured.resend_ticks and self._can_wait(feed, tick)):
                self._mark_due(feed)
        elif feed.stale or (feed.is_shared and feed.input and feed.input != captured.input):
            feed.rested = True  # In the second case, what the input names may come into view.
        else:
            feed.sleep()
        return 0

    def _can_wait(self, feed: EntityFeed, tick: int) -> bool:
        """Whether to wait for the ack of a rate-limited change. Under loss it is sent twice."""
        waited, resend_ticks = tick - feed.sent_at, feed.captured.resend_ticks
        if feed.acked < 0 or feed.sent_at < feed.changed or waited >= resend_ticks:
            return False
        return not (self._lossy and feed.sent_at == feed.changed and 3 * waited <= resend_ticks)

    def _consider_gone(self, feed: EntityFeed, wanted: int, tick: int) -> int:
        self._end_rest(feed)
        feed.gone = min(feed.gone, feed.captured.gone)
        if not feed.pinned_at:
            feed.state = 0  # the version will expire
            return self._retire(feed) if feed.sent_at < 0 else self._mark_gone(feed)
        if feed.stale or feed.filtered is None:
            # Its versions will soon expire, so the last that the client may see is copied now.
            last = feed.wanted if feed.hidden else wanted
            fresh = feed.filtered is None or (feed.captured.gone == tick and not feed.hidden)
            self._filter(feed, last if fresh else 0, tick)
        elif feed.filtered.is_large:
            self._fit(feed, tick)  # The record of an entity that has gone has no baseline.
        if feed.acked < 0:
            self.unacked_since = min(self.unacked_since, feed.opened)
        if not feed.state:
            self.unready_since = min(self.unready_since, feed.opened)
            self.is_own_held |= feed.is_shared
            return 0
        return self._mark_gone(feed)

    def _mark_gone(self, feed: EntityFeed) -> int:
        if feed.gone <= self.level_changed:
            # The client is not ready for its new level until it knows what has gone with the old.
            self.unacked_since = min(self.unacked_since, self.level_changed)
        needed = feed.is_shared or feed.acked < feed.switched
        return self._mark_own(feed) if needed else self._mark_due(feed)

    def _mark_own(self, feed: EntityFeed) -> int:
        self._end_rest(feed)
        self.own.append(feed)
        self.cost += feed.cost
        return 0

    def _mark_due(self, feed: EntityFeed) -> int:
        if feed.sent_at < 0 and not feed.cost:
            feed.cost = _first_cost(self._capture.state(feed.captured, feed.state))
        feed.due = True
        self.others_due += 1
        self.cost += feed.cost
        return 0

    def _refresh(self, feed: EntityFeed, wanted: int, tick: int) -> int:
        feed.wanted, feed.stale = wanted, False
        captured = feed.captured
        hides = captured.has_references and self._refers_to_hidden(captured)
        jumps = self._map_is_late and self._jumps(feed, wanted)
        if feed.filtered is not None or captured.has_large_values or hides or jumps:
            return self._filter(feed, wanted, tick)
        return 0 if wanted == feed.state else self._change(feed, wanted, tick)

    def _jumps(self, feed: EntityFeed, wanted: int) -> bool:
        """Whether this is a spawn or a teleport of an entity that the player controls.

        If that came before the part of the map that it leads to, prediction would fall through it.
        """
        captured = feed.captured
        if not (wanted and captured.owner == self._player and captured.traits.shape.controlled):
            return False
        if not feed.state:
            return True
        before = self._capture.state(captured, feed.state)
        after = self._capture.state(captured, wanted)
        return teleport_count(before[TELEPORTS]) != teleport_count(after[TELEPORTS])

    def _refers_to_hidden(self, captured: CapturedEntity) -> bool:
        for id in captured.references:
            if not self.holds(id):
                return True
        return False

    def _filter(self, feed: EntityFeed, wanted: int, tick: int) -> int:
        if feed.filtered is None:
            shown = self._capture.state(feed.captured, feed.state) if feed.state else ()
            feed.filtered, self.has_filtered = FilteredState(shown, tick), True
        filtered = feed.filtered
        if self._map_is_late and not filtered.needs_map_at and self._jumps(feed, wanted):
            filtered.needs_map_at = tick
        if filtered.needs_map_at and self.has_delivered(GAME_ID, filtered.needs_map_at):
            filtered.needs_map_at = 0
        self._state_filter.restrict(feed.captured, filtered, wanted)
        return self._fit(feed, tick)

    def _fit(self, feed: EntityFeed, tick: int) -> int:
        """Choose a state that fits in this snapshot, given what the client has acknowledged."""
        filtered = feed.filtered
        base = self._baseline(feed, tick) if filtered.is_large else NO_BASELINE
        if self._state_filter.choose(feed.captured, filtered, base, feed.opened):
            self._change(feed, filtered.version, tick)
        feed.stale = filtered.is_behind
        if feed.captured.id == GAME_ID and feed.captured.traits.shape.grids:
            self._map_is_late = filtered.is_behind  # The game's feed is considered first.
        if not filtered.is_held:
            feed.state = filtered.version
        elif feed.gone != NEVER or feed.acked < 0:
            feed.state = 0
        elif filtered.shown and not filtered.version:
            # The state that the client has was a shared one until now, and would expire.
            free_list, id = feed.captured.traits.free_list, feed.captured.id
            filtered.version = self._capture.versions.revise(free_list, 0, id, filtered.shown)
            feed.state = filtered.version
        return 0

    def _baseline(self, feed: EntityFeed, tick: int) -> Baseline:
        """The state that `EntityFeed.fill` will give as the first baseline."""
        if feed.gone != NEVER or feed.acked < 0:
            return NO_BASELINE
        if feed.rested:
            return Baseline(
                self._capture.state(feed.captured, feed.state), self._capture.previous_tick
            )
        if tick - feed.acked > self._capture.versions.lifetime:
            return NO_BASELINE
        return Baseline(self._capture.state(feed.captured, feed.first), feed.acked)

    def look_at_grids(self, places: dict[Any, Any]) -> None:
        """Say where the client sees from. Call before `choose`, if `has_grid_interest`."""
        for id in self._state_filter.grids.look(places):
            feed = self.by_id[id]
            if not feed.hidden and feed.gone == NEVER:
                feed.mark_stale()

    def _change(self, feed: EntityFeed, state: int, tick: int) -> int:
        self._end_rest(feed)
        feed.state, feed.changed = state, tick
        return 0

    def _end_rest(self, feed: EntityFeed) -> int:
        """If the entity was at rest, record how long that lasted. Call before `state` changes."""
        if not feed.rested:
            return 0
        feed.rested, feed.first, last = False, feed.state, self._capture.previous_tick
        self.packet_log.note(feed.acked, feed.captured.id, feed.state)
        # A field with a rate only seems to rest, and is guessed better from its real changes.
        lifetime = self._capture.versions.lifetime
        brief = feed.captured.resend_ticks and 2 * (last - feed.acked) < lifetime
        if last > feed.acked and feed.gone == feed.captured.gone == NEVER and not brief:
            # Naming this as the baseline tells the client when the entity began to move.
            feed.acknowledge(last, feed.state)
            self.packet_log.note(last, feed.captured.id, feed.state)
        return 0

    def has_delivered(self, id: int, tick: int) -> bool:
        """Whether snapshots can now carry this entity as of that tick, or later."""
        feed = self.by_id.get(id)
        if feed is None or feed.filtered is None or feed.is_leaving():
            return True
        return not feed.filtered.is_behind or bool(feed.filtered.as_of >= tick)

    def edited(self) -> list[int]:
        """The ids of the entities that the client may be drawing, whose blobs have just changed.

        It draws what it has spawned in prediction even before that has been sent.
        """
        found = []
        new = [each.id for each in self._capture.new if each.traits.shape.layout.blobs]
        for id in self._capture.edited + new:
            feed = self.by_id.get(id)
            is_predicted = id >= PREDICTED and parts_of(id)[1] in (self.slot, EVERYONE)
            if feed is not None and not feed.hidden and (feed.sent_at >= 0 or is_predicted):
                found.append(id)
        return found

    def pin_change(self, id: int) -> int:
        """Make sure that an entity's last change is sent, and return its tick for a call to await.

        Returns 0 if the client has that change, or never will.
        """
        feed = self.by_id.get(id)
        if feed is None or feed.is_leaving():
            return 0
        # An entity that has just been hidden must not be found in the view with its older state.
        changed = max(feed.changed, feed.gone) if feed.hidden else feed.changed
        if feed.acked >= changed:
            return 0
        feed.pinned_at = self._capture.tick
        return changed

    def exact(self, feed: EntityFeed) -> State:
        """The unquantised state of an entity that this client predicts, as it may see it."""
        captured, exact = feed.captured, feed.captured.exact
        if captured.owner != self._player and captured.traits.has_owner_fields:
            exact = captured.traits.shape.for_others(exact, in_steps=False)
        if feed.filtered is None:
            return exact
        if feed.filtered.world_pose:
            exact = unattached(
                captured.traits.table, exact, feed.filtered.world_pose, in_steps=False
            )
        return self._state_filter.without_hidden(captured, exact)

    def acknowledge_absence(self, tick: int, alias: int, had_state: bool) -> None:
        feed = self.by_alias[alias]
        if feed.opened > tick or feed.gone > tick:
            return
        if not feed.pinned_at or (had_state and feed.changed <= tick and not feed.stale):
            self._retire(feed)

    def _retire(self, feed: EntityFeed) -> int:
        del self.by_id[feed.captured.id]
        self.shared.forget(feed)
        heapq.heappush(self._free_aliases, feed.alias)
        if feed.filtered is not None:
            self._state_filter.discard(feed.captured, feed.filtered)
        feed.close()
        return 0

    def close(self) -> None:
        """Unregister from the shared capture, which outlives the client."""
        for feed in list(self.by_id.values()):
            self._retire(feed)


def _first_cost(state: State) -> int:
    cost = 2
    for item in state:
        cost += 2 * bool(item) if isinstance(item, int) else min(len(item), MAX_SHARED)
    return cost
