# cython: wraparound=False, boundscheck=False
"""What each recent packet to one client held, and whether it arrived.

That has two uses. An ack turns a packet's versions into baselines. And for a rewind, the packets
that arrived are made into the tracks that the client had: see `acked_tracks`.

Each packet is a *page*, a run in one array of integers: a header, then the version of each record.
Where a record's alias is not the one after the last, the alias's complement comes first.
"""

from array import array
from collections import deque
from itertools import islice

from tickwire.replication.capture import Capture
from tickwire.replication.entity_feed import EntityFeed

_TICK_HIGH, _TICK_LOW, _SIZE, _STATUS, _HEADER = range(5)
_SENT, _ARRIVED, _IN_TRACKS = range(3)
_SPARE_SECONDS = 0.15
"""Pages are kept this much longer than a rewind reaches, for the state before its moment."""


class SentPacketLog:
    """Logs the versions in each packet to one client, to give baselines and rewind tracks."""

    def __init__(
        self, capture: Capture, by_id: dict[int, EntityFeed], by_alias: list[EntityFeed]
    ) -> None:
        schema = capture.store.schema
        self._capture = capture
        self._by_id, self._by_alias = by_id, by_alias
        spare = schema.ticks(_SPARE_SECONDS + 2 / schema.send_rate)
        self._keep = capture.rewind_ticks + schema.longest_smoothing + spare
        self._pages = array("i", [0]) * 256
        self._dropped = self._end = self._cursor = 0
        """Counts of integers: dropped from the front, committed, and written so far."""
        self._newest_acked = -1
        self._notes: deque[tuple[int, int, int, int]] = deque()
        """Facts from `note`, which no page holds: (tick when noted, tick, id, version)."""
        self._unread_notes = 0

    def begin(self, tick: int) -> None:
        """Start a page. Until `commit`, it can be started again."""
        self._cursor, self._next_alias = self._end, 0
        self._reserve(_HEADER)
        page, self._cursor = self._end, self._end + _HEADER
        self._pages[page + _TICK_HIGH], self._pages[page + _TICK_LOW] = tick >> 24, tick & 0xFFFFFF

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
            feed, alias = self._by_alias[alias], alias + 1
            feed.acknowledge(tick, self._pages[at])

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
        for feed in self._by_id.values():
            if feed.rested:
                found.append((feed.captured.id, feed.acked, feed.state))
            elif feed.acked >= oldest:
                found.append((feed.captured.id, feed.acked, feed.first))
        return found

    def take_notes(self, horizon: int, again: bool) -> list[tuple[int, int, int]]:
        """The id, tick and version of each note that was made at the horizon or later. Those that
        have been taken before are left out, unless they are wanted `again`.
        """
        read = 0 if again else max(len(self._notes) - self._unread_notes, 0)
        self._unread_notes, notes = 0, islice(self._notes, read, None)
        return [(id, tick, version) for noted, tick, id, version in notes if noted >= horizon]

    def take_arrived(self, horizon: int, again: bool) -> list[tuple[int, int, int]]:
        """Likewise the pages that have arrived: each one's tick, and a range for `version_at`."""
        found, page = [], 0
        while page < self._end:
            status, tick = self._pages[page + _STATUS], self._tick_of(page)
            end = page + self._pages[page + _SIZE]
            if tick >= horizon and (status == _ARRIVED or (again and status == _IN_TRACKS)):
                self._pages[page + _STATUS] = _IN_TRACKS
                found.append((tick, page + _HEADER, end))
            page = end
        return found

    def version_at(self, at: int) -> int:
        """A number that is not above 0 is no version."""
        return self._pages[at]
