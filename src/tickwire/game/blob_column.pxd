# setup.py: -O2
cimport cython

from tickwire.game.columns cimport Column
from tickwire.game.schema.list_audit cimport Audit

cdef int _WRITE
cdef Py_ssize_t MAX_VALUE_BYTES


@cython.final
cdef class FieldLink:
    cdef bint is_changed, is_whole
    cdef int access
    cdef object blob, copy, lookups
    cdef readonly object latest, encoded


cdef class BlobColumn(Column):
    cdef list _values, _links, _seen
    cdef bint _is_text, refers, _mutable, _exact
    cdef object _frozen
    cdef Audit _audit
    @cython.locals(link=FieldLink)
    cpdef be_exact(self)
    @cython.locals(link=FieldLink)
    cdef write(self, Py_ssize_t row, value)
    @cython.locals(text=str)
    cdef bint try_write(self, Py_ssize_t row, value) except -1
    @cython.locals(link=FieldLink)
    cdef bint has_changed(self, Py_ssize_t row) except -1
    @cython.locals(link=FieldLink, row=Py_ssize_t)
    cdef mark_changes(self, unsigned char[::1] marks)
    @cython.locals(link=FieldLink)
    cdef _blob(self, Py_ssize_t row)
    @cython.locals(link=FieldLink)
    cdef load(self, Py_ssize_t row, tuple state, Py_ssize_t at, names, int access)
    @cython.locals(link=FieldLink)
    cdef bint _still_has(self, Py_ssize_t row, blob, names, int access) except -1
    @cython.locals(link=FieldLink, access=int)
    cdef load_references(self, place, blob, names)
    cdef decode(self, blob, names, int access)
    @cython.locals(link=FieldLink)
    cdef put(self, Py_ssize_t row, blob, value, int access)
    @cython.locals(row=Py_ssize_t)
    cdef bint thaw(self, frozen, names, int access) except -1
    @cython.locals(link=FieldLink)
    cpdef revert(self, Py_ssize_t row, names)
