cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Capture, Source
from tickwire.game.spatial_grid cimport Grid, Point


@cython.final
cdef class Term:
    cdef readonly Grid grid
    cdef readonly list fields, lookouts, rules


@cython.final
cdef class Plan:
    cdef readonly list terms, grids, fields
    cdef bint refers, ruled, ruled_anywhere


@cython.final
cdef class Entry:
    cdef list keys, named_for
    cdef readonly list named


@cython.final
cdef class Survey:
    cdef readonly object store
    cdef readonly bint hides
    cdef i64 tick
    cdef list grids, ruled_grids, newly_unhidden, plans, fields
    cdef dict lookouts, ruled, unhidden, members, turnover, referrers, _by_radius
    @cython.locals(grid=Grid, source=Source, plan=Plan, point=Point)
    cpdef update(self, Capture capture)
    cdef i64 spawner_of(self, Source source) except? 1234567
    @cython.locals(plan=Plan)
    cdef list _keys_of(self, Source source)
    @cython.locals(plan=Plan)
    cdef _add(self, Source source)
    @cython.locals(entry=Entry, member=Source)
    cdef _remove(self, Source source)
    cdef _file(self, Source source, Entry entry, list keys)
    cdef _read_references(self, Capture capture, Source source, Entry entry)


cdef list _refile(dict index, Source source, list old, list new)
