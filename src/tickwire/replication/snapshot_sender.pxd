# setup.py: -O2
cimport cython

from tickwire.game cimport handles
from tickwire.codec.buffers cimport i64
from tickwire.codec.entropy cimport RangeCoder, ProbabilityModel
from tickwire.game.spatial_grid cimport GridObserver
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport EntityFeed
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.sent_packet_log cimport SentPacketLog
from tickwire.replication.snapshot_format cimport SnapshotHeader, SnapshotPacket, EntityRecord
from tickwire.transport.connection cimport Connection

cdef int _MAX_BURST, _ENVELOPE, _HEADER_BYTES, _TRAILER_BYTES, _WORTH_SENDING
cdef int MAX_PAYLOAD, _MAX_RECORDS, _NO_MODEL
cdef double _LONGEST_SKIP, _LONGEST_DEBT, _NEAR, _AGEING, _ARRIVING, _REPEATING
cdef i64 NEVER


@cython.final
cdef class SnapshotPart:
    cdef i64 tick, slipped, own_effects, level_changed, page
    cdef bytes payload
    cdef tuple absences
    cdef begin(self, SnapshotHeader header)


@cython.final
cdef class SnapshotSender:
    cdef bint thinned, _is_bare
    cdef SnapshotPacket _packet
    cdef Capture _capture
    cdef ClientFeeds _feeds
    cdef double _budget, _interval, _dt, _credit, _room, _skipped
    cdef i64 _stale_after, _model_tick, _candidates, _parts, _slipped, _own_effects, _level_changed, _count
    cdef ProbabilityModel _model, _candidate_model
    cdef SnapshotPart _candidate, _acked
    @cython.locals(earned=double, needed=double, owed=double)
    cdef bint can_afford(self, double rate) except -1
    @cython.locals(parts=i64, sent=i64, own=i64, end=i64, size=i64)
    cdef send(self, SnapshotHeader header, bint exact, list observers, Connection connection)
    @cython.locals(overhead=int, room=double, feed=EntityFeed, due=list, index=Py_ssize_t)
    cdef _choose(self, list observers)
    @cython.locals(feed=EntityFeed, squares=list, mean=double, square=double, gain=double, waited=double, index=Py_ssize_t)
    cdef _sort_by_priority(self, list due, list observers)
    cdef i64 _fit(self, SnapshotHeader header, SnapshotPart part, i64 start, i64 sent, bint exact) except? 1234567
    @cython.locals(
        feeds=ClientFeeds, packet=SnapshotPacket, coder=RangeCoder, own=i64, end=i64, fresh=bint, affordable=double,
        count=i64, size=i64, longest=i64, feed=EntityFeed, full=bint, whole=bint, missing_since=i64,
        record=EntityRecord, packet_log=SentPacketLog, lifetime=i64, total=i64,
    )
    cdef i64 _pack(
        self, SnapshotHeader header, SnapshotPart part, i64 at, i64 sent, i64 most, bint exact
    ) except? 1234567
    @cython.locals(feeds=ClientFeeds, record=EntityRecord)
    cdef int _add_extras(self, EntityFeed feed, bint exact, i64 tick) except -1
    cdef int _write_special(self, EntityFeed feed, SnapshotPart part) except -1
    cdef start_afresh(self)
    @cython.locals(part=SnapshotPart)
    cdef acknowledge(self, parts)
    cdef take_acks(self)


@cython.locals(nearest=double, observer=GridObserver, dx=double, dy=double, dz=double, square=double)
cdef double _squared_distance(CapturedEntity captured, list observers) except -1
