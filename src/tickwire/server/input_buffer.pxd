cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication cimport input_commands
from tickwire.server.view_time_validator cimport ViewTimeValidator
from tickwire.replication.input_commands cimport InputCommand, InputDecoder, ReceivedInput
from tickwire.replication.snapshot_format cimport SnapshotHeader
from tickwire.game.counters cimport InputStats


@cython.final
cdef class InputBuffer:
    cdef InputCommand _current
    cdef readonly i64 tick, press_tick, check
    cdef double drawn
    cdef readonly object spent_presses, deltas
    cdef ReceivedInput _last, _early, _last_early
    cdef ViewTimeValidator view_times
    cdef InputDecoder _decoder
    cdef list _presses
    cdef InputStats _stats
    cdef bint has_fixes
    cdef object _schema, _violation_log, _fixes, _late_presses
    cdef i64 _newest, _paused_at, _max_ahead, _slack_tick
    cdef double _dt, _slack
    cdef _start_from(self, InputCommand command)
    cdef _set_current(self, InputCommand command)
    cdef tuple state(self)
    cpdef double last_drawn(self) noexcept
    cdef i64 oldest_drawn(self) except? 1234567
    @cython.locals(ahead=i64, following=ReceivedInput, received=ReceivedInput)
    cdef read(self, bytes payload, double time)
    cdef _add(self, ReceivedInput received, double time)
    @cython.locals(at=Py_ssize_t)
    cdef bint _last_is_pressed(self) except -1
    cdef bint _take_early(self, i64 tick) except -1
    @cython.locals(has_press=bint)
    cdef take(self, i64 tick)
    @cython.locals(late=InputCommand, given_for=i64)
    cdef _take_command(self, InputCommand command)
    @cython.locals(given=InputCommand)
    cpdef make_current(self, InputCommand command, i64 press_tick)
    cpdef list take_fixes(self, i64 through)
    cdef report(self, SnapshotHeader header)
