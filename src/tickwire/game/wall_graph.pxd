cimport cython

cdef double _TOUCHING


@cython.final
cdef class Hull:
    cdef double x, y, radius, length, dx, dy, taper
    cdef inline double along(self, double x, double y) noexcept
    cdef inline double across(self, double x, double y) noexcept
    @cython.locals(along=double, across=double, taper=double, centre=double, reach=double)
    cdef bint holds(self, double x, double y) except -1
    cdef int crossings(self, double x1, double y1, double x2, double y2) except -2


cdef class WallGraph:
    cdef double corner_x(self, int corner) except? -1
    cdef double corner_y(self, int corner) except? -1
    cdef list neighbours(self, int corner)
    cpdef refresh(self)
    cdef bint any_cuts(
        self, Hull hull, dict sides, double x1, double y1, double x2, double y2
    ) except -1
    cdef bint separates(
        self, double ax, double ay, double a_reach, double bx, double by, double b_reach
    ) except -1
    @cython.locals(start=int)
    cdef bint starts_cut(self, Hull hull, dict sides, int first, int second) except -1
    @cython.locals(outside=int, unexplored=list, corner=int, other=int, crossings=int, side=int)
    cdef bint _has_odd_loop(self, Hull hull, int start, dict sides) except -1
    cdef bint _is_within(self, Hull hull, int corner) except -1
    cdef int _crossings(self, Hull hull, int first, int second) except -2
