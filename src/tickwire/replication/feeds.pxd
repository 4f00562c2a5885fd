cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.delta cimport Baselines
from tickwire.replication.capture cimport Capture, Source
from tickwire.replication.records cimport Record
from tickwire.world.history cimport Track


@cython.final
cdef class Feed(Track):
    cdef readonly Source source
    cdef readonly i64 alias
    cdef i64 opened, changed, acked, rested, floor, complete_at
    cdef object behind
    cdef tuple wanted, state
    cdef public bint sent
    cdef bint named


@cython.final
cdef class Feeds:
    cdef readonly list tracks, own, others
    cdef readonly i64 unacked_since, unready_since
    cdef list _layouts, _by_alias, _free_aliases
    cdef dict _by_id
    cdef object _parcels, _retired
    cdef i64 _player, _slot, _keep, _max_gap
    @cython.locals(tick=i64, source=Source, feed=Feed)
    cpdef choose(self, Capture capture, list named)
    @cython.locals(feed=Feed)
    cdef Feed _open(self, Source source, i64 tick)
    @cython.locals(source=Source, owned=bint, predicts=bint, wanted=tuple)
    cdef _consider(self, Feed feed, i64 tick)
    @cython.locals(state=tuple)
    cdef _refresh(self, Feed feed, tuple wanted, i64 tick)
    @cython.locals(feed=Feed)
    cpdef bint shows(self, id, i64 tick) except -1
    @cython.locals(feed=Feed)
    cpdef i64 unacknowledged_change(self, id)
    cpdef tuple exact(self, Feed feed)
    @cython.locals(source=Source, record=Record, base=Baselines, index=Py_ssize_t, earlier=i64)
    cpdef Record record(self, Feed feed, i64 tick)
    @cython.locals(index=Py_ssize_t, feed=Feed, state=tuple)
    cpdef acknowledge(self, i64 tick, list feeds, list states)
    cdef _retire(self, Feed feed)
