cimport cython

from tickwire.game.blob_column cimport BlobColumn
from tickwire.game.columns cimport CarrierColumn, Column, IntColumn
from tickwire.game.handles cimport Handle, StoragePlace
from tickwire.game.written_rows cimport WrittenRows

cdef Py_ssize_t _FEW_HOLES


@cython.final
cdef class Table:
    cdef readonly object shape, converter
    cdef readonly CarrierColumn carriers
    cdef readonly IntColumn owners
    cdef readonly int index
    cdef readonly list columns, rows, tags, rejected
    cdef readonly dict by_name
    cdef object _names
    cdef list _sent, _watched, _referring, _starts, _is_referring_blob
    cdef Py_ssize_t _capacity, _holes
    cdef long long _last_id
    cdef list _blobs, _polled_each_tick, _polled_each_snapshot, _exposed, _gliding, _in_order
    cdef WrittenRows written
    cdef bint _sorted, _is_all_written
    cdef readonly bint has_referring_blobs
    @cython.locals(column=Column, at=Py_ssize_t)
    cdef _give_bits(self)
    cpdef list entities(self)
    cdef bint _is_mostly_holes(self) except -1
    @cython.locals(at=Py_ssize_t)
    cpdef list take_written(self)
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
    @cython.locals(place=StoragePlace, column=Column, blobs=BlobColumn, index=Py_ssize_t)
    cpdef remove(self, Handle handle)
    cpdef list riders(self, long long carrier)
    @cython.locals(handle=Handle, row=Py_ssize_t)
    cdef _rearrange(self)
    @cython.locals(column=Column)
    cpdef tuple save(self, Handle handle)
    @cython.locals(column=Column)
    cpdef tuple quantise(self, Handle handle)
    @cython.locals(column=Column, blobs=BlobColumn, count=Py_ssize_t, length=Py_ssize_t, at=Py_ssize_t, is_written=bint, may_be_unnoted=bint)
    cdef Py_ssize_t find_changes(self) except -1
    @cython.locals(column=Column, blobs=BlobColumn, has_copies=bint)
    cdef settle(self)
    @cython.locals(column=Column, index=Py_ssize_t)
    cdef int quantise_into(self, Py_ssize_t row, long long[::1] lanes) except -1
    @cython.locals(column=Column)
    cpdef list repair(self, Handle handle, list columns=*)
    cdef _find(self, IntColumn column, long long cell, list found)
    @cython.locals(column=Column, ints=IntColumn)
    cpdef drop_players(self)
    @cython.locals(column=Column, blobs=BlobColumn, row=Py_ssize_t)
    cpdef list referred_ids(self, Handle handle)
    @cython.locals(place=StoragePlace, column=Column, index=Py_ssize_t)
    cpdef load_gliding(self, Handle handle, tuple state)
    @cython.locals(column=IntColumn)
    cpdef set_reference(self, Handle handle, name, id)
    @cython.locals(place=StoragePlace, column=Column, blobs=BlobColumn, index=Py_ssize_t, at=Py_ssize_t)
    cpdef load(self, Handle handle, tuple state)
    @cython.locals(column=Column)
    cpdef renew_references(self, Handle handle)
    cdef _prune(self, Column column, Handle handle)
    @cython.locals(column=Column)
    cpdef expose(self, name)
    @cython.locals(handle=Handle)
    cpdef list other_than(self, dict ids)
    @cython.locals(column=Column)
    cpdef audit(self, Py_ssize_t start, Py_ssize_t end)


@cython.locals(table=Table)
cpdef list settle_tables(list tables)
@cython.locals(table=Table, found=list, sources=Py_ssize_t)
cpdef list in_id_order(list tables)
@cython.locals(table=Table)
cpdef list owned_in_id_order(list tables, long long owner)
@cython.locals(bit=cython.longlong)
cdef long long _bit_of(Py_ssize_t at) noexcept
cdef _forget_values(StoragePlace place)
