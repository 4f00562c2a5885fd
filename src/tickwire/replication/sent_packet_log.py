# cython: wraparound=False, boundscheck=False, cdivision=True
"""What each recent packet to one client held, and whether it arrived.

That has two uses. An ack turns a packet's versions into baselines. And for a rewind, the packets
that arrived are made into the tracks that the client had: see `acked_tracks`.

Each packet is a *page*, a run in one ring of integers: a header, then the version of each record.
Where a record's alias is not the one after the last, the alias's complement comes first.
"""

from array import array

from tickwire.codec import intrinsics
from tickwire.codec.containers import IntList
from tickwire.game.history import NEVER
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.entity_feed import EntityFeed
from tickwire.replication.feed_table import FeedTable

_TICK_HIGH, _TICK_LOW, _SIZE, _STATUS, _HEADER = range(5)
_SENT, _ARRIVED, _IN_TRACKS = range(3)
_NOTED_AT, _NOTE_TICK, _NOTE_ID, _NOTE_VERSION, _NOTE = range(5)
_LEAST_RING = 256
_SPARE_SECONDS = 0.15
"""Pages are kept this much longer than a rewind reaches, for the state before its moment."""


class SentPacketLog:
    """Logs the versions in each packet to one client, to give baselines and rewind tracks."""

    def __init__(self, capture: Capture, feeds: FeedTable) -> None:
        schema = capture.store.schema
        self._capture = capture
        self._feeds = feeds
        spare = schema.ticks(_SPARE_SECONDS + 2 / schema.send_rate)
        self._keep = capture.rewind_ticks + schema.longest_smoothing + spare
        self._drawn_from = 0
        self._pages = array("i", [0]) * _LEAST_RING
        self._start = self._end = 0
        """The positions of the oldest page and of the next. They count on, round the ring."""
        self._newest_acked = -1
        self.notes = IntList()
        """Facts from `note`, which no page holds."""
        self._unread_notes = 0

    def add(self, tick: int, own: IntList, due: IntList, start: int, end: int) -> int:
        """Log a packet that has the feeds from `start` to `end`, of `own` followed by `due`.

        Returns its page's position, to be given to `acknowledge`.
        """
        self._reserve(_HEADER + 2 * (end - start))
        page, size, expected, ring = self._end, _HEADER, 0, len(self._pages)
        first = page % ring
        for index in range(start, end):
            alias = own.items[index] if index < own.end else due.items[index - own.end]
            feed = self._feeds.rows[alias]
            if feed.is_plain or feed.gone == NEVER:
                self._pages[_wrapped(first + size, ring)] = ~alias
                size += alias != expected
                self._pages[_wrapped(first + size, ring)] = feed.state
                size, expected = size + 1, alias + 1
        self._pages[_wrapped(first + _TICK_HIGH, ring)] = tick >> 24
        self._pages[_wrapped(first + _TICK_LOW, ring)] = tick & 0xFFFFFF
        self._pages[_wrapped(first + _SIZE, ring)] = size
        self._pages[_wrapped(first + _STATUS, ring)] = _SENT
        self._end += size
        return page

    def note_drawn(self, tick: int) -> None:
        """No input of this client's will be rewound to before this tick. Until a game has rewound,
        that saves keeping most of its pages.
        """
        self._drawn_from = tick

    def _horizon(self) -> int:
        """Pages and notes from before this tick are not needed."""
        horizon: int = self._capture.tick - self._keep
        if self._capture.rewinds:
            return horizon
        needed: int = self._drawn_from + self._capture.rewind_ticks - self._keep
        return max(horizon, needed)

    def prefetch(self, page: int, size: int) -> None:
        first, oldest = page % len(self._pages), self._start % len(self._pages)
        intrinsics.prefetch_ints(self._pages, first, first + size)
        intrinsics.prefetch_ints(self._pages, oldest, oldest + 1)

    def acknowledge(self, page: int) -> None:
        if page < self._start:
            return
        tick, ring, rows, alias = self._tick_of(page), len(self._pages), self._feeds.rows, 0
        self._newest_acked, first = max(self._newest_acked, tick), page % ring
        self._pages[_wrapped(first + _STATUS, ring)] = _ARRIVED
        for at in range(first + _HEADER, first + self._pages[_wrapped(first + _SIZE, ring)]):
            version = self._pages[_wrapped(at, ring)]
            if version < 0:
                alias = ~version
            else:
                self.add_baseline(rows[alias], tick, version)
                alias += 1

    def add_baseline(self, feed: EntityFeed, tick: int, version: int) -> int:
        """The client has this version as of that tick, unless that was for an earlier feed."""
        if tick > feed.acked and (feed.acked >= 0 or tick >= feed.opened):
            feed.third, feed.second, feed.first = feed.second, feed.first, version
            feed.second_gap = feed.first_gap
            feed.first_gap = min(tick - feed.acked, 1 << 30) if feed.acked >= 0 else 0
            feed.acked = tick
        return 0

    def change(self, feed: EntityFeed, captured: CapturedEntity, state: int, tick: int) -> int:
        """Give a feed a new state to send."""
        self.end_rest(feed, captured)
        feed.state, feed.changed = state, tick
        return 0

    def end_rest(self, feed: EntityFeed, captured: CapturedEntity) -> int:
        """If the entity was at rest, record how long that lasted. Call before `state` changes."""
        if not feed.rested:
            return 0
        feed.rested, feed.first, last = False, feed.state, self._capture.previous_tick
        self.note(feed.acked, feed.id, feed.state)
        # A field with a rate only seems to rest, and is guessed better from its real changes.
        lifetime = self._capture.versions.lifetime
        brief = captured.resend_ticks and 2 * (last - feed.acked) < lifetime
        if last > feed.acked and feed.gone == captured.gone == NEVER and not brief:
            # Naming this as the baseline tells the client when the entity began to move.
            self.add_baseline(feed, last, feed.state)
            self.note(last, feed.id, feed.state)
        return 0

    def note(self, tick: int, id: int, version: int) -> None:
        """Record that the client has this version as of that tick. Version 0 means absent."""
        notes, now = self.notes, self._capture.tick
        if notes.end + _NOTE > len(notes.items):
            while notes.start < notes.end and notes.items[notes.start] < self._horizon():
                notes.start += _NOTE
            notes.reserve(_NOTE)
        notes.items[notes.end + _NOTED_AT], notes.items[notes.end + _NOTE_TICK] = now, tick
        notes.items[notes.end + _NOTE_ID], notes.items[notes.end + _NOTE_VERSION] = id, version
        notes.end += _NOTE
        self._unread_notes += 1

    def _tick_of(self, page: int) -> int:
        high = self.item_at(page + _TICK_HIGH)
        return high << 24 | self.item_at(page + _TICK_LOW)

    def _reserve(self, count: int) -> None:
        """Make room after the last page: by dropping old ones, or else in a new ring."""
        horizon = min(self._horizon(), self._newest_acked)
        while self._start < self._end and self._tick_of(self._start) < horizon:
            self._start += self.item_at(self._start + _SIZE)
        needed = max(self._end - self._start + count, _LEAST_RING)
        if not needed <= len(self._pages) < needed + needed // 2:
            pages = array("i", [0]) * (needed + needed // 4)
            for at in range(self._start, self._end):
                pages[at % len(pages)] = self.item_at(at)
            self._pages = pages

    # What `AckedTracks` reads

    @property
    def keep(self) -> int:
        """For how many ticks a page is kept."""
        ticks: int = self._keep
        return ticks

    def has_no_ack_since(self, tick: int) -> bool:
        return 0 <= self._newest_acked < tick

    def newest_acked(self) -> list[tuple[int, int, int]]:
        """The id, tick and version of each entity's newest acknowledged state, which may be older
        than any page.
        """
        found, oldest = [], max(self._capture.tick - self._capture.versions.lifetime, 0)
        for alias in range(len(self._feeds.captured)):
            feed = self._feeds.rows[alias]
            if feed.opened == NEVER:
                continue
            if feed.rested:
                found.append((feed.id, feed.acked, feed.state))
            elif feed.acked >= oldest:
                found.append((feed.id, feed.acked, feed.first))
        return found

    def take_notes(self, horizon: int, again: bool) -> list[tuple[int, int, int]]:
        """The id, tick and version of each note that was made at the horizon or later. Those that
        have been taken before are left out, unless they are wanted `again`.
        """
        notes, found = self.notes, []
        first = notes.start if again else max(notes.end - self._unread_notes * _NOTE, notes.start)
        for at in range(first, notes.end, _NOTE):
            if notes.items[at + _NOTED_AT] >= horizon:
                id, tick = notes.items[at + _NOTE_ID], notes.items[at + _NOTE_TICK]
                found.append((id, tick, notes.items[at + _NOTE_VERSION]))
        self._unread_notes = 0
        return found

    def take_arrived(self, horizon: int, again: bool) -> list[tuple[int, int, int]]:
        """Likewise the pages that have arrived: each one's tick, and a range for `item_at`."""
        found, page = [], self._start
        while page < self._end:
            status, tick = self.item_at(page + _STATUS), self._tick_of(page)
            end = page + self.item_at(page + _SIZE)
            if tick >= horizon and (status == _ARRIVED or (again and status == _IN_TRACKS)):
                self._pages[(page + _STATUS) % len(self._pages)] = _IN_TRACKS
                found.append((tick, page + _HEADER, end))
            page = end
        return found

    def item_at(self, at: int) -> int:
        """In a page's range, a number that is not above 0 is no version."""
        return self._pages[at % len(self._pages)]


def _wrapped(index: int, ring: int) -> int:
    """An index that is less than one turn past the end of the ring, brought back into it."""
    return index - ring if index >= ring else index
