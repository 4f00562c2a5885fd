cimport cython

from tickwire.codec.buffers cimport i64


@cython.final
cdef class InputStats:
    cdef public i64 used, missed, presses, false_claims, refused_moves
    cdef public double waited


@cython.final
cdef class PlayerStatus:
    cdef public double rtt, lag
    cdef public i64 thinned
    cdef public list viewpoints
    cdef public set shared
