cimport cython

from tickwire.codec cimport intrinsics
from tickwire.transport cimport packets
from tickwire.codec.buffers cimport Reader, Writer, i64
from tickwire.transport.acks cimport ReceivedPackets, SentPackets, SentPacket, SequenceWindow
from tickwire.transport.keys cimport PacketKeys
from tickwire.transport.pacing cimport Pacer

cdef double _KEEP_ALIVE
cdef int _END, _MORE_ACKS, _WINDOW, _OVERHEAD, _HAS_FRAMES
cdef int _ACK_BYTES, _HEADER_BYTES, _MAX_PAYLOAD, _IP_AND_UDP_BYTES


@cython.final
cdef class PacketContents:
    cdef readonly i64 sequence, frames
    cdef readonly bint newest
    cdef readonly bytes state, cookie
    cdef readonly object error
    cdef readonly list messages, receipts
    cdef Reader reader
    cdef begin(self, i64 sequence, bint newest)


@cython.final
cdef class Connection:
    cdef readonly i64 id, bytes_sent, bytes_received, backlog, held
    cdef public double grace
    cdef readonly double heard_at
    cdef public Py_ssize_t pad_to
    cdef readonly ReceivedPackets received_packets
    cdef readonly SentPackets sent_packets
    cdef readonly Pacer pacer
    cdef readonly object ending
    cdef readonly bint closed, closed_by_peer, dropped, jammed
    cdef public bint on_stream
    cdef readonly dict _inboxes
    cdef dict _outboxes
    cdef bytes _state, _notice
    cdef PacketKeys _sending, _receiving
    cdef object _receipt, _more_states, _unreliable, __weakref__
    cdef double _timeout, _progress_at, _sent_at, _close_again_at, _close_by
    cdef double _read_at, _notice_at, _frame
    cdef int _close_tries, _noticed_ms, _notices, _more_ack_bytes
    cdef bint _owes_last_ack, _peer_knows_end
    @cython.locals(packet=SentPacket)
    cdef list parts(self)
    cdef prefetch(self)
    cpdef send_state(self, bytes state, receipt)
    cpdef acknowledge_soon(self, double now)
    cdef Py_ssize_t cost_of(self, Py_ssize_t state) except -1
    cdef Py_ssize_t _padded(self, Py_ssize_t payload) except -1
    cpdef double patience(self) noexcept
    cdef _count_backlog(self)
    cdef bytes _packet_with(self, bytes frames, double now)
    cdef i64 _sequence_of(self, bytes datagram) except? 1234567
    cdef _opened(self, bytes datagram, i64 sequence)
    @cython.locals(seen=SequenceWindow, sequence=i64, received=PacketContents, reader=Reader, ack=i64)
    cpdef PacketContents handle_packet(self, bytes datagram, double now, PacketContents reused=*)
    cdef bytes _read_frames(self, Reader reader, PacketContents received, double now)
    cdef _read_piece(self, inbox, Reader reader, PacketContents received)
    @cython.locals(packet=SentPacket, following=SentPacket)
    cdef _take_acks(self, SentPacket first, PacketContents received, double now)
    @cython.locals(due=bint, has_frames=bint, state=bytes, frames=bytes, packet=SentPacket)
    cpdef list poll_packets(self, double now)
    @cython.locals(packet=SentPacket, patience=double)
    cdef _check_timers(self, double now)
    cdef bytes _fill(self, SentPacket packet, Py_ssize_t room, double now)
    cdef bytes _pieces(self, queue, bint small, SentPacket packet, Py_ssize_t room, double now)
    cdef bytes _close_frame(self, ending, SentPacket packet, double now)
    @cython.locals(
        body=bytes, datagram=bytes, ack=i64, sequence=i64, size=i64, start=bytes, further=bytes, used=i64, spare=i64
    )
    cdef bytes _packet(self, double now, bytes frames, SentPacket packet, bytes state)
