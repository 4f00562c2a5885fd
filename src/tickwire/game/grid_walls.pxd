cimport cython

from tickwire.game.wall_graph cimport Hull, WallGraph

cdef double _NEAR


cdef class GridGraph(WallGraph):
    cdef object _holder, _field, _solid, _cells, _kind
    cdef int _width, _height, _stride, _columns, _rows, _x_period, _y_period
    cdef double _size
    cpdef refresh(self)
    cdef bint _is_solid(self, int x, int y) except -1
    cdef bint _has_left_wall(self, int x, int y) except -1
    cdef bint _has_top_wall(self, int x, int y) except -1
    cdef double corner_x(self, int corner) except? -1
    cdef double corner_y(self, int corner) except? -1
    @cython.locals(column=int, found=list, x=int, y=int)
    cdef list neighbours(self, int corner)
    @cython.locals(
        is_steep=bint, column=int, slope=double, first=int, last=int, x=int, y=int,
        start=double, end=double, low=int, corner=int,
    )
    cdef bint any_cuts(
        self, Hull hull, dict sides, double x1, double y1, double x2, double y2
    ) except -1


cdef int _index(double cells, int most) except -1
