# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Lane, Layout


@cython.final
cdef class RetiredVersions:
    cdef i64 tick
    cdef Py_ssize_t count, reused
    cdef int[::1] versions


@cython.final
cdef class FreeList:
    cdef i64 width
    cdef RetiredVersions filling, emptying, spare
    cdef object waiting


@cython.final
cdef class Versions:
    cdef readonly i64 lifetime
    cdef public i64 tick
    cdef i64[::1] values, draft
    cdef i64 address, _used, _stamps
    cdef dict _states
    cdef FreeList _headers
    cdef list _free_lists
    @cython.locals(index=Py_ssize_t)
    cdef inline FreeList _free_list(self, Layout layout)
    cdef _make_array(self, count)
    cdef i64 id(self, int version) except? 1234567
    @cython.locals(number=i64, start=Py_ssize_t, end=Py_ssize_t, offset=Py_ssize_t)
    cdef i64 number(self, Layout layout, Py_ssize_t version, Py_ssize_t at) noexcept
    @cython.locals(at=Py_ssize_t)
    cpdef tuple state(self, Layout layout, int version)
    @cython.locals(version=int, before=tuple, at=Py_ssize_t, lane=Lane)
    cpdef int revise(self, Layout layout, int old, i64 id, tuple state) except -1
    @cython.locals(at=Py_ssize_t, difference=i64)
    cdef inline bint _has(self, Py_ssize_t offset, Py_ssize_t start, Py_ssize_t end) noexcept
    @cython.locals(at=Py_ssize_t)
    cdef inline int _put(self, Py_ssize_t offset, Py_ssize_t start, Py_ssize_t end) noexcept
    cdef int _retire_row(self, FreeList free_list, int row) except -1
    cpdef retire(self, Layout layout, int version)
    @cython.locals(batch=RetiredVersions, oldest=RetiredVersions, version=int)
    cdef int _free_row(self, FreeList free_list) except -1
    @cython.locals(free_list=FreeList, header=Py_ssize_t, start=Py_ssize_t, end=Py_ssize_t, count=Py_ssize_t, has_header=bint, version=int)
    cdef int revise_numbers(self, Layout layout, int old, i64 id) except -1
