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
    cdef list _cells
    @cython.locals(found=list)
    cpdef list along(self, double x1, double y1, double x2, double y2)
    @cython.locals(steep=bint, last=Py_ssize_t, column=Py_ssize_t, row=Py_ssize_t)
    cdef list _crossed(self, double x1, double y1, double x2, double y2)
    cdef Py_ssize_t _index(self, double offset) except -1


cdef class SegmentGraph(WallGraph):
    cdef list _segments, _ends, _neighbours
    cdef SegmentGrid _grid
    cdef double[::1] _xs, _ys
    cdef double corner_x(self, int corner) except? -1
    cdef double corner_y(self, int corner) except? -1
    cdef list neighbours(self, int corner)
    @cython.locals(first=int, second=int)
    cdef bint any_cuts(
        self, Hull hull, dict sides, double x1, double y1, double x2, double y2
    ) except -1
