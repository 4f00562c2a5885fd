# setup.py: -O2
cimport cython
from libc cimport math

from tickwire.game.box_tree cimport BoxTree, Sweep, SweepAxis
from tickwire.game.columns cimport CarrierColumn, Column, RotationColumn
from tickwire.game.handles cimport Handle
from tickwire.game.hitbox_bounds cimport HitboxBounds, size_of
from tickwire.game.table cimport Table
from tickwire.game.moved_rows cimport MovedRows

cdef int _TESTS_PER_BUILD, MAX_CARRIERS


@cython.final
cdef class BroadPhase:
    cdef object _store
    cdef Table _table
    cdef HitboxBounds _bounds
    cdef Column _x, _y, _z
    cdef list _sizes, _offsets, _rotations, _columns, _riders
    cdef MovedRows _moved
    cdef BoxTree _tree
    cdef long long _tests, _carrier_writes
    cdef dict _carriers
    @cython.locals(column=Column)
    cdef _watch(self)
    @cython.locals(rows=list, is_traced=bint, carriers=BroadPhase, column=Column)
    cpdef list near(self, Sweep sweep)
    @cython.locals(column=Column)
    cdef bint _prepare(self) except -1
    @cython.locals(total=cython.longlong, carriers=BroadPhase)
    cdef long long _writes_to_carriers(self) except? 1234567
    @cython.locals(row=Py_ssize_t)
    cdef _build(self)
    @cython.locals(row=Py_ssize_t, index=Py_ssize_t)
    cdef _search(self, Sweep sweep, list found)
    @cython.locals(row=Py_ssize_t, has_riders=bint)
    cdef _scan(self, Sweep sweep, list found)
    @cython.locals(row=Py_ssize_t, travel=double, middle=double, reach=double, gap=double)
    cdef _scan_axis(self, Sweep sweep, SweepAxis axis, Column column, double half, list found)
    cdef int _test(self, Sweep sweep, Py_ssize_t row, list found) except -1
    @cython.locals(index=Py_ssize_t, column=Column)
    cdef int _bound(self, Py_ssize_t row) except -1
    cdef bint _is_rider(self, Py_ssize_t row) except -1
    @cython.locals(x=double, y=double, square=double, carrier=Handle, carriers=BroadPhase, column=Column)
    cdef int _place(self, Py_ssize_t row, BroadPhase asker, int depth) except -1
    @cython.locals(carrier=Handle, carriers=BroadPhase)
    cdef Handle _carrier(self, id)
