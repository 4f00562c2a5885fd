# setup.py: -O2
cimport cython

cdef Py_ssize_t _LONGEST_COMPARED, _HEAD, _PROBES


cdef class Audit:
    cpdef bint finds_nothing(self, value) except -1
    cdef comparable_copy(self, value)


cdef class ItemsAudit(Audit):
    cdef object _items_of
    cdef Audit _inner


cdef class MembersAudit(Audit):
    cdef list _members
    @cython.locals(audit=Audit)
    cpdef bint finds_nothing(self, value) except -1


cdef class OptionsAudit(Audit):
    cdef object _union
    cdef bint _goes_by_type
    cdef dict _known
    @cython.locals(audit=Audit)
    cpdef bint finds_nothing(self, value) except -1


@cython.final
cdef class ListAudit(Audit):
    cdef bint _by_identity
    cdef Audit _inner
    @cython.locals(logged=list, start=Py_ssize_t)
    cpdef bint is_as_logged(self, value) except -1
    @cython.locals(index=Py_ssize_t, is_same=bint)
    cpdef bint are_same(self, items, list logged) except -1


@cython.locals(which=Py_ssize_t, probe=Py_ssize_t, at=Py_ssize_t)
cdef bint _may_be_heap(items, list cursors) except -1
