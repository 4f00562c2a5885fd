cimport cython

from tickwire.world.columns cimport Column

cdef int _WRITE


@cython.final
cdef class Place:
    cdef public long long id
    cdef public Py_ssize_t row
    cdef public list loose, columns
    cdef public object store
    cdef public int access


cdef class Handle:
    cdef readonly Place _tw_place


cdef class Attribute:
    cdef object _kind
    cdef Py_ssize_t _index
    @cython.locals(place=Place, column=Column)
    cdef read(self, Handle handle)
    @cython.locals(place=Place)
    cdef write(self, Handle handle, value)
    cdef checked(self, value)
    @cython.locals(column=Column)
    cdef _store(self, Place place, value)


cdef class FloatAttribute(Attribute):
    cdef double _low, _high
    @cython.locals(number=double)
    cdef checked(self, value)
