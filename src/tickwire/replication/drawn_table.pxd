cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.lanes cimport Layout
from tickwire.game.history cimport Track, ViewTime
from tickwire.game.table cimport Table
from tickwire.replication.interpolation cimport LinearInterpolator
from tickwire.replication.snapshot_receiver cimport RecentReplicas, Replica, SnapshotReceiver


@cython.final
cdef class DrawnTable:
    cdef readonly Table table
    cdef readonly LinearInterpolator interpolator
    cdef readonly dict shown
    cdef public set pending, outdated
    cdef dict _entities, _tracks
    cdef Layout _layout
    cdef SnapshotReceiver _receiver
    cdef i64 _smoothing, _look, _drawn_to
    cdef bint _is_plain
    @cython.locals(receiver=SnapshotReceiver, recent=RecentReplicas, replica=Replica, reached=i64, since=i64)
    cpdef advance(self, ViewTime moment, i64 look, dict skipped)
    cdef _advance_all(self, ViewTime moment, dict skipped)
    @cython.locals(state=tuple, old=tuple, is_rider=bint)
    cdef _advance_one(self, id, Track track, ViewTime moment, dict skipped)
    @cython.locals(track=Track)
    cpdef dict states_of(self, set ids, dict skipped, ViewTime moment)
    @cython.locals(state=tuple, old=tuple, outdated=set, rest=list)
    cpdef list load_moved(self, dict states, dict before)


@cython.locals(each=DrawnTable, index=Py_ssize_t)
cpdef set advance_tables(list drawn, ViewTime moment, i64 look, list skipped)
