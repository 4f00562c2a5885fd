# setup.py: -O2
cimport cython

from tickwire.game.wall_graph cimport Hull, WallGraph

cdef double _NEAR


@cython.locals(x1=double, y1=double, x2=double, y2=double)
cdef double _side(tuple segment, double x, double y) except? -1

@cython.locals(x1=double, y1=double, x2=double, y2=double)
cdef bint _is_on(tuple segment, double x, double y) except -1


@cython.final
cdef class SegmentGrid:
    cdef double _left, _top, _size
    cdef Py_ssize_t _count
    cdef int[::1] members, starts
    @cython.locals(found=list, cell=Py_ssize_t, at=Py_ssize_t)
    cpdef list along(self, double x1, double y1, double x2, double y2)
    @cython.locals(column=Py_ssize_t)
    cdef list _crossed(self, double x1, double y1, double x2, double y2)
    cdef inline Py_ssize_t column_at(self, double x) noexcept
    @cython.locals(is_right=bint, x=double, y=double)
    cdef inline Py_ssize_t end_of_run(
        self, Py_ssize_t column, double x1, double y1, double x2, double y2, bint is_last
    ) noexcept
    cdef inline Py_ssize_t _index(self, double offset) noexcept


cdef class SegmentGraph(WallGraph):
    cdef list _segments
    cdef SegmentGrid _grid
    cdef int[::1] _ends, _neighbours, _starts
    cdef double[::1] _xs, _ys, _boxes
    @cython.locals(column=Py_ssize_t, at=Py_ssize_t, grid=SegmentGrid)
    cdef bint any_cuts(self, Hull hull, double x1, double y1, double x2, double y2) except -1
    @cython.final
    @cython.locals(is_left=bint, at=Py_ssize_t)
    cdef inline bint _cuts(self, Hull hull, Py_ssize_t wall) except -1
