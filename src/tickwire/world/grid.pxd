cimport cython

from tickwire.codec.buffers cimport i64

cdef int _KEY_BITS
cdef double _MOST_CELLS


cdef class Cell


@cython.final
cdef class Point:
    cdef readonly double x, y, z, last_x, last_y, last_z
    cdef readonly object item
    cdef Cell cell
    cdef Py_ssize_t slot
    cdef move(self, double x, double y, double z)


@cython.final
cdef class Cell:
    cdef i64 key
    cdef list points, moved, traffic
    cdef bint used


@cython.final
cdef class Grid:
    cdef double _inner, _outer, _size, _x, _y, _z
    cdef dict _cells
    cdef list _used
    @cython.locals(cell=Cell, point=Point, points=list)
    cdef begin_round(self)
    @cython.locals(key=i64, cell=Cell)
    cdef place(self, Point point, double x, double y, double z)
    @cython.locals(cell=Cell, last=Point)
    cdef remove(self, Point point)
    @cython.locals(radius=double)
    cdef bint reaches(self, Point eye, double x, double y, double z, bint held) noexcept
    @cython.locals(travel=double)
    cdef crossings(self, Point eye, list found)
    cdef around(self, Point eye, list found)
    @cython.locals(
        size=double, inside=double, dx=double, dy=double, dz=double, i=i64, j=i64, k=i64,
        first=i64, last=i64, cell=Cell,
    )
    cdef _scan(
        self, Point eye, double x, double y, double z, double reach, double travel,
        bint everything, list found,
    )
    @cython.locals(half=double)
    cdef double _corner(self, double dx, double dy, double dz, double size) noexcept
    @cython.locals(point=Point)
    cdef _gather(self, Point eye, list points, list found)
    @cython.locals(point=Point, inner=double, outer=double, now=double, before=double)
    cdef _sift(self, Point eye, list points, list found)
    cdef double _square(self, double dx, double dy, double dz) noexcept
    @cython.locals(dx=double, dy=double, dz=double)
    cdef double _travel(self, Point point) noexcept
    @cython.locals(cells=double, index=i64)
    cdef i64 _index(self, double coordinate) noexcept
    cdef _use(self, Cell cell)


@cython.locals(mask=i64)
cdef i64 _key(i64 i, i64 j, i64 k) noexcept
