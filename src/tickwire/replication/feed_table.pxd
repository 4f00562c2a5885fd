cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64
from tickwire.codec.containers cimport BitSet, IntMap
from tickwire.replication cimport entity_feed
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport Feed, Row

cdef i64 NEVER


@cython.final
cdef class FeedTable:
    cdef Row* rows
    cdef readonly BitSet awake
    cdef BitSet unused
    cdef IntMap aliases
    cdef readonly list captured
    cdef dict filtered
    cdef object _storage
    @cython.locals(first=i64, alias=Py_ssize_t)
    cdef prefetch(self)
    @cython.locals(alias=Py_ssize_t, feed="Feed*")
    cdef Py_ssize_t open(self, CapturedEntity captured, i64 tick) except -1
    @cython.locals(first=Py_ssize_t, count=Py_ssize_t, alias=Py_ssize_t)
    cdef _grow(self)
    cdef begin(self, Feed* feed, i64 tick)
    cdef pin(self, Feed* feed, CapturedEntity captured, i64 tick)
    cdef bint is_leaving(self, Feed* feed) noexcept
    cdef mark_stale(self, Py_ssize_t alias)
    @cython.locals(captured=CapturedEntity)
    cdef close(self, Feed* feed)
    @cython.locals(captured=CapturedEntity)
    cdef sleep(self, Feed* feed)
    @cython.locals(captured=CapturedEntity)
    cdef wake(self, Feed* feed)


@cython.locals(entities=list, captured=CapturedEntity, sleepers=set, table=FeedTable)
cpdef announce_changes(Capture capture)
