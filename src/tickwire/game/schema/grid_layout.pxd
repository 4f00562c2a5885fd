cimport cython


cdef Py_ssize_t _small_int(index) except? -2


@cython.final
cdef class GridLayout:
    cdef dict __dict__
    cdef readonly Py_ssize_t side
    cdef Py_ssize_t _axes, _width, _height, _depth, _x_stride, _y_stride
    cdef list _chunk_strides
    @cython.locals(x=Py_ssize_t, y=Py_ssize_t, z=Py_ssize_t)
    cpdef Py_ssize_t offset_of(self, at) except? -2
    @cython.locals(x=Py_ssize_t, y=Py_ssize_t, z=Py_ssize_t, x_stride=Py_ssize_t, y_stride=Py_ssize_t)
    cpdef Py_ssize_t chunk_of(self, at) except? -2
