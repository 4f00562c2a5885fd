cimport cython

from tickwire.codec.buffers cimport i64, u64
from tickwire.game.counters cimport PlayerStatus
from tickwire.replication.call_sender cimport CallSender
from tickwire.replication.capture cimport Capture
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.client_interest cimport ClientInterest
from tickwire.replication.entity_feed cimport EntityFeed
from tickwire.replication.snapshot_format cimport SnapshotHeader
from tickwire.replication.snapshot_sender cimport SnapshotPart, SnapshotSender
from tickwire.server.input_buffer cimport InputBuffer
from tickwire.transport.connection cimport Connection

cdef double _SOME_LOSS


@cython.final
cdef class ClientOutbox:
    cdef readonly ClientFeeds feeds
    cdef readonly ClientInterest interest
    cdef readonly CallSender calls
    cdef readonly i64 last_sent
    cdef Connection _connection
    cdef InputBuffer _inputs
    cdef PlayerStatus _status
    cdef Capture _capture
    cdef SnapshotSender _sender
    cdef object _store, _player, _large, _rewind
    cdef i64 _id
    cdef u64 _own_seed, _shared_seed
    @cython.locals(part=SnapshotPart)
    cdef acknowledge(self, parts)
    cdef begin_snapshot(self, bint shows_world)
    cdef send_reliable(self, i64 tick, bint is_last)
    @cython.locals(connection=Connection, header=SnapshotHeader, affordable=bint, thinned=bint, exact=bint)
    cdef offer_snapshot(self, i64 tick, i64 slipped, bint is_standby, bint is_last)
    @cython.locals(feed=EntityFeed, by_id=dict)
    cdef _digest(self)
