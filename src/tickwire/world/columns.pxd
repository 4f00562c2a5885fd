cdef class Column:
    cdef readonly object kind, cells, kept
    cdef public bint exposed
    cdef bint indirect
    cdef object _cells, _kept
    cpdef read(self, Py_ssize_t row, names)
    cpdef write(self, Py_ssize_t row, value, names)
    cpdef save(self, Py_ssize_t row, list items)
    cpdef load(self, Py_ssize_t row, tuple state, Py_ssize_t at, names, int access)


cdef class FloatColumn(Column):
    cdef double[::1] values, good
    cpdef read(self, Py_ssize_t row, names)
    cpdef write(self, Py_ssize_t row, value, names)
    cpdef save(self, Py_ssize_t row, list items)
    cpdef load(self, Py_ssize_t row, tuple state, Py_ssize_t at, names, int access)


cdef class RotationColumn(Column):
    cpdef read(self, Py_ssize_t row, names)
    cpdef save(self, Py_ssize_t row, list items)
    cpdef load(self, Py_ssize_t row, tuple state, Py_ssize_t at, names, int access)


cdef class BlobColumn(Column):
    cpdef bint has_changed(self, Py_ssize_t row) except -1
    cpdef write(self, Py_ssize_t row, value, names)
    cpdef save(self, Py_ssize_t row, list items)
    cpdef load(self, Py_ssize_t row, tuple state, Py_ssize_t at, names, int access)
