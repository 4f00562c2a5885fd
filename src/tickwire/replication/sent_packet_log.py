# cython: wraparound=False, boundscheck=False
"""What each recent packet to one client held, and whether it arrived.

That serves twice. An ack turns a packet's versions into baselines. And for a rewind, the packets
that arrived are made into the tracks that the client had. Most clients are not rewound on most
ticks, so the tracks are brought up to date only when they are asked for.

A packet is a *page* in one array of integers: a header, then a version a record. Where a record's
alias is not the one after the last, its complement comes first.
"""

from array import array
from collections import deque
from itertools import islice

from tickwire.codec.lanes import Layout
from tickwire.game.history import ABSENT, NEVER, Track
from tickwire.game.schema.schema import Schema
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.entity_feed import EntityFeed

_TICK_HIGH, _TICK_LOW, _SIZE, _FATE, _HEADER = range(5)
_SENT, _ARRIVED, _IN_TRACKS = range(3)
_SPARE_SECONDS = 0.15
"""Pages are kept this much longer than a rewind reaches, for the state before its moment."""
_NEVER = NEVER


class AckedTrack(Track):
    def __init__(self, layout: Layout, source: CapturedEntity) -> None:
        super().__init__(layout)
        self.source = source


class SentPacketLog:
    def __init__(
        self,
        capture: Capture,
        schema: Schema,
        by_id: dict[int, EntityFeed],
        by_alias: list[EntityFeed],
    ) -> None:
        self.tracks: list[dict[int, Track]] = [{} for _ in schema.shapes]
        """Good after `catch_up`."""
        self._capture = capture
        self._by_id, self._by_alias = by_id, by_alias
        spare = schema.ticks(_SPARE_SECONDS + 2 / schema.send_rate)
        self._keep = capture.rewind_ticks + schema.longest_glide + spare
        self._pages = array("i", [0]) * 256
        self._dropped = self._end = self._cursor = 0
        """Integers: dropped from the front, in whole pages, and with the page being written."""
        self._newest_acked = -1
        self._notes: deque[tuple[int, int, int, int]] = deque()
        """What no packet says, or none for long: when noted, the tick, an id, and a version."""
        self._unread_notes = 0
        self._seen: dict[int, AckedTrack] = {}
        self._caught_up_at = self._tend_until = -_NEVER

    def begin(self, tick: int) -> None:
        """Start a page. Until `commit`, it can be started again."""
        self._cursor, self._next_alias = self._end, 0
        self._reserve(_HEADER)
        page, self._cursor = self._end, self._end + _HEADER
        self._pages[page + _TICK_HIGH], self._pages[page + _TICK_LOW] = tick >> 24, tick & 0xFFFFFF

    def add(self, alias: int, version: int) -> int:
        if self._cursor + 2 > len(self._pages):
            self._reserve(2)
        self._pages[self._cursor] = ~alias
        self._cursor += alias != self._next_alias
        self._pages[self._cursor] = version
        self._cursor, self._next_alias = self._cursor + 1, alias + 1
        return 0

    def commit(self) -> int:
        """Returns what to give `acknowledge`."""
        page, self._end = self._end, self._cursor
        self._pages[page + _SIZE], self._pages[page + _FATE] = self._end - page, _SENT
        return self._dropped + page

    def acknowledge(self, place: int) -> None:
        page = place - self._dropped
        if page < 0:
            return
        tick, self._pages[page + _FATE] = self._tick_of(page), _ARRIVED
        self._newest_acked = max(self._newest_acked, tick)
        alias = 0
        for at in range(page + _HEADER, page + self._pages[page + _SIZE]):
            if self._pages[at] < 0:
                alias = ~self._pages[at]
                continue
            feed, alias = self._by_alias[alias], alias + 1
            feed.acknowledge(tick, self._pages[at])

    def note(self, tick: int, id: int, version: int) -> None:
        """The client has this version as of that tick, or with 0, knows the entity to be absent."""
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

    def tend(self, thinned: bool) -> None:
        """Call at each snapshot, in a game that rewinds. While the client is short of news, what it
        last heard of an entity can outlast pages and versions alike, so its tracks are kept up.
        """
        now = self._capture.tick
        if thinned or 0 <= self._newest_acked < now - self._keep // 2:
            self._tend_until = now + 2 * self._keep
        if now < self._tend_until and now - self._caught_up_at > self._keep // 3:
            self.catch_up()
        elif self._seen and now - self._caught_up_at > self._keep:
            self._drop_tracks()

    def catch_up(self) -> None:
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
            fate, tick = self._pages[page + _FATE], self._tick_of(page)
            if tick >= horizon and (fate == _ARRIVED or (afresh and fate == _IN_TRACKS)):
                self._read(page, tick)
            page += self._pages[page + _SIZE]
        self._trim(horizon)

    def _drop_tracks(self) -> None:
        self._seen = {}
        for tracks in self.tracks:
            tracks.clear()

    def _start_tracks(self, now: int) -> None:
        """With each entity's newest state, since that may be older than any page."""
        self._drop_tracks()
        for feed in self._by_id.values():
            if feed.rested:
                self._put(feed.source.id, feed.acked, feed.state)
            elif feed.acked >= max(now - self._capture.versions.lifetime, 0):
                self._put(feed.source.id, feed.acked, feed.first)

    def _read(self, page: int, tick: int) -> None:
        self._pages[page + _FATE] = _IN_TRACKS
        for at in range(page + _HEADER, page + self._pages[page + _SIZE]):
            if self._pages[at] > 0:
                self._put(self._capture.versions.id(self._pages[at]), tick, self._pages[at])

    def _put(self, id: int, tick: int, version: int) -> None:
        seen = self._seen.get(id)
        if seen is None:
            source = self._capture.sources.get(id) or self._capture.departed.get(id)
            if source is None:
                return
            seen = self._seen[id] = AckedTrack(source.reading.free_list.layout, source)
            self.tracks[source.type][id] = seen
        seen.put(tick, self._capture.state(seen.source, version) if version else ABSENT)

    def _trim(self, horizon: int) -> None:
        for seen in list(self._seen.values()):
            seen.forget_before(horizon)
            if len(seen.ticks) == 1 and not seen.states[0] and seen.ticks[0] < horizon:
                del self._seen[seen.source.id], self.tracks[seen.source.type][seen.source.id]
