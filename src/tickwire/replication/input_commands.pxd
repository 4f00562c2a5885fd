cimport cython

from tickwire.transport cimport packets
from tickwire.codec.buffers cimport Reader, Writer, i64, u64
from tickwire.codec.lanes cimport Lane, Layout
from tickwire.game.history cimport ViewTime

cdef i64 _TIMES, TIME_STEPS, _FARTHEST, _MOST_SPARE


@cython.final
cdef class InputCommand:
    cdef readonly i64 tick
    cdef readonly tuple state
    cdef public ViewTime moment
    cdef public object check
    cdef public bytes fixes


@cython.final
@cython.trashcan(True)
cdef class ReceivedInput:
    cdef ReceivedInput next
    cdef bytes fixes
    cdef i64 tick, before, after
    cdef double time
    cdef int check, count
    cdef i64[48] lanes
    cdef set_plain_time(self, double time)
    @cython.locals(at=int)
    cdef tuple state(self)
    cpdef InputCommand command(self)
    @cython.locals(at=int)
    cdef load(self, InputCommand command)


@cython.final
cdef class InputDecoder:
    cdef Layout _layout
    cdef tuple _neutral
    cdef Reader _reader
    cdef ReceivedInput _spare
    cdef i64 _spares
    @cython.locals(
        first=ReceivedInput, count=i64, newest=i64, before=i64, following=i64, named=i64, lag=i64, later=i64,
        mask=u64, tick=i64,
    )
    cpdef ReceivedInput decode(self, bytes payload, i64 near, i64 after)
    @cython.locals(at=int, lane=Lane, value=i64)
    cdef _read_lanes(self, u64 mask, ReceivedInput received)
    cdef ReceivedInput _take_spare(self)
    cdef release(self, ReceivedInput received)


cpdef list first_of_chain(ReceivedInput received)

@cython.locals(layout=Layout, digest=i64)
cpdef i64 prediction_digest(states) except? 1234567

cpdef ViewTime plain_moment(double time)

cpdef i64 newest_tick(bytes payload, i64 near) except? 1234567

cdef i64 _change(Reader reader, u64 given) except? 1234567
