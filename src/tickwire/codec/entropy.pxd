cimport cython

from tickwire.codec.buffers cimport i64, u64

cdef u64 _TOP, _BOTTOM
cdef bytes _WIDTHS


cdef class Coder:
    cdef unsigned short[::1] model
    cdef u64 _range
    cdef int _split(self, u64 bound, int bit) except -1
    cdef int _uniform(self, int count, int value) except -1
    @cython.locals(width=int)
    cdef int width(self, u64 value) except -1
    @cython.locals(chance=int, uses=int)
    cpdef int bit(self, Py_ssize_t slot, int bit) except -1
    @cython.locals(result=u64, part=int)
    cpdef u64 bits(self, int count, u64 value) except? 1234567
    @cython.locals(wanted=int, width=int)
    cpdef i64 plain(self, i64 value) except -1
    @cython.locals(wanted=int, width=int)
    cpdef i64 number(self, Py_ssize_t slot, i64 value) except -1
    @cython.locals(zigzag=i64)
    cpdef i64 offset(self, Py_ssize_t slot, i64 value) except? -1234567
    @cython.locals(top=i64)
    cdef i64 _of_width(self, int width, i64 value) except -1


cdef class Encoder(Coder):
    cdef u64 _low
    cdef bytearray _data
    cpdef Py_ssize_t size(self)
    cdef int _split(self, u64 bound, int bit) except -1
    @cython.locals(part=u64)
    cdef int _uniform(self, int count, int value) except -1
    @cython.locals(at=Py_ssize_t)
    cdef int _narrow(self, u64 start, u64 length) except -1


cdef class Decoder(Coder):
    cdef bytes _data
    cdef Py_ssize_t _at
    cdef u64 _code
    cdef int _split(self, u64 bound, int bit) except -1
    @cython.locals(part=u64)
    cdef int _uniform(self, int count, int value) except -1
    cdef int _narrow(self, u64 start, u64 length) except -1
