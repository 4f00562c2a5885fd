cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.entropy cimport Coder, Model
from tickwire.replication.capture cimport Capture
from tickwire.replication.entity_feed cimport Feed
from tickwire.replication.client_feeds cimport Feeds
from tickwire.replication.sent_packet_log cimport Ledger
from tickwire.replication.snapshot_format cimport Header, Packet, Record
from tickwire.transport.connection cimport Connection

cdef int _MAX_BURST, _ENVELOPE, _HEADER_BYTES, _TRAILER_BYTES, _WORTH_SENDING
cdef int _MAX_PAYLOAD, _MAX_RECORDS, _NO_MODEL
cdef double _LONGEST_SKIP, _LONGEST_DEBT


@cython.final
cdef class Part:
    cdef i64 tick, slipped, own_effects, page
    cdef bytes payload
    cdef tuple absences
    cdef begin(self, Header header)


@cython.final
cdef class Desk:
    cdef readonly Packet packet
    cdef Capture capture
    cdef Record record


@cython.final
cdef class SnapshotSender:
    cdef bint thinned
    cdef Desk _desk
    cdef Feeds _feeds
    cdef double _budget, _interval, _dt, _credit, _room, _skipped
    cdef i64 _stale_after, _model_tick, _trials, _parts, _slipped, _own_effects, _count
    cdef Model _model, _trial_model
    cdef Part _trial, _acked
    @cython.locals(earned=double, needed=double, owed=double)
    cdef bint can_afford(self, double rate) except -1
    @cython.locals(
        feeds=Feeds, part=Part, start=i64, following=i64, parts=i64, sent=i64, own=i64, end=i64,
        size=i64,
    )
    cdef send(self, Header header, bint exact, list eyes, Connection connection)
    @cython.locals(overhead=int, room=double, feed=Feed)
    cdef _choose(self, list eyes)
    @cython.locals(following=i64, most=i64)
    cdef i64 _fit(self, Header header, Part part, i64 start, i64 sent, bint exact) except? 1234567
    @cython.locals(
        feeds=Feeds, packet=Packet, coder=Coder, own=i64, end=i64, fresh=bint, affordable=double,
        count=i64, size=i64, longest=i64, feed=Feed, full=bint, whole=bint, missing_since=i64,
        record=Record, ledger=Ledger, lifetime=i64,
    )
    cdef i64 _pack(
        self, Header header, Part part, i64 index, i64 sent, i64 most, bint exact
    ) except? 1234567
    @cython.locals(desk=Desk, record=Record, size=int)
    cdef int _write_rare(self, Feed feed, Part part, bint exact) except -1
    cdef start_afresh(self)
    cdef acknowledge_later(self, Part part)
    @cython.locals(part=Part)
    cdef take_acks(self)
