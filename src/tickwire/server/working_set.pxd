cimport cython

from tickwire.codec cimport intrinsics


@cython.final
cdef class WorkingSet:
    cdef int _count
    cdef long long[96] _lines
    @cython.locals(at=int)
    cdef int prefetch(self) noexcept
