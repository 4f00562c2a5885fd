cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.delta cimport Baselines, DeltaCoder
from tickwire.codec.entropy cimport Coder

cdef int _MORE, _GONE, _HAS_STATE, _SAME_BASELINES, _EXACT, _BEHIND, _FORESEEN
cdef int _SLIPPED, _EFFECTS, _REPORTED, _KEEP
cdef int _ALIAS, _GONE_AGO, _COUNT, _AGE, _GAP, _TYPE, _ID, _REPORT_TICK, _SLACK, _SETTLED, _LANES


@cython.final
cdef class Record:
    cdef public i64 alias, gone_ago, id
    cdef public int type
    cdef public bint has_state
    cdef public Baselines base
    cdef public tuple state, exact
    cdef public object behind


@cython.final
cdef class Format:
    cdef readonly list shapes, coders
    cdef readonly object fresh_model


@cython.final
cdef class Packet:
    cdef Format _format
    cdef Coder _coder
    cdef i64 _alias, _id, _tick
    cdef Baselines _base
    cpdef int more(self, bint more) except -1
    @cython.locals(coder=Coder, base=Baselines, last=Baselines, same=bint)
    cpdef head(self, Record record)
    @cython.locals(coder=Coder)
    cdef _identity(self, Record record)
    @cython.locals(coder=Coder, count=i64)
    cdef _baseline_ticks(self, Baselines base)
    @cython.locals(delta=DeltaCoder, index=object)
    cpdef body(self, Record record, dict parcels)
    cdef tuple _exact(self, Record record)
