cimport cython

from tickwire.game cimport handles
from tickwire.game.handles cimport Handle
from tickwire.game.table cimport Table


@cython.final
cdef class GhostCodec:
    cdef readonly Table table
    cdef list _unsent, _names, _blobs, _ranges
    cdef bint _is_plain
    cdef Py_ssize_t _width
    cpdef tuple take(self, Handle entity)
    @cython.locals(at=Py_ssize_t)
    cpdef show(self, Handle entity, tuple state, list values, names)
    @cython.locals(items=list)
    cpdef list line(self, Handle entity, hops, tuple image)
    @cython.locals(items=list, at=Py_ssize_t, types=tuple)
    cpdef tuple read_state(self, data)


@cython.final
cdef class Ghost:
    cdef readonly Handle entity
    cdef readonly GhostCodec codec
    cdef readonly object zone
    cdef public tuple image
    cdef public object expires
    cpdef show(self, tuple state, list values, names)


@cython.locals(ghost=Ghost)
cpdef list written_to(dict ghosts)
