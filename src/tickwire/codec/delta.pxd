# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.blob_delta cimport BlobCoder
from tickwire.codec.buffers cimport i64
from tickwire.codec.entropy cimport RangeCoder
from tickwire.codec.lanes cimport Lane, Layout
from tickwire.codec.versions cimport Versions

cdef int _NEW, _STILL, _UNSURE, _YOUNG, _ERRATIC, _STEADY, _SCORES, _CONTEXT_SLOTS
cdef int _SLOT, _PERIOD, _TRENDS, _IS_BLOB, _LANE
cdef int[8] _STEADINESS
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
    cdef int _quiet
    cdef readonly int end_slot
    @cython.locals(first=Py_ssize_t, at=Py_ssize_t, quiet=bint, was_still=bint, is_blob=i64, a=i64, b=i64, c=i64)
    cpdef int write(self, RangeCoder coder, Versions versions, int version, Baselines base) except -1
    @cython.locals(slot=int)
    cdef int _write_blob(self, RangeCoder coder, Versions versions, int version, Baselines base, Py_ssize_t at) except -1
    @cython.locals(
        at=Py_ssize_t, lane=Lane, slot=int, quiet=bint, value=i64, a=i64, b=i64, c=i64,
        first=tuple, second=tuple, third=tuple,
    )
    cpdef tuple read(self, RangeCoder coder, Baselines base)
    @cython.locals(
        slot=int, trends=bint, context=int, change=i64, line=i64, age=i64, gap=i64, period=i64, bend=i64,
        parabola=i64, expected=int, guess=i64, scores=Py_ssize_t, of_line=int, of_parabola=int, of_hold=int,
    )
    cdef inline i64 _code_lane(
        self, RangeCoder coder, Py_ssize_t at, i64 value, Baselines base, i64 a, i64 b, i64 c
    ) except? 1234567


cdef int _scored(int score, i64 miss) noexcept

cdef int _width(i64 value) noexcept

@cython.locals(change=i64)
cdef i64 _change(i64 new, i64 old, i64 period) noexcept

cdef i64 _scale(i64 value, i64 times, i64 over) noexcept
