cimport cython

from tickwire.codec.buffers cimport i64, u64
from tickwire.server.view_time_validator cimport ViewTimeValidator
from tickwire.replication.input_commands cimport InputCommand
from tickwire.server.input_buffer cimport InputBuffer
from tickwire.replication.call_sender cimport CallSender, OutgoingCall
from tickwire.replication.capture cimport Capture
from tickwire.replication.entity_feed cimport EntityFeed
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.snapshot_format cimport SnapshotHeader
from tickwire.replication.snapshot_sender cimport SnapshotPart, SnapshotSender
from tickwire.replication.client_interest cimport ClientInterest
from tickwire.transport.connection cimport Connection, PacketContents
from tickwire.game.counters cimport PlayerStatus

cdef double _SOME_LOSS, _LEAST_OUTAGE


@cython.final
cdef class Session:
    cdef readonly Connection connection
    cdef readonly InputBuffer inputs
    cdef readonly ClientFeeds feeds
    cdef readonly object player, requests, known, origin
    cdef public bint has_requests, has_left, is_turned_away
    cdef public bint away, is_standby
    cdef list _untold
    cdef double _grace, _dt
    cdef PlayerStatus _status
    cdef public object farewell
    cdef i64 _id, _last_sent, _acked_at, _ended_at
    cdef u64 _own_seed, _shared_seed
    cdef Capture _capture
    cdef ViewTimeValidator _claims
    cdef ClientInterest _sight
    cdef SnapshotSender _sender
    cdef CallSender _outgoing
    cdef InputCommand _rewound_for
    cdef object _store, _large_values, _rewind
    @cython.locals(part=SnapshotPart, tick=i64, silence=double)
    cpdef handle(self, PacketContents received, double time)
    cpdef i64 held(self) except? 1234567
    @cython.locals(command=InputCommand)
    cpdef bint begin_tick(self, i64 tick) except -1
    cpdef bint has_news(self) except -1
    cpdef bint note_absence(self) except -1
    cpdef controls(self)
    @cython.locals(connection=Connection, call=OutgoingCall)
    cpdef send(self, i64 tick, list calls, i64 slipped, bint last)
    @cython.locals(affordable=bint, thinned=bint)
    cdef _offer_snapshot(self, i64 tick, i64 slipped)
    @cython.locals(header=SnapshotHeader, exact=bint)
    cdef _send_snapshot(self, i64 tick, i64 slipped)
    @cython.locals(feed=EntityFeed, by_id=dict)
    cdef _check(self)
