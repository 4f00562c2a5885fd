# setup.py: -O2
cimport cython

from tickwire.game.columns cimport CarrierColumn, Column
from tickwire.game.thread_owner cimport ThreadOwner

cdef int _WRITE


@cython.final
cdef class StoragePlace:
    cdef public long long id
    cdef public Py_ssize_t row
    cdef public list values, columns
    cdef public CarrierColumn carriers
    cdef public object store
    cdef public ThreadOwner thread_owner
    cdef public dict structures
    cdef public int access
    cdef public double importance


cdef class Handle:
    cdef readonly StoragePlace _tw_place


cpdef long long id_of(Handle handle) except? 1
cpdef Py_ssize_t row_of(Handle handle) except? 1
cpdef double importance_of(Handle handle) except? 1


@cython.final
cdef class FieldDescriptor:
    cdef object _kind, _world_leaf
    cdef Py_ssize_t _index
    cdef bint _is_float
    cdef inline bint _converts(self, StoragePlace place) except -1
    cdef inline _read(self, Handle handle)
    @cython.locals(column=Column)
    cdef _read_cell(self, StoragePlace place)
    @cython.locals(place=StoragePlace, column=Column, converted=bint)
    cdef inline int _write(self, Handle handle, value) except -1
    @cython.locals(place=StoragePlace)
    cdef int _check_and_write(self, Handle handle, value) except -1
    @cython.locals(column=Column)
    cdef store(self, StoragePlace place, value)
