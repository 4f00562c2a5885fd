# cython: wraparound=False, boundscheck=False
"""What each recent packet to one client held, and whether it arrived.

That has two uses. An ack turns a packet's versions into baselines. And for a rewind, the packets
that arrived are made into the tracks that the client had. Most clients are not rewound on most
ticks, so the tracks are brought up to date only when they are asked for.

Each packet is a *page*, a run in one array of integers: a header, then the version of each record.
Where a record's alias is not the one after the last, the alias's complement comes first.
"""

from array import array
from collections import deque
from itertools import islice

from tickwire.codec import intrinsics
from tickwire.codec.lanes import Layout
from tickwire.game.history import ABSENT, NEVER, Track
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.feed_table import FeedTable

_TICK_HIGH, _TICK_LOW, _SIZE, _STATUS, _HEADER = range(5)
_SENT, _ARRIVED, _IN_TRACKS = range(3)
_SPARE_SECONDS = 0.15
"""Pages are kept this much longer than a rewind reaches, for the state before its moment."""


class AckedTrack(Track):
    """The states of one entity that a client has acknowledged, as the server rebuilds them."""

    def __init__(self, layout: Layout, captured: CapturedEntity) -> None:
        super().__init__(layout)
        self.captured = captured


class SentPacketLog:
    """Logs the versions in each packet to one client, to give baselines and rewind tracks."""

    def __init__(self, capture: Capture, feeds: FeedTable) -> None:
        schema = capture.store.schema
        self.tracks: list[dict[int, Track]] = [{} for _ in schema.shapes]
        """By type and id, what the client has acknowledged. Call `catch_up` before reading it."""
        self._capture = capture
        self._feeds = feeds
        spare = schema.ticks(_SPARE_SECONDS + 2 / schema.send_rate)
        self._keep = capture.rewind_ticks + schema.longest_smoothing + spare
        self._pages = array("i", [0]) * 256
        self._dropped = self._end = self._cursor = 0
        """Counts of integers: dropped from the front, committed, and written so far."""
        self._newest_acked = -1
        self._notes: deque[tuple[int, int, int, int]] = deque()
        """Facts from `note`, which no page holds: (tick when noted, tick, id, version)."""
        self._unread_notes = 0
        self._tracks_by_id: dict[int, AckedTrack] = {}
        self._caught_up_at = self._maintain_until = -NEVER

    def begin(self, tick: int) -> None:
        """Start a page. Until `commit`, it can be started again."""
        self._cursor, self._next_alias = self._end, 0
        self._reserve(_HEADER)
        page, self._cursor = self._end, self._end + _HEADER
        self._pages[page + _TICK_HIGH], self._pages[page + _TICK_LOW] = tick >> 24, tick & 0xFFFFFF

    def prefetch(self, place: int) -> None:
        if place >= self._dropped:
            intrinsics.prefetch_ints(self._pages, place - self._dropped, place - self._dropped + 112)

    def add(self, alias: int, version: int) -> None:
        if self._cursor + 2 > len(self._pages):
            self._reserve(2)
        self._pages[self._cursor] = ~alias
        self._cursor += alias != self._next_alias
        self._pages[self._cursor] = version
        self._cursor, self._next_alias = self._cursor + 1, alias + 1

    def commit(self) -> int:
        """Finish the page. Returns its position, to be given to `acknowledge`."""
        page, self._end = self._end, self._cursor
        self._pages[page + _SIZE], self._pages[page + _STATUS] = self._end - page, _SENT
        return self._dropped + page

    def acknowledge(self, place: int) -> None:
        page = place - self._dropped
        if page < 0:
            return
        tick, self._pages[page + _STATUS] = self._tick_of(page), _ARRIVED
        self._newest_acked = max(self._newest_acked, tick)
        alias = 0
        for at in range(page + _HEADER, page + self._pages[page + _SIZE]):
            if self._pages[at] < 0:
                alias = ~self._pages[at]
                continue
            self.add_baseline(self._feeds.rows[alias], tick, self._pages[at])
            alias += 1

    def add_baseline(self, feed: EntityFeed, tick: int, version: int) -> int:
        """The client has this version as of that tick, unless that was for an earlier feed."""
        if tick > feed.acked and (feed.acked >= 0 or tick >= feed.opened):
            feed.third, feed.second, feed.first = feed.second, feed.first, version
            feed.second_gap = feed.first_gap
            feed.first_gap = min(tick - feed.acked, 1 << 30) if feed.acked >= 0 else 0
            feed.acked = tick
        return 0

    def note(self, tick: int, id: int, version: int) -> None:
        """Record that the client has this version as of that tick. Version 0 means absent."""
        now = self._capture.tick
        while self._notes and self._notes[0][0] < now - self._keep:
            self._notes.popleft()
        self._notes.append((now, tick, id, version))
        self._unread_notes += 1

    def _tick_of(self, page: int) -> int:
        high = self._pages[page + _TICK_HIGH]
        return high << 24 | self._pages[page + _TICK_LOW]

    def _reserve(self, count: int) -> None:
        if self._cursor + count <= len(self._pages):
            return
        first, horizon = 0, min(self._capture.tick - self._keep, self._newest_acked)
        while first < self._end and self._tick_of(first) < horizon:
            first += self._pages[first + _SIZE]
        kept, pages = self._cursor - first, self._pages
        if not 1.1 * (kept + count) <= len(pages) <= 1.6 * kept + 256:
            pages = array("i", [0]) * (kept + count + kept // 4 + 16)
        for at in range(kept):
            pages[at] = self._pages[first + at]
        self._pages, self._dropped = pages, self._dropped + first
        self._end, self._cursor = self._end - first, kept

    def maintain_tracks(self, thinned: bool) -> None:
        """Call at each snapshot, in a game that rewinds. While a client's snapshots are thinned or
        lost, its last state of an entity can outlast pages and versions, so its tracks are kept up.
        """
        now = self._capture.tick
        if thinned or 0 <= self._newest_acked < now - self._keep // 2:
            self._maintain_until = now + 2 * self._keep
        if now < self._maintain_until and now - self._caught_up_at > self._keep // 3:
            self.catch_up()
        elif self._tracks_by_id and now - self._caught_up_at > self._keep:
            self._drop_tracks()

    def catch_up(self) -> None:
        """Bring `tracks` up to date with the packets that have been acknowledged."""
        now = self._capture.tick
        horizon = now - self._keep
        afresh, self._caught_up_at = self._caught_up_at <= horizon, now
        if afresh:
            self._start_tracks(now)
        read = 0 if afresh else max(len(self._notes) - self._unread_notes, 0)
        for noted_at, tick, id, version in islice(self._notes, read, None):
            if noted_at >= horizon:
                self._put(id, tick, version)
        self._unread_notes = 0
        page = 0
        while page < self._end:
            status, tick = self._pages[page + _STATUS], self._tick_of(page)
            if tick >= horizon and (status == _ARRIVED or (afresh and status == _IN_TRACKS)):
                self._read(page, tick)
            page += self._pages[page + _SIZE]
        self._trim(horizon)

    def _drop_tracks(self) -> None:
        self._tracks_by_id = {}
        for tracks in self.tracks:
            tracks.clear()

    def _start_tracks(self, now: int) -> None:
        """Start each track with the newest acknowledged state, which may be older than any page."""
        self._drop_tracks()
        for alias in range(len(self._feeds.captured)):
            feed = self._feeds.rows[alias]
            if feed.opened == NEVER:
                continue
            if feed.rested:
                self._put(feed.id, feed.acked, feed.state)
            elif feed.acked >= max(now - self._capture.versions.lifetime, 0):
                self._put(feed.id, feed.acked, feed.first)

    def _read(self, page: int, tick: int) -> None:
        self._pages[page + _STATUS] = _IN_TRACKS
        for at in range(page + _HEADER, page + self._pages[page + _SIZE]):
            if self._pages[at] > 0:
                self._put(self._capture.versions.id(self._pages[at]), tick, self._pages[at])

    def _put(self, id: int, tick: int, version: int) -> None:
        track = self._tracks_by_id.get(id)
        if track is None:
            captured = self._capture.live.get(id) or self._capture.departed.get(id)
            if captured is None:
                return
            track = self._tracks_by_id[id] = AckedTrack(captured.traits.free_list.layout, captured)
            self.tracks[captured.type][id] = track
        track.put(tick, self._capture.state(track.captured, version) if version else ABSENT)

    def _trim(self, horizon: int) -> None:
        for track in list(self._tracks_by_id.values()):
            track.forget_before(horizon)
            if len(track.ticks) == 1 and not track.states[0] and track.ticks[0] < horizon:
                del self._tracks_by_id[track.captured.id]
                del self.tracks[track.captured.type][track.captured.id]
