cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.replication.entity_feed cimport Feed

cdef i64 NEVER, SHARED


@cython.final
cdef class SharedPrediction:
    cdef i64 switched, verified, input_at
    cdef tuple input


cdef SharedPrediction _BLANK


@cython.final
cdef class SharedFeeds:
    cdef readonly set ids
    cdef i64 _player
    cdef object _controls, _names
    cdef list _newly_shown
    cdef dict _by_alias
    cdef SharedPrediction prediction(self, Feed* feed)
    cdef note_shown(self, CapturedEntity captured)
    cdef list take_newly_shown(self)
    cdef forget(self, Feed* feed)
    @cython.locals(is_near=bint, is_shared=bint)
    cdef bint decide(self, Feed* feed, CapturedEntity captured, i64 tick) except -1
    @cython.locals(is_steered=bint)
    cdef bint is_always_sent(self, CapturedEntity captured) except -1
    cdef bint is_predicted(self, Feed* feed, CapturedEntity captured) except -1
    cdef bint has_moved(self, Feed* feed, i64 tick) except -1
    @cython.locals(is_unverified=bint)
    cdef bint needs_exact(self, Feed* feed, CapturedEntity captured, bint was_wrong, i64 tick) except -1
    cdef tuple input_for(self, Feed* feed)
    cdef omit_input(self, Feed* feed, i64 tick)
