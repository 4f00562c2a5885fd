cimport cython

from tickwire.codec cimport intrinsics
from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.visibility cimport VisionCheck, Viewer
from tickwire.replication.interest_index cimport InterestPlan, InterestIndex, InterestTerm, LevelGrids
from tickwire.replication.viewpoints cimport Viewpoint, move_observers
from tickwire.game.counters cimport PlayerStatus
from tickwire.game.spatial_grid cimport SpatialGrid, GridObserver

cdef i64 NEVER
cdef dict _NONE


@cython.final
cdef class ClientInterest:
    cdef readonly list observers
    cdef InterestIndex _index
    cdef readonly ClientFeeds feeds
    cdef PlayerStatus _status
    cdef object _player, _lost_ownership, _lost_sight
    cdef i64 _id, _spawner
    cdef dict _keys, _level_observers
    cdef list _level_fields, _owned
    cdef tuple _point_wraps
    cdef bint _began, _had_entities, _has_avatars
    cdef Viewer _viewer
    cdef prefetch(self)
    @cython.locals(index=InterestIndex, captured=CapturedEntity, new=list, own=list, lingering=bint, found=list)
    cpdef look(self)
    @cython.locals(grid=SpatialGrid)
    cpdef double locality(self) except? -1
    cpdef bint sees(self, CapturedEntity captured, list place) except -1
    @cython.locals(captured=CapturedEntity, viewpoint=Viewpoint, count=Py_ssize_t)
    cdef _move_viewpoints(self, list own)
    cdef Viewpoint _viewpoint(self, Py_ssize_t index)
    @cython.locals(levels=LevelGrids)
    cdef _move_level_observers(self, list found)
    @cython.locals(captured=CapturedEntity)
    cdef list _giving_vision(self)
    cdef bint is_changing_level(self) except -1
    cdef dict _find_keys(self, list own)
    cdef _update_keys(self, list own, list found)
    @cython.locals(captured=CapturedEntity)
    cdef bint _enters_level(self, dict keys, list own) except -1
    cdef _values(self, field, list own)
    @cython.locals(near=list, levels=LevelGrids, grid=SpatialGrid, observer=GridObserver, polled=dict, captured=CapturedEntity, plan=InterestPlan)
    cdef _poll(self)
    @cython.locals(captured=CapturedEntity, was_visible=bint)
    cdef _update_visibility(self, list entities)
    @cython.locals(plan=InterestPlan, term=InterestTerm, is_near=bint)
    cdef bint _is_visible(self, CapturedEntity captured, double x, double y, double z, bint was_visible) except -1
    @cython.locals(observer=GridObserver, observers=list)
    cdef bint _is_in_range(self, CapturedEntity captured, InterestTerm term, double x, double y, double z, bint seen) except -1
    @cython.locals(vision_check=VisionCheck)
    cdef bint _passes_checks(self, CapturedEntity captured, InterestTerm term, double x, double y, double z, bint seen) except -1
    @cython.locals(observer=GridObserver)
    cdef dict _places(self)
