cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.server.session cimport Session
from tickwire.server.working_set cimport WorkingSet
from tickwire.transport cimport packets
from tickwire.transport.token_bucket cimport TokenBucket
from tickwire.transport.connection cimport Connection, PacketContents

cdef i64 IP_AND_UDP_BYTES


@cython.locals(batches=dict, each=tuple)
cpdef dict by_owner(list datagrams, dict owners)


@cython.final
cdef class RemoteClient:
    cdef WorkingSet _working_set
    cdef readonly Connection connection
    cdef readonly Session session
    cdef readonly TokenBucket token_bucket
    cdef readonly object address, delay
    cdef double moved_at, ban_checked_at
    cdef prefetch(self)


@cython.final
cdef class ConnectionTable:
    cdef readonly dict by_id, ended
    cdef public list datagrams
    cdef public double origin, next_tick
    cdef readonly bint has_backlog
    cdef readonly i64 bytes_in, bytes_out, datagrams_in, datagrams_out, junk
    cdef double _tick_rate
    cdef PacketContents _received
    cdef object _game, _cookies, _find_ban
    @cython.locals(client=RemoteClient, clients=list, index=Py_ssize_t, datagram=bytes)
    cpdef list handle(self, list datagrams, double now)
    cpdef list handle_batches(self, list batches)
    cpdef count_received(self, bytes datagram)
    cdef _deliver(self, RemoteClient client, bytes datagram, address, double now)
    cdef _follow(self, RemoteClient client, PacketContents received, address, double now)
    cdef _check_bans(self, RemoteClient client, host)
    cpdef release(self, RemoteClient client, double now)
    @cython.locals(client=RemoteClient)
    cpdef poll(self, double now)
