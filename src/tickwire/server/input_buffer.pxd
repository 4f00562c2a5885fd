cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Layout
from tickwire.replication cimport input_commands
from tickwire.server.view_time_validator cimport ViewTimeValidator
from tickwire.replication.input_commands cimport InputCommand
from tickwire.replication.snapshot_format cimport SnapshotHeader
from tickwire.game.counters cimport InputStats


@cython.final
cdef class InputBuffer:
    cdef readonly InputCommand current
    cdef readonly i64 press_tick
    cdef readonly object spent_presses, deltas
    cdef InputCommand _last
    cdef ViewTimeValidator view_times
    cdef Layout _layout
    cdef tuple _neutral
    cdef list _presses, _early
    cdef InputStats _stats
    cdef bint has_fixes
    cdef object _schema, _violation_log, _fixes, _late_presses
    cdef i64 _newest, _paused_at, _max_ahead, _slack_tick
    cdef double _dt, _slack
    @cython.locals(tick=i64, ahead=i64, new=list, newest=InputCommand, oldest=InputCommand, command=InputCommand)
    cdef read(self, bytes payload, double time)
    cdef bint _is_pressed(self, tuple state) except -1
    @cython.locals(command=InputCommand, late=InputCommand, given_for=i64)
    cdef InputCommand take(self, i64 tick)
    @cython.locals(given=InputCommand)
    cpdef make_current(self, InputCommand command, i64 press_tick)
    cpdef list take_fixes(self, i64 through)
    cdef report(self, SnapshotHeader header)
