cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Source
from tickwire.replication.client_feeds cimport Feeds
from tickwire.replication.visibility cimport Lookout, Viewer
from tickwire.replication.interest_index cimport Plan, Survey, Term
from tickwire.game.counters cimport Presence
from tickwire.game.spatial_grid cimport Grid, Eye

cdef i64 _NEVER
cdef dict _NONE


@cython.final
cdef class Sight:
    cdef readonly list eyes
    cdef Survey _survey
    cdef Feeds _feeds
    cdef Presence _presence
    cdef object _player, _gave_up, _lost
    cdef i64 _id, _spawner
    cdef dict _keys
    cdef bint _began, _had_entities, _has_avatars
    cdef Viewer _viewer
    @cython.locals(survey=Survey, source=Source, own=list, lingering=bint, found=list)
    cpdef look(self)
    @cython.locals(grid=Grid)
    cdef double whereabouts(self) except? -1
    @cython.locals(held=bint)
    cpdef bint sees(self, Source source, list place) except -1
    @cython.locals(count=Py_ssize_t, index=Py_ssize_t, eye=Eye, source=Source, grid=Grid)
    cdef _move_eyes(self, list own, bint lingering, list found)
    @cython.locals(eye=Eye)
    cdef Py_ssize_t _open_eye(self, Py_ssize_t index, double x, double y, double z) except -1
    @cython.locals(viewer=Viewer, source=Source)
    cdef _brief_viewer(self, list own, bint lingering)
    @cython.locals(keys=dict)
    cdef _take_keys(self, list own, list found)
    cdef _values(self, field, list own)
    @cython.locals(near=list, grid=Grid, eye=Eye, asked=dict, source=Source, plan=Plan)
    cdef _ask_rules(self)
    @cython.locals(source=Source, held=bint)
    cdef _judge(self, list sources)
    cdef _hide(self, Source source)
    @cython.locals(plan=Plan, term=Term)
    cdef bint _admits(self, Source source, double x, double y, double z, bint held) except -1
    @cython.locals(eye=Eye)
    cdef bint _reaches(self, Term term, double x, double y, double z, bint held) except -1
    cdef bint _is_in_groups(self, Source source, Term term) except -1
    @cython.locals(lookout=Lookout)
    cdef bint _is_spotted(
        self, Source source, Term term, double x, double y, double z, bint held
    ) except -1
    cdef bint _obeys(self, Source source, Term term) except -1
