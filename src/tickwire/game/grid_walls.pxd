# setup.py: -O2
cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.game.tiles cimport Tiles
from tickwire.game.wall_graph cimport Hull, WallGraph

cdef double _NEAR


cdef class GridGraph(WallGraph):
    cdef object _holder, _field, _solid, _kind
    cdef frozenset _solid_bits
    cdef const unsigned char[::1] _bytes
    cdef int _width, _height, _stride, _columns, _rows, _x_period, _y_period, _item_bytes
    cdef bint _is_signed, _is_little_endian
    cdef double _size
    cdef bint is_solid_at(self, double across, double down) except -1
    @cython.final
    cdef inline bint _is_solid(self, int x, int y) except -1
    @cython.final
    @cython.locals(at=Py_ssize_t, step=int, number=i64, index=int)
    cdef inline i64 _number(self, Py_ssize_t cell) except? 1234567
    cdef bint _has_left_wall(self, int x, int y) except -1
    cdef bint _has_top_wall(self, int x, int y) except -1
    @cython.locals(column=int, back=int, x=int, y=int)
    cdef int neighbour(self, int corner, int index) except -2
    @cython.locals(
        is_steep=bint, column=int, slope=double, first=int, last=int, x=int, y=int,
        start=double, end=double, low=int, corner=i64,
    )
    cdef bint any_cuts(self, Hull hull, double x1, double y1, double x2, double y2) except -1


cdef class GridTiles(Tiles):
    cdef GridGraph _graph


cdef int _index(double cells, int most) noexcept
