cimport cython


@cython.final
cdef class MovedRows:
    cdef long long writes
    cdef Py_ssize_t size, count
    cdef int[::1] rows
    cdef unsigned char[::1] marks
    cdef bint has_all
    cdef restart(self, Py_ssize_t size)
    cdef int add(self, Py_ssize_t row) except -1
    cpdef add_all(self)
