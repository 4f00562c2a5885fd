cimport cython

cdef double _EPSILON


@cython.final
cdef class TilePoint:
    cdef double x, y, across, down
    cdef bint is_buried


cdef class Tiles:
    cdef double _size, _left, _top
    cdef bint is_solid(self, double across, double down) except -1
    @cython.locals(first=int, solid=int, corner=int)
    cdef int locate(self, TilePoint point, double x, double y) except -1
    cdef int _move(self, TilePoint point, double x, double y) except -1
    cdef bint move_to_face(self, TilePoint point, int face) except -1


cdef bint _is_clear_of_edges(double tiles) except -1
cdef double _nudged(double tiles, int forward) noexcept


cdef class FixedTiles(Tiles):
    cdef Py_ssize_t _columns, _rows
    cdef unsigned char[::1] _solid
    @cython.locals(column=Py_ssize_t, row=Py_ssize_t)
    cdef bint is_solid(self, double across, double down) except -1
