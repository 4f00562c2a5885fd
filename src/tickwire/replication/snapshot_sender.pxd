# setup.py: -O2
cimport cython

from tickwire.codec cimport intrinsics
from tickwire.game cimport handles
from tickwire.codec.buffers cimport i64
from tickwire.codec.containers cimport IntList
from tickwire.codec.delta cimport Baselines
from tickwire.codec.entropy cimport RangeCoder, ProbabilityModel
from tickwire.game.spatial_grid cimport GridObserver
from tickwire.replication.capture cimport Capture, CapturedEntity
from tickwire.replication.entity_feed cimport Feed, Row
from tickwire.replication.feed_table cimport FeedTable
from tickwire.replication.shared_feeds cimport SharedFeeds
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.sent_packet_log cimport SentPacketLog
from tickwire.replication.snapshot_format cimport SnapshotHeader, SnapshotPacket, EntityRecord
from tickwire.transport.connection cimport Connection

cdef int _MAX_BURST, _ENVELOPE, _HEADER_BYTES, _TRAILER_BYTES, _WORTH_SENDING
cdef int MAX_PAYLOAD, _MAX_RECORDS, _NO_MODEL, _LONGEST_RUN, _PREFETCHED_SLOTS
cdef double _LONGEST_SKIP, _LONGEST_DEBT, _NEAR, _AGEING, _ARRIVING, _REPEATING
cdef i64 NEVER


@cython.final
cdef class SnapshotPart:
    cdef i64 tick, slipped, own_effects, level_changed, page
    cdef IntList absences
    cdef SnapshotPart next_spare
    cdef begin(self, SnapshotHeader header)


@cython.final
cdef class SnapshotSender:
    cdef bint thinned, _is_bare
    cdef SnapshotPacket _packet
    cdef Capture _capture
    cdef ClientFeeds _feeds
    cdef double _budget, _interval, _dt, _credit, _room, _skipped
    cdef i64 _stale_after, _lifetime, _model_tick, _candidates, _parts, _slipped, _own_effects, _level_changed, _count
    cdef ProbabilityModel _model, _candidate_model
    cdef SnapshotPart _candidate, _acked, _spare
    cdef bytes _payload
    @cython.locals(part=SnapshotPart)
    cdef list parts(self)
    @cython.locals(is_adopted=bint)
    cdef prefetch(self)
    @cython.locals(earned=double, needed=double, owed=double)
    cdef bint can_afford(self, double rate) except -1
    @cython.locals(parts=i64, sent=i64, own=i64, end=i64, size=i64, part=SnapshotPart)
    cdef send(self, SnapshotHeader header, bint exact, list observers, Connection connection)
    @cython.locals(overhead=int, room=double, at=Py_ssize_t)
    cdef _choose(self, list observers)
    @cython.locals(
        feed="Feed*", captured=CapturedEntity, mean=double, square=double, gain=double, waited=double, at=Py_ssize_t,
    )
    cdef list _raise_priorities(self, list observers)
    cdef _fit(self, SnapshotHeader header, SnapshotPart part, i64 sent, bint exact)
    @cython.locals(own=i64, fresh=bint, count=i64, whole=bint, missing_since=i64, total=i64)
    cdef _pack(self, SnapshotHeader header, SnapshotPart part, i64 sent, i64 most, bint exact)
    @cython.locals(
        own=i64, end=i64, at=i64, alias=i64, affordable=i64, size=i64, longest=i64, left=i64, count=i64,
        may_run=bint, cost=i64, tick=i64,
    )
    cdef i64 _write_records(self, SnapshotPart part, i64 sent, i64 most, bint exact) except? 1234567
    @cython.locals(
        rows="Row*", feed="Feed*", due="long long*", versions="long long*", alias=i64, count=i64, acked=i64,
        type=int, first_gap=i64, second_gap=i64, is_alike=bint,
    )
    cdef int _gather_run(self, i64 start, i64 end, i64 tick) except -1
    @cython.locals(rows="Row*", each=int, over=int, at=int)
    cdef int _note_run(self, int first, int count, int cost, i64 tick) except -1
    @cython.locals(feed="Feed*")
    cdef int _write_one(self, i64 alias, SnapshotPart part, bint is_own, bint exact) except -1
    @cython.locals(age=i64, longest=i64, left=i64)
    cdef inline int _set_baselines(self, Feed* feed, EntityRecord record, i64 tick, bint is_there) noexcept
    @cython.locals(is_there=bint)
    cdef int _write_special(self, Feed* feed, SnapshotPart part, bint is_own, bint exact) except -1
    cdef _add_extras(self, Feed* feed, CapturedEntity captured, bint exact, i64 tick)
    cdef start_afresh(self)
    @cython.locals(part=SnapshotPart)
    cdef acknowledge(self, parts)
    @cython.locals(at=Py_ssize_t, alias=i64, id=i64, since=i64)
    cdef take_acks(self)


@cython.locals(nearest=double, observer=GridObserver, dx=double, dy=double, dz=double, square=double)
cdef double _squared_distance(CapturedEntity captured, list observers) except -1
