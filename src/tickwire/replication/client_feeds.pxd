cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.versions cimport Versions
from tickwire.replication.capture cimport Capture, Source
from tickwire.replication.entity_feed cimport Feed
from tickwire.replication.sent_packet_log cimport Ledger
from tickwire.replication.interest_index cimport Entry, Survey

cdef i64 _NEVER, _EVERYONE, _ROW_MIDDLE


@cython.final
cdef class Feeds:
    cdef readonly list awake
    cdef list own, by_alias, _free_aliases
    cdef readonly Py_ssize_t others_due
    cdef i64 cost, unacked_since, unready_since, _player, _slot, _fetched
    cdef bint has_fitted, _lossy
    cdef Ledger ledger
    cdef Capture _capture
    cdef Survey _survey
    cdef object _tailor
    cdef readonly dict by_id
    @cython.locals(feed=Feed)
    cpdef bint holds(self, id) except -1
    @cython.locals(feed=Feed)
    cpdef visible(self, id)
    @cython.locals(feed=Feed)
    cdef Feed show(self, Source source)
    cdef _make_feeds(self)
    @cython.locals(feed=Feed)
    cdef hide(self, Source source)
    @cython.locals(feed=Feed)
    cdef name(self, Source source)
    @cython.locals(feed=Feed)
    cdef _review_references_to(self, Source source)
    @cython.locals(awake=list, kept=Py_ssize_t, index=Py_ssize_t, feed=Feed, tick=i64)
    cdef choose(self, bint lossy)
    @cython.locals(versions=Versions, total=i64, feed=Feed)
    cdef _fetch(self)
    @cython.locals(source=Source, owned=bint, predicts=bint, wanted=int)
    cdef inline int _consider(self, Feed feed, i64 tick) except -1
    @cython.locals(waited=i64, patience=i64)
    cdef bint _can_wait(self, Feed feed, i64 tick) except -1
    @cython.locals(feed=Feed)
    cdef bint has_just_hidden(self, id) except -1
    @cython.locals(last=int, fresh=bint)
    cdef int _consider_gone(self, Feed feed, int wanted, i64 tick) except -1
    cdef inline int _mark_due(self, Feed feed) except -1
    @cython.locals(entry=Entry)
    cdef bint _names_hidden(self, Source source) except -1
    @cython.locals(source=Source, hides=bint)
    cdef inline int _refresh(self, Feed feed, int wanted, i64 tick) except -1
    cdef int _fit(self, Feed feed, int wanted, i64 tick) except -1
    cdef inline int _change(self, Feed feed, int state, i64 tick) except -1
    @cython.locals(last=i64, brief=bint)
    cdef inline int _end_rest(self, Feed feed) except -1
    @cython.locals(feed=Feed)
    cdef bint shows(self, id, i64 tick) except -1
    @cython.locals(feed=Feed)
    cdef i64 promise(self, id) except? 1234567
    @cython.locals(source=Source, exact=tuple)
    cdef tuple exact(self, Feed feed)
    @cython.locals(feed=Feed)
    cdef acknowledge_absence(self, i64 tick, Py_ssize_t alias, bint had_state)
    cdef int _retire(self, Feed feed) except -1
    @cython.locals(feed=Feed)
    cpdef close(self)


@cython.locals(cost=int)
cdef int _first_cost(tuple state) except -1
