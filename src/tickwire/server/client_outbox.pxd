cimport cython

from tickwire.codec.buffers cimport i64, u64
from tickwire.game.counters cimport PlayerStatus
from tickwire.replication.acked_tracks cimport AckedTracks
from tickwire.replication.call_sender cimport CallSender, OutgoingCall
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.client_interest cimport ClientInterest
from tickwire.replication.entity_feed cimport Feed
from tickwire.replication.input_commands cimport prediction_digest
from tickwire.replication.near_entities cimport NearEntities
from tickwire.replication.snapshot_format cimport SnapshotHeader
from tickwire.replication.snapshot_sender cimport SnapshotSender
from tickwire.server.input_buffer cimport InputBuffer
from tickwire.transport.connection cimport Connection

cdef double _SOME_LOSS


@cython.final
cdef class ClientOutbox:
    cdef set _leaving_values
    cdef readonly ClientFeeds feeds
    cdef readonly ClientInterest interest
    cdef readonly CallSender calls
    cdef NearEntities _near
    cdef Connection _connection
    cdef InputBuffer _inputs
    cdef PlayerStatus _status
    cdef Capture _capture
    cdef SnapshotHeader _header
    cdef bint _replays_inputs
    cdef SnapshotSender snapshots
    cdef AckedTracks _tracks
    cdef object _player, _large, _rewind, _rewound_for
    cdef i64 _id, _last_sent
    cdef u64 _own_seed, _shared_seed
    cdef prefetch(self)
    cdef AckedTracks _acked_tracks(self)
    @cython.locals(call=OutgoingCall)
    cdef send_reliable(self, i64 tick, list calls, seat, bint shows_world, bint is_last)
    @cython.locals(connection=Connection, header=SnapshotHeader, affordable=bint, thinned=bint, exact=bint)
    cdef offer_snapshot(self, i64 tick, i64 slipped, bint is_standby, bint is_last)
    @cython.locals(feed="Feed*", captured=CapturedEntity, at=Py_ssize_t, is_covered=bint)
    cdef i64 _digest(self, i64 tick) except? 1234567
