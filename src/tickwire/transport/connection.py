"""One end of an established connection: `handle_packet` in, `poll_packets` out.

A packet carries an ack, any number of message frames, and at most one *state*: an unreliable
payload whose sender is told when it has arrived. Snapshots and inputs are states. They are never
queued behind messages, which take the room that is left and packets of their own.

A datagram that is not authentic changes nothing. An authentic one that breaks the protocol closes
the connection.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.transport import packets
from tickwire.transport.acks import ACK, ACK_DELAY, WINDOW, Arrivals, Departures, Sent
from tickwire.transport.channels import Delivery, Inbox, Message, Outbox, check_size
from tickwire.transport.closing import Cause, Disconnected
from tickwire.transport.pacing import Pacer
from tickwire.transport.packets import HEADER_BYTES, MAX_PAYLOAD, Cipher

KEEP_ALIVE = 0.25
MAX_REASON = 500
"""Bytes of a closing reason; the rest is cut off."""

_END, _MORE_ACKS, _CLOSE = 0, 4, 5
_HAS_FRAMES = 0x80
_CLOSE_INTERVAL = 0.05
_CLOSE_TRIES = 20
_MAX_UNRELIABLE = 4096
"""Unreliable messages waiting for one poll; past this the oldest are dropped."""


@dataclass(slots=True)
class Received:
    sequence: int
    newest: bool
    state: bytes = b""
    messages: list[bytes] = field(default_factory=list)
    receipts: list[Any] = field(default_factory=list)
    """Of our own states that this packet acknowledged."""


class Connection:
    def __init__(
        self, id: int, ciphers: tuple[Cipher, Cipher], now: float, rtt: float, timeout: float
    ) -> None:
        self.id = id
        self.arrivals = Arrivals()
        self.departures = Departures(rtt)
        self.bytes_sent = self.bytes_received = 0
        self.ending: Disconnected | None = None
        """Set from the moment that either side starts to close."""
        self.closed = False
        self._sealer, self._opener = ciphers
        self._timeout = timeout
        self._heard_at = self._progress_at = self._sent_at = now
        self._pacer = Pacer(now)
        reliable = (Delivery.ORDERED, Delivery.UNORDERED)
        self._outboxes = {delivery: Outbox(delivery) for delivery in reliable}
        self._inboxes = {int(delivery): Inbox(delivery) for delivery in reliable}
        self._states: deque[tuple[bytes, Any]] = deque()
        self._unreliable: deque[bytes] = deque(maxlen=_MAX_UNRELIABLE)
        self._close_tries = 0
        self._close_again_at = now
        self._owes_last_ack = False

    @property
    def backlog(self) -> int:
        return sum(outbox.backlog for outbox in self._outboxes.values())

    def send(self, data: bytes, delivery: Delivery) -> Message | None:
        """Queue a message. Raises ValueError if it is too large, or `Backlog`."""
        check_size("a message", len(data), delivery)
        if self.ending:
            return None
        if delivery is not Delivery.UNRELIABLE:
            return self._outboxes[delivery].add(data)
        writer = Writer()
        writer.byte(delivery)
        writer.sized(data)
        self._unreliable.append(writer.finish())
        return None

    def send_state(self, state: bytes, receipt: Any) -> None:
        """Queue from 1 to `MAX_PAYLOAD` bytes. `receipt` comes back if they arrive."""
        self._states.append((state, receipt))

    def acknowledge_soon(self, now: float) -> None:
        self.arrivals.ack_by = min(self.arrivals.ack_by, now + ACK_DELAY)

    def close(self, cause: Cause, reason: str) -> None:
        """Deliver the reliable messages that are queued, and then the reason."""
        self.ending = self.ending or Disconnected(cause, reason)

    def abort(self, cause: Cause, reason: str) -> None:
        """Drop what is queued, and send only the reason."""
        self.close(cause, reason)
        self._outboxes.clear()

    def handle_packet(self, datagram: bytes, now: float) -> Received | None:
        """None if the datagram is forged, damaged, a duplicate or too old."""
        seen = self.arrivals.seen
        sequence = packets.expand(int.from_bytes(datagram[3:HEADER_BYTES], "big"), seen.newest)
        if self.closed or not seen.is_new(sequence):
            return None
        try:
            body = self._opener.open(sequence, datagram[:HEADER_BYTES], datagram[HEADER_BYTES:])
        except Malformed:
            return None
        received = Received(sequence, sequence > seen.newest)
        self.arrivals.add(sequence, now)
        self.bytes_received += len(datagram) + packets.IP_AND_UDP_BYTES
        self._heard_at = now
        try:
            self._read(Reader(body), received, now)
        except Malformed as error:
            self.abort(Cause.PROTOCOL, f"a packet broke the protocol: {error}")
        return received

    def _read(self, reader: Reader, received: Received, now: float) -> None:
        newest, bits, delay = ACK.unpack(reader.raw(ACK.size))
        while delay & _HAS_FRAMES and (frame := reader.byte()) != _END:
            if frame == _MORE_ACKS:
                bits |= int.from_bytes(reader.raw(reader.below(WINDOW // 8)), "little") << 16
            elif frame == Delivery.UNRELIABLE:
                received.messages.append(reader.sized())
            elif frame in self._inboxes:
                received.messages += self._inboxes[frame].read(reader)
                self.acknowledge_soon(now)
            elif frame == _CLOSE:
                cause = list(Cause)[reader.below(len(Cause))]
                self.close(cause, reader.sized().decode(errors="replace"))
                self.closed = self._owes_last_ack = True
            else:
                raise Malformed(f"unknown frame {frame}")
        received.state = reader.rest()
        for packet in self.departures.handle_ack(newest, bits, delay & ~_HAS_FRAMES, now):
            self._pacer.observe(self.departures.latest_rtt, now)
            self._settle(packet, lost=False)
            self.closed |= packet.closes
            if packet.receipt is not None:
                received.receipts.append(packet.receipt)
            for piece in packet.pieces:
                piece.message.channel.acknowledge(piece)
            if packet.pieces or not self.backlog:
                self._progress_at = now

    def _settle(self, packet: Sent, *, lost: bool) -> None:
        if packet.paced:
            self._pacer.settled(packet.paced, lost=lost)
            packet.paced = 0

    def poll_packets(self, now: float) -> list[bytes]:
        if self.closed:
            owed, self._owes_last_ack = self._owes_last_ack, False
            return [self._packet(now, b"", Sent(now))] if owed else []
        self._check_timers(now)
        datagrams = []
        while not self.closed:
            state, receipt = self._states.popleft() if self._states else (b"", None)
            packet = Sent(now, receipt)
            frames = self._fill(packet, MAX_PAYLOAD - len(state) - 1, now)
            due = now >= self.arrivals.ack_by or now - self._sent_at >= KEEP_ALIVE
            if not (state or frames or due):
                break
            datagrams.append(self._packet(now, frames, packet, state))
        return datagrams

    def _check_timers(self, now: float) -> None:
        for packet in reversed(self.departures.poll_lost(now)):
            self._settle(packet, lost=True)
            for piece in reversed(packet.pieces):
                piece.message.channel.resend(piece)
        if now - self._heard_at > self._timeout:
            self.close(Cause.TIMEOUT, f"timed out: nothing arrived for {self._timeout:g} s")
            self.closed = True
        elif now - self._progress_at > self._timeout:
            self.abort(Cause.TIMEOUT, f"timed out: nothing acknowledged for {self._timeout:g} s")

    def _fill(self, packet: Sent, room: int, now: float) -> bytes:
        """The frames for one packet."""
        frames = b""
        while self._unreliable and len(frames) + len(self._unreliable[0]) <= room:
            frames += self._unreliable.popleft()
        if self.backlog:
            frames += self._fill_reliable(packet, room - len(frames), now)
        elif self.ending and not frames and room > MAX_REASON + 8:
            frames = self._close_frame(self.ending, packet, now)
        return frames

    def _fill_reliable(self, packet: Sent, room: int, now: float) -> bytes:
        frames = b""
        outboxes = self._outboxes.values()
        for queue in [box.small for box in outboxes] + [box.large for box in outboxes]:
            while queue:
                piece = queue[0]
                if piece.index in piece.message.unacked:
                    frame = piece.frame()
                    if len(frames) + len(frame) > room:
                        break
                    if not frames and not self._pacer.allows(now, self.departures.rtt):
                        return b""
                    frames += frame
                    packet.pieces.append(piece)
                queue.popleft()
        packet.paced = len(frames)
        self._pacer.sent(len(frames))
        return frames

    def _close_frame(self, ending: Disconnected, packet: Sent, now: float) -> bytes:
        if now < self._close_again_at:
            return b""
        self._close_again_at = now + _CLOSE_INTERVAL
        self._close_tries += 1
        self.closed = self._close_tries == _CLOSE_TRIES
        packet.closes = True
        writer = Writer()
        writer.byte(_CLOSE)
        writer.natural(list(Cause).index(ending.cause))
        writer.sized(ending.reason.encode(errors="replace")[:MAX_REASON])
        return writer.finish()

    def _packet(self, now: float, frames: bytes, packet: Sent, state: bytes = b"") -> bytes:
        room = MAX_PAYLOAD - len(state) - len(frames) - 3
        newest, bits, delay, further = self.arrivals.write(now, room)
        if further:
            frames = bytes([_MORE_ACKS, len(further)]) + further + frames
        if frames:
            delay |= _HAS_FRAMES
            frames += bytes([_END])
        sequence = self.departures.add(packet)
        header = packets.header(self.id, sequence)
        body = ACK.pack(newest, bits, delay) + frames + state
        datagram = header + self._sealer.seal(sequence, header, body)
        self._sent_at = now
        self.bytes_sent += len(datagram) + packets.IP_AND_UDP_BYTES
        return datagram
