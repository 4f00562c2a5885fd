cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.world.handles cimport Handle
from tickwire.world.table cimport Table


@cython.final
cdef class Source:
    cdef readonly i64 id, owner, gone
    cdef readonly int type
    cdef readonly int predictor
    cdef readonly object shape
    cdef readonly dict attributes
    cdef readonly tuple exact, truth_for_others, truth_for_owner, for_others, for_owner
    cdef bint restless
    cdef object reckoner
    cdef dict due


@cython.final
cdef class Capture:
    cdef readonly dict sources
    cdef readonly list new
    cdef readonly i64 tick
    cdef object _store
    cdef public dict given_fixes
    cdef list _rates, _reckonings
    @cython.locals(source=Source, table=Table, handle=Handle, exact=tuple)
    cpdef take(self, i64 tick)
    @cython.locals(source=Source)
    cpdef Source source_of(self, entity)
    cdef _update(self, Source source, Table table, tuple exact)
    cdef tuple _masked(self, Source source, tuple wire, tuple before)
    cdef tuple _reckoned(self, Source source, tuple wire, tuple exact)
    cdef tuple _at_their_rates(self, Source source, tuple wire)
