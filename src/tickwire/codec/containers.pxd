cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64

cdef i64 _EMPTY, _MULTIPLIER, _LOW_BITS


@cython.locals(longer="long long[::1]", at=Py_ssize_t)
cdef i64[::1] _longer(i64[::1] items, Py_ssize_t start, Py_ssize_t end, Py_ssize_t capacity)


@cython.final
cdef class IntList:
    cdef public Py_ssize_t start, end
    cdef readonly i64[::1] items
    cpdef clear(self)
    cpdef int append(self, i64 value) except -1
    @cython.locals(count=Py_ssize_t, capacity=Py_ssize_t, at=Py_ssize_t)
    cpdef int reserve(self, Py_ssize_t more) except -1


@cython.final
cdef class BitSet:
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t _first_word
    cdef i64[::1] words
    @cython.locals(word=Py_ssize_t, bit=i64)
    cpdef bint add(self, Py_ssize_t member) except -1
    @cython.locals(word=Py_ssize_t, bit=i64)
    cpdef int discard(self, Py_ssize_t member) except -1
    cpdef Py_ssize_t pop_lowest(self) except -1


@cython.final
cdef class IntMap:
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t _shift, _mask
    cdef i64[::1] cells
    cdef _make(self, Py_ssize_t bits)
    @cython.locals(folded=i64)
    cdef inline Py_ssize_t _home(self, i64 key) noexcept
    @cython.locals(at=Py_ssize_t)
    cdef inline Py_ssize_t _find(self, i64 key) except -1
    cpdef i64 get(self, i64 key) except? 1234567
    @cython.locals(old="long long[::1]", at=Py_ssize_t)
    cpdef int add(self, i64 key, i64 value) except -1
    @cython.locals(hole=Py_ssize_t, at=Py_ssize_t)
    cpdef int remove(self, i64 key) except -1
