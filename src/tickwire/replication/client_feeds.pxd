# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64
from tickwire.codec.containers cimport IntList
from tickwire.codec.lanes cimport Layout
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport Feed, Row
from tickwire.replication.feed_table cimport FeedTable
from tickwire.replication.filtered_feeds cimport FilteredFeeds
from tickwire.replication.sent_packet_log cimport SentPacketLog
from tickwire.replication.interest_index cimport InterestIndex
from tickwire.replication.shared_feeds cimport SharedFeeds, SharedPrediction

cdef i64 NEVER, EVERYONE, SHARED


cdef bint _replaces(CapturedEntity captured, CapturedEntity old) except -1


@cython.final
cdef class ClientFeeds:
    cdef readonly FeedTable table
    cdef IntList own, due
    cdef readonly SharedFeeds shared
    cdef readonly Py_ssize_t others_due
    cdef i64 cost, unacked_since, unready_since, _player, slot, level_changed
    cdef bint has_grid_interest, is_own_held, _lossy
    cdef SentPacketLog packet_log
    cdef Capture _capture
    cdef readonly InterestIndex index
    cdef FilteredFeeds filters
    cdef list parts(self)
    @cython.locals(alias=i64)
    cpdef bint holds(self, i64 id) except -1
    @cython.locals(alias=i64)
    cdef bint holds_capture(self, CapturedEntity captured) except -1
    cdef bint has_just_hidden(self, i64 id) except -1
    @cython.locals(captured=CapturedEntity)
    cpdef visible(self, i64 id)
    @cython.locals(table=FeedTable, alias=i64)
    cdef i64 show(self, CapturedEntity captured) except? 1234567
    @cython.locals(feed="Feed*")
    cdef hide(self, CapturedEntity captured)
    cdef pin(self, CapturedEntity captured)
    cdef _review_references_to(self, CapturedEntity captured)
    cdef _mark_stale(self, i64 id)
    @cython.locals(
        table=FeedTable, due=IntList, common=IntList, tick=i64, word=Py_ssize_t, bits=i64,
        alias=Py_ssize_t, feed="Feed*", version=i64,
    )
    cdef choose(self, bint lossy)
    @cython.locals(values=i64, rows="Row*", feed="Feed*", at=Py_ssize_t)
    cdef _prefetch_versions(self)
    @cython.locals(owned=bint, predicts=bint, wanted=int, is_steered=bint, is_special=bint)
    cdef int _consider(self, Feed* feed, CapturedEntity captured, i64 tick) except -1
    @cython.locals(waited=i64)
    cdef bint _can_wait(self, Feed* feed, i64 resend_ticks, i64 tick) except -1
    @cython.locals(last=int, fresh=bint)
    cdef int _consider_gone(self, Feed* feed, CapturedEntity captured, int wanted, i64 tick) except -1
    @cython.locals(needed=bint)
    cdef int _mark_gone(self, Feed* feed, CapturedEntity captured) except -1
    cdef int _mark_own(self, Feed* feed, CapturedEntity captured) except -1
    cdef int _mark_due(self, Feed* feed, CapturedEntity captured) except -1
    @cython.locals(layout=Layout, cost=int, at=Py_ssize_t)
    cdef int _first_cost(self, CapturedEntity captured, int version) except -1
    @cython.locals(hides=bint, jumps=bint)
    cdef int _refresh(self, Feed* feed, CapturedEntity captured, int wanted, i64 tick) except -1
    cdef bint _refers_to_hidden(self, CapturedEntity captured) except -1
    cdef look_at_grids(self, dict places)
    cdef bint has_delivered(self, i64 id, i64 tick) except -1
    cdef list edited(self)
    @cython.locals(feed="Feed*")
    cdef i64 pin_change(self, i64 id) except? 1234567
    @cython.locals(exact=tuple)
    cdef tuple exact(self, Feed* feed, CapturedEntity captured)
    @cython.locals(feed="Feed*")
    cdef acknowledge_absence(self, i64 tick, Py_ssize_t alias, bint had_state)
    cdef int _retire(self, Feed* feed) except -1
    @cython.locals(alias=Py_ssize_t)
    cpdef close(self)
