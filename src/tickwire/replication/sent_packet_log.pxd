# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport Feed
from tickwire.replication.feed_table cimport FeedTable
from tickwire.game.history cimport Track

cdef int _TICK_HIGH, _TICK_LOW, _SIZE, _STATUS, _HEADER, _SENT, _ARRIVED, _IN_TRACKS
cdef i64 NEVER


@cython.final
cdef class AckedTrack(Track):
    cdef readonly CapturedEntity captured


@cython.final
cdef class SentPacketLog:
    cdef i64 _dropped, _end, _cursor, _newest_acked, _keep, _unread_notes, _caught_up_at
    cdef i64 _maintain_until, _next_alias
    cdef FeedTable _feeds
    cdef Capture _capture
    cdef int[::1] _pages
    cdef readonly list tracks
    cdef dict _tracks_by_id
    cdef object _notes
    @cython.locals(page=i64)
    cdef begin(self, i64 tick)
    cdef prefetch(self, i64 place)
    cdef int add(self, int alias, int version) except -1
    @cython.locals(page=i64)
    cdef i64 commit(self) except? 1234567
    @cython.locals(page=i64, tick=i64, at=i64, alias=i64)
    cdef acknowledge(self, i64 place)
    cdef inline int add_baseline(self, Feed* feed, i64 tick, int version) noexcept
    @cython.locals(now=i64)
    cdef note(self, i64 tick, i64 id, int version)
    @cython.locals(high=i64)
    cdef i64 _tick_of(self, i64 page) except? 1234567
    @cython.locals(first=i64, horizon=i64, kept=i64, at=i64, pages="int[::1]")
    cdef _reserve(self, i64 count)
    @cython.locals(now=i64)
    cdef maintain_tracks(self, bint thinned)
    @cython.locals(now=i64, horizon=i64, afresh=bint, page=i64, status=int, tick=i64)
    cdef catch_up(self)
    cdef _drop_tracks(self)
    @cython.locals(feed="Feed*", alias=Py_ssize_t)
    cdef _start_tracks(self, i64 now)
    cdef _read(self, i64 page, i64 tick)
    @cython.locals(track=AckedTrack, captured=CapturedEntity)
    cdef _put(self, id, i64 tick, int version)
    @cython.locals(track=AckedTrack)
    cdef _trim(self, i64 horizon)
