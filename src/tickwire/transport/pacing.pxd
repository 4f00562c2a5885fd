cimport cython

from tickwire.codec.buffers cimport i64
from tickwire.transport.acks cimport SentPacket
from tickwire.transport.congestion cimport CongestionController
from tickwire.transport.link_estimator cimport LinkEstimator

cdef double _MESSAGE_SHARE, _ACK_WAIT, _JAM_MARGIN, _UNLIMITED
cdef double _LEAST_WINDOW, _MOST_WINDOW, _UNPROVEN_BYTES, _BURST


@cython.final
cdef class Pacer:
    cdef readonly LinkEstimator estimator
    cdef readonly CongestionController congestion
    cdef public double interval
    cdef i64 _sent, _passed, _messages_sent, _messages_passed
    cdef double _credit, _owed, _credited_at
    cdef bint _messages_wait
    cpdef double snapshot_rate(self) noexcept
    @cython.locals(window=double, shown=double, in_messages=double, counted=double)
    cpdef double snapshot_window(self) noexcept
    cdef bint is_jammed(self, double waited) noexcept
    cdef double _flight_time(self) noexcept
    cdef double _window(self) noexcept
    @cython.locals(in_messages=double, has_room=bint)
    cdef bint allows_messages(self, double now, bint small) except -1
    cdef sent(self, SentPacket packet, i64 size, i64 in_messages)
    cdef settled(self, SentPacket packet, bint lost)
    cdef review(self, double now, bint has_messages)
