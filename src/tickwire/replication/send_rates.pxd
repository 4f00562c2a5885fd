cimport cython

from tickwire.codec.buffers cimport i64


@cython.final
cdef class SendRateLimiter:
    cdef list _periods, _patience, _clock_of
    @cython.locals(
        items=list, due=list, held_since=list, was_held_since=list, rung=list, at_once=bint,
        patience=i64, own=i64, at=Py_ssize_t, clock=Py_ssize_t,
    )
    cpdef tuple apply(self, source, tuple before, tuple wire, i64 snapshot, i64 tick)
