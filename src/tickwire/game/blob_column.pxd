# setup.py: -O2
cimport cython

from tickwire.game.columns cimport Column
from tickwire.game.thread_owner cimport ThreadOwner
from tickwire.game.written_rows cimport WrittenRows
from tickwire.game.schema.list_audit cimport Audit

cdef int _WRITE, _POLLS_PER_CHECK
cdef Py_ssize_t MAX_VALUE_BYTES


@cython.final
cdef class FieldLink:
    cdef bint is_changed, is_whole
    cdef int access, polls
    cdef Py_ssize_t row
    cdef BlobColumn column
    cpdef note_change(self)
    cdef object blob, copy, lookups
    cdef readonly object latest, encoded


@cython.final
cdef class CollectionReferences:
    cdef readonly dict due
    cdef object _names, _entities, _players
    @cython.locals(link=FieldLink)
    cpdef prune(self)


cdef class BlobColumn(Column):
    cdef CollectionReferences _references
    cdef ThreadOwner thread_owner
    cdef readonly dict polled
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
    @cython.locals(link=FieldLink, row=Py_ssize_t, at=Py_ssize_t)
    cdef mark_changes(self, Py_ssize_t count, bint everywhere)
    @cython.locals(link=FieldLink)
    cdef release(self, Py_ssize_t row)
    cdef note_write(self, FieldLink link)
    cdef _start_polling(self, FieldLink link)
    @cython.locals(link=FieldLink)
    cdef poll(self, list handles)
    @cython.locals(link=FieldLink)
    cpdef list values_in_use(self, list handles)
    cdef _stop_polling(self, FieldLink link)
    cdef prune(self, FieldLink link, names)
    cdef bint try_encoding(self, Py_ssize_t row) except -1
    @cython.locals(link=FieldLink)
    cdef list referred_ids(self, Py_ssize_t row)
    @cython.locals(link=FieldLink, row=Py_ssize_t)
    cpdef rearrange(self, rows, Py_ssize_t capacity)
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
