# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64

cdef unsigned char _UNWRITTEN, _WRITTEN, _CHANGED
cdef int _SORTED_SHARE


@cython.final
cdef class WrittenRows:
    cdef Py_ssize_t count
    cdef i64 columns
    cdef Py_ssize_t[::1] rows, marked
    cdef unsigned char[::1] _states
    cdef object _state_array, _row_array
    cdef int add(self, Py_ssize_t row, i64 column_bit) except -1
    cdef int mark(self, Py_ssize_t row) except -1
    @cython.locals(found=Py_ssize_t, at=Py_ssize_t, row=Py_ssize_t, is_dense=bint)
    cdef Py_ssize_t take_marked(self, Py_ssize_t length, bint everywhere) except -1
