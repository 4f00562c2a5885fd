cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.game.wall_graph cimport Hull
from tickwire.game.walls cimport SightScratch, Walls
from tickwire.replication.viewpoints cimport Viewpoint

cdef i64 NEVER


@cython.final
cdef class Viewer:
    cdef object id
    cdef double lag
    cdef list viewpoints
    cdef dict keys
    cdef i64[::1] likely_walls
    cdef i64 _snapshot, _tests
    cdef Py_ssize_t hint_slot(self, i64 key, i64 snapshot) except -1


cdef class VisionCheck:
    cdef object _vision, _store, _finder, _within
    cdef double _speed, _size, _max_lag, _head_start
    cdef int _first, _second
    cdef dict _walls
    cdef Walls _shared_walls
    cdef bint _is_broken, _has_no_walls
    cdef SightScratch _scratch
    cdef i64 _snapshot
    cdef tuple _wraps
    cdef double _width, _height
    @cython.locals(walls=Walls)
    cpdef prepare(self)
    cdef bint sees(
        self, Viewer viewer, CapturedEntity captured, double x, double y, double z, bint was_seen
    ) except -1
    cdef _level_of(self, CapturedEntity captured)
    cdef Walls _walls_in(self, level)
    @cython.locals(ahead=double, each=Viewpoint, walls=Walls, x=double, y=double, key=i64, hull=Hull)
    cdef bint _finds(self, Viewer viewer, CapturedEntity captured, level, double u, double v, double reach) except -1
    cdef double _ahead(self, double lag) noexcept


@cython.final
cdef class VisionSource:
    cdef readonly double u, v, ahead, sight, width, height
    cdef readonly list images
    cdef Walls walls


@cython.final
cdef class VisionGrid:
    cdef dict answers, _cells
    cdef double _size
    cdef _file(self, VisionSource unit, double u, double v, double far)
    cdef list near(self, double u, double v)
    cdef i64 _index(self, double coordinate) except? 1234567


cdef class FogOfWarCheck(VisionCheck):
    cdef object _sight, _team
    cdef dict _members, _grids
    @cython.locals(grid=VisionGrid, units=list)
    cdef bint _is_seen_by(self, key, level, double u, double v, double reach) except -1
    @cython.locals(walls=Walls, each=VisionSource, du=double, dv=double, far=double)
    cdef bint _any_sees(self, list units, double u, double v, double reach) except -1
    @cython.locals(captured=CapturedEntity, sight=double, unit=VisionSource)
    cdef list _vision_sources(self, key, level)
    cdef double _sight_of(self, CapturedEntity captured) except? -1
