# cython: wraparound=False, boundscheck=False
"""A *feed* is what one client has been sent about one entity, and what it has acknowledged.

Snapshots name the entity by the feed's *alias*, a small number that is reused once it has gone.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.history import NEVER
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.snapshot_format import EntityRecord


class EntityFeed:
    """The replication state of one entity for one client.

    The object is reused along with its alias, so that a client's feeds lie together in memory.

    It is opened, hidden and closed through its methods. What changes with each snapshot is written
    directly, to save a call for each entity and client. `ClientFeeds` sets what is due, and
    `SnapshotSender` sets `priority`, `cost` and `sent_at`, and clears `due` if there is no room.
    """

    def __init__(self, alias: int, awake: list["EntityFeed"]) -> None:
        self.alias = alias
        self.opened = NEVER
        """The tick from which the client has been shown the entity. `NEVER` while it is unused."""
        self.listed = False
        """Whether it is in the client's list of awake feeds."""
        self._awake = awake

    def open(self, captured: CapturedEntity, tick: int) -> None:
        self.captured = captured
        self.filtered: Any = None
        """The `FilteredState` that `state` comes from, if this client has needed its own."""
        self.pinned_at = 0
        """The tick of a call that needs the entity's state to arrive, even if it goes; or 0."""
        self.due = False
        self.sent_at = -1
        self.cost = 0
        """The bytes that its last record took."""
        self.priority = 0.0
        self.begin(tick)

    def begin(self, tick: int) -> None:
        """Start with no versions and no baselines. An entity that comes back into view does too,
        since its versions may have expired, and clients forget its past.
        """
        self.opened = self.changed = tick
        self.wanted = 0
        self.state = 0
        """The version to send: `wanted`, or the client's own copy of it."""
        self.gone = NEVER
        """Since when the entity has been despawned or hidden."""
        self.hidden = False
        self.stale = True
        """Whether `state` must be worked out again, even if `wanted` is the same."""
        self.rested = False
        """Whether the last snapshot left the entity out because the client was up to date."""
        self.first = self.second = self.third = 0
        """The newest three versions that the client has acknowledged."""
        self.acked = -1
        self.first_gap = self.second_gap = 0
        """`acked` is the tick of `first`. Each gap goes back to the next version; 0 means none."""
        self.is_near = self.is_shared = False
        """For an entity of a shared type: whether it is within its `tw.Near` radius, and whether
        the client is told to predict it.
        """
        self.switched = self.verified = -1
        """The last ticks at which `is_shared` changed, and at which a digest showed that the
        client had predicted a change exactly.
        """
        self.input: State = ()
        self.input_at = -1
        """The input with which the client is to predict it, and the tick at which that changed."""

    def set_near(self, is_near: bool) -> None:
        if is_near != self.is_near:
            self.is_near = is_near
            self.wake()

    def hide(self, tick: int) -> None:
        self.hidden, self.gone = True, tick
        self.wake()

    def pin(self, captured: CapturedEntity, tick: int) -> None:
        """A call needs this capture's state. For a despawned entity, that is a new object."""
        self.wake()
        self.pinned_at = tick
        if self.captured is not captured:
            self.captured, self.stale = captured, True

    def mark_stale(self) -> None:
        self.stale = True
        self.wake()

    def close(self) -> None:
        """Become unused. It leaves the list of awake feeds at the next snapshot."""
        self.captured.remove_sleeper(self)
        self.opened, self.filtered = NEVER, None

    def sleep(self) -> None:
        """Take no more time until the entity changes."""
        self.listed, self.rested = False, True
        self.captured.add_sleeper(self)

    def wake(self) -> None:
        """Go back in the client's list of feeds to consider, which is in order of alias."""
        if self.listed:
            return
        self.listed = True
        self.captured.remove_sleeper(self)
        low, high = 0, len(self._awake)
        while low < high:
            middle = (low + high) >> 1
            other = self._awake[middle]
            low, high = (middle + 1, high) if other.alias < self.alias else (low, middle)
        self._awake.insert(low, self)

    def is_leaving(self) -> bool:
        """Whether the client is only to be told that it has gone, and is sent no more state."""
        return self.gone != NEVER and not self.pinned_at

    def update_pin(self, tick: int) -> None:
        if self.stale:
            self.pinned_at = tick + 1  # a large value has yet to be delivered
        elif self.acked >= min(self.pinned_at, self.changed):
            self.pinned_at = 0

    def acknowledge(self, tick: int, version: int) -> None:
        if tick > self.acked and tick >= self.opened:
            self.third, self.second, self.first = self.second, self.first, version
            self.second_gap = self.first_gap
            self.first_gap = min(tick - self.acked, 1 << 30) if self.acked >= 0 else 0
            self.acked = tick

    def fill(self, record: EntityRecord, tick: int, stale_after: int, lifetime: int) -> int:
        """Make the record for a snapshot at this tick."""
        record.alias, record.type, record.id = self.alias, self.captured.type, self.captured.id
        record.version, record.hidden = self.state, self.hidden
        record.is_shared = self.is_shared
        record.gone_ago = -1 if self.gone == NEVER else tick - self.gone
        record.has_state = self.gone == NEVER or self.pinned_at > 0
        base, age = record.base, tick - self.acked
        # An old baseline says little about how things move now. The client may forget one that a
        # record has left out, so it is dropped for good.
        longest = max(stale_after, 2 * age)
        if self.first_gap > min(longest, lifetime - age):
            self.first_gap = 0
        if not self.first_gap or self.second_gap > min(longest, lifetime - age - self.first_gap):
            self.second_gap = 0
        if self.acked < 0 or (record.has_state and (age > lifetime or self.gone != NEVER)):
            base.count = base.age = base.first_gap = base.second_gap = 0
            base.first = base.second = base.third = self.state
            return 0
        base.count = 1 + (self.first_gap > 0) + (self.second_gap > 0)
        base.age, base.first_gap, base.second_gap = age, self.first_gap, self.second_gap
        base.first = self.first
        base.second = self.second if self.first_gap else base.first
        base.third = self.third if self.second_gap else base.second
        return 0


def wake_sleepers(capture: Capture) -> None:
    """Wake every client's sleeping feeds of the entities that this capture changed or ended."""
    for entities in (capture.changed, capture.gone):
        for captured in entities:
            sleepers = captured.take_sleepers()
            if sleepers is not None:
                for feed in sleepers:
                    feed.wake()
