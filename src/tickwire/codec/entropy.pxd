# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64, u64

cdef u64 _TOP, _BOTTOM
cdef unsigned char[256] _WIDTHS
cdef int _MISSED, _SIGN, _SECOND_BIT, _WIDER, _WRAPPED, _WRAPPED_ONCE, _WRAP_SIGN
cdef int _UP, _DOWN, _UNARY_STEPS, _LAST_WIDTH, _RAW, _MOST_DECISIONS


@cython.locals(chance=int, uses=int, pace=int, gain=int, loss=int)
cdef int _adapted(int entry, int bit) noexcept


@cython.final
cdef class ProbabilityModel:
    cdef unsigned short[::1] slots
    cpdef copy_from(self, ProbabilityModel other)


@cython.final
cdef class RangeCoder:
    cdef readonly ProbabilityModel learned
    cdef readonly bint writing
    cdef unsigned short[::1] model
    cdef u64 _range, _low
    cdef unsigned char[::1] _output
    cdef bytearray _buffer
    cdef bytes _input
    cdef int[::1] cache, _choices
    cdef readonly Py_ssize_t cache_end
    cdef Py_ssize_t _at, _start, _decided, _chosen
    cdef bint _is_recording
    cpdef write(self)
    cpdef clear_cache(self)
    cpdef read(self, bytes data)
    cpdef Py_ssize_t size(self) noexcept
    cpdef double written(self) except -1
    cpdef bytes finish(self)
    @cython.locals(width=int)
    cdef inline int width(self, u64 value) noexcept
    @cython.locals(bound=u64)
    cdef inline int bit(self, Py_ssize_t slot, int bit) except -1
    @cython.locals(result=u64, part=int)
    cdef u64 bits(self, int count, u64 value) except? 1234567
    @cython.locals(wanted=int, width=int)
    cdef i64 plain(self, i64 value) except? 1234567
    @cython.locals(wanted=int, width=int)
    cdef i64 number(self, Py_ssize_t slot, i64 value) except? 1234567
    @cython.locals(zigzag=i64)
    cdef i64 offset(self, Py_ssize_t slot, i64 value) except? 1234567
    @cython.locals(below=bint, miss=u64, width=int, known=u64)
    cdef i64 miss(
        self, int slot, i64 period, i64 value, i64 guess, int expected, bint flip
    ) except? 1234567
    @cython.locals(found=int, direction=int, last=int, step=int)
    cdef inline int _outward(self, int slot, int width, int expected) except -1
    @cython.locals(backward=int, count=i64)
    cdef i64 _wraps(self, int slot, i64 wraps) except? 1234567
    @cython.locals(first=int, second=int, third=int)
    cdef inline int choice(self, Py_ssize_t slot) except -1
    @cython.locals(way=int, cost=int)
    cdef inline int score(self, Py_ssize_t slot, int costs) except -1
    @cython.locals(longer="int[::1]", at=Py_ssize_t)
    cdef Py_ssize_t begin_recording(self, Py_ssize_t spare) except -1
    @cython.locals(choices=Py_ssize_t, at=Py_ssize_t)
    cdef bint end_recording(self) except -1
    cdef inline int _record(self, int decision) except -1
    @cython.locals(
        choices=Py_ssize_t, end=Py_ssize_t, at=Py_ssize_t, decision=int, entry=int, one=u64,
        bound=u64, low=u64, span=u64,
    )
    cdef bint replay(self, Py_ssize_t start) except -1
    @cython.locals(top=i64)
    cdef i64 _of_width(self, int width, i64 value) except? 1234567
    @cython.locals(part=u64)
    cdef int _uniform(self, int count, int value) except -1
    cdef inline int _narrow(self, u64 start, u64 length) except -1
    cdef int _widen(self) except -1
    @cython.locals(at=Py_ssize_t)
    cdef inline int _carry(self) except -1
