cimport cython

from tickwire.codec.buffers cimport i64

cdef int _X, _Y, _Z, _LAST_X, _LAST_Y, _LAST_Z, _ROW
cdef double _FAR, _MOST_CELLS


cdef class Cell
cdef class Grid


@cython.final
cdef class Eye:
    cdef readonly double x, y, z, last_x, last_y, last_z
    cdef move(self, double x, double y, double z)
    cdef shut(self)


@cython.final
cdef class Point:
    cdef Grid grid
    cdef Cell cell
    cdef Point other
    cdef Py_ssize_t slot
    cdef object item


cdef class Rows:
    cdef Py_ssize_t count
    cdef list points
    cdef double[::1] values
    @cython.locals(larger="double[::1]", at=int)
    cdef add(self, Point point, Rows source, Py_ssize_t slot)


cdef class Cell(Rows):
    cdef i64 key
    cdef Rows traffic
    cdef bint stirred, has_traffic


@cython.final
cdef class Grid:
    cdef double _inner, _outer, _size, _x, _y, _z
    cdef int _bits
    cdef list _cells, _stirred
    cdef Cell _limbo
    @cython.locals(cell=Cell, slot=Py_ssize_t, at=Py_ssize_t)
    cdef begin_round(self)
    @cython.locals(key=i64, old=Cell, row=Py_ssize_t, dx=double, dy=double, travel=double)
    cdef int place(self, Point point, double x, double y, double z) except -1
    @cython.locals(new=Cell)
    cdef int _transfer(self, Point point, Cell old, i64 key) except -1
    @cython.locals(cell=Cell, last=Point, at=int)
    cdef remove(self, Point point)
    @cython.locals(radius=double)
    cdef bint reaches(self, Eye eye, double x, double y, double z, bint held) noexcept
    @cython.locals(i=i64, j=i64, k=i64)
    cdef double order_of(self, Eye eye) noexcept
    @cython.locals(travel=double)
    cdef crossings(self, Eye eye, list found)
    cdef around(self, Eye eye, list found)
    @cython.locals(
        size=double, inside=double, dx=double, dy=double, dz=double, i=i64, j=i64, k=i64,
        first_j=i64, last_j=i64, first_k=i64, last_k=i64, cell=Cell,
    )
    cdef _scan(self, Eye eye, double x, double y, double z, double reach, double travel, list found)
    @cython.locals(half=double)
    cdef inline double _corner(self, double dx, double dy, double dz, double size) noexcept
    @cython.locals(slot=Py_ssize_t, row=Py_ssize_t, x=double, y=double, z=double, point=Point)
    cdef int _gather(self, Eye eye, Rows rows, list found) except -1
    @cython.locals(
        slot=Py_ssize_t, row=Py_ssize_t, x=double, y=double, z=double, point=Point, inner=double,
        outer=double, now=double, before=double,
    )
    cdef int _sift(self, Eye eye, Rows rows, list found) except -1
    cdef inline double _square(self, double dx, double dy, double dz) noexcept
    cdef inline double _length(self, double dx, double dy, double dz) noexcept
    @cython.locals(cells=double, index=i64)
    cdef inline i64 _index(self, double coordinate) noexcept
    @cython.locals(mask=i64, key=i64)
    cdef inline i64 _key(self, i64 i, i64 j, i64 k) noexcept
    cdef inline int _stir(self, Cell cell) except -1
