cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Layout


@cython.final
cdef class ViewTime:
    cdef readonly double time
    cdef readonly i64 before, after


cdef class Track:
    cdef readonly Layout layout
    cdef readonly list ticks, states
    @cython.locals(index=Py_ssize_t, found=i64)
    cpdef Py_ssize_t find(self, i64 tick) except -2
    cpdef tuple at(self, i64 tick)
    @cython.locals(index=Py_ssize_t)
    cpdef put(self, tick, tuple state)
    @cython.locals(count=Py_ssize_t, following=i64)
    cpdef forget_before(self, i64 tick)
