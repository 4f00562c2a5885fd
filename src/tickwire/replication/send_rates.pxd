cimport cython

from tickwire.codec.buffers cimport i64


@cython.final
cdef class SendClocks:
    cdef readonly list due, held_since
    cdef readonly i64 as_of
    cdef readonly int resend_ticks


@cython.final
cdef class SendRateLimiter:
    cdef list _periods, _resend_ticks, _clock_of
    @cython.locals(items=list, at_once=bint, resend_ticks=i64, own=i64, clock=Py_ssize_t)
    cpdef tuple apply(self, SendClocks clocks, tuple before, tuple wire, i64 snapshot, i64 tick)
