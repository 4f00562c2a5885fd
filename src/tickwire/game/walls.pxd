cimport cython
from libc cimport math

from tickwire.game.tiles cimport TilePoint, Tiles
from tickwire.game.wall_graph cimport Hull, WallGraph


@cython.final
cdef class SightScratch:
    cdef Hull hull
    cdef TilePoint a, b
    cdef object walls
    cdef double width, height
    cdef WallGraph repeated


cdef class Walls:
    cdef public WallGraph _graph
    cdef public Tiles _tiles
    cdef public object _source, _repeated
    cpdef bint hides(
        self, double ax, double ay, double a_reach, double bx, double by, double b_reach,
        double width=*, double height=*,
    ) except -1
    @cython.locals(a_face=int, b_face=int)
    cdef bint _hides(
        self, SightScratch scratch, double ax, double ay, double a_reach, double bx, double by,
        double b_reach, double width, double height,
    ) except -1
    @cython.locals(_=int, y_way=int, change=double, x2=double, y2=double)
    cdef bint _separates(
        self, SightScratch scratch, double ax, double ay, double a_reach, double bx, double by,
        double b_reach, double width, double height,
    ) except -1
    cdef WallGraph _current(self)


cdef double _short_way(double change, double length) except? -1
cdef int _ways(double change, double length, double reach) except -1
cdef double _other_way(double change, double length) noexcept
cdef double _in_middle_lap(double start, double change, double length) except? -1
