cimport cython
from libc cimport math

from tickwire.game.box_tree cimport BoxTree, Sweep

cdef int _WIDTH, _RADIUS, _OFFSET, _TURNS, _PART


@cython.final
cdef class HitboxBounds:
    cdef double x, y, z, slack, half_x, half_y, half_z, _rounding
    cdef double[::1] _parts, _limits
    cdef tuple wraps
    cdef list size_names, _size_places
    cdef bint has_stored_sizes
    cdef void place(self, double x, double y, double z, double slack) noexcept
    @cython.locals(is_known=bint)
    cdef int place_on(self, HitboxBounds carrier, double offset) except -1
    @cython.locals(at=Py_ssize_t)
    cdef int set_size(self, Py_ssize_t index, double size) except -1
    @cython.locals(part=Py_ssize_t, at=Py_ssize_t)
    cdef int measure(self) except -1
    cdef double _reach(self, Py_ssize_t at, int axis) except -1
    cdef inline double _corner(self, Py_ssize_t at, int axis) except -1
    cdef bint meets(self, Sweep sweep) noexcept
    cdef int add_to(self, BoxTree tree, int number) except -1


cpdef double size_of(entity, name) except? -1
