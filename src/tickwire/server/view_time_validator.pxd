cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.input_commands cimport InputCommand, ReceivedInput
from tickwire.game.history cimport ViewTime
from tickwire.game.counters cimport InputStats

cdef double _NEVER


@cython.final
cdef class ViewTimeValidator:
    cdef i64 first_seen
    cdef i64 _max_rewind, _buffer, _newest, _newest_on_screen, _slots, _before_gap, _failures, _most_failures
    cdef object _violation_log
    cdef double _beyond, _latest_allowed, _latest_given
    cdef double[::1] _acks
    cdef InputStats _stats
    @cython.locals(at=i64)
    cdef acknowledged(self, i64 tick, double time)
    @cython.locals(at=i64)
    cdef double _acked_at(self, i64 tick) except? -1
    cdef bint _was_acked(self, i64 tick) except -1
    cdef i64 _forgotten(self) noexcept
    @cython.locals(possible=double, drawn=double, is_valid=bint, oldest=double)
    cdef check(self, ReceivedInput claim, double time, i64 tick)
    cdef end_frame(self)
    cdef _note_violations(self, double claimed, double drawn, bint is_valid, double time)
    cdef ViewTime capped(self, InputCommand command, i64 last_sent)
    @cython.locals(beyond=bint, first=i64, tick=i64)
    cdef bint _were_nearest(self, ReceivedInput claim, double time) except -1
