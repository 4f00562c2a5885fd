cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport Source
from tickwire.replication.client_feeds cimport Feeds
from tickwire.replication.client_interest cimport Sight
from tickwire.transport.connection cimport Connection


@cython.final
cdef class Outgoing:
    cdef readonly object message, audience
    cdef readonly list entities, places
    cdef public list sources
    cdef public object charge
    cdef readonly bint is_reliable
    cdef public i64 captured_at
    cdef i64 slot
    cdef readonly i64 size
    cdef bint has_target, _public
    cdef object _arguments, _body
    cdef dict _whole
    cdef bytes after(self, bytes start)
    @cython.locals(copy=Outgoing, source=Source)
    cdef Outgoing naming_only(self, list sources)


@cython.final
cdef class CallSender:
    cdef readonly i64 own_effects
    cdef readonly bint waiting
    cdef Connection _connection
    cdef Feeds _feeds
    cdef Sight _sight
    cdef i64 _slot, held_bytes
    cdef list _new
    cdef object _held, _journal
    cdef dict _serials
    @cython.locals(source=Source, theirs=Outgoing, whole=bint)
    cdef add(self, Outgoing outgoing)
    cdef _record(self, journal, Outgoing outgoing)
    @cython.locals(outgoing=Outgoing, caught_up=bint)
    cdef flush(self, i64 tick, bint everything)
    @cython.locals(source=Source)
    cdef list _ids(self, Outgoing outgoing)
    cdef bint _is_ready(self, Outgoing outgoing) except -1
    cdef _send(self, Outgoing outgoing, i64 tick)
    cdef _queue(self, Outgoing outgoing, bytes data, delivery)
