# setup.py: -O2
cimport cython

from tickwire.codec.blob_delta cimport BlobCoder
from tickwire.codec.buffers cimport i64, u64
from tickwire.codec.entropy cimport RangeCoder
from tickwire.codec.lanes cimport Lane, Layout
from tickwire.codec.versions cimport Versions

cdef int _NEW, _STILL, _UNSURE, _YOUNG, _ERRATIC, _STEADY, _SCORES, _CONTEXT_SLOTS, FIRST_LANE
cdef int LAST_LABEL, _FIRST, _SECOND, _THIRD, _TICKS, _EARLIER, _LABEL, _MOST_RECORDINGS, _MOST_CACHED
cdef int _LABEL_BITS
cdef int[8] _STEADINESS
cdef unsigned char[256] _WIDTHS
cdef i64 _MAX_SPAN, _MAX_CHANGE, _MAX_VALUE, _TICK_MASK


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
    cdef int[::1] _slots
    cdef unsigned char[::1] _numeric
    cdef int _quiet
    cdef readonly int end_slot
    @cython.locals(stamped=i64, now=i64, label=Py_ssize_t, last=Py_ssize_t, tried=int, same=bint)
    cpdef int write_cached(self, RangeCoder coder, Versions versions, int version, Baselines base) except -1
    @cython.locals(
        new=Py_ssize_t, first=Py_ssize_t, second=Py_ssize_t, third=Py_ssize_t, at=Py_ssize_t,
        quiet=bint, value=i64, a=i64, b=i64, c=i64,
    )
    cpdef int write(self, RangeCoder coder, Versions versions, int version, Baselines base) except -1
    @cython.locals(
        at=Py_ssize_t, lane=Lane, slot=int, quiet=bint, value=i64, a=i64, b=i64, c=i64,
        first=tuple, second=tuple, third=tuple,
    )
    cpdef tuple read(self, RangeCoder coder, Baselines base)


@cython.locals(
    recent=bint, context=int, change=i64, line=i64, age=i64, gap=i64, period=i64, bend=i64,
    parabola=i64, expected=int, way=int, guess=i64, costs=int,
)
cdef i64 _code_lane(
    RangeCoder coder, int slot, Lane lane, i64 value, Baselines base, i64 a, i64 b, i64 c
) except? 1234567

@cython.locals(size=u64, width=int)
cdef int _width(i64 value) noexcept

@cython.locals(change=i64)
cdef i64 _change(i64 new, i64 old, i64 period) noexcept

cdef i64 _scale(i64 value, i64 times, i64 over) noexcept
