cimport cython

from tickwire.codec cimport intrinsics
from tickwire.transport cimport packets
from tickwire.codec.buffers cimport i64

cdef i64 _WINDOW, _SHORT_BITS, _NO_DELAY, _REPEATS, _LOSS_SPAN, _NONE
cdef int _MISSING, _PRESENT, _WITHHELD
cdef double _ACK_DELAY, _PEER_POLL, _NEVER


@cython.final
cdef class SequenceWindow:
    cdef readonly i64 newest
    cdef int _fetched
    cdef unsigned char[1024] _ring
    cdef void prefetch(self) noexcept
    cdef bint is_new(self, i64 sequence) noexcept
    cdef int get(self, i64 sequence) noexcept
    cdef put(self, i64 sequence, int mark)
    @cython.locals(bits=i64, at=i64)
    cdef i64 bits(self, i64 behind, i64 count) noexcept
    @cython.locals(span=i64, missing=i64, behind=i64)
    cpdef double loss(self) except -1


@cython.final
cdef class ReceivedPackets:
    cdef readonly SequenceWindow seen
    cdef double ack_by, _newest_at
    cdef i64[4] _oldest
    cdef i64 _acks
    cdef add(self, i64 sequence, double now)
    cpdef withhold(self, i64 sequence)
    @cython.locals(delay=i64)
    cdef i64 ack(self, double now) except? 1234567
    @cython.locals(oldest=i64, at=i64, size=i64)
    cdef bytes further_bits(self, double now, i64 room)


@cython.final
cdef class SentPacket:
    cdef double at, rtt
    cdef object receipt
    cdef list pieces
    cdef bint closes, urgent
    cdef i64 size, through, messages_through
    cdef SentPacket next
    cdef begin(self, double at, receipt)


@cython.final
cdef class SentPackets:
    cdef readonly i64 next
    cdef readonly double rtt, jitter
    cdef readonly SequenceWindow acked
    cdef bint _measured
    cdef list _unacked, _pushed_out
    cdef i64 _overdue, _mask
    cdef SentPacket _spare
    cdef list in_use(self)
    cdef prefetch(self)
    @cython.locals(packet=SentPacket)
    cdef SentPacket new_packet(self, double now, receipt)
    cdef release(self, SentPacket packet)
    cdef i64 add(self, SentPacket packet) except? 1234567
    @cython.locals(oldest=i64, is_open=bint)
    cdef bint _would_overwrite(self) except -1
    cdef _grow(self)
    @cython.locals(bits=i64, delay_ms=i64, newest=i64, behind=i64, byte=i64, packet=SentPacket, first=SentPacket, last=SentPacket)
    cdef SentPacket handle_ack(self, i64 ack, bytes further, double now)
    @cython.locals(sent_before=double, packet=SentPacket, lost=list)
    cdef list poll_lost(self, double now, bint in_order)
    @cython.locals(sequence=i64, packet=SentPacket)
    cdef double waiting_since(self) except? -1
    cdef _measure(self, double sample)
