cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.delta cimport Baselines
from tickwire.replication.records cimport Format, Packet, Record
from tickwire.world.history cimport Track


@cython.final
cdef class Replica(Track):
    cdef readonly i64 id, exact_tick
    cdef readonly int type
    cdef readonly tuple exact
    cdef readonly object behind
    cdef public object entity


@cython.final
cdef class SnapshotReceiver:
    cdef readonly list tracks, ticks
    cdef readonly dict replicas, seeds
    cdef readonly object parcels
    cdef readonly i64 newest, settled, player, own_effects
    cdef public i64 needed_from
    cdef Format _format
    cdef i64 _latest, _remember
    cdef dict _aliases, _models
    cdef object _leaving, _left
    @cython.locals(record=Record)
    cdef list _records(self, Packet packet, i64 tick)
    @cython.locals(replica=Replica, since=i64, base=Baselines)
    cdef _find_baselines(self, Record record, i64 tick)
    @cython.locals(replica=Replica, base=Baselines)
    cdef _apply(self, Record record, i64 tick, i64 horizon)
    @cython.locals(replica=Replica)
    cdef Replica _introduce(self, Record record, i64 tick)
