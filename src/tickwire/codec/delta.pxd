cimport cython

from tickwire.codec.buffers cimport i64, u64
from tickwire.codec.entropy cimport Coder
from tickwire.codec.lanes cimport Lane

cdef int _NEW, _STILL, _UNSURE, _YOUNG, _ERRATIC, _STEADY
cdef bytes _STEADINESS
cdef int _MISSED, _SIGN, _SECOND_BIT, _WRAPPED, _WRAPPED_ONCE, _WRAP_SIGN, _WIDER, _UP, _DOWN
cdef int _SCORES, _LAST_WIDTH, _CONTEXT_SLOTS, _UNARY_STEPS
cdef i64 _MAX_SPAN, _MAX_CHANGE, _MAX_VALUE


@cython.final
cdef class Baselines:
    cdef public int count
    cdef public tuple first, second, third
    cdef public i64 age, first_gap, second_gap


@cython.final
cdef class DeltaCoder:
    cdef list _lanes, _slots
    cdef readonly int end_slot
    cdef readonly tuple blank
    @cython.locals(at=Py_ssize_t, lane=Lane, slot=int, value=i64)
    cpdef tuple code(self, Coder coder, tuple state, Baselines base, dict parcels)


cdef _code_blob(Coder coder, int slot, blob, before, dict parcels)

@cython.locals(
    first=i64, second=i64, third=i64, recent=bint, context=int, change=i64, earlier=i64, line=i64
)
cdef i64 _code_lane(
    Coder coder, int slot, Lane lane, i64 value, Baselines base, Py_ssize_t at
) except? -1234567

@cython.locals(
    age=i64, gap=i64, bend=i64, line=i64, parabola=i64, expected=int, scores=int, guess=i64, best=int
)
cdef i64 _code_moving(
    Coder coder, int slot, i64 period, i64 value, Baselines base, i64 hold, i64 change, i64 earlier
) except? -1234567

cdef int _score(Coder coder, int slot, i64 miss) except -1

@cython.locals(below=bint, miss=u64, width=int, known=u64)
cdef i64 _code_miss(
    Coder coder, int slot, i64 period, i64 value, i64 guess, int expected, bint flip
) except? -1234567

@cython.locals(found=int, direction=int, last=int, step=int)
cdef int _code_width(Coder coder, int slot, int width, int expected) except -1

@cython.locals(backward=int, count=i64)
cdef i64 _code_wraps(Coder coder, int slot, i64 wraps) except? -1234567

@cython.locals(change=i64)
cdef i64 _change(i64 new, i64 old, i64 period) except? -1234567

cdef i64 _scale(i64 value, i64 times, i64 over) except? -1234567
