cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.entropy cimport RangeCoder

cdef int _CHANGED, _ON_LARGE_VALUE, _NUMBERS, NUMBER_SLOTS


@cython.final
cdef class BlobCoder:
    cdef public dict large_values
    cdef readonly object patches
    cdef RangeCoder _coder
    cdef int _slot
    cdef i64 _left
    cdef int write_unchanged(self, RangeCoder coder, int slot) except -1
    @cython.locals(byte=cython.uchar)
    cdef int write(self, RangeCoder coder, int slot, lane, before, blob) except -1
    cdef read(self, RangeCoder coder, int slot, format, before)
    cdef _spend(self, i64 count)
