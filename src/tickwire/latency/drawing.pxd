cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Layout
from tickwire.world.history cimport Moment, Track


cdef class LinearDrawer:
    cdef Layout _layout
    cdef double _extrapolation
    @cython.locals(earlier=Py_ssize_t, later=Py_ssize_t)
    cpdef tuple drawn(self, Track track, Moment moment)
    @cython.locals(first=i64, fraction=double)
    cdef tuple _between(self, Track track, Py_ssize_t earlier, Py_ssize_t later, Moment moment)
    cdef tuple _curve(
        self, Track track, Py_ssize_t earlier, Py_ssize_t later, tuple straight, double fraction
    )


cdef class HermiteDrawer(LinearDrawer):
    cdef tuple _curve(
        self, Track track, Py_ssize_t earlier, Py_ssize_t later, tuple straight, double fraction
    )


cdef class ReckonedDrawer(LinearDrawer):
    cdef object _reckoning
    cdef tuple _between(self, Track track, Py_ssize_t earlier, Py_ssize_t later, Moment moment)


@cython.locals(tick=i64)
cdef bint _came_late(Track track, Py_ssize_t index, Moment moment) except -1
