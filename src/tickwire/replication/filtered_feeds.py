# cython: wraparound=False, boundscheck=False
"""The feeds whose client needs its own copy of the state: see `client_state_filter` for when."""

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.game.schema.pose_fields import teleport_count
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.store import GAME_ID
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.client_state_filter import ClientStateFilter, FilteredState
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.feed_table import FeedTable
from tickwire.replication.hidden_references import unattached
from tickwire.replication.large_values import NO_BASELINE, Baseline
from tickwire.replication.sent_packet_log import SentPacketLog


class FilteredFeeds:
    """Sets the state of such a feed to what its client may see, and can be sent."""

    def __init__(
        self,
        capture: Capture,
        player: int,
        table: FeedTable,
        packet_log: SentPacketLog,
        state_filter: ClientStateFilter,
    ) -> None:
        self.is_used = False
        """Whether any state has been filtered. If none has, there are no large values to send."""
        self.map_is_late = False
        """Whether the client is waiting for a part of one of the game's grids."""
        self.state_filter, self.on_hidden_carriers = state_filter, state_filter.on_hidden_carriers
        self._capture, self._player = capture, player
        self._table, self._packet_log = table, packet_log

    def jumps(self, feed: EntityFeed, captured: CapturedEntity, wanted: int) -> bool:
        """Whether this is a spawn or a teleport of an entity that the player controls.

        If that came before the part of the map that it leads to, prediction would fall through it.
        """
        if not (wanted and captured.owner == self._player and captured.traits.is_controlled):
            return False
        if not feed.state:
            return True
        before = self._capture.state(captured, feed.state)
        after = self._capture.state(captured, wanted)
        return teleport_count(before[TELEPORTS]) != teleport_count(after[TELEPORTS])

    def filter(self, feed: EntityFeed, captured: CapturedEntity, wanted: int, tick: int) -> int:
        if not feed.is_filtered:
            shown = self._capture.state(captured, feed.state) if feed.state else ()
            self._table.filtered[feed.alias] = FilteredState(shown, tick)
            feed.is_filtered = self.is_used = True
        filtered = self._table.filtered[feed.alias]
        if self.map_is_late and not filtered.needs_map_at and self.jumps(feed, captured, wanted):
            filtered.needs_map_at = tick
        if filtered.needs_map_at and self.has_delivered(GAME_ID, filtered.needs_map_at):
            filtered.needs_map_at = 0
        self.state_filter.restrict(captured, filtered, wanted)
        return self.fit(feed, captured, tick)

    def fit(self, feed: EntityFeed, captured: CapturedEntity, tick: int) -> int:
        """Choose a state that fits in this snapshot, given what the client has acknowledged."""
        filtered = self._table.filtered[feed.alias]
        base = self._baseline(feed, captured, tick) if filtered.is_large else NO_BASELINE
        if self.state_filter.choose(captured, filtered, base, feed.opened):
            self._packet_log.change(feed, captured, filtered.version, tick)
        feed.stale = filtered.is_behind
        if captured.id == GAME_ID and captured.traits.shape.grids:
            self.map_is_late = filtered.is_behind  # The game's feed is considered first.
        if not filtered.is_held:
            feed.state = filtered.version
        elif feed.gone != NEVER or feed.acked < 0:
            feed.state = 0
        elif filtered.shown and not filtered.version:
            # The state that the client has was a shared one until now, and would expire.
            layout = captured.traits.layout
            filtered.version = self._capture.versions.revise(layout, 0, feed.id, filtered.shown)
            feed.state = filtered.version
        return 0

    def _baseline(self, feed: EntityFeed, captured: CapturedEntity, tick: int) -> Baseline:
        """The state that `SnapshotSender` will give as the first baseline."""
        if feed.gone != NEVER or feed.acked < 0:
            return NO_BASELINE
        if feed.rested:
            return Baseline(self._capture.state(captured, feed.state), self._capture.previous_tick)
        if tick - feed.acked > self._capture.versions.lifetime:
            return NO_BASELINE
        return Baseline(self._capture.state(captured, feed.first), feed.acked)

    def has_delivered(self, id: int, tick: int) -> bool:
        """Whether snapshots can now carry this entity as of that tick, or later."""
        alias = self._table.aliases.get(id)
        if alias not in self._table.filtered or self._table.is_leaving(self._table.rows[alias]):
            return True
        filtered = self._table.filtered[alias]
        return not filtered.is_behind or bool(filtered.as_of >= tick)

    def exact(self, feed: EntityFeed, captured: CapturedEntity, exact: State) -> State:
        """An unquantised state, less what the client may not see."""
        if world_pose := self._table.filtered[feed.alias].world_pose:
            exact = unattached(captured.traits.table, exact, world_pose, in_steps=False)
        return self.state_filter.without_hidden(captured, exact)
