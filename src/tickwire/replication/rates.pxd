cimport cython

from tickwire.codec.buffers cimport i64


@cython.final
cdef class Throttle:
    cdef list _periods, _patience, _clock_of
    @cython.locals(
        items=list, clocks=list, rung=list, teleported=bint, patience=i64, own=i64,
        at=Py_ssize_t, clock=Py_ssize_t,
    )
    cpdef tuple apply(self, source, tuple before, tuple wire, i64 snapshot)
