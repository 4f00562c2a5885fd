cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Layout
from tickwire.game.history cimport ViewTime, Track

cdef int TELEPORTS


cdef class LinearInterpolator:
    cdef list _smoothing
    cdef Layout _layout
    cdef double _extrapolation
    cdef i64 _longest_bridge
    @cython.locals(earlier=Py_ssize_t, later=Py_ssize_t, first=i64, reach=i64)
    cpdef tuple drawn(self, Track track, ViewTime moment)
    @cython.locals(layout=Layout, widths=list, unfinished=list, at=Py_ssize_t, step=double)
    cdef tuple _smoothed(self, Track track, Py_ssize_t index, double time, tuple state)
    @cython.locals(first=i64, fraction=double)
    cdef tuple _between(self, Track track, Py_ssize_t earlier, Py_ssize_t later, ViewTime moment)
    cdef tuple _curve(self, Track track, Py_ssize_t earlier, Py_ssize_t later, tuple line, double fraction)


cdef class HermiteInterpolator(LinearInterpolator):
    pass


cdef class ReckonedInterpolator(LinearInterpolator):
    cdef object _reckoning


cdef bint _is_continuous(tuple earlier, tuple later) except -1

@cython.locals(tick=i64)
cdef bint _came_late(Track track, Py_ssize_t index, ViewTime moment) except -1
