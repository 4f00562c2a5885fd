# cython: wraparound=False, boundscheck=False
"""One client's feeds (see `entity_feed`), as rows in an array.

Snapshots name an entity by its feed's *alias*, which is its place in the array. An alias is reused
once its entity has gone, the lowest first, so the rows in use lie together in memory.

A feed that the client is up to date with *sleeps* until its entity changes, and costs nothing.
"""

from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.containers import BitSet, IntMap
from tickwire.game.history import NEVER
from tickwire.replication import entity_feed
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.entity_feed import EntityFeed


class FeedTable:
    """Opens, finds, wakes and closes the feeds of one client.

    What changes with each snapshot is written to a row directly: `ClientFeeds` sets the state to
    send, `SnapshotSender` what was sent, and `SentPacketLog` the baselines. Whoever changes
    anything else about a feed calls `wake`.
    """

    def __init__(self) -> None:
        self._storage = entity_feed.grown(None, 0)
        self.rows = entity_feed.rows_in(self._storage)
        self.captured: list[Any] = []
        """By alias, the `CapturedEntity`, or None if the row is unused."""
        self.filtered: dict[int, Any] = {}
        """By alias, the `FilteredState` of each feed that `is_filtered`."""
        self.aliases = IntMap()
        """By an entity's id, its alias."""
        self.awake = BitSet()
        self.unused = BitSet()

    def prefetch(self) -> None:
        """Load the first cache line of every row, unless most of them are asleep."""
        if len(self.captured) <= 2 * self.awake.count + 32:
            first = entity_feed.address_of(self.rows)
            for alias in range(len(self.captured)):
                intrinsics.prefetch(first + alias * entity_feed.ROW_BYTES)
        intrinsics.prefetch_longs(self.awake.words, 0, 1)

    def open(self, captured: CapturedEntity, tick: int) -> int:
        """Returns the alias of a new feed. This may move all the rows."""
        if not self.unused.count:
            self._grow()
        alias = self.unused.pop_lowest()
        self.aliases.add(captured.id, alias)
        self.captured[alias] = captured
        feed = self.rows[alias]
        feed.alias, feed.id, feed.type, feed.slot = alias, captured.id, captured.type, captured.slot
        feed.pinned_at = feed.cost = 0
        feed.sent_at = feed.prioritised_at = -1
        self.begin(feed, tick)
        return alias

    def _grow(self) -> None:
        first = len(self.captured)
        count = first + max(first // 8, 16)
        self._storage = entity_feed.grown(self._storage, count)
        self.rows = entity_feed.rows_in(self._storage)
        self.captured += [None] * (count - first)
        for alias in range(first, count):
            self.rows[alias].opened = NEVER
            self.unused.add(alias)

    def begin(self, feed: EntityFeed, tick: int) -> None:
        """Start with no versions and no baselines. An entity that comes back into view does too,
        since its versions may have expired, and clients forget its past.
        """
        feed.opened = feed.changed = tick
        feed.gone, feed.acked, feed.stale = NEVER, -1, True
        feed.wanted = feed.state = feed.first = feed.second = feed.third = 0
        feed.first_gap = feed.second_gap = 0
        feed.hidden = feed.rested = feed.is_near = feed.is_shared = feed.has_prediction = False

    def pin(self, feed: EntityFeed, captured: CapturedEntity, tick: int) -> None:
        """A call needs this capture's state. For a despawned entity, that is a new object."""
        self.wake(feed)
        feed.pinned_at = tick
        if self.captured[feed.alias] is not captured:
            self.captured[feed.alias], feed.slot, feed.stale = captured, captured.slot, True

    def is_leaving(self, feed: EntityFeed) -> bool:
        """Whether the client is only to be told that it has gone, and is sent no more state."""
        return feed.gone != NEVER and not feed.pinned_at

    def mark_stale(self, alias: int) -> None:
        self.rows[alias].stale = True
        self.wake(self.rows[alias])

    def close(self, feed: EntityFeed) -> None:
        captured, self.captured[feed.alias] = self.captured[feed.alias], None
        captured.remove_sleeper(self)
        if feed.is_filtered:
            del self.filtered[feed.alias]
        feed.opened, feed.is_filtered = NEVER, False
        self.aliases.remove(feed.id)
        self.awake.discard(feed.alias)
        self.unused.add(feed.alias)

    def sleep(self, feed: EntityFeed) -> None:
        captured, feed.rested = self.captured[feed.alias], True
        self.awake.discard(feed.alias)
        captured.add_sleeper(self)

    def wake(self, feed: EntityFeed) -> None:
        """Have the next snapshot consider the feed in full."""
        feed.is_plain = False
        if self.awake.add(feed.alias):
            captured = self.captured[feed.alias]
            captured.remove_sleeper(self)


def announce_changes(capture: Capture) -> None:
    """Pass on to every client's feeds what this capture changed or ended."""
    for entities in (capture.changed, capture.gone):
        for captured in entities:
            capture.common_versions.items[captured.slot] = captured.common_version()
            sleepers = captured.take_sleepers()
            if sleepers is not None:
                for table in sleepers:
                    table.wake(table.rows[table.aliases.get(captured.id)])
