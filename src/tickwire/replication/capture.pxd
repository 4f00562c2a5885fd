cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.world.handles cimport Handle
from tickwire.world.table cimport Table


@cython.final
cdef class Source:
    cdef readonly i64 id, owner, gone
    cdef readonly int type
    cdef readonly bint predicted
    cdef bint holding
    cdef readonly tuple exact, for_others, for_owner
    cdef dict due


@cython.final
cdef class Capture:
    cdef readonly dict sources
    cdef readonly list new
    cdef readonly i64 tick
    cdef object _store, _report
    cdef list _rates
    @cython.locals(source=Source, table=Table, handle=Handle, exact=tuple)
    cpdef take(self, i64 tick)
    @cython.locals(source=Source)
    cpdef Source source_of(self, entity)
    cdef _update(self, Source source, Table table, tuple exact)
    cdef tuple _at_their_rates(self, Source source, tuple wire)
