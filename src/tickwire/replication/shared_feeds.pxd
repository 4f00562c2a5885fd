cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.replication.entity_feed cimport EntityFeed

cdef i64 NEVER, SHARED


@cython.final
cdef class SharedFeeds:
    cdef readonly set ids
    cdef i64 _player
    cdef object _controls, _names
    cdef list _newly_shown
    cdef note_shown(self, CapturedEntity captured)
    cdef list take_newly_shown(self)
    cdef forget(self, EntityFeed feed)
    @cython.locals(captured=CapturedEntity, is_near=bint, is_shared=bint)
    cdef bint decide(self, EntityFeed feed, i64 tick) except -1
    @cython.locals(captured=CapturedEntity, is_steered=bint)
    cdef bint is_always_sent(self, EntityFeed feed) except -1
    cdef bint is_predicted(self, EntityFeed feed) except -1
    cdef tuple input_for(self, EntityFeed feed)
