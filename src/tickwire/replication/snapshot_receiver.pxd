cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.delta cimport Baselines
from tickwire.codec.entropy cimport ProbabilityModel
from tickwire.replication.snapshot_format cimport SnapshotHeader, SnapshotPacket, EntityRecord
from tickwire.game.history cimport Track

cdef i64 NEVER, _MAX_RECORDS


@cython.final
cdef class Replica(Track):
    cdef readonly i64 id, exact_tick, gone, heard, late_by, noted_at
    cdef i64 _last_tick, _input_tick
    cdef readonly bint hidden
    cdef readonly int type
    cdef readonly tuple exact, last, input
    cdef public object entity
    cdef take(self, EntityRecord record, i64 tick, shared_tick)


@cython.final
cdef class RecentReplicas:
    cdef readonly i64 latest, forgotten_to
    cdef object _order
    cpdef note(self, Replica replica, i64 newest)
    cpdef forget(self, Replica replica)
    @cython.locals(replica=Replica, found=list)
    cpdef list since(self, i64 tick)


@cython.final
cdef class SnapshotReceiver:
    cdef object _sends_at
    cdef readonly list tracks, ticks, recent
    cdef readonly dict replicas, seeds, shared
    cdef readonly object large_values
    cdef readonly i64 newest, settled, player, own_effects, complete, level_changed
    cdef public i64 needed_from
    cdef SnapshotPacket _packet
    cdef i64 _latest, _remember, _late_at, _own_tick, _own_count
    cdef public bint calls_may_be_late
    cdef dict _aliases, _models
    cdef object _leaving, _left
    @cython.locals(header=SnapshotHeader, packet=SnapshotPacket, record=EntityRecord, horizon=i64, shared_tick=object)
    cpdef SnapshotHeader read(self, bytes payload)
    cdef list _records(self, SnapshotPacket packet, i64 tick)
    @cython.locals(replica=Replica, since=i64, base=Baselines)
    cdef _find_baselines(self, EntityRecord record, i64 tick)
    @cython.locals(replica=Replica, base=Baselines, recent=RecentReplicas)
    cdef _apply(self, EntityRecord record, i64 tick, shared_tick, i64 horizon)
    @cython.locals(replica=Replica)
    cdef Replica _introduce(self, EntityRecord record, i64 tick)
    cdef _note(self, SnapshotHeader header)
    @cython.locals(replica=Replica, forgotten=i64)
    cdef _forget(self, i64 horizon)
