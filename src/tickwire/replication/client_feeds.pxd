# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.versions cimport Versions
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport EntityFeed
from tickwire.replication.sent_packet_log cimport SentPacketLog
from tickwire.replication.interest_index cimport InterestIndex
from tickwire.replication.shared_feeds cimport SharedFeeds

cdef i64 NEVER, EVERYONE, SHARED, _ROW_MIDDLE


@cython.final
cdef class ClientFeeds:
    cdef readonly list awake
    cdef list own, by_alias, _free_aliases
    cdef readonly SharedFeeds shared
    cdef readonly Py_ssize_t others_due
    cdef i64 cost, unacked_since, unready_since, _player, slot, level_changed, _fetched
    cdef bint has_filtered, has_grid_interest, is_own_held, _lossy, _map_is_late
    cdef SentPacketLog packet_log
    cdef Capture _capture
    cdef readonly InterestIndex index
    cdef object _state_filter
    cdef readonly dict by_id
    @cython.locals(feed=EntityFeed)
    cpdef bint holds(self, id) except -1
    @cython.locals(feed=EntityFeed)
    cpdef visible(self, id)
    @cython.locals(feed=EntityFeed)
    cdef EntityFeed show(self, CapturedEntity captured)
    cdef _make_feeds(self)
    @cython.locals(feed=EntityFeed)
    cdef hide(self, CapturedEntity captured)
    @cython.locals(feed=EntityFeed)
    cdef pin(self, CapturedEntity captured)
    @cython.locals(feed=EntityFeed)
    cdef _review_references_to(self, CapturedEntity captured)
    @cython.locals(awake=list, kept=Py_ssize_t, index=Py_ssize_t, feed=EntityFeed, tick=i64)
    cdef choose(self, bint lossy)
    @cython.locals(versions=Versions, total=i64, feed=EntityFeed)
    cdef _prefetch(self)
    @cython.locals(captured=CapturedEntity, owned=bint, predicts=bint, wanted=int)
    cdef inline int _consider(self, EntityFeed feed, i64 tick) except -1
    @cython.locals(needed=bint)
    cdef int _mark_gone(self, EntityFeed feed) except -1
    cdef inline int _mark_own(self, EntityFeed feed) except -1
    @cython.locals(waited=i64, resend_ticks=i64)
    cdef bint _can_wait(self, EntityFeed feed, i64 tick) except -1
    @cython.locals(feed=EntityFeed)
    cdef bint has_just_hidden(self, id) except -1
    @cython.locals(last=int, fresh=bint)
    cdef int _consider_gone(self, EntityFeed feed, int wanted, i64 tick) except -1
    cdef inline int _mark_due(self, EntityFeed feed) except -1
    @cython.locals(captured=CapturedEntity)
    cdef bint _jumps(self, EntityFeed feed, int wanted) except -1
    cdef bint _refers_to_hidden(self, CapturedEntity captured) except -1
    @cython.locals(captured=CapturedEntity, hides=bint, jumps=bint)
    cdef inline int _refresh(self, EntityFeed feed, int wanted, i64 tick) except -1
    cdef int _filter(self, EntityFeed feed, int wanted, i64 tick) except -1
    cdef int _fit(self, EntityFeed feed, i64 tick) except -1
    cdef _baseline(self, EntityFeed feed, i64 tick)
    @cython.locals(feed=EntityFeed)
    cdef look_at_grids(self, dict places)
    @cython.locals(feed=EntityFeed)
    cdef list edited(self)
    cdef inline int _change(self, EntityFeed feed, int state, i64 tick) except -1
    @cython.locals(last=i64, lifetime=i64, brief=bint)
    cdef inline int _end_rest(self, EntityFeed feed) except -1
    @cython.locals(feed=EntityFeed)
    cdef bint has_delivered(self, id, i64 tick) except -1
    @cython.locals(feed=EntityFeed)
    cdef i64 pin_change(self, id) except? 1234567
    @cython.locals(captured=CapturedEntity, exact=tuple)
    cdef tuple exact(self, EntityFeed feed)
    @cython.locals(feed=EntityFeed)
    cdef acknowledge_absence(self, i64 tick, Py_ssize_t alias, bint had_state)
    cdef int _retire(self, EntityFeed feed) except -1
    @cython.locals(feed=EntityFeed)
    cpdef close(self)


@cython.locals(cost=int)
cdef int _first_cost(tuple state) except -1
