cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.visibility cimport VisionCheck, Viewer
from tickwire.replication.interest_index cimport InterestPlan, InterestIndex, InterestTerm
from tickwire.game.counters cimport PlayerStatus
from tickwire.game.spatial_grid cimport SpatialGrid, GridObserver

cdef i64 _NEVER
cdef dict _NONE


@cython.final
cdef class ClientInterest:
    cdef readonly list eyes
    cdef InterestIndex _interest_index
    cdef ClientFeeds _feeds
    cdef PlayerStatus _status
    cdef object _player, _gave_up, _lost
    cdef i64 _id, _spawner
    cdef dict _keys
    cdef bint _began, _had_entities, _has_avatars
    cdef Viewer _viewer
    @cython.locals(interest_index=InterestIndex, source=CapturedEntity, own=list, lingering=bint, found=list)
    cpdef look(self)
    @cython.locals(grid=SpatialGrid)
    cdef double whereabouts(self) except? -1
    @cython.locals(held=bint)
    cpdef bint sees(self, CapturedEntity source, list place) except -1
    @cython.locals(count=Py_ssize_t, index=Py_ssize_t, eye=GridObserver, source=CapturedEntity, grid=SpatialGrid)
    cdef _move_eyes(self, list own, bint lingering, list found)
    @cython.locals(eye=GridObserver)
    cdef Py_ssize_t _open_eye(self, Py_ssize_t index, double x, double y, double z) except -1
    @cython.locals(viewer=Viewer, source=CapturedEntity)
    cdef _brief_viewer(self, list own, bint lingering)
    @cython.locals(keys=dict)
    cdef _take_keys(self, list own, list found)
    cdef _values(self, field, list own)
    @cython.locals(near=list, grid=SpatialGrid, eye=GridObserver, asked=dict, source=CapturedEntity, plan=InterestPlan)
    cdef _ask_rules(self)
    @cython.locals(source=CapturedEntity, held=bint)
    cdef _judge(self, list sources)
    cdef _hide(self, CapturedEntity source)
    @cython.locals(plan=InterestPlan, term=InterestTerm)
    cdef bint _admits(self, CapturedEntity source, double x, double y, double z, bint held) except -1
    @cython.locals(eye=GridObserver)
    cdef bint _reaches(self, InterestTerm term, double x, double y, double z, bint held) except -1
    cdef bint _is_in_groups(self, CapturedEntity source, InterestTerm term) except -1
    @cython.locals(vision_check=VisionCheck)
    cdef bint _is_spotted(
        self, CapturedEntity source, InterestTerm term, double x, double y, double z, bint held
    ) except -1
    cdef bint _obeys(self, CapturedEntity source, InterestTerm term) except -1
