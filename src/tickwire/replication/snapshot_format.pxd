# setup.py: -O2
cimport cython

from tickwire.codec.blob_delta cimport BlobCoder
from tickwire.codec.buffers cimport i64, u64
from tickwire.codec.containers cimport IntList
from tickwire.codec.delta cimport Baselines, DeltaCoder
from tickwire.codec.entropy cimport RangeCoder, ProbabilityModel
from tickwire.codec.versions cimport Versions

cdef i64 _MAX_ALIAS, MAX_TICK, _FIRST_PREDICTED, _FIRST_PREDICTABLE, _NO_MODEL
cdef int _MORE, _GONE, _HAS_STATE, _SAME_BASELINES, _EXACT, _LATE, _PREDICTABLE, _PREDICTED
cdef int _STANDBY, _SLIPPED, _EFFECTS, _REPORTED, _KEEP, _USUAL, _HIDDEN, _EXTRAS
cdef int _SHARED, _HAS_INPUT, _ALL_OWN, _NEW_LEVEL, _SKIPS, _SKIPPED
cdef int _ALIAS, _GONE_AGO, _COUNT, _AGE, _GAP, _TYPE, _ID, _REPORT_TICK, _SLACK, _SETTLED, _LANES


@cython.final
cdef class SnapshotHeader:
    cdef public i64 tick, model_tick, player, own_effects, slipped, report_tick, report_slack
    cdef public i64 settled, level_changed, own_here, own_total
    cdef public u64 own_seed, shared_seed
    cdef public bint keep, is_standby
    cdef begin(self, i64 tick)


@cython.final
cdef class EntityRecord:
    cdef i64 alias, gone_ago, id, late_by
    cdef int type, version
    cdef bint has_state, hidden, is_shared
    cdef Baselines base
    cdef tuple state, exact, input
    cdef make_plain(self)
    cdef inline bint has_extras(self) noexcept


@cython.final
cdef class SnapshotPacket:
    cdef readonly list shapes, coders
    cdef readonly ProbabilityModel fresh_model
    cdef readonly int slots
    cdef EntityRecord record
    cdef readonly SnapshotHeader header
    cdef readonly BlobCoder blobs
    cdef readonly RangeCoder coder
    cdef Versions _versions
    cdef DeltaCoder _delta
    cdef int type, _input_slot
    cdef bint _has_extras, _has_shared
    cdef bytearray _shared_types
    cdef object _controls
    cdef i64 alias, _id, _tick
    cdef Baselines usual
    cdef IntList run
    cdef bint _was_young
    @cython.locals(coder=RangeCoder, age=i64, low_bits=i64)
    cdef opening(self, SnapshotHeader header)
    @cython.locals(coder=RangeCoder, ahead=i64, ago=i64)
    cdef timing(self, SnapshotHeader header, ProbabilityModel model)
    @cython.locals(same=bint, plain=bint)
    cdef inline bint head(self, EntityRecord record) except -1
    @cython.locals(coder=RangeCoder)
    cdef _unusual(self, EntityRecord record, bint same)
    cdef inline int _take_usual(self, EntityRecord record, i64 skipped) noexcept
    cdef bint may_run(self) except -1
    cdef int write_run(self, i64 limit) except -1
    cdef _identity(self, EntityRecord record)
    cdef _baseline_ticks(self, Baselines base)
    cdef int write(self, EntityRecord record) except -1
    cdef inline int body(self, EntityRecord record) except -1
    cdef _extras(self, EntityRecord record)
    cdef tuple _input(self, tuple given)
    cdef tuple _exact(self, EntityRecord record)
    cdef trailer(self, SnapshotHeader header)


@cython.locals(gaps=i64)
cdef bint _have_same_ticks(Baselines one, Baselines other) noexcept

cdef int _copy_ticks(Baselines source, Baselines target) noexcept
