from tickwire.game.wall_graph cimport WallGraph


cdef class Walls:
    cdef public WallGraph _graph
    cdef public object _tiles, _source
    cpdef bint hides(
        self, double ax, double ay, double a_reach, double bx, double by, double b_reach
    ) except -1
    cdef WallGraph _current(self)
