# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.blob_delta cimport BlobCoder
from tickwire.codec.buffers cimport i64
from tickwire.codec.containers cimport IntList
from tickwire.codec.entropy cimport RangeCoder
from tickwire.codec.lanes cimport Lane, Layout
from tickwire.codec.versions cimport Versions

cdef int _NEW, _STILL, _UNSURE, _YOUNG, _JUMPED, _MOVING, _SCORES, _MOVING_SLOTS, MISS_SLOTS
cdef int _SCORED_FIRST, _SCORED_EVERY, _WIDTHS, _WIDTHS_BELOW, _FAR, _STEADY_JUMP_WIDTH, MOST_QUEUED, _STEPS, _TRENDS, _TRENDS_WITH_CARE
cdef int[16] _STEADINESS
cdef i64 _MAX_SPAN, _MAX_CHANGE, _MAX_VALUE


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
    cdef bint _has_three
    cdef IntList _one
    cdef tuple _zeros
    cdef int _quiet
    cdef readonly int end_slot
    @cython.locals(rows="long long*")
    cpdef int write(self, RangeCoder coder, Versions versions, int version, Baselines base) except -1
    @cython.locals(
        values="long long*", plan="long long*", rows="long long*", new=Py_ssize_t, first=Py_ssize_t, second=Py_ssize_t,
        third=Py_ssize_t, still_changes=i64, row=Py_ssize_t, at=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t, cell=Py_ssize_t,
        header=i64, differs=i64, value=i64, is_unusual=bint, is_scored=bint, a=i64, b=i64, c=i64,
    )
    cdef int write_run(self, RangeCoder coder, Versions versions, IntList run, Baselines base, int lead, i64 limit) except -1
    @cython.locals(
        rows="long long*", layout=Layout, has_changed=bint, new=Py_ssize_t, first=Py_ssize_t, second=Py_ssize_t,
        third=Py_ssize_t, at=Py_ssize_t, value=i64, a=i64, b=i64, c=i64, is_blob=bint,
    )
    cdef bint _write_lanes(
        self, RangeCoder coder, Versions versions, IntList run, Py_ssize_t row, Baselines base, bint is_scored, bint are_still
    ) except -1
    cdef int _meter(self, RangeCoder coder, Py_ssize_t at, int sign) except -1
    @cython.locals(slot=int, stamp=i64)
    cdef int _write_blob(self, RangeCoder coder, Versions versions, int version, int baseline, Py_ssize_t at) except -1
    @cython.locals(at=Py_ssize_t, items=list, is_scored=bint, a=i64, b=i64, c=i64, first=tuple, second=tuple, third=tuple)
    cpdef tuple read(self, RangeCoder coder, Baselines base)
    @cython.locals(lane=Lane, value=i64)
    cdef i64 _read_lane(
        self, RangeCoder coder, Py_ssize_t at, Baselines base, i64 a, i64 b, i64 c, bint is_scored
    ) except? 1234567
    @cython.locals(age=i64, gap=i64, earlier=i64)
    cdef inline int _take_timing(self, Baselines base) except -1
    @cython.locals(
        plan="long long*", slot=i64, kind=i64, period=i64, change=i64, bend=i64, line=i64, parabola=i64, expected=i64,
        context=i64, symbols=i64, scores=i64, model="unsigned short*", of_line=int, of_parabola=int, of_hold=int,
        guess=i64, least=i64, is_sane=bint, symbol=i64,
    )
    cdef inline i64 _code_lane(
        self, RangeCoder coder, Py_ssize_t at, i64 value, Baselines base, i64 a, i64 b, i64 c, bint is_scored,
        bint is_writing
    ) except? 1234567


@cython.locals(against=i64, symbol=i64)
cdef inline int _write_small_miss(RangeCoder coder, i64 slot, i64 miss, i64 bend) except -1

cdef inline i64 _signed_miss(i64 size, int symbol, i64 bend) noexcept

cdef i64 _code_jump(RangeCoder coder, int slot, i64 period, i64 value, i64 guess, int expected, i64 bend) except? 1234567

@cython.locals(size=i64, width=i64, symbol=i64, count=i64)
cdef inline int _write_miss(RangeCoder coder, i64 slot, i64 miss, i64 least, i64 bend) except -1

@cython.locals(count=int, size=i64)
cdef i64 _read_miss(RangeCoder coder, int symbol, int least, i64 bend) except? 1234567

@cython.locals(queue="long long*")
cdef inline int _queue(RangeCoder coder, i64 item) except -1

cdef inline bint _count_state(RangeCoder coder) noexcept

@cython.locals(context=int, line=i64)
cdef i64 _code_without_three(
    RangeCoder coder, int slot, i64 period, i64 value, Baselines base, i64 last, i64 change, bint is_still
) except? 1234567

cdef inline int _scored(int score, i64 miss) noexcept

cdef inline i64 _change(i64 new, i64 old, i64 kind, i64 period) noexcept

cdef i64 _careful_change(i64 new, i64 old, i64 kind, i64 period) noexcept

cdef inline i64 _limited(i64 change) noexcept

cdef inline i64 _scaled(i64 value, i64 ratio) noexcept
