cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64

cdef i64 _MOST_LINES, _MOST_BYTES, _LONGEST_LIFE


@cython.final
cdef class WorkingSet:
    cdef list _objects
    cdef int _count, _uses_left, _life
    cdef i64[96] _lines
    cdef bint is_stale(self) noexcept
    @cython.locals(address=i64, end=i64)
    cdef fill(self, list objects)
    @cython.locals(at=int)
    cdef void prefetch(self) noexcept
