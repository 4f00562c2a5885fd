cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport Feed
from tickwire.replication.feed_table cimport FeedTable
from tickwire.replication.sent_packet_log cimport SentPacketLog

cdef i64 NEVER


@cython.final
cdef class FilteredFeeds:
    cdef bint is_used, map_is_late
    cdef object state_filter
    cdef dict on_hidden_carriers
    cdef Capture _capture
    cdef i64 _player
    cdef FeedTable _table
    cdef SentPacketLog _packet_log
    cdef bint jumps(self, Feed* feed, CapturedEntity captured, int wanted) except -1
    cdef int filter(self, Feed* feed, CapturedEntity captured, int wanted, i64 tick) except -1
    cdef int fit(self, Feed* feed, CapturedEntity captured, i64 tick) except -1
    cdef _baseline(self, Feed* feed, CapturedEntity captured, i64 tick)
    cdef bint has_delivered(self, i64 id, i64 tick) except -1
    cdef tuple exact(self, Feed* feed, CapturedEntity captured, tuple exact)
