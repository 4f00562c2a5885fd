cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.visibility cimport VisionCheck, Viewer
from tickwire.replication.interest_index cimport InterestPlan, InterestIndex, InterestTerm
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
    cdef i64 _id, _spawner, _images
    cdef dict _keys, _wraps
    cdef list _point_wraps
    cdef bint _began, _had_entities, _has_avatars
    cdef Viewer _viewer
    @cython.locals(index=InterestIndex, captured=CapturedEntity, own=list, lingering=bint, found=list)
    cpdef look(self)
    @cython.locals(grid=SpatialGrid)
    cpdef double locality(self) except? -1
    cpdef bint sees(self, CapturedEntity captured, list place) except -1
    @cython.locals(count=Py_ssize_t, index=Py_ssize_t, observer=GridObserver, captured=CapturedEntity, grid=SpatialGrid)
    cdef _move_observers(self, list own, bint lingering, list found)
    @cython.locals(observer=GridObserver)
    cdef Py_ssize_t _place_observer(self, Py_ssize_t index, double x, double y, double z) except -1
    @cython.locals(viewer=Viewer, captured=CapturedEntity)
    cdef _update_viewer(self, list own, bint lingering)
    @cython.locals(captured=CapturedEntity)
    cdef Py_ssize_t _place_images(self, Py_ssize_t count, list own) except -1
    cdef _update_keys(self, list own, list found)
    cdef _values(self, field, list own)
    @cython.locals(near=list, grid=SpatialGrid, observer=GridObserver, polled=dict, captured=CapturedEntity, plan=InterestPlan)
    cdef _poll(self)
    @cython.locals(captured=CapturedEntity, was_visible=bint)
    cdef _update_visibility(self, list entities)
    @cython.locals(plan=InterestPlan, term=InterestTerm, is_near=bint)
    cdef bint _is_visible(self, CapturedEntity captured, double x, double y, double z, bint was_visible) except -1
    @cython.locals(observer=GridObserver)
    cdef bint _is_in_range(self, InterestTerm term, double x, double y, double z, bint was_visible) except -1
    @cython.locals(vision_check=VisionCheck)
    cdef bint _passes_checks(self, CapturedEntity captured, InterestTerm term, double x, double y, double z, bint seen) except -1
    @cython.locals(observer=GridObserver)
    cdef list _places(self)
