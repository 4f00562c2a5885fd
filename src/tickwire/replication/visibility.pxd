cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Source
from tickwire.game.walls cimport Walls

cdef i64 _NEVER


@cython.final
cdef class Viewer:
    cdef object id
    cdef double lag
    cdef list places
    cdef dict keys


cdef class Lookout:
    cdef object _vision, _store
    cdef double _speed, _size, _max_lag, _head_start
    cdef int _first, _second
    cdef Walls _walls
    cdef bint _blind
    cpdef prepare(self)
    @cython.locals(reach=double)
    cdef bint sees(
        self, Viewer viewer, Source source, double x, double y, double z, bint held
    ) except -1
    @cython.locals(ahead=double, place=tuple)
    cdef bint _finds(self, Viewer viewer, Source source, double u, double v, double reach) except -1
    cdef double _ahead(self, double lag) noexcept


@cython.final
cdef class Watcher:
    cdef readonly double u, v, ahead, sight


@cython.final
cdef class Cover:
    cdef dict answers, _cells
    cdef double _size
    cdef list near(self, double u, double v)
    cdef i64 _index(self, double coordinate) except? 1234567


cdef class FogLookout(Lookout):
    cdef object _sight, _team
    cdef dict _members, _covers
    cpdef prepare(self)
    cdef bint _finds(self, Viewer viewer, Source source, double u, double v, double reach) except -1
    @cython.locals(cover=Cover, watchers=list)
    cdef bint _covered(self, key, double u, double v, double reach) except -1
    @cython.locals(each=Watcher, du=double, dv=double, far=double)
    cdef bint _any_sees(self, list watchers, double u, double v, double reach) except -1
    @cython.locals(source=Source, sight=double)
    cdef list _watchers(self, key)
    cdef double _sight_of(self, Source source) except? -1
