# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.blob_delta cimport BlobCoder
from tickwire.codec.buffers cimport i64
from tickwire.codec.entropy cimport RangeCoder
from tickwire.codec.lanes cimport Lane, Layout
from tickwire.codec.versions cimport Versions

cdef int _NEW, _STILL, _UNSURE, _YOUNG, _JUMPED, _MOVING, _ERRATIC, _SCORES, _MOVING_SLOTS, MISS_SLOTS
cdef int _SCORED_FIRST, _SCORED_EVERY, _SLOT, _KIND, _PERIOD, _LANE, _STEPS, _TRENDS, _TRENDS_WITH_CARE, _BLOB
cdef int[8] _STEADINESS
cdef i64 _MAX_SPAN, _MAX_CHANGE, _MAX_VALUE, FAR


@cython.final
cdef class Baselines:
    cdef public int count, first, second, third
    cdef public tuple states
    cdef public i64 age, first_gap, second_gap


@cython.final
cdef class DeltaCoder:
    cdef Layout _layout
    cdef list _lanes, _formats
    cdef BlobCoder _blobs
    cdef public list bits
    cdef i64[::1] _plan
    cdef Py_ssize_t _count
    cdef i64 _timing, _ahead, _stretch, _curve
    cdef bint _has_three, _is_scored
    cdef int _quiet
    cdef readonly int end_slot
    @cython.locals(
        values="long long*", plan="long long*", first=Py_ssize_t, second=Py_ssize_t, third=Py_ssize_t, start=Py_ssize_t,
        at=Py_ssize_t, quiet=bint, a=i64, b=i64, c=i64,
    )
    cpdef int write(self, RangeCoder coder, Versions versions, int version, Baselines base) except -1
    @cython.locals(slot=int)
    cdef int _write_blob(self, RangeCoder coder, Versions versions, int version, Baselines base, Py_ssize_t at) except -1
    @cython.locals(
        at=Py_ssize_t, lane=Lane, slot=int, quiet=bint, value=i64, a=i64, b=i64, c=i64,
        first=tuple, second=tuple, third=tuple,
    )
    cpdef tuple read(self, RangeCoder coder, Baselines base)
    @cython.locals(age=i64, gap=i64, earlier=i64)
    cdef inline int _begin_state(self, RangeCoder coder, Baselines base) except -1
    @cython.locals(
        plan="long long*", slot=int, kind=int, period=i64, change=i64, bend=i64, line=i64, parabola=i64, expected=int,
        context=int, misses=Py_ssize_t, scores=Py_ssize_t, of_line=int, of_parabola=int, of_hold=int, guess=i64,
        sign=i64, miss=i64,
    )
    cdef inline i64 _code_lane(
        self, RangeCoder coder, Py_ssize_t at, i64 value, Baselines base, i64 a, i64 b, i64 c
    ) except? 1234567


@cython.locals(context=int, line=i64)
cdef i64 _code_without_three(
    RangeCoder coder, int slot, i64 period, i64 value, Baselines base, i64 last, i64 change, bint is_still
) except? 1234567

cdef int _scored(int score, i64 miss) noexcept

cdef i64 _change(i64 new, i64 old, int kind, i64 period) noexcept

cdef i64 _limited(i64 change) noexcept

cdef i64 _scaled(i64 value, i64 ratio) noexcept
