cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.replication.capture cimport CapturedEntity
from tickwire.replication.client_feeds cimport ClientFeeds
from tickwire.replication.client_interest cimport ClientInterest
from tickwire.transport.connection cimport Connection


@cython.final
cdef class OutgoingCall:
    cdef readonly object message, audience
    cdef readonly list entities, positions
    cdef readonly list captures
    cdef public object charge
    cdef readonly bint is_reliable
    cdef readonly i64 captured_at
    cdef i64 slot, subject
    cdef readonly i64 size
    cdef bint has_target, _public
    cdef object _arguments, _body
    cdef dict _whole
    cdef bytes with_header(self, bytes start)
    @cython.locals(copy=OutgoingCall, captured=CapturedEntity)
    cdef OutgoingCall restricted_to(self, list captures)


@cython.final
cdef class CallSender:
    cdef readonly i64 own_effects
    cdef readonly bint waiting
    cdef Connection _connection
    cdef ClientFeeds _feeds
    cdef ClientInterest _interest
    cdef i64 held_bytes
    cdef list _new, _held_unordered
    cdef object _held, _journal
    cdef dict _serials
    @cython.locals(captured=CapturedEntity, theirs=OutgoingCall, captures=list, positions=list)
    cdef add(self, OutgoingCall outgoing)
    cdef _record(self, journal, OutgoingCall outgoing)
    @cython.locals(outgoing=OutgoingCall, caught_up=bint)
    cdef flush(self, i64 tick, bint everything)
    cdef _hold(self, OutgoingCall outgoing, list ids)
    @cython.locals(captured=CapturedEntity)
    cdef list _ids(self, OutgoingCall outgoing)
    cdef bint _is_ready(self, OutgoingCall outgoing, list ids) except -1
    cdef _send(self, OutgoingCall outgoing, list ids, i64 tick)
    cdef _queue(self, OutgoingCall outgoing, bytes data, delivery)
