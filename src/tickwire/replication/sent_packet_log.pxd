# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64
from tickwire.codec.containers cimport IntList
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport Feed, Row
from tickwire.replication.feed_table cimport FeedTable

cdef int _TICK_HIGH, _TICK_LOW, _SIZE, _STATUS, _HEADER, _SENT, _ARRIVED, _IN_TRACKS
cdef int _NOTED_AT, _NOTE_TICK, _NOTE_ID, _NOTE_VERSION, _NOTE, _LEAST_RING
cdef i64 NEVER


@cython.final
cdef class SentPacketLog:
    cdef i64 _start, _end, _newest_acked, _keep, _drawn_from, _unread_notes
    cdef FeedTable _feeds
    cdef Capture _capture
    cdef IntList notes
    cdef int[::1] _pages
    @cython.locals(ring=i64, page=i64, first=i64, size=i64, expected=i64, index=i64, alias=i64, feed="Feed*")
    cdef i64 add(self, i64 tick, IntList own, IntList due, i64 start, i64 end) except? 1234567
    @cython.locals(first=i64, oldest=i64)
    cdef prefetch(self, i64 page, i64 size)
    @cython.locals(tick=i64, ring=i64, first=i64, rows="Row*", at=i64, alias=i64, version=int)
    cdef acknowledge(self, i64 page)
    cdef inline int add_baseline(self, Feed* feed, i64 tick, int version) noexcept
    cdef int change(self, Feed* feed, CapturedEntity captured, int state, i64 tick) except -1
    @cython.locals(last=i64, lifetime=i64, brief=bint)
    cdef int end_rest(self, Feed* feed, CapturedEntity captured) except -1
    @cython.locals(now=i64)
    cdef note(self, i64 tick, i64 id, int version)
    cdef note_drawn(self, i64 tick)
    @cython.locals(horizon=i64)
    cdef i64 _horizon(self) noexcept
    @cython.locals(high=i64)
    cdef i64 _tick_of(self, i64 page) except? 1234567
    @cython.locals(horizon=i64, needed=i64, at=i64, pages="int[::1]")
    cdef _reserve(self, i64 count)
    cdef bint has_no_ack_since(self, i64 tick) noexcept
    @cython.locals(feed="Feed*", alias=Py_ssize_t, oldest=i64)
    cdef list newest_acked(self)
    @cython.locals(first=i64, at=i64)
    cdef list take_notes(self, i64 horizon, bint again)
    @cython.locals(page=i64, status=int, tick=i64, end=i64)
    cdef list take_arrived(self, i64 horizon, bint again)
    cdef int item_at(self, i64 at) noexcept


cdef inline i64 _wrapped(i64 index, i64 ring) noexcept
