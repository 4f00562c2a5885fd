# setup.py: -O2
cimport cython
from libc cimport math

from tickwire.codec.buffers cimport i64

cdef double _TOUCHING, _CLEARANCE
cdef i64 _MOST_SEARCHES


@cython.final
cdef class CornerSearch:
    cdef i64 _search, _count, _capacity, waiting
    cdef i64[::1] _entries
    cdef int[::1] _unexplored
    cdef void restart(self) noexcept
    @cython.locals(entry=i64)
    cdef int side_of(self, int corner) except -2
    @cython.locals(entry=i64)
    cdef int reach(self, int corner, int side) except -1
    cdef int take(self) except -1
    @cython.locals(slot=i64, entry=i64)
    cdef inline Py_ssize_t _slot(self, int corner) except -1
    @cython.locals(entry=i64, slot=Py_ssize_t, at=Py_ssize_t)
    cdef _grow(self)


@cython.final
cdef class Hull:
    cdef double x, y, radius, length, dx, dy, taper, _slant
    cdef CornerSearch search
    cdef i64 likely_wall
    @cython.locals(length=double)
    cdef int join(
        self, double ax, double ay, double a_radius, double bx, double by, double b_radius
    ) except -1
    cdef inline double along(self, double x, double y) noexcept
    cdef inline double across(self, double x, double y) noexcept
    @cython.locals(along=double, across=double, taper=double, centre=double, reach=double)
    cdef bint holds(self, double x, double y) noexcept
    cdef bint passes(self, double x, double y, double half_width, double half_height) noexcept
    cdef int crossings(self, double x1, double y1, double x2, double y2) noexcept


cdef class WallGraph:
    cdef double corner_x(self, int corner) except? -1
    cdef double corner_y(self, int corner) except? -1
    cdef int degree(self, int corner) except -1
    cdef int neighbour(self, int corner, int index) except -2
    cpdef refresh(self)
    cdef bint any_cuts(self, Hull hull, double x1, double y1, double x2, double y2) except -1
    cdef bint cuts(self, Hull hull, i64 wall) except -1
    cdef bint separates(
        self, Hull hull, double ax, double ay, double a_reach, double bx, double by, double b_reach
    ) except -1
    @cython.locals(start=int)
    cdef bint starts_cut(self, Hull hull, int first, int second) except -1
    @cython.locals(outside=int, corner=int, index=int, side=int)
    cdef bint _has_odd_loop(self, Hull hull, CornerSearch search, int start) except -1
