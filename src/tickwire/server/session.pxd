cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.server.client_inbox cimport ClientInbox
from tickwire.server.client_outbox cimport ClientOutbox
from tickwire.server.working_set cimport WorkingSet
from tickwire.transport.connection cimport Connection, PacketContents


@cython.final
cdef class Session:
    cdef WorkingSet _receiving_set, _sending_set
    cdef readonly Connection connection
    cdef readonly ClientInbox inbox
    cdef readonly ClientOutbox outbox
    cdef readonly object player, origin, dismissal
    cdef readonly bint away, has_left
    cdef bint _is_turned_away, _is_standby
    cdef list _new_violations
    cdef double _grace, _dt
    cdef i64 _ended_at
    cdef prefetch_inbox(self)
    cpdef handle(self, PacketContents received, double time)
    cpdef bint has_news(self) except -1
    cpdef bint note_absence(self) except -1
    @cython.locals(connection=Connection, outbox=ClientOutbox, is_leaving=bint)
    cpdef send(self, i64 tick, list calls, i64 slipped, bint last)


@cython.locals(session=Session)
cpdef list with_news(list sessions)

@cython.locals(session=Session)
cpdef list begin_tick(list sessions, i64 tick)

@cython.locals(session=Session)
cpdef send_snapshots(list sessions, i64 tick, list calls, i64 slipped, bint last)

@cython.locals(session=Session)
cpdef add_controls(list sessions, dict controls)
