# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64

cdef int _X, _Y, _Z, _LAST_X, _LAST_Y, _LAST_Z, _ROW
cdef double _FAR, _MOST_CELLS, _ANY


cdef class GridCell
cdef class SpatialGrid


@cython.final
cdef class GridObserver:
    cdef readonly double x, y, z, last_x, last_y, last_z
    cdef move(self, double x, double y, double z)
    cdef deactivate(self)


@cython.final
cdef class GridPoint:
    cdef SpatialGrid grid
    cdef GridCell cell
    cdef GridPoint other
    cdef Py_ssize_t slot
    cdef object item


cdef class PointRows:
    cdef Py_ssize_t count
    cdef list points
    cdef double[::1] values
    @cython.locals(larger="double[::1]", at=int)
    cdef add(self, GridPoint point, PointRows source, Py_ssize_t slot)


cdef class GridCell(PointRows):
    cdef i64 key
    cdef PointRows transfers
    cdef double travel
    cdef bint dirty, has_transfers


@cython.final
cdef class SpatialGrid:
    cdef double _inner, _outer, _size, _x, _y, _z
    cdef int _bits
    cdef list _cells, _dirty
    cdef GridCell _unplaced
    @cython.locals(cell=GridCell, slot=Py_ssize_t, row=Py_ssize_t)
    cdef begin_round(self)
    @cython.locals(key=i64, old=GridCell, row=Py_ssize_t, dx=double, dy=double, travel=double)
    cdef int place(self, GridPoint point, double x, double y, double z) except -1
    @cython.locals(new=GridCell)
    cdef int _transfer(self, GridPoint point, GridCell old, i64 key) except -1
    @cython.locals(cell=GridCell, last=GridPoint, at=int)
    cdef remove(self, GridPoint point)
    cdef bint reaches(self, GridObserver observer, double x, double y, double z, bint was_visible) noexcept
    @cython.locals(i=i64, j=i64, k=i64)
    cdef double order_of(self, GridObserver observer) noexcept
    cdef crossings(self, GridObserver observer, list found)
    cdef around(self, GridObserver observer, list found)
    @cython.locals(reach=double, i=i64, j=i64, k=i64, last_j=i64, last_k=i64, cell=GridCell)
    cdef _scan(self, GridObserver observer, double x, double y, double z, double travel, list found)
    cdef inline double _nearest(self, i64 index, double coordinate) noexcept
    cdef inline double _farthest(self, i64 index, double coordinate) noexcept
    @cython.locals(slot=Py_ssize_t, row=Py_ssize_t, x=double, y=double, z=double, point=GridPoint)
    cdef int _find_within(self, GridObserver observer, PointRows rows, list found) except -1
    @cython.locals(slot=Py_ssize_t, row=Py_ssize_t, x=double, y=double, z=double, point=GridPoint, least=double, most=double)
    cdef int _find_crossings(self, GridObserver observer, PointRows rows, double travel, list found) except -1
    cdef inline bint _has_crossed(self, GridObserver observer, PointRows rows, Py_ssize_t row, double now) noexcept
    cdef inline double _square(self, double dx, double dy, double dz) noexcept
    cdef inline double _length(self, double dx, double dy, double dz) noexcept
    @cython.locals(cells=double, index=i64)
    cdef inline i64 _index(self, double coordinate) noexcept
    @cython.locals(mask=i64, key=i64)
    cdef inline i64 _key(self, i64 i, i64 j, i64 k) noexcept
    cdef inline int _mark_dirty(self, GridCell cell) except -1
