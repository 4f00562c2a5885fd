cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.codec.versions cimport Shelf, Versions
from tickwire.world.columns cimport Column
from tickwire.world.handles cimport Handle
from tickwire.world.table cimport Table

cdef i64 _NEVER
cdef int _NOBODY, _OWNER


@cython.final
cdef class Reading:
    cdef readonly Table table
    cdef readonly object shape
    cdef double importance
    cdef bint has_position, has_secrets, has_long_defaults, is_drawn_as_is
    cdef readonly Shelf shelf
    cdef Py_ssize_t inline_limit
    cdef Column x, y, z
    cdef object throttle, reckoning


@cython.final
cdef class Source:
    cdef readonly i64 id, owner, gone
    cdef readonly int type, predictor
    cdef public i64 patience
    cdef readonly int for_others, for_owner, truth_for_others, truth_for_owner
    cdef readonly bint has_long_values, has_references
    cdef readonly tuple exact
    cdef readonly Reading reading
    cdef readonly Handle entity
    cdef i64 captured
    cdef bint revised
    cdef double x, y, z
    cdef set sleepers
    cdef public object clocks, bodies
    cdef object reckoner
    cdef readonly object entry


@cython.final
cdef class Capture:
    cdef readonly dict sources
    cdef readonly list new, changed, gone
    cdef readonly i64 tick, previous_tick, rewind_ticks
    cdef readonly Versions versions
    cdef public dict given_fixes
    cdef i64 _snapshots
    cdef object _store
    cdef list _readings, _restless
    @cython.locals(source=Source, reading=Reading, handle=Handle, restless=list)
    cpdef take(self, i64 tick)
    @cython.locals(source=Source, handle=Handle)
    cdef _come_and_go(self)
    @cython.locals(source=Source, reading=Reading)
    cpdef Source source_of(self, entity)
    @cython.locals(
        reading=Reading, handle=Handle, table=Table, row=Py_ssize_t, truth=tuple, shown=tuple,
        restless=bint,
    )
    cdef _capture(self, Source source)
    @cython.locals(owner=i64, reading=Reading, old_truth=int, old_shown=int)
    cdef _publish(self, Source source, tuple truth, tuple shown)
    cdef int _masked(self, Source source, tuple wire, int unmasked, int before) except -1
    cpdef tuple state(self, Source source, int version)
    cdef _end(self, Source source)
    cdef tuple _reckoned(self, Source source, tuple wire, tuple exact)
