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
    cdef readonly Layout layout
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
    cdef _make_array(self, count)
    cdef i64 id(self, int version) except? 1234567
    @cython.locals(at=Py_ssize_t)
    cpdef tuple state(self, Layout layout, int version)
    @cython.locals(layout=Layout, version=int, before=tuple, at=Py_ssize_t, lane=Lane)
    cpdef int revise(self, FreeList free_list, int old, i64 id, tuple state) except -1
    @cython.locals(at=Py_ssize_t, value=i64)
    cdef bint _holds(self, Layout layout, int version, tuple state) except -1
    cpdef retire(self, FreeList free_list, int version)
    @cython.locals(batch=RetiredVersions, oldest=RetiredVersions, version=int)
    cdef int _free_row(self, FreeList free_list) except -1
    @cython.locals(version=int)
    cdef int _allocate(self, FreeList free_list, i64 id) except -1
    @cython.locals(count=Py_ssize_t, at=Py_ssize_t, same=bint, version=int)
    cdef int revise_numbers(self, FreeList free_list, int old, i64 id) except -1
