cimport cython

from tickwire.world.columns cimport Column
from tickwire.world.handles cimport Handle, Place


@cython.final
cdef class Table:
    cdef readonly object shape
    cdef readonly int index
    cdef readonly list columns, rows, rejected
    cdef readonly dict by_name
    cdef object _names
    cdef list _sent, _starts
    cdef Py_ssize_t _capacity, _holes
    cdef long long _last_id
    cdef bint _sorted
    @cython.locals(place=Place, column=Column, index=Py_ssize_t)
    cpdef add(self, Handle handle)
    @cython.locals(handle=Handle, row=Py_ssize_t)
    cdef _rearrange(self)
    @cython.locals(column=Column)
    cpdef tuple save(self, Handle handle)
    @cython.locals(place=Place, column=Column, index=Py_ssize_t)
    cpdef load(self, Handle handle, tuple state)
