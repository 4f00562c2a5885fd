cimport cython

from tickwire.game cimport handles
from tickwire.game.columns cimport Column
from tickwire.game.handles cimport Handle
from tickwire.game.table cimport Table


@cython.final
cdef class GhostCodec:
    cdef readonly Table table
    cdef readonly dict lanes_of
    cdef list _unsent, _blobs, _ranges
    cdef Py_ssize_t _width
    @cython.locals(column=Column, items=list)
    cpdef tuple take(self, Handle entity)
    @cython.locals(column=Column)
    cpdef show(self, Handle entity, tuple image, names)
    @cython.locals(items=list)
    cpdef list line(self, Handle entity, hops, tuple image, tuple base)
    @cython.locals(items=list, at=Py_ssize_t, types=tuple)
    cpdef tuple read_image(self, data, tuple base)


@cython.final
cdef class Ghost:
    cdef readonly Handle entity
    cdef readonly GhostCodec codec
    cdef readonly object zone
    cdef public tuple image, received
    cdef public object expires
    cpdef show(self, tuple image, names)


@cython.locals(ghost=Ghost)
cpdef list written_to(dict ghosts)
