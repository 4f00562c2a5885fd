# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64, u64

cdef u64 _TOP, _BOTTOM
cdef int _MISSED, _SIGN, _SECOND_BIT, _WIDER, _WRAPPED, _WRAPPED_ONCE, _WRAP_SIGN
cdef int _UP, _DOWN, _UNARY_STEPS, _LAST_WIDTH
cdef int _MOST_USES, _EVEN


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
    cdef Py_ssize_t at, states, queued
    cdef i64[::1] queue
    cpdef write(self)
    cpdef read(self, bytes data)
    cpdef ProbabilityModel exchange(self, ProbabilityModel model)
    cpdef Py_ssize_t size(self) noexcept
    cpdef double written(self) except -1
    @cython.locals(count=Py_ssize_t)
    cpdef bytes finish(self)
    cdef inline int bit(self, Py_ssize_t slot, int bit) except -1
    cdef int symbol(self, Py_ssize_t slot, int symbol) except -1
    @cython.locals(bound=u64, chance=int, uses=int, pace=int)
    cdef inline int _bit(self, Py_ssize_t slot, int bit, bint is_writing) except -1
    @cython.locals(model="unsigned short*", uses=int, at=int, part=u64, found=i64, start=int, end=int)
    cdef inline int _symbol(self, Py_ssize_t slot, int symbol, bint is_writing) except -1
    @cython.locals(queue="long long*", count=Py_ssize_t, at=Py_ssize_t, item=i64)
    cdef int flush(self) except -1
    @cython.locals(result=u64, part=int)
    cdef u64 bits(self, int count, u64 value) except? 1234567
    @cython.locals(wanted=int, width=int)
    cdef i64 plain(self, i64 value) except? 1234567
    @cython.locals(wanted=int, width=int)
    cdef i64 number(self, Py_ssize_t slot, i64 value) except? 1234567
    @cython.locals(zigzag=i64)
    cdef i64 offset(self, Py_ssize_t slot, i64 value) except? 1234567
    @cython.locals(below=bint, miss=u64, width=int, last=int, known=u64)
    cdef i64 miss(
        self, int slot, i64 period, i64 value, i64 guess, int expected, bint flip
    ) except? 1234567
    @cython.locals(found=int, direction=int, last=int, step=int)
    cdef inline int _outward(self, int slot, int width, int expected) except -1
    @cython.locals(backward=int, count=i64)
    cdef i64 _wraps(self, int slot, i64 wraps) except? 1234567
    @cython.locals(top=i64)
    cdef i64 _of_width(self, int width, i64 value) except? 1234567
    @cython.locals(part=u64)
    cdef inline int _uniform(self, int count, int value, bint is_writing) except -1
    cdef inline int _narrow(self, u64 start, u64 length, bint is_writing) except -1
    @cython.locals(at=Py_ssize_t, byte=u64)
    cdef int _widen(self) except -1
    @cython.locals(at=Py_ssize_t, carries=bint)
    cdef int _put_bytes(self, Py_ssize_t count) except -1
