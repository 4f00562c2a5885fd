# cython: wraparound=False, boundscheck=False
"""Packs what one client is due into snapshot packets, within its byte budget.

The entities that the client predicts go first, and so in the same packet if they fit in one. They
are never left out of a snapshot: when bytes are too few for them, the whole snapshot is.

When the others do not all fit, a *priority accumulator* chooses. Each due entity gains priority at
every snapshot, and loses it when it is sent. So each is sent at a rate in proportion to its gain,
and as that grows while it waits, none waits for long. Distance is measured against the average of
those due, so it needs no unit.
"""

from operator import attrgetter
from typing import Any

from tickwire.codec.entropy import ProbabilityModel
from tickwire.game import handles
from tickwire.game.history import NEVER
from tickwire.game.spatial_grid import GridObserver
from tickwire.replication import snapshot_format
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.snapshot_format import SnapshotHeader, SnapshotPacket
from tickwire.transport.connection import Connection
from tickwire.transport.packets import IP_AND_UDP_BYTES, MAX_DATAGRAM, MAX_PAYLOAD, OVERHEAD

_MAX_BURST = 64 * MAX_DATAGRAM
"""The most bytes in one snapshot, which is about what a default socket buffer takes."""
_ENVELOPE = OVERHEAD + IP_AND_UDP_BYTES
_HEADER_BYTES, _TRAILER_BYTES = 6, 16
_WORTH_SENDING = 3 * _ENVELOPE
"""On a tight budget, snapshots are skipped until there are this many bytes to spend."""
_LONGEST_SKIP = 0.25
_LONGEST_DEBT = 1.0
_STALE_BASELINE_SENDS = 16
_MAX_RECORDS, _NO_MODEL = snapshot_format.MAX_RECORDS, snapshot_format.NO_MODEL

_PRIORITY = attrgetter("priority")
_NEAR = 0.01
"""The gain stops rising at a squared distance of about this share of the mean."""
_AGEING = 0.5
"""What a second of waiting adds to the gain, where the average distance gives 1."""
_ARRIVING = 8.0
"""The gain's factor for a spawn or a despawn that is news, or for a state that a call awaits."""
_REPEATING = 0.125
"""The gain's factor for a state that has been sent already, and has most likely arrived."""


class SnapshotPart:
    """One packet of a snapshot. It comes back as the receipt when that is acknowledged."""

    def begin(self, header: SnapshotHeader) -> None:
        self.tick = header.tick
        self.slipped = header.slipped
        self.own_effects = header.own_effects
        self.level_changed = header.level_changed
        self.payload = b""
        self.page = 0
        """Its position in the `SentPacketLog`."""
        self.absences: tuple[tuple[int, int, int, bool], ...] = ()
        """For each entity that it reports gone: alias, id, since when, and if a state was sent."""


class SnapshotSender:
    """Builds and sends one client's snapshot packets, and applies their acknowledgements."""

    def __init__(self, packet: SnapshotPacket, capture: Capture, feeds: ClientFeeds) -> None:
        schema = capture.store.schema
        self.thinned = False
        """Whether the last snapshot left out anything that was due."""
        self._packet, self._capture, self._feeds = packet, capture, feeds
        self._budget, self._interval = capture.store.game.send_budget, 1 / schema.send_rate
        self._stale_after = schema.ticks(_STALE_BASELINE_SENDS / schema.send_rate)
        self._dt = schema.dt
        self._credit = self._room = 0.0
        self._skipped = _LONGEST_SKIP
        self._count = 0
        """How many records are in the packet that was last made."""
        self._is_bare = False
        """Whether the packet that is being made has no room for exact values or an input."""
        self._model, self._model_tick = ProbabilityModel(packet.slots), _NO_MODEL
        # One packet at a time is the candidate: if it is acked, later ones start from its model.
        # The packets of a snapshot take turns, so that the model learns from all the entities.
        self._candidate: SnapshotPart | None = None
        self._candidate_model = ProbabilityModel(packet.slots)
        self._candidates = 0
        self._parts = 1
        self._slipped = self._own_effects = self._level_changed = 0
        self._acked: SnapshotPart | None = None

    def can_afford(self, rate: float) -> bool:
        """Whether to send this snapshot. Call for each, with the link's rate in bytes a second."""
        rate = min(rate, self._budget)
        earned = min(rate * self._interval, _MAX_BURST)
        needed = min(_ENVELOPE + self._feeds.cost, _WORTH_SENDING)
        owed = max(self._credit, -max(rate * _LONGEST_DEBT, MAX_PAYLOAD))
        self._credit = min(owed, _WORTH_SENDING) + earned
        self._skipped += self._interval
        return self._credit >= needed or self._skipped >= _LONGEST_SKIP

    def send(
        self, header: SnapshotHeader, exact: bool, observers: list[Any], connection: Connection
    ) -> None:
        """Send what is due. At least one packet goes, since even an empty one tells the time."""
        feeds = self._feeds
        self._room, self._skipped = min(self._credit, connection.pacer.snapshot_window()), 0.0
        self._choose(observers)
        # Costs are only guesses. A small excess is paid off later; a large one is cut short.
        self._room *= 1.5
        if header.slipped == self._slipped:
            header.slipped = 0
        if header.own_effects == self._own_effects:
            header.own_effects = 0
        if feeds.level_changed != self._level_changed:
            header.level_changed = feeds.level_changed
        start = parts = sent = 0
        own, end = len(feeds.own), len(feeds.own) + len(feeds.awake)
        while not parts or (start < end and (self._room > 0 or sent <= own)):
            header.keep = self._candidate is None and parts == self._candidates % self._parts
            part = SnapshotPart()
            part.begin(header)
            following = self._fit(header, part, start, sent, exact)
            part.page = feeds.packet_log.commit()
            if header.keep:
                self._candidate, self._candidates = part, self._candidates + 1
                self._candidate_model.copy_from(self._packet.coder.learned)
            connection.send_state(part.payload, part)
            size = connection.padded(len(part.payload)) + _ENVELOPE
            self._credit -= size
            self._room -= size
            start, sent, parts = following, sent + self._count, parts + 1
            header.report_tick, part.payload = 0, b""
        self._parts, self.thinned = parts, sent < own + feeds.others_due

    def _choose(self, observers: list[GridObserver]) -> None:
        """Of the feeds that are due, leave only those that fit, and at least one."""
        overhead = _ENVELOPE + _HEADER_BYTES
        room = self._room - overhead * (1 + max(self._room, 0) // MAX_PAYLOAD)
        if not self._feeds.others_due or self._feeds.cost <= room:
            return
        for feed in self._feeds.own:
            room -= feed.cost
        due = [feed for feed in self._feeds.awake if feed.due]
        self._sort_by_priority(due, observers)
        for index, feed in enumerate(due):
            room -= feed.cost
            feed.due = index == 0 or room >= 0

    def _sort_by_priority(self, due: list[EntityFeed], observers: list[GridObserver]) -> None:
        """Add this snapshot's gain to each feed's priority, and put the highest first."""
        squares = [_squared_distance(feed.captured, observers) for feed in due]
        mean = sum(squares) / len(squares) or 1.0
        for index, feed in enumerate(due):
            square = squares[index]
            gain = handles.importance_of(feed.captured.entity) or feed.captured.traits.importance
            if feed.sent_at >= (feed.changed if feed.gone == NEVER else feed.gone):
                gain *= _REPEATING
            elif feed.acked < 0 or feed.gone != NEVER or feed.pinned_at > feed.sent_at:
                gain = max(gain, 1.0) * _ARRIVING
            waited = (self._capture.tick - max(feed.sent_at, feed.opened)) * self._dt
            feed.priority += gain * (1 / (_NEAR + square / mean) + _AGEING * waited)
        due.sort(key=_PRIORITY, reverse=True)

    def _fit(
        self, header: SnapshotHeader, part: SnapshotPart, start: int, sent: int, exact: bool
    ) -> int:
        """Coding cannot be undone, so a packet that overflows is made again with less."""
        header.model_tick, self._is_bare = self._model_tick, False
        following = self._pack(header, part, start, sent, _MAX_RECORDS, exact)
        while len(part.payload) > MAX_PAYLOAD:
            most = self._count - 1
            if not most:
                # Alone, with a fresh model and no exact values, any record fits.
                header.model_tick, header.keep, self._is_bare, most = _NO_MODEL, False, True, 1
            following = self._pack(header, part, start, sent, most, exact)
        return following

    def _pack(
        self, header: SnapshotHeader, part: SnapshotPart, at: int, sent: int, most: int, exact: bool
    ) -> int:
        """Pack up to `most` records, after `sent` in earlier packets. Returns the next index."""
        feeds, packet, coder = self._feeds, self._packet, self._packet.coder
        own, end = len(feeds.own), len(feeds.own) + len(feeds.awake)
        coder.write()
        packet.opening(header)
        fresh = header.model_tick == _NO_MODEL
        packet.timing(header, packet.fresh_model if fresh else self._model)
        record, packet_log = packet.record, feeds.packet_log
        lifetime = self._capture.versions.lifetime
        packet_log.begin(header.tick)
        part.absences, affordable = (), self._room - _ENVELOPE
        count, size, longest = 0, coder.size(), 0
        while at < end:
            feed = feeds.own[at] if at < own else feeds.awake[at - own]
            if feed.due or at < own:
                # Predicted entities should share a packet, so no safety margin is left for them.
                full = size + (0 if at < own else longest + _TRAILER_BYTES) > MAX_PAYLOAD
                if count and (full or count == most or (sent + count > own and size > affordable)):
                    break
                feed.fill(record, header.tick, self._stale_after, lifetime)
                if at < own and (exact or feed.is_shared):
                    self._add_extras(feed, exact, header.tick)
                if feed.filtered is None and record.gone_ago < 0 and not record.has_extras():
                    feed.cost = packet.write(record) - size
                    packet_log.add(feed.alias, feed.state)
                else:
                    feed.cost = self._write_special(feed, part) - size
                feed.sent_at, feed.priority = header.tick, 0.0
                count, size, longest = count + 1, size + feed.cost, max(longest, feed.cost)
            at += 1
        packet.head(None)
        whole = count == own + feeds.others_due
        missing_since = feeds.unready_since if whole else feeds.unacked_since
        header.settled = min(missing_since - 1, header.tick)
        total = own + feeds.is_own_held
        header.own_here = min(count, max(own - sent, 0))
        header.own_total = 0 if header.own_here == total else total
        packet.trailer(header)
        part.payload, self._count = coder.finish(), count
        return at

    def _add_extras(self, feed: EntityFeed, exact: bool, tick: int) -> int:
        """Add what prediction needs to the record. `exact` says that the client's was wrong."""
        feeds, record = self._feeds, self._packet.record
        if not feeds.shared.is_predicted(feed):
            return 0
        if self._is_bare:
            if feeds.shared.input_for(feed) is not None:
                feed.input_at = tick + 1  # An ack of this record must not count for the input.
            return 0
        if exact:
            feed.verified = -1
        elif feed.changed == tick and feed.switched != tick:
            feed.verified = tick
        # No digest covers a shared entity at rest, so its last state must arrive exactly. That
        # includes one whose last change fell in a snapshot that was skipped.
        if exact or (feed.verified < feed.changed and not feeds.shared.is_always_sent(feed)):
            record.exact = feeds.exact(feed)
            record.state = self._capture.state(feed.captured, feed.state)
        record.input = feeds.shared.input_for(feed)
        return 0

    def _write_special(self, feed: EntityFeed, part: SnapshotPart) -> int:
        """Write a record that is filtered, has extras, or says that its entity has gone."""
        record, filtered = self._packet.record, feed.filtered
        if filtered is not None and record.has_state:
            record.late_by = part.tick - filtered.as_of if filtered.is_behind else 0
            self._packet.blobs.large_values = filtered.sources
        size = self._packet.write(record)
        record.late_by, record.exact, record.input = 0, None, None
        self._packet.blobs.large_values = {}
        if record.gone_ago < 0:
            self._feeds.packet_log.add(feed.alias, feed.state)
        else:
            part.absences += ((feed.alias, record.id, feed.gone, record.has_state),)
        return size

    def start_afresh(self) -> None:
        """Go back to a fresh model, whose packets give their tick in full. Call after an outage."""
        self._model_tick, self._candidate = _NO_MODEL, None

    def acknowledge(self, parts: Any) -> None:
        """Apply each ack but the newest, which waits until the next snapshot loads its feeds."""
        for part in parts:
            self.take_acks()
            self._acked = part

    def take_acks(self) -> None:
        part, self._acked = self._acked, None
        if part is None:
            return
        self._feeds.packet_log.acknowledge(part.page)
        for alias, id, since, had_state in part.absences:
            self._feeds.packet_log.note(since, id, 0)
            self._feeds.acknowledge_absence(part.tick, alias, had_state)
        self._slipped = max(self._slipped, part.slipped)
        self._own_effects = max(self._own_effects, part.own_effects)
        self._level_changed = max(self._level_changed, part.level_changed)
        if part is self._candidate:
            self._model, self._candidate_model = self._candidate_model, self._model
            self._model_tick, self._candidate = part.tick, None
        elif self._candidate is not None and part.tick > self._candidate.tick:
            self._candidate = None  # A later packet has arrived, so it was probably lost.


def _squared_distance(captured: CapturedEntity, observers: list[GridObserver]) -> float:
    """The squared distance to the nearest observer. An entity with no position counts as near."""
    nearest = -1.0
    if captured.traits.has_position:
        for observer in observers:
            dx, dy, dz = captured.x - observer.x, captured.y - observer.y, captured.z - observer.z
            square = dx * dx + dy * dy + dz * dz
            nearest = square if nearest < 0 else min(nearest, square)
    return min(max(nearest, 0.0), 1e200)
