cimport cython

from tickwire.codec.buffers cimport i64, u64
from tickwire.codec.delta cimport Baselines, DeltaCoder
from tickwire.codec.entropy cimport Coder, Model
from tickwire.codec.versions cimport Versions

cdef i64 _MAX_ALIAS, _MAX_TICK, _FIRST_FORESEEN, _FIRST_PREDICTABLE, _NO_MODEL
cdef dict _NO_PARCELS
cdef int _MORE, _GONE, _HAS_STATE, _SAME_BASELINES, _EXACT, _BEHIND, _PREDICTABLE, _FORESEEN
cdef int _SLIPPED, _EFFECTS, _REPORTED, _KEEP, _USUAL, _HIDDEN, _EXTRAS
cdef int _ALIAS, _GONE_AGO, _COUNT, _AGE, _GAP, _TYPE, _ID, _REPORT_TICK, _SLACK, _SETTLED, _LANES


@cython.final
cdef class Header:
    cdef public i64 tick, model_tick, player, own_effects, slipped, report_tick, report_slack
    cdef public i64 settled
    cdef public u64 own_seed, shared_seed
    cdef public bint keep


@cython.final
cdef class Record:
    cdef i64 alias, gone_ago, id
    cdef int type, version
    cdef bint has_state, hidden
    cdef Baselines base
    cdef tuple state, exact
    cdef object behind


@cython.final
cdef class Format:
    cdef readonly list shapes, coders
    cdef readonly Model fresh_model
    cdef readonly int slots


@cython.final
cdef class Packet:
    cdef readonly Format format
    cdef readonly Coder coder
    cdef Versions _versions
    cdef DeltaCoder _delta
    cdef int _type
    cdef bint shared, _has_extras
    cdef i64 _alias, _id, _tick, _count, _age, _first_gap, _second_gap
    @cython.locals(coder=Coder, age=i64, low_bits=i64)
    cdef opening(self, Header header)
    @cython.locals(coder=Coder, ahead=i64)
    cdef timing(self, Header header, Model model)
    @cython.locals(coder=Coder, base=Baselines, same=bint, plain=bint)
    cdef inline bint head(self, Record record) except -1
    @cython.locals(coder=Coder, extras=bint)
    cdef _unusual(self, Record record, bint same)
    @cython.locals(coder=Coder)
    cdef _identity(self, Record record)
    @cython.locals(coder=Coder, count=i64)
    cdef _baseline_ticks(self, Baselines base)
    cdef int write(self, Record record) except -1
    cdef inline int body(self, Record record, dict parcels) except -1
    @cython.locals(index=object)
    cdef _extras(self, Record record)
    cdef tuple _exact(self, Record record)
    @cython.locals(behind=i64)
    cdef trailer(self, Header header)
