"""One end of an established connection: `handle_packet` in, `poll_packets` out.

A packet carries an ack, any number of message frames, and at most one *state*: an unreliable
payload whose sender is told when it has arrived. Snapshots and inputs are states. They are never
queued behind messages, which take the room that is left and packets of their own.

A datagram that is not authentic changes nothing. An authentic one that breaks the protocol closes
the connection.

A connection that times out while it has `grace` is only *dropped*: it sends nothing but
keep-alives, and if those get through in time it goes on with every reliable message intact.

On a stream no data is sent again, unless the stream broke and another has taken its place. What has
been written to a stream cannot be taken back, so while one is *jammed*, whatever would go stale
is kept out of it.
"""

from collections import deque
from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.transport import channels, packets
from tickwire.transport import frame_types as framing
from tickwire.transport.acks import ACK_DELAY, WINDOW, ReceivedPackets, SentPacket, SentPackets
from tickwire.transport.channels import Delivery, Message, ReceiveQueue, SendQueue
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.cookies import COOKIE_BYTES
from tickwire.transport.keys import Cipher, PacketKeys
from tickwire.transport.pacing import Pacer
from tickwire.transport.packets import ACK_BYTES, HEADER_BYTES, MAX_DATAGRAM, MAX_PAYLOAD, OVERHEAD
from tickwire.transport.redirects import Redirect

_KEEP_ALIVE = 0.25
_END, _MORE_ACKS, _WINDOW, _OVERHEAD = framing.END, framing.MORE_ACKS, WINDOW, OVERHEAD
_HAS_FRAMES = 0x80
_ACK_BYTES, _HEADER_BYTES, _MAX_PAYLOAD = ACK_BYTES, HEADER_BYTES, MAX_PAYLOAD
_IP_AND_UDP_BYTES = packets.IP_AND_UDP_BYTES
_CLOSE_INTERVAL = 0.05
_CLOSE_TRIES = 20
_USUAL_READ_MS = 17
"""A peer is taken to read its socket this often, unless it says otherwise twice a second."""
_NOTICE_INTERVAL = 0.5
_RELIABLE = (Delivery.ORDERED, Delivery.UNORDERED)
_MAX_UNRELIABLE = 4096
"""Unreliable messages waiting for one poll; past this the oldest are dropped."""


class PacketContents:
    """What one received packet carried and acknowledged."""

    def __init__(self) -> None:
        self.messages: list[bytes] = []
        self.receipts: list[Any] = []
        """The receipts of our own states that this packet acknowledged."""
        self.reader = Reader(b"")

    def begin(self, sequence: int, newest: bool) -> None:
        self.sequence = sequence
        self.newest = newest
        self.state = b""
        if self.messages:
            self.messages = []
        del self.receipts[:]
        self.frames = 0
        self.cookie = b""
        self.error: Malformed | None = None
        """How the packet broke the protocol, if it did."""


class Connection:
    """One end of an encrypted connection, with acks, reliable channels and pacing."""

    def __init__(
        self, id: int, ciphers: tuple[Cipher, Cipher], now: float, rtt: float, timeout: float
    ) -> None:
        self.id = id
        self.received_packets = ReceivedPackets()
        self.sent_packets = SentPackets(rtt)
        self.bytes_sent = self.bytes_received = 0
        self.heard_at = now
        """When a packet last arrived. On a client, `postpone_timeout` may make this later."""
        self.ending: Disconnected | None = None
        """Set from the moment that either side starts to close."""
        self.closed = self.closed_by_peer = False
        self.backlog = 0
        """Bytes of reliable messages that are not yet delivered."""
        self.held = 0
        """Bytes of the peer's messages that are not yet whole, or wait for earlier ones."""
        self.grace = 0.0
        self.dropped = self.on_stream = self.jammed = False
        self.pad_to = 0
        """If set, each datagram is padded to this size, or to the maximum if it is larger."""
        self.pacer = Pacer(now, rtt)
        self._sending, self._receiving = PacketKeys(ciphers[0]), PacketKeys(ciphers[1])
        self._timeout = timeout
        self._progress_at = self._sent_at = now
        self._outboxes: dict[Delivery, SendQueue] = {}
        """Each is made for its first message, since many connections carry none."""
        self._inboxes = {int(delivery): ReceiveQueue(delivery) for delivery in _RELIABLE}
        self._state = b""
        self._receipt: Any = None
        self._more_states: deque[tuple[bytes, Any]] | None = None
        self._unreliable: deque[bytes] | None = None
        """`_more_states` and `_unreliable` are made on demand, since most polls need neither."""
        self._read_at = self._notice_at = now
        self._frame, self._noticed_ms, self._notices = 0.0, _USUAL_READ_MS, 0
        self._notice = b""
        """A frame for the next packet that has room. It is not sent again."""
        self._more_ack_bytes = 0
        """What the last packet spent on acks beyond the first 16, with their framing."""
        self._close_by = float("inf")
        self._close_tries = 0
        self._close_again_at = now
        self._owes_last_ack = self._peer_knows_end = False

    def parts(self) -> list[Any]:
        """The objects that nearly every packet uses, for a server to prefetch."""
        received, sent, pacer = self.received_packets, self.sent_packets, self.pacer
        parts = [self, received, received.seen, sent, sent.acked, pacer, pacer.estimator]
        parts += [pacer.congestion, *self._sending.parts(), *self._receiving.parts()]
        for packet in sent.in_use():
            parts += [packet, packet.receipt]
        return parts

    def prefetch(self) -> None:
        """Load the places in its arrays that the next packet will use."""
        self.received_packets.seen.prefetch()
        self.sent_packets.prefetch()

    def send(self, data: bytes, delivery: Delivery) -> Message | None:
        """Queue a message. Raises ValueError if it is too large, or `Backlog`."""
        channels.check_size("a message", len(data), delivery)
        if self.ending:
            return None
        if delivery is not Delivery.UNRELIABLE:
            if delivery not in self._outboxes:
                self._outboxes[delivery] = SendQueue(delivery)
                # In this order, the ordered channel is the first to fill a packet.
                self._outboxes = dict(sorted(self._outboxes.items()))
            message: Message = self._outboxes[delivery].add(data)
            self._count_backlog()
            return message
        writer = Writer()
        writer.byte(delivery)
        writer.sized(data)
        self._unreliable = self._unreliable or deque(maxlen=_MAX_UNRELIABLE)
        self._unreliable.append(writer.finish())
        return None

    def send_state(self, state: bytes, receipt: Any) -> None:
        """Queue from 1 to `MAX_PAYLOAD` bytes. `receipt` comes back if they arrive."""
        if self._state:
            self._more_states = self._more_states or deque()
            self._more_states.append((state, receipt))
        else:
            self._state, self._receipt = state, receipt

    def acknowledge_soon(self, now: float) -> None:
        self.received_packets.ack_by = min(self.received_packets.ack_by, now + ACK_DELAY)

    def echo(self, cookie: bytes, now: float) -> None:
        """Show the server that we can be reached at the address to which it sent this."""
        self._notice = bytes([framing.COOKIE]) + cookie
        self.acknowledge_soon(now)

    def cost_of(self, state: int) -> int:
        """The bytes on the wire of a packet with a state of this size, and acks as in the last."""
        return self._padded(state + self._more_ack_bytes) + _OVERHEAD + _IP_AND_UDP_BYTES

    def _padded(self, payload: int) -> int:
        """The bytes that this much takes in a packet."""
        if not self.pad_to:
            return payload
        return (self.pad_to if payload + _OVERHEAD <= self.pad_to else MAX_DATAGRAM) - _OVERHEAD

    def is_receiving(self) -> bool:
        return any([inbox.is_waiting() for inbox in self._inboxes.values()])

    def note_reading(self, now: float) -> None:
        """Measure how often this end reads its socket, and tell the peer if that is seldom, so that
        it does not take the delay for a queue."""
        frame, self._read_at = min(now - self._read_at, 0.255), now
        self._frame += (frame - self._frame) / 4
        milliseconds = max(round(self._frame * 1000), _USUAL_READ_MS)
        slower = milliseconds > 1.25 * self._noticed_ms
        if slower or now >= self._notice_at:
            # After a slow spell, the first few notices say that it is over.
            self._notices = 4 if milliseconds > _USUAL_READ_MS + 1 else max(self._notices - 1, 0)
            if self._notices and not self._notice:
                self._notice = bytes([framing.SLOW_READER, milliseconds])
            self._noticed_ms, self._notice_at = milliseconds, now + _NOTICE_INTERVAL

    def close(self, cause: Cause, reason: str, redirect: Redirect | None = None) -> None:
        """Deliver the reliable messages that can be within the timeout, and then the reason."""
        self.ending = self.ending or Disconnected(cause, reason, redirect)
        self._inboxes.clear()
        self.held = 0

    def abort(self, cause: Cause, reason: str) -> None:
        """Drop what is queued, and send only the reason."""
        self.close(cause, reason)
        self._outboxes.clear()
        self.backlog = 0

    def expire(self, reason: str) -> None:
        """End at once and send nothing more, because the peer has gone."""
        self.close(Cause.TIMEOUT, reason)
        self.closed = True

    def patience(self) -> float:
        """The seconds of silence after which it ends."""
        return self._timeout + (self.grace if self.ending is None else 0)

    def postpone_timeout(self, until: float) -> None:
        """Do not time out before then."""
        self.heard_at = max(self.heard_at, until - self.patience())
        self._progress_at = max(self._progress_at, until - self.patience())

    def final_packet(self, now: float) -> bytes:
        """Once it is closed: a CLOSE for a peer that may yet ask why, or nothing if it knows."""
        if self._peer_knows_end or self.ending is None:
            return b""
        self.pad_to, self._notice = 0, b""
        return self._packet_with(framing.write_close(self.ending), now)

    def pieces_acked(self) -> int:
        """How many pieces of reliable messages have been delivered."""
        return sum([outbox.pieces_acked for outbox in self._outboxes.values()])

    def _count_backlog(self) -> None:
        self.backlog = sum([outbox.backlog for outbox in self._outboxes.values()])

    def is_authentic(self, datagram: bytes) -> bool:
        """Whether `handle_packet` would take it."""
        return self._opened(datagram, self._sequence_of(datagram)) is not None

    def _sequence_of(self, datagram: bytes) -> int:
        return packets.expand(datagram[3] << 8 | datagram[4], self.received_packets.seen.newest)

    def _opened(self, datagram: bytes, sequence: int) -> bytes | None:
        if self.closed or not self.received_packets.seen.is_new(sequence):
            return None
        try:
            cipher = self._receiving.cipher(sequence)
            return cipher.open(sequence, datagram[:_HEADER_BYTES], datagram[_HEADER_BYTES:])
        except Malformed:
            return None

    def handle_packet(
        self, datagram: bytes, now: float, reused: PacketContents | None = None
    ) -> PacketContents | None:
        """None if the datagram is forged, damaged, a duplicate or too old.

        A caller that is done with each result before it asks for the next can have one `reused`.
        """
        seen, sequence = self.received_packets.seen, self._sequence_of(datagram)
        if (body := self._opened(datagram, sequence)) is None:
            return None
        received = PacketContents() if reused is None else reused
        received.begin(sequence, sequence > seen.newest)
        self.received_packets.add(sequence, now)
        self._receiving.forget_before(seen.newest - _WINDOW)
        self.bytes_received += len(datagram) + _IP_AND_UDP_BYTES
        self.heard_at = now
        try:
            reader = received.reader
            reader.begin(body)
            ack = reader.fixed(_ACK_BYTES)
            further = self._read_frames(reader, received, now) if ack & _HAS_FRAMES else b""
            received.state = reader.rest()
            self._take_acks(self.sent_packets.handle_ack(ack, further, now), received, now)
        except Malformed as error:
            received.error = error
            self.abort(Cause.PROTOCOL, f"a packet broke the protocol: {error}")
        return received

    def _read_frames(self, reader: Reader, received: PacketContents, now: float) -> bytes:
        """Read a packet's frames into `received`. Returns any ack bits beyond the first 16."""
        further = b""
        while (frame := reader.byte()) != _END:
            received.frames += 1
            if frame == _MORE_ACKS:
                further = reader.raw(reader.below(WINDOW // 8))
            elif frame == Delivery.UNRELIABLE:
                received.messages.append(reader.sized())
            elif frame in (Delivery.ORDERED, Delivery.UNORDERED):
                self._read_piece(self._inboxes.get(frame), reader, received)
                self.acknowledge_soon(now)
            elif frame == framing.SLOW_READER:
                self.pacer.estimator.reading_delay = max(reader.byte() - _USUAL_READ_MS, 0) / 1000
            elif frame == framing.CLOSE:
                self.closed_by_peer = self.ending is None
                self.close(*framing.read_close(reader))
                self.closed = self._owes_last_ack = self._peer_knows_end = True
            elif frame == framing.COOKIE:
                received.cookie = reader.raw(COOKIE_BYTES)
            elif frame == framing.PADDING:
                reader.raw(reader.fixed(2))
            elif frame != framing.PAD:
                raise Malformed(f"unknown frame {frame}")
        return further

    def _read_piece(
        self, inbox: ReceiveQueue | None, reader: Reader, received: PacketContents
    ) -> None:
        if inbox is None:
            channels.read_piece(reader)
        else:
            received.messages += inbox.read(reader)
            self.held = sum([each.held for each in self._inboxes.values()])

    def _take_acks(self, first: SentPacket | None, received: PacketContents, now: float) -> None:
        following = first
        while following is not None:
            packet, following = following, following.next
            self.pacer.settled(packet, False)
            if packet.closes:
                self.closed = self._peer_knows_end = True
            if packet.receipt is not None:
                received.receipts.append(packet.receipt)
            if packet.pieces:
                for piece in packet.pieces:
                    piece.message.channel.acknowledge(piece)
                self._count_backlog()
            if packet.pieces or not self.backlog:
                self._progress_at = now
            self.sent_packets.release(packet)
        if first is not None:
            self.pacer.review(now, self.backlog > 0)

    def poll_packets(self, now: float) -> list[bytes]:
        datagrams: list[bytes] = []
        if self.closed:
            owed, self._owes_last_ack = self._owes_last_ack, False
            return [self._packet_with(b"", now)] if owed else datagrams
        self._check_timers(now)
        while not self.closed:
            due = now >= self.received_packets.ack_by or now - self._sent_at >= _KEEP_ALIVE
            if self.dropped:
                self._state, self._receipt = b"", None
                self._more_states = self._unreliable = None
                if not due:
                    break
            has_frames = self.backlog > 0 or self.ending is not None or bool(self._unreliable)
            if not (self._state or has_frames or due):
                break
            state, packet = self._state, self.sent_packets.new_packet(now, self._receipt)
            more = self._more_states
            self._state, self._receipt = more.popleft() if more else (b"", None)
            frames = self._fill(packet, _MAX_PAYLOAD - len(state) - 1, now) if has_frames else b""
            if not (state or frames or due):
                self.sent_packets.release(packet)
                break
            datagrams.append(self._packet(now, frames, packet, state))
        return datagrams

    def _check_timers(self, now: float) -> None:
        lost = self.sent_packets.poll_lost(now, self.on_stream)
        while lost:
            packet = lost.pop()
            self.pacer.settled(packet, True)
            for piece in reversed(packet.pieces or ()):
                piece.message.channel.resend(piece)
        patience = self.patience()
        if now - self.heard_at > patience:
            self.expire(f"timed out: nothing arrived for {patience:g} s")
        elif now - self._progress_at > patience:
            self.abort(Cause.TIMEOUT, f"timed out: nothing acknowledged for {patience:g} s")
        if self.ending is not None:
            self._close_by = min(self._close_by, now + self._timeout)
            if now > self._close_by:
                self.abort(self.ending.cause, self.ending.reason)
        self.dropped = self.ending is None and now - self._progress_at > self._timeout
        self.jammed = self.on_stream and self.pacer.is_jammed(
            now - self.sent_packets.waiting_since()
        )
        if self.jammed:
            self._unreliable = None

    def _fill(self, packet: SentPacket, room: int, now: float) -> bytes:
        """The frames for one packet."""
        frames = b""
        while self._unreliable and len(frames) + len(self._unreliable[0]) <= room:
            frames += self._unreliable.popleft()
        if self.backlog:
            for outbox in self._outboxes.values():
                frames += self._pieces(outbox.small, True, packet, room - len(frames), now)
            for outbox in self._outboxes.values():
                frames += self._pieces(outbox.large, False, packet, room - len(frames), now)
        elif self.ending and not frames and room > framing.MAX_REASON + 8:
            frames = self._close_frame(self.ending, packet, now)
        return frames

    def _pieces(self, queue: Any, small: bool, packet: SentPacket, room: int, now: float) -> bytes:
        frames = b""
        while queue:
            piece = queue[0]
            if piece.index in piece.message.unacked:
                if not (frames or self.pacer.allows_messages(now, small)):
                    break
                frame = piece.frame()
                if len(frames) + len(frame) > room:
                    break
                frames += frame
                packet.pieces = packet.pieces or []
                packet.pieces.append(piece)
            queue.popleft()
        return frames

    def _close_frame(self, ending: Disconnected, packet: SentPacket, now: float) -> bytes:
        if now < self._close_again_at:
            return b""
        self._close_again_at = now + _CLOSE_INTERVAL
        self._close_tries += 1
        self.closed = self._close_tries == _CLOSE_TRIES
        packet.closes = True
        return framing.write_close(ending)

    def _packet_with(self, frames: bytes, now: float) -> bytes:
        return self._packet(now, frames, self.sent_packets.new_packet(now, None), b"")

    def _packet(self, now: float, frames: bytes, packet: SentPacket, state: bytes) -> bytes:
        if self._notice and len(self._notice) + len(frames) + len(state) < _MAX_PAYLOAD:
            frames, self._notice = self._notice + frames, b""
        further = self.received_packets.further_bits(
            now, _MAX_PAYLOAD - len(state) - len(frames) - 3
        )
        self._more_ack_bytes = len(further) + 3 if further else 0
        if further:
            frames = bytes([_MORE_ACKS, len(further)]) + further + frames
        used = len(frames) + (len(frames) > 0) + len(state)
        spare = self._padded(used) - used
        ack = self.received_packets.ack(now) | (_HAS_FRAMES if frames or spare else 0)
        body = intrinsics.big_endian(ack, _ACK_BYTES)
        if frames or spare:
            body += frames + framing.padding(spare - (not frames)) if spare else frames
            body += intrinsics.big_endian(_END, 1)
        sequence = self.sent_packets.add(packet)
        start = packets.header(self.id, sequence)
        self._sending.forget_before(sequence)
        datagram = start + self._sending.cipher(sequence).seal(sequence, start, body + state)
        size = len(datagram) + _IP_AND_UDP_BYTES
        packet.urgent = packet.pieces is not None or (self.pacer.interval > 0 and len(state) > 0)
        self.pacer.sent(packet, size, (len(frames) if state else size) if packet.pieces else 0)
        self._sent_at = now
        self.bytes_sent += size
        return datagram
