# cython: wraparound=False, boundscheck=False
"""Packs what one client is due into snapshot packets, within its byte budget.

The entities that the client predicts go first, and so in the same packet if they fit in one. They
are never left out of a snapshot: when bytes are too few for them, the whole snapshot is.

When the others do not all fit, a *priority accumulator* chooses. Each due entity gains priority at
every snapshot, and loses it when it is sent. So each is sent at a rate in proportion to its gain,
and as that grows while it waits, none waits for long. Distance is measured against the average of
those due, so it needs no unit.
"""

from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.containers import IntList
from tickwire.codec.entropy import ProbabilityModel
from tickwire.game import handles
from tickwire.game.history import NEVER
from tickwire.game.spatial_grid import GridObserver
from tickwire.replication import snapshot_format
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.client_feeds import ClientFeeds
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.snapshot_format import EntityRecord, SnapshotHeader, SnapshotPacket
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
_LONGEST_RUN = 128
"""No more records than this are gathered at once, since the packet may be full after a few."""
_PREFETCHED_SLOTS = 2048
"""The CPU fetches the rest of a larger model ahead by itself, as that is copied."""
_MAX_RECORDS, _NO_MODEL = snapshot_format.MAX_RECORDS, snapshot_format.NO_MODEL

_NEAR = 0.01
"""The gain stops rising at a squared distance of about this share of the mean."""
_AGEING = 0.5
"""What a second of waiting adds to the gain, where the average distance gives 1."""
_ARRIVING = 8.0
"""The gain's factor for a spawn or a despawn that is news, or for a state that a call awaits."""
_REPEATING = 0.125
"""The gain's factor for a state that has been sent already, and has most likely arrived."""


class SnapshotPart:
    """One packet of a snapshot. It comes back as the receipt when that is acknowledged, and is
    then used for another packet.
    """

    def __init__(self) -> None:
        self.page = 0
        """Its position in the `SentPacketLog`."""
        self.absences = IntList()
        """For each entity that it reports gone: alias, id, since when, and if a state was sent."""
        self.next_spare: SnapshotPart | None = None

    def begin(self, header: SnapshotHeader) -> None:
        self.tick = header.tick
        self.slipped = header.slipped
        self.own_effects = header.own_effects
        self.level_changed = header.level_changed


class SnapshotSender:
    """Builds and sends one client's snapshot packets, and applies their acknowledgements."""

    def __init__(self, packet: SnapshotPacket, capture: Capture, feeds: ClientFeeds) -> None:
        schema = capture.store.schema
        self.thinned = False
        """Whether the last snapshot left out anything that was due."""
        self._packet, self._capture, self._feeds = packet, capture, feeds
        self._budget, self._interval = capture.store.game.send_budget, 1 / schema.send_rate
        self._stale_after = schema.ticks(_STALE_BASELINE_SENDS / schema.send_rate)
        self._dt, self._lifetime = schema.dt, capture.versions.lifetime
        self._credit = self._room = 0.0
        self._skipped = _LONGEST_SKIP
        self._payload, self._count = b"", 0
        """The packet that was last made, and how many records are in it."""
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
        self._spare: SnapshotPart | None = None
        """The first of a chain of parts that are not in use."""

    def parts(self) -> list[Any]:
        """The objects that nearly every snapshot uses, to be prefetched."""
        parts: list[Any] = [self]
        for part in (self._acked, self._spare):
            if part is not None:
                parts += [part, part.absences]
        return parts

    def prefetch(self) -> None:
        if self._acked is not None:
            intrinsics.prefetch_longs(self._acked.absences.items, 0, self._acked.absences.end)
            self._feeds.packet_log.prefetch(self._acked.page, self._count)
        is_adopted = self._acked is not None and self._acked is self._candidate
        model = self._candidate_model if is_adopted else self._model
        intrinsics.prefetch_slots(model.slots, _PREFETCHED_SLOTS)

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
        parts = sent = 0
        own, end = feeds.own.end, feeds.own.end + feeds.due.end
        while not parts or (sent < end and (self._room > 0 or sent <= own)):
            header.keep = self._candidate is None and parts == self._candidates % self._parts
            part = SnapshotPart() if self._spare is None else self._spare
            self._spare, part.next_spare = part.next_spare, None
            part.begin(header)
            self._fit(header, part, sent, exact)
            part.page = feeds.packet_log.add(
                part.tick, feeds.own, feeds.due, sent, sent + self._count
            )
            if header.keep:
                self._candidate, self._candidates = part, self._candidates + 1
                self._candidate_model = self._packet.coder.exchange(self._candidate_model)
            connection.send_state(self._payload, part)
            size = connection.cost_of(len(self._payload))
            self._credit -= size
            self._room -= size
            sent, parts = sent + self._count, parts + 1
            header.report_tick, self._payload = 0, b""
        self._parts, self.thinned = parts, sent < own + feeds.others_due

    def _choose(self, observers: list[GridObserver]) -> None:
        """Of the feeds that are due, leave only those that fit, and at least one."""
        overhead, feeds = _ENVELOPE + _HEADER_BYTES, self._feeds
        room = self._room - overhead * (1 + max(self._room, 0) // MAX_PAYLOAD)
        if not feeds.others_due or feeds.cost <= room:
            return
        for at in range(feeds.own.end):
            room -= feeds.table.rows[feeds.own.items[at]].cost
        priorities = self._raise_priorities(observers)
        chosen: list[int] = []
        for at in sorted(range(feeds.due.end), key=priorities.__getitem__, reverse=True):
            room -= feeds.table.rows[feeds.due.items[at]].cost
            if room >= 0 or not chosen:
                chosen.append(feeds.due.items[at])
        feeds.due.clear()
        for alias in sorted(chosen):
            feeds.due.append(alias)

    def _raise_priorities(self, observers: list[GridObserver]) -> list[float]:
        """Add this snapshot's gain to the priority of each feed that is due, and return those."""
        table, due, tick = self._feeds.table, self._feeds.due, self._capture.tick
        squares, priorities = [], []
        for at in range(due.end):
            squares.append(_squared_distance(table.captured[due.items[at]], observers))
        mean = sum(squares) / len(squares) or 1.0
        for at in range(due.end):
            feed = table.rows[due.items[at]]
            captured, square = table.captured[feed.alias], squares[at]
            gain = handles.importance_of(captured.entity) or captured.traits.importance
            if feed.sent_at >= (feed.changed if feed.gone == NEVER else feed.gone):
                gain *= _REPEATING
            elif feed.acked < 0 or feed.gone != NEVER or feed.pinned_at > feed.sent_at:
                gain = max(gain, 1.0) * _ARRIVING
            if feed.sent_at >= feed.prioritised_at:
                feed.priority = 0.0
            waited = (tick - max(feed.sent_at, feed.opened)) * self._dt
            feed.priority += gain * (1 / (_NEAR + square / mean) + _AGEING * waited)
            feed.prioritised_at = tick
            priorities.append(feed.priority)
        return priorities

    def _fit(self, header: SnapshotHeader, part: SnapshotPart, sent: int, exact: bool) -> None:
        """Coding cannot be undone, so a packet that overflows is made again with less."""
        header.model_tick, self._is_bare = self._model_tick, False
        self._pack(header, part, sent, _MAX_RECORDS, exact)
        while len(self._payload) > MAX_PAYLOAD:
            most = self._count - 1
            if not most:
                # Alone, with a fresh model and no exact values, any record fits.
                header.model_tick, header.keep, self._is_bare, most = _NO_MODEL, False, True, 1
            self._pack(header, part, sent, most, exact)

    def _pack(
        self, header: SnapshotHeader, part: SnapshotPart, sent: int, most: int, exact: bool
    ) -> None:
        """Make a packet of up to `most` records, after the `sent` that are in earlier ones."""
        feeds, packet, coder = self._feeds, self._packet, self._packet.coder
        coder.write()
        packet.opening(header)
        fresh = header.model_tick == _NO_MODEL
        packet.timing(header, packet.fresh_model if fresh else self._model)
        part.absences.clear()
        own, count = feeds.own.end, self._write_records(part, sent, most, exact)
        packet.head(None)
        whole = count == own + feeds.others_due
        missing_since = feeds.unready_since if whole else feeds.unacked_since
        header.settled = min(missing_since - 1, header.tick)
        total = own + feeds.is_own_held
        header.own_here = min(count, max(own - sent, 0))
        header.own_total = 0 if header.own_here == total else total
        packet.trailer(header)
        self._payload, self._count = coder.finish(), count

    def _write_records(self, part: SnapshotPart, sent: int, most: int, exact: bool) -> int:
        """Returns how many were written."""
        feeds, packet = self._feeds, self._packet
        own, affordable, tick = feeds.own.end, int(self._room // 1) - _ENVELOPE, part.tick
        at, size, longest = sent, packet.coder.size(), 0
        end = min(own + feeds.due.end, sent + most)
        while at < end:
            # Predicted entities should share a packet, so no safety margin is left for them.
            left = MAX_PAYLOAD - size - (0 if at < own else longest + _TRAILER_BYTES)
            if at > sent and (left < 0 or (at > own and size > affordable)):
                break
            may_run = at > sent and at >= own
            if may_run and self._gather_run(at - own, min(end, at + _LONGEST_RUN) - own, tick):
                count = packet.write_run(min(size + left, affordable))
                cost = packet.coder.size() - size
                longest = max(longest, self._note_run(packet.alias + 1 - count, count, cost, tick))
            else:
                alias = feeds.own.items[at] if at < own else feeds.due.items[at - own]
                cost, count = self._write_one(alias, part, at < own, exact) - size, 1
                feeds.table.rows[alias].cost, longest = cost, max(longest, cost)
            at, size = at + count, size + cost
        return at - sent

    def _gather_run(self, start: int, end: int, tick: int) -> int:
        """Put in the packet's run as many of these due feeds as are like its last record in all but
        their values. Returns how many that is.
        """
        packet, usual, run = self._packet, self._packet.usual, self._packet.run
        if not packet.may_run():
            return 0
        run.start = run.end = 0
        run.reserve(4 * max(end - start, 0))
        rows, due = self._feeds.table.rows, intrinsics.unchecked(self._feeds.due.items)
        versions, alias, count = intrinsics.unchecked(run.items), packet.alias + 1, 0
        acked, type, first_gap, second_gap = (
            tick - usual.age,
            packet.type,
            usual.first_gap,
            usual.second_gap,
        )
        while start + count < end and due[start + count] == alias + count:
            feed = rows[alias + count]
            is_alike = (feed.first_gap == first_gap) & (feed.second_gap == second_gap)
            if not (feed.is_plain & is_alike & (feed.acked == acked) & (feed.type == type)):
                break
            versions[4 * count], versions[4 * count + 1] = feed.state, feed.first
            versions[4 * count + 2], versions[4 * count + 3] = feed.second, feed.third
            count += 1
        run.end = 4 * count
        return count

    def _note_run(self, first: int, count: int, cost: int, tick: int) -> int:
        """Mark a run's feeds as sent, and share its bytes among them. Returns the most for one."""
        each, over, rows = cost // count, cost % count, self._feeds.table.rows
        for at in range(count):
            rows[first + at].cost, rows[first + at].sent_at = each + (at < over), tick
        return each + (over > 0)

    def _write_one(self, alias: int, part: SnapshotPart, is_own: bool, exact: bool) -> int:
        """Returns the packet's size so far."""
        feed = self._feeds.table.rows[alias]
        record, feed.sent_at = self._packet.record, part.tick
        record.alias, record.type, record.version = alias, feed.type, feed.state
        if not feed.is_plain:
            return self._write_special(feed, part, is_own, exact)
        self._set_baselines(feed, record, part.tick, True)
        return self._packet.write(record)

    def _set_baselines(
        self, feed: EntityFeed, record: EntityRecord, tick: int, is_there: bool
    ) -> int:
        """Give the record its baselines, or the entity's id if it has none that can be used."""
        age = tick - feed.acked
        # An old baseline says little about how things move now. The client may forget one that a
        # record has left out, so it is dropped for good.
        longest, left = max(self._stale_after, 2 * age), self._lifetime - age
        if feed.first_gap > min(longest, left):
            feed.first_gap = 0
        if not feed.first_gap or feed.second_gap > min(longest, left - feed.first_gap):
            feed.second_gap = 0
        base = record.base
        if feed.acked < 0 or (record.has_state and (left < 0 or not is_there)):
            base.count = base.age = base.first_gap = base.second_gap = 0
            base.first = base.second = base.third = feed.state
            record.id = feed.id
            return 0
        base.count = 1 + (feed.first_gap > 0) + (feed.second_gap > 0)
        base.age, base.first_gap, base.second_gap = age, feed.first_gap, feed.second_gap
        base.first = feed.first
        base.second = feed.second if feed.first_gap else base.first
        base.third = feed.third if feed.second_gap else base.second
        return 0

    def _write_special(
        self, feed: EntityFeed, part: SnapshotPart, is_own: bool, exact: bool
    ) -> int:
        """Write the record of a feed that is not plain. Returns the packet's size so far."""
        record, is_there = self._packet.record, feed.gone == NEVER
        record.hidden, record.is_shared = feed.hidden, feed.is_shared
        record.gone_ago = -1 if is_there else part.tick - feed.gone
        record.has_state = is_there or feed.pinned_at > 0
        self._set_baselines(feed, record, part.tick, is_there)
        if is_own and (exact or feed.is_shared):
            self._add_extras(feed, self._feeds.table.captured[feed.alias], exact, part.tick)
        if feed.is_filtered and record.has_state:
            filtered = self._feeds.table.filtered[feed.alias]
            record.late_by = part.tick - filtered.as_of if filtered.is_behind else 0
            self._packet.blobs.large_values = filtered.sources
        size = self._packet.write(record)
        if feed.is_filtered:
            self._packet.blobs.large_values = {}
        if not is_there:
            part.absences.append(feed.alias)
            part.absences.append(feed.id)
            part.absences.append(feed.gone)
            part.absences.append(record.has_state)
        record.make_plain()
        return size

    def _add_extras(
        self, feed: EntityFeed, captured: CapturedEntity, exact: bool, tick: int
    ) -> None:
        """Add what prediction needs to the record. `exact` says that the client's was wrong."""
        shared, record = self._feeds.shared, self._packet.record
        if not shared.is_predicted(feed, captured):
            return
        if self._is_bare:
            shared.omit_input(feed, tick)
            return
        if shared.needs_exact(feed, captured, exact, tick):
            record.exact = self._feeds.exact(feed, captured)
            record.state = self._capture.state(captured, feed.state)
        record.input = shared.input_for(feed)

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
        absences = part.absences
        for at in range(0, absences.end, 4):
            alias, id, since = absences.items[at], absences.items[at + 1], absences.items[at + 2]
            self._feeds.packet_log.note(since, id, 0)
            self._feeds.acknowledge_absence(part.tick, alias, absences.items[at + 3] != 0)
        self._slipped = max(self._slipped, part.slipped)
        self._own_effects = max(self._own_effects, part.own_effects)
        self._level_changed = max(self._level_changed, part.level_changed)
        if part is self._candidate:
            self._model, self._candidate_model = self._candidate_model, self._model
            self._model_tick, self._candidate = part.tick, None
        elif self._candidate is not None and part.tick > self._candidate.tick:
            self._candidate = None  # A later packet has arrived, so it was probably lost.
        part.next_spare, self._spare = self._spare, part


def _squared_distance(captured: CapturedEntity, observers: list[GridObserver]) -> float:
    """The squared distance to the nearest observer. An entity with no position counts as near."""
    nearest = -1.0
    if captured.traits.has_position:
        for observer in observers:
            dx, dy, dz = captured.x - observer.x, captured.y - observer.y, captured.z - observer.z
            square = dx * dx + dy * dy + dz * dz
            nearest = square if nearest < 0 else min(nearest, square)
    return min(max(nearest, 0.0), 1e200)
