cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.game.counters cimport PlayerStatus
from tickwire.replication.snapshot_sender cimport SnapshotPart
from tickwire.server.input_buffer cimport InputBuffer
from tickwire.transport.connection cimport Connection, PacketContents

cdef double _LEAST_OUTAGE


@cython.final
cdef class ClientInbox:
    cdef readonly InputBuffer inputs
    cdef readonly object requests, validator
    cdef readonly bint has_requests
    cdef Connection _connection
    cdef PlayerStatus _status
    cdef object _controls
    cdef double _dt
    cdef i64 _acked_at
    @cython.locals(part=SnapshotPart, tick=i64, silence=double)
    cdef read(self, PacketContents received, double time)
    cpdef i64 held(self) except? 1234567
    cpdef bint begin_tick(self, i64 tick) except -1
    cpdef tuple state(self, bint let_go)
    cdef controls(self, bint let_go)
