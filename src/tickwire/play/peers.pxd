cimport cython

from tickwire.play.session cimport Session
from tickwire.transport cimport packets
from tickwire.transport.connection cimport Connection, Received


@cython.final
cdef class Peer:
    cdef readonly Connection connection
    cdef readonly Session session
    cdef readonly object address, hold


@cython.final
cdef class Peers:
    cdef readonly dict by_id
    cdef public list datagrams
    cdef public double origin, next_tick
    cdef readonly bint has_backlog
    cdef double _tick_rate
    @cython.locals(peer=Peer)
    cpdef list handle(self, list datagrams, double now)
    @cython.locals(received=Received, time=double)
    cdef _deliver(self, Peer peer, bytes datagram, address, double now)
    cpdef release(self, Peer peer, double now)
    @cython.locals(peer=Peer)
    cpdef poll(self, double now)
