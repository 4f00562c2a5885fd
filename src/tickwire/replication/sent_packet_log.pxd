# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Capture
from tickwire.replication.entity_feed cimport EntityFeed

cdef int _TICK_HIGH, _TICK_LOW, _SIZE, _STATUS, _HEADER, _SENT, _ARRIVED, _IN_TRACKS


@cython.final
cdef class SentPacketLog:
    cdef i64 _dropped, _end, _cursor, _newest_acked, _keep, _unread_notes, _next_alias
    cdef list _by_alias
    cdef Capture _capture
    cdef int[::1] _pages
    cdef dict _by_id
    cdef object _notes
    @cython.locals(page=i64)
    cdef begin(self, i64 tick)
    cdef int add(self, int alias, int version) except -1
    @cython.locals(page=i64)
    cdef i64 commit(self) except? 1234567
    @cython.locals(page=i64, tick=i64, at=i64, alias=i64, feed=EntityFeed)
    cdef acknowledge(self, i64 place)
    @cython.locals(now=i64)
    cdef note(self, i64 tick, i64 id, int version)
    @cython.locals(high=i64)
    cdef i64 _tick_of(self, i64 page) except? 1234567
    @cython.locals(first=i64, horizon=i64, kept=i64, at=i64, pages="int[::1]")
    cdef _reserve(self, i64 count)
    cdef bint has_no_ack_since(self, i64 tick) noexcept
    @cython.locals(feed=EntityFeed, oldest=i64)
    cdef list newest_acked(self)
    cdef list take_notes(self, i64 horizon, bint again)
    @cython.locals(page=i64, status=int, tick=i64, end=i64)
    cdef list take_arrived(self, i64 horizon, bint again)
    cdef int version_at(self, i64 at) noexcept
