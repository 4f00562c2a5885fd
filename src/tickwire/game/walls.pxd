cimport cython

from tickwire.game.wall_index cimport SegmentGrid

cdef double _TOUCHING


@cython.final
cdef class Hull:
    cdef double x, y, radius, length, dx, dy, taper
    cdef inline double along(self, double x, double y) noexcept
    cdef inline double across(self, double x, double y) noexcept
    @cython.locals(along=double, across=double, taper=double, centre=double, reach=double)
    cdef bint holds(self, double x, double y) except -1
    cdef int crossings(self, double x1, double y1, double x2, double y2) except -2


cdef class Walls:
    cdef readonly list segments
    cdef public object _tiles
    cdef SegmentGrid _grid
    cdef list _ends, _neighbours
    cdef double[::1] _xs, _ys
    cpdef bint hides(
        self, double ax, double ay, double a_reach, double bx, double by, double b_reach
    ) except -1
    @cython.locals(hull=Hull, sides=dict, first=int, second=int, start=int)
    cdef bint _cut(
        self, double ax, double ay, double a_reach, double bx, double by, double b_reach
    ) except -1
    @cython.locals(outside=int, unexplored=list, corner=int, other=int, crossings=int, side=int)
    cdef bint _has_odd_loop(self, Hull hull, int start, dict sides) except -1
    cdef bint _is_within(self, Hull hull, int corner) except -1
    cdef int _crossings(self, Hull hull, int first, int second) except -2
