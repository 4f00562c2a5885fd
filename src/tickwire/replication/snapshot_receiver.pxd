cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.delta cimport Baselines
from tickwire.codec.entropy cimport Model
from tickwire.replication.snapshot_format cimport Format, Header, Packet, Record
from tickwire.game.history cimport Track

cdef i64 _NEVER


@cython.final
cdef class Replica(Track):
    cdef readonly i64 id, exact_tick, gone, heard
    cdef i64 _last_tick
    cdef readonly bint hidden
    cdef readonly int type
    cdef readonly tuple exact, last
    cdef readonly object behind
    cdef public object entity
    cdef take(self, Record record, i64 tick, boxed)


@cython.final
cdef class SnapshotReceiver:
    cdef readonly list tracks, ticks
    cdef readonly dict replicas, seeds
    cdef readonly object parcels
    cdef readonly i64 newest, settled, player, own_effects
    cdef public i64 needed_from
    cdef Format _format
    cdef Packet _packet
    cdef list _blobs
    cdef i64 _latest, _remember, _late_at
    cdef public bint calls_may_be_late
    cdef dict _aliases, _models
    cdef object _leaving, _left
    @cython.locals(header=Header, packet=Packet, record=Record, horizon=i64, boxed=object)
    cpdef Header read(self, bytes payload)
    @cython.locals(record=Record)
    cdef list _records(self, Packet packet, i64 tick)
    @cython.locals(replica=Replica, since=i64, base=Baselines)
    cdef _find_baselines(self, Record record, i64 tick)
    @cython.locals(replica=Replica, base=Baselines)
    cdef _apply(self, Record record, i64 tick, boxed, i64 horizon)
    @cython.locals(replica=Replica)
    cdef Replica _introduce(self, Record record, i64 tick)
    @cython.locals(model=Model)
    cdef _note(self, Header header)
    @cython.locals(replica=Replica, forgotten=i64)
    cdef _forget(self, i64 horizon)
    cdef _check_blobs(self, Record record)
