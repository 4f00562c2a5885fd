cimport cython

from tickwire.game cimport handles
from tickwire.game.handles cimport Handle
from tickwire.cluster.zones.ghost_codec cimport Ghost, GhostCodec


@cython.final
cdef class GhostReplicator:
    cdef object _store, _schema, _stale_ticks, _rounds, _a_second
    cdef dict _images, _before, _held
    cdef set _dying
    @cython.locals(entity=Handle, ids=set, images=list)
    cpdef dict tell(self, other, list near)
    @cython.locals(ghost_codec=GhostCodec, before=tuple)
    cdef tuple _take(self, Handle entity)
    @cython.locals(ghost_codec=GhostCodec, ghost=Ghost)
    cdef _show(self, zone, line)
    @cython.locals(ghost=Ghost)
    cpdef sweep(self)
