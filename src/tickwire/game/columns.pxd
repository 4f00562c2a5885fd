# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport RealLane
from tickwire.game.moved_rows cimport MovedRows
from tickwire.game.written_rows cimport WrittenRows

cdef object _MINUS_SMALL, _SMALL
cdef int _EXPOSED_TICKS


cdef class Column:
    # What every write reads comes first, so as to share a cache line.
    cdef WrittenRows written
    cdef i64 bit
    cdef readonly bint exposed, is_cached
    cdef readonly object kind, cells, kept, seen
    cdef object _lent
    cdef int _ticks_unused
    cpdef rearrange(self, rows, Py_ssize_t capacity)
    cdef expose(self)
    cdef bint end_exposure(self) except -1
    cdef i64 steps(self, Py_ssize_t row) except? 1234567
    cdef double number(self, Py_ssize_t row) except? -1
    cdef _view(self)
    cdef read(self, Py_ssize_t row, names)
    cdef write(self, Py_ssize_t row, value)
    cdef bint try_write(self, Py_ssize_t row, value) except -1
    cdef save(self, Py_ssize_t row, list items)
    cdef quantise(self, Py_ssize_t row, list items)
    cdef load(self, Py_ssize_t row, tuple state, Py_ssize_t at, names, int access)
    cdef mark_changes(self, Py_ssize_t count, bint everywhere)
    cdef list audit(self, Py_ssize_t start, Py_ssize_t end)
    cdef object _raw
    cdef MovedRows moved
    @cython.final
    cdef inline int note_move(self, Py_ssize_t row) except -1
    cdef note_all_moved(self)
    cdef freeze(self, Py_ssize_t count)
    cdef bint thaw(self, frozen, names, int access) except -1


# A subclass declares an override again only to give types to its locals.
cdef class FloatColumn(Column):
    cdef double low, high
    cdef RealLane _lane
    cdef double[::1] values, _seen, _good
    cdef int put_cell(self, Py_ssize_t row, double cell) except -1
    @cython.locals(at=Py_ssize_t, row=Py_ssize_t)
    cdef mark_changes(self, Py_ssize_t count, bint everywhere)
    @cython.locals(number=double)
    cdef bint try_write(self, Py_ssize_t row, value) except -1


cdef class IntColumn(Column):
    cdef i64 _least, _most
    cdef dict _index
    cdef public object on_fill
    cdef i64[::1] values, _seen, _good
    cdef int put_cell(self, Py_ssize_t row, i64 cell) except -1
    @cython.locals(row=Py_ssize_t)
    cpdef dict rows_by_cell(self)
    cdef _move_in_index(self, Py_ssize_t row, i64 before, i64 cell)
    @cython.locals(at=Py_ssize_t, row=Py_ssize_t)
    cdef mark_changes(self, Py_ssize_t count, bint everywhere)
    @cython.locals(number=i64)
    cdef bint try_write(self, Py_ssize_t row, value) except -1


@cython.final
cdef class CarrierColumn(IntColumn):
    cdef readonly bint in_use
    cdef public object world_arrays
    cdef readonly object converter
    cdef object _on_first_use
    cdef list _indexes, _pose
    cdef bint converts(self, Py_ssize_t row) except -1
    cpdef i64 carrier(self, Py_ssize_t row) except? 1234567
    @cython.locals(column=Column)
    cpdef tuple save_pose(self, Py_ssize_t row)
    @cython.locals(column=Column, at=Py_ssize_t)
    cpdef load_pose(self, Py_ssize_t row, tuple cells, list cached)


cdef class IndirectColumn(IntColumn):
    pass


cdef class EnumColumn(IndirectColumn):
    cdef list _members


cdef class BoolColumn(Column):
    cdef unsigned char[::1] _values, _seen
    @cython.locals(at=Py_ssize_t, row=Py_ssize_t)
    cdef mark_changes(self, Py_ssize_t count, bint everywhere)


cdef class RotationColumn(Column):
    cdef double[::1] _values, _seen
    @cython.locals(at=Py_ssize_t, row=Py_ssize_t, cell=Py_ssize_t)
    cdef mark_changes(self, Py_ssize_t count, bint everywhere)
