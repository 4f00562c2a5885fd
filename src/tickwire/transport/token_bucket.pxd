cimport cython


@cython.final
cdef class TokenBucket:
    cdef readonly double rate, burst
    cdef public double slack
    cdef double _left, _at
    cpdef double most(self) noexcept
    cpdef double left(self, double now) noexcept
    cpdef spend(self, double amount)
    cpdef bint take(self, double now) noexcept
