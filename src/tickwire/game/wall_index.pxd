# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.game.wall_graph cimport Hull, WallGraph

cdef double _NEAR


@cython.locals(x1=double, y1=double, x2=double, y2=double)
cdef double _side(tuple segment, double x, double y) except? -1

@cython.locals(x1=double, y1=double, x2=double, y2=double)
cdef bint _is_on(tuple segment, double x, double y) except -1


@cython.final
cdef class SegmentGrid:
    cdef double _left, _top, _size, _scale
    cdef Py_ssize_t _columns, _rows
    cdef int[::1] members, starts
    @cython.locals(found=list, cell=Py_ssize_t, at=Py_ssize_t)
    cpdef list along(self, double x1, double y1, double x2, double y2)
    @cython.locals(column=Py_ssize_t)
    cdef list _crossed(self, double x1, double y1, double x2, double y2)
    cdef inline Py_ssize_t column_at(self, double x) noexcept
    cdef inline double entry(self, Py_ssize_t column, double x1, double y1, double slope) noexcept
    cdef inline double exit(self, Py_ssize_t column, double x2, double y2, double slope) noexcept
    cdef inline Py_ssize_t first(self, Py_ssize_t column, double enters, double leaves) noexcept
    cdef inline Py_ssize_t last(self, Py_ssize_t column, double enters, double leaves) noexcept


cdef double _slope(double x1, double y1, double x2, double y2) noexcept
cdef Py_ssize_t _index(double cells, Py_ssize_t count) noexcept


cdef class SegmentGraph(WallGraph):
    cdef list _segments
    cdef SegmentGrid _grid
    cdef int[::1] _ends, _neighbours, _starts
    cdef double[::1] _xs, _ys, _boxes
    @cython.locals(column=Py_ssize_t, at=Py_ssize_t, first=Py_ssize_t, last=Py_ssize_t, wall=int, grid=SegmentGrid)
    cdef bint any_cuts(self, Hull hull, double x1, double y1, double x2, double y2) except -1
    @cython.final
    @cython.locals(is_left=bint, first=int, second=int)
    cdef inline bint _straddles(self, Hull hull, i64 wall) noexcept
