# setup.py: -O2
cimport cython
from libc cimport math

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Lane
from tickwire.game.box_tree cimport BoxTree, Sweep
from tickwire.game.history cimport ViewTime
from tickwire.game.hitbox_bounds cimport HitboxBounds, size_of
from tickwire.replication.acked_tracks cimport AckedTrack, AckedTracks

cdef i64 PREDICTED
cdef int MAX_CARRIERS
cdef double inf


@cython.final
cdef class Window:
    cdef Py_ssize_t first, end, _fix_tick
    cdef bint has_gap, _is_curved
    cdef double overshoot, least_age, most_age
    cdef double _dt, _smoothing, _bridge, _extrapolation, _longest_path, _earliest, _latest
    @cython.locals(
        is_beyond=bint, first=Py_ssize_t, count=Py_ssize_t, end=Py_ssize_t, entry=Py_ssize_t,
        absences=Py_ssize_t,
    )
    cdef bint find(self, AckedTrack track, ViewTime moment) except -1
    cdef int time_fix(self, AckedTrack track, Py_ssize_t entry) except -1


@cython.final
cdef class LaneRange:
    cdef double middle, spread, _step, _speed_step, _acceleration_step, _travel
    cdef Py_ssize_t _at, _speed, _acceleration
    cdef Lane _lane
    @cython.locals(
        origin=double, low=double, high=double, value=double, travel=double, change=double,
        entry=Py_ssize_t,
    )
    cdef int measure(self, AckedTrack track, Window window) except -1
    @cython.locals(speed=double, acceleration=double)
    cdef double _on_path(self, AckedTrack track, Py_ssize_t entry, Window window, double value) except? -1


@cython.final
cdef class TypeBounds:
    cdef readonly bint can_bound
    cdef bint _can_place, _is_predicted
    cdef Py_ssize_t _type, _carrier_lane
    cdef double _slack
    cdef RewindBounds _rewind
    cdef Window _window
    cdef HitboxBounds _bounds
    cdef LaneRange _x, _y, _z
    cdef list _sizes, _offsets, _ids
    cdef BoxTree _tree
    cdef ViewTime _moment
    cpdef list near(self, Sweep sweep, ViewTime moment)
    @cython.locals(tracks=dict, track=AckedTrack, index=int)
    cdef _measure_all(self, ViewTime moment)
    @cython.locals(index=Py_ssize_t, size=LaneRange)
    cdef int _measure_sizes(self, AckedTrack track) except -1
    @cython.locals(carrier=i64, entry=Py_ssize_t)
    cdef int _place(self, AckedTrack track, ViewTime moment, int depth) except -1
    cdef double _middle(self, LaneRange axis, AckedTrack track) except? -1
    @cython.locals(square=double, offset=LaneRange, under=AckedTrack, carrier=TypeBounds)
    cdef int _place_rider(self, AckedTrack track, i64 id, ViewTime moment, int depth) except -1
    cdef int _place_anywhere(self) except -1


@cython.final
cdef class RewindBounds:
    cdef AckedTracks tracks
    cdef object _schema
    cdef dict _types
    cpdef TypeBounds of_type(self, int type)
