# setup.py: -O2
cimport cython

cdef Py_ssize_t _LONGEST_COMPARED, _HEAD, _PROBES


@cython.final
cdef class ListAudit:
    cdef bint _by_identity, _has_other_audits
    cdef ListAudit _inner
    cpdef bint finds_nothing(self, value) except -1
    @cython.locals(logged=list, start=Py_ssize_t)
    cpdef bint is_as_logged(self, value) except -1
    @cython.locals(index=Py_ssize_t, is_same=bint)
    cdef bint _are_same(self, items, list logged) except -1


@cython.locals(which=Py_ssize_t, probe=Py_ssize_t, at=Py_ssize_t)
cdef bint _may_be_heap(items, list cursors) except -1
