cimport cython

ctypedef long long i64
ctypedef unsigned long long u64


@cython.final
cdef class Writer:
    cdef readonly bytearray data
    cdef readonly i64 items
    cdef public bint exact
    cpdef byte(self, int value)
    @cython.locals(at=int)
    cpdef fixed(self, u64 value, int count)
    cpdef natural(self, u64 value)
    cpdef raw(self, data)
    cpdef bytes finish(self)
    @cython.locals(magnitude=u64)
    cpdef integer(self, i64 value)


@cython.final
cdef class Reader:
    cdef bytes _data
    cdef Py_ssize_t _at
    cdef readonly i64 items
    cdef public bint exact
    cdef i64 _most_items
    cdef begin(self, bytes data)
    cpdef Py_ssize_t left(self) noexcept
    cpdef int byte(self) except -1
    @cython.locals(value=i64, _=int)
    cpdef i64 fixed(self, int count) except? 1234567
    cpdef bytes rest(self)
    @cython.locals(value=u64, part=u64, shift=int)
    cpdef u64 natural(self) except? 0
    cpdef u64 below(self, u64 limit) except? 0
    @cython.locals(zigzag=u64, magnitude=i64)
    cpdef i64 integer(self) except? 1234567
    cpdef bytes raw(self, Py_ssize_t count)
