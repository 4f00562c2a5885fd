cimport cython

from tickwire.codec.buffers cimport i64


cdef class Lane:
    cdef readonly i64 least, most, period
    cdef readonly double step, turn
    cdef readonly bint trends, glides, wraps, blob, real
    cpdef double towards(self, double start, double end)
    cpdef moved(self, value, double amount)


@cython.final
cdef class BlobLane(Lane):
    cdef readonly object format


@cython.final
cdef class RealLane(Lane):
    cdef readonly double low, high
    cdef double _per_unit
    cdef bint _divides
    cpdef i64 steps(self, double value)
    cpdef double value(self, i64 steps)
    cpdef double clamp(self, double value)
    cpdef double between(self, double start, double end, double fraction)


@cython.final
cdef class Layout:
    cdef readonly list lanes, blobs
    cdef readonly Py_ssize_t body_start, body_end
    cdef readonly dict reals, gliding
    cdef dict _gliding_reals
    cdef list _rotations, _discrete, _gliding_ints
    cdef object _pack
    @cython.locals(at=Py_ssize_t, lane=RealLane)
    cpdef tuple quantise(self, tuple exact)
    @cython.locals(at=Py_ssize_t, lane=RealLane)
    cpdef tuple dequantise(self, tuple wire)
    @cython.locals(at=Py_ssize_t, lane=RealLane, whole=Lane)
    cpdef tuple blend(self, tuple start, tuple end, double fraction, tuple rest)
    @cython.locals(at=Py_ssize_t)
    cdef bint only_reals_differ(self, tuple before, tuple after) except -1
    cpdef digest(self, tuple exact, so_far)
    cdef tuple _aligned(self, tuple state, tuple other)
    cdef tuple _with_unit_rotations(self, list items)
