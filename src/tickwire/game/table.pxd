cimport cython

from tickwire.codec.lanes cimport Layout
from tickwire.game.blob_column cimport BlobColumn
from tickwire.game.columns cimport CarrierColumn, Column
from tickwire.game.handles cimport Handle, StoragePlace


@cython.final
cdef class Table:
    cdef readonly object shape, converter
    cdef readonly CarrierColumn carriers
    cdef readonly int index
    cdef readonly list columns, rows, tags, rejected
    cdef readonly dict by_name
    cdef object _names
    cdef list _sent, _watched, _referring, _starts, _is_referring_blob
    cdef Py_ssize_t _capacity, _holes
    cdef long long _last_id
    cdef bint _sorted, _has_referring_blobs
    cdef bytes _ids
    @cython.locals(handle=Handle)
    cpdef bytes ids(self)
    @cython.locals(column=Column, frozen=list)
    cpdef tuple freeze(self, list columns)
    @cython.locals(column=Column, index=Py_ssize_t)
    cpdef thaw(self, list columns, tuple frozen, int access)
    @cython.locals(handle=Handle, column=Column, indexes=list, values=list, index=Py_ssize_t)
    cpdef forget_values(self, list columns)
    @cython.locals(place=StoragePlace, column=Column, index=Py_ssize_t)
    cpdef add(self, Handle handle)
    @cython.locals(place=StoragePlace, column=Column, index=Py_ssize_t)
    cpdef remove(self, Handle handle)
    @cython.locals(row=Py_ssize_t, id=cython.longlong)
    cpdef list riders(self, long long carrier)
    @cython.locals(handle=Handle, row=Py_ssize_t)
    cdef _rearrange(self)
    @cython.locals(column=Column)
    cpdef tuple save(self, Handle handle)
    @cython.locals(column=Column)
    cpdef tuple quantise(self, Handle handle)
    @cython.locals(column=Column, marks="unsigned char[::1]")
    cdef unsigned char[::1] changed(self)
    @cython.locals(column=Column, index=Py_ssize_t)
    cdef int quantise_into(self, Py_ssize_t row, long long[::1] lanes) except -1
    @cython.locals(column=Column)
    cpdef list repair(self, Handle handle, list columns=*)
    @cython.locals(column=Column, blobs=BlobColumn, row=Py_ssize_t, some_went=bint)
    cpdef drop_references(self, set gone)
    @cython.locals(place=StoragePlace, column=Column, blobs=BlobColumn, index=Py_ssize_t, at=Py_ssize_t)
    cpdef load(self, Handle handle, tuple state)
    @cython.locals(column=Column)
    cpdef renew_references(self, Handle handle)
    cdef _prune(self, Column column, Handle handle)
    @cython.locals(column=Column)
    cpdef expose(self, name)
    @cython.locals(layout=Layout, state=tuple, old=tuple)
    cpdef list load_float_changes(self, dict entities, dict states, dict before, bint leave_all)
    @cython.locals(handle=Handle)
    cpdef list other_than(self, dict ids)
    @cython.locals(column=Column)
    cpdef audit(self, Py_ssize_t start, Py_ssize_t end)


cdef _forget_values(StoragePlace place)
