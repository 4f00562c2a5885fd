cimport cython

from tickwire.game.wall_graph cimport WallGraph


cdef class Walls:
    cdef public WallGraph _graph
    cdef public object _tiles, _source, _repeated
    cpdef bint hides(
        self, double ax, double ay, double a_reach, double bx, double by, double b_reach,
        double width=*, double height=*,
    ) except -1
    @cython.locals(graph=WallGraph)
    cdef bint _separates(
        self, double ax, double ay, double a_reach, double bx, double by, double b_reach,
        double width, double height,
    ) except -1
    cdef WallGraph _current(self)
