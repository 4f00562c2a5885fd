cimport cython

from tickwire.transport cimport packets
from tickwire.codec.buffers cimport Reader, Writer, i64, u64
from tickwire.codec.lanes cimport Lane, Layout
from tickwire.game.history cimport ViewTime

cdef i64 _TIMES, TIME_STEPS, _FARTHEST


@cython.final
cdef class InputCommand:
    cdef readonly i64 tick
    cdef readonly tuple state
    cdef public ViewTime moment
    cdef public object check
    cdef public bytes fixes


cpdef ViewTime plain_moment(double time)

@cython.locals(
    reader=Reader, found=list, state=tuple, newest=i64, before=i64, following=i64, named=i64,
    lag=i64, later=i64, mask=u64, tick=i64, command=InputCommand,
)
cpdef list decode(bytes payload, i64 near, i64 after, Layout layout, tuple neutral)

cpdef i64 newest_tick(bytes payload, i64 near) except? 1234567

cdef i64 _change(Reader reader, u64 given) except? 1234567

@cython.locals(items=list, at=Py_ssize_t, lane=Lane, value=i64)
cdef tuple _read_state(Reader reader, u64 mask, Layout layout, tuple before)
