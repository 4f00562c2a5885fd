cimport cython

from tickwire.codec cimport intrinsics


@cython.final
cdef class ThreadOwner:
    cdef object __weakref__
    cdef public unsigned long thread
    cdef object _is_exempt
    cdef inline bint is_foreign(self) noexcept
    cpdef check(self, label)
