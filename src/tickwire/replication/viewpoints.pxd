cimport cython

from tickwire.game.spatial_grid cimport SpatialGrid, GridObserver

cdef dict _NO_LEVELS


@cython.final
cdef class Viewpoint:
    cdef double x, y, z
    cdef tuple wraps
    cdef dict levels
    cdef bint has_line_of_sight
    cdef move(self, double x, double y, double z, tuple wraps)
    cdef take_levels(self, entity, fields)
    cdef bint looks_into(self, level) except -1


@cython.locals(count=Py_ssize_t, index=Py_ssize_t, each=Viewpoint, observer=GridObserver, grid=SpatialGrid)
cpdef move_observers(list observers, list viewpoints, level, list grids, list found)

@cython.locals(observer=GridObserver)
cdef Py_ssize_t _place(list observers, Py_ssize_t index, double x, double y, double z) except -1
