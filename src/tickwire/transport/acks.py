"""Which packets arrived, how long they took, and how many were lost.

This layer only reports. What to do about a lost packet is for whoever filled it.
"""

from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.buffers import Malformed
from tickwire.transport import packets

WINDOW = _WINDOW = 1024
"""A packet this far behind the newest is dropped, as it cannot be told from a replay."""
ACK_DELAY = _ACK_DELAY = 0.02
"""How long an ack waits for a packet that it can ride on."""

_MISSING, _PRESENT, _WITHHELD = range(3)
_SHORT_BITS = 16
_NO_DELAY = 127
_REPEATS = 4
"""Each packet is reported in at least this many acks, in case some of them are lost."""
_LOSS_SPAN = 256
_LEAST_RING = 64
_PEER_POLL = 0.06
"""The peer reads its socket once a frame. This allows for twenty frames a second."""
_NONE = 1 << 62
_NEVER = float("inf")


class SequenceWindow:
    """A set of recent sequence numbers, in a ring."""

    def __init__(self) -> None:
        self.newest = -1
        self._ring = bytearray(_WINDOW)

    def prefetch(self) -> None:
        self._fetched = self.get(self.newest)  # If it were unused, the compiler would not read it.

    def is_new(self, sequence: int) -> bool:
        behind = self.newest - sequence
        return sequence >= 0 and (behind < 0 or (behind < _WINDOW and not self.get(sequence)))

    def get(self, sequence: int) -> int:
        return self._ring[sequence & _WINDOW - 1]

    def put(self, sequence: int, mark: int) -> None:
        for skipped in range(max(self.newest, sequence - _WINDOW) + 1, sequence):
            self._ring[skipped & _WINDOW - 1] = _MISSING
        self.newest = max(self.newest, sequence)
        if self.newest - sequence < _WINDOW:
            self._ring[sequence & _WINDOW - 1] = mark

    def bits(self, behind: int, count: int) -> int:
        """Bit n says whether `newest - behind - n` is present."""
        bits = 0
        for at in range(min(count, _WINDOW - behind, self.newest - behind + 1)):
            bits |= (self.get(self.newest - behind - at) == _PRESENT) << at
        return bits

    def loss(self) -> float:
        """The share missing, leaving out the newest few, which may only have been overtaken."""
        span, missing = min(self.newest + 1 - _REPEATS, _LOSS_SPAN), 0
        for behind in range(_REPEATS, _REPEATS + span):
            missing += self.get(self.newest - behind) == _MISSING
        return missing / span if missing else 0.0


class ReceivedPackets:
    """Records which packets have arrived, in order to reject replays and to write acks."""

    def __init__(self) -> None:
        self.seen = SequenceWindow()
        self.ack_by = _NEVER
        self._newest_at = 0.0
        # The oldest packet that arrived before each of the last few acks was sent.
        self._oldest = [_NONE, _NONE, _NONE, _NONE]
        self._acks = 0

    def add(self, sequence: int, now: float) -> None:
        if sequence > self.seen.newest:
            self._newest_at = now
        self.seen.put(sequence, _PRESENT)
        self._oldest[self._acks % _REPEATS] = min(self._oldest[self._acks % _REPEATS], sequence)

    def withhold(self, sequence: int) -> None:
        """Mark a packet as seen, so that a copy is rejected, but never acknowledge it."""
        self.seen.put(sequence, _WITHHELD)

    def ack(self, now: float) -> int:
        """Five bytes: the newest sequence, the first 16 bits, and the delay in milliseconds."""
        delay = int(max(min((now - self._newest_at) * 1000 + 0.5, _NO_DELAY), 0))
        return (self.seen.newest & 0xFFFF) << 24 | self.seen.bits(0, _SHORT_BITS) << 8 | delay

    def further_bits(self, now: float, room: int) -> bytes:
        """The ack bits beyond the first 16. If there is no `room`, another ack is due at once."""
        oldest = self.seen.newest
        for at in range(_REPEATS):
            oldest = min(oldest, self._oldest[at])
        size = (min(self.seen.newest - oldest + 1, _WINDOW) - _SHORT_BITS + 7) // 8
        if size > max(room, 0):
            self.ack_by = now
            return b""
        self._acks += 1
        self._oldest[self._acks % _REPEATS], self.ack_by = _NONE, _NEVER
        if size <= 0:
            return b""
        return bytes([self.seen.bits(_SHORT_BITS + 8 * at, 8) for at in range(size)])


class SentPacket:
    """What is kept about a packet until it is acknowledged or lost.

    Once it has been acknowledged, the object is used for a later packet.
    """

    def begin(self, at: float, receipt: Any) -> None:
        self.at = at
        self.next: SentPacket | None = None
        """The next in a chain of packets: those that one ack has settled, or the spare ones."""
        self.receipt = receipt
        self.pieces: list[Any] | None = None
        self.closes = False
        self.rtt = -1.0
        """The round trip that its ack measured, or -1 if there is no such measurement."""
        self.urgent = False
        """Whether the peer acknowledges it at once, so that silence means loss."""
        self.size = self.through = self.messages_through = 0
        """Its size, and the pacer's totals of all bytes and of message bytes once it was sent."""


class SentPackets:
    """Numbers outgoing packets, and learns from acks which arrived and which were lost.

    A packet is reported lost when its ack is overdue, and may still be reported acknowledged later.
    """

    def __init__(self, rtt: float) -> None:
        self.next = 0
        self.rtt = rtt
        self.jitter = rtt / 4
        self.acked = SequenceWindow()
        self._measured = False
        self._unacked: list[SentPacket | None] = [None] * _LEAST_RING
        """The packets that await an ack, in a ring that is indexed by sequence number. It grows
        rather than overwrite one that may yet be acknowledged, until it is as long as the window.
        """
        self._mask = _LEAST_RING - 1
        self._overdue = 0
        """The packets before this are acknowledged, or have been reported lost."""
        self._pushed_out: list[SentPacket] | None = None
        """Packets that the ring overwrote before their fate was known. They count as lost."""
        self._spare: SentPacket | None = None

    def in_use(self) -> list[SentPacket]:
        """Some of the objects that stand for packets in turn: the newest, and a spare one."""
        recent = [self._unacked[self.next - back & self._mask] for back in range(1, 9)]
        return [each for each in [self._spare, *recent] if each is not None]

    def prefetch(self) -> None:
        self.acked.prefetch()
        intrinsics.prefetch(intrinsics.address_of(self._unacked[self._overdue & self._mask]))

    def new_packet(self, now: float, receipt: Any) -> SentPacket:
        packet = SentPacket() if self._spare is None else self._spare
        self._spare = None if self._spare is None else packet.next
        packet.begin(now, receipt)
        return packet

    def release(self, packet: SentPacket) -> None:
        """Take back a packet that has been acknowledged, or was not sent."""
        packet.receipt = packet.pieces = None
        packet.next, self._spare = self._spare, packet

    def add(self, packet: SentPacket) -> int:
        if self._mask < _WINDOW - 1 and self._would_overwrite():
            self._grow()
        if self.next - self._overdue > self._mask:
            oldest, self._overdue = self._unacked[self.next & self._mask], self._overdue + 1
            if oldest is not None:
                self._pushed_out = self._pushed_out or []
                self._pushed_out.append(oldest)
        self._unacked[self.next & self._mask] = packet
        self.next += 1
        return self.next - 1

    def _would_overwrite(self) -> bool:
        """Whether the next packet's place has one whose ack could still come. Once far later ones
        have been acknowledged, it cannot.
        """
        oldest = self.next - self._mask - 1
        is_open = oldest >= self._overdue or oldest > self.acked.newest - 2 * _SHORT_BITS
        return is_open and self._unacked[oldest & self._mask] is not None

    def _grow(self) -> None:
        old, old_mask = self._unacked, self._mask
        self._unacked, self._mask = [None] * (2 * len(old)), 2 * len(old) - 1
        for sequence in range(self.next - len(old), self.next):
            self._unacked[sequence & self._mask] = old[sequence & old_mask]

    def handle_ack(self, ack: int, further: bytes, now: float) -> SentPacket | None:
        """The chain of the packets that this acknowledges for the first time, oldest first."""
        bits, delay_ms = ack >> 8 & 0xFFFF, ack & _NO_DELAY
        first = last = None
        if not (bits or further):
            return None
        newest = packets.expand(ack >> 24, self.next - 1)
        if not 0 <= newest < self.next:
            raise Malformed("an ack for a packet that was not sent")
        for behind in range(min(_SHORT_BITS + 8 * len(further) - 1, newest), -1, -1):
            byte = bits >> (behind & 8) if behind < _SHORT_BITS else further[(behind >> 3) - 2]
            if not (byte >> (behind & 7) & 1 and self.acked.is_new(newest - behind)):
                continue
            self.acked.put(newest - behind, _PRESENT)
            packet = self._unacked[newest - behind & self._mask]
            if packet is not None and self.next - (newest - behind) <= self._mask + 1:
                self._unacked[newest - behind & self._mask] = None
                if last is None:
                    first = packet
                else:
                    last.next = packet
                last = packet
                if not behind and delay_ms != _NO_DELAY:
                    packet.rtt = max(now - packet.at - delay_ms / 1000, 0.0)
                    self._measure(packet.rtt)
        return first

    def poll_lost(self, now: float, in_order: bool) -> list[SentPacket] | None:
        """Any packets that are newly lost. If `in_order`, those that a later one has overtaken."""
        lost, self._pushed_out = self._pushed_out, None
        sent_before = now - (self.rtt + 4 * self.jitter + _ACK_DELAY + _PEER_POLL)
        while self._overdue < self.next:
            packet = self._unacked[self._overdue & self._mask]
            if packet is not None:
                if self._overdue > self.acked.newest if in_order else packet.at > sent_before:
                    break
                lost = lost or []
                lost.append(packet)
            self._overdue += 1
        return lost

    def waiting_since(self) -> float:
        """When the oldest packet with a receipt was sent, of those whose fate is not known."""
        for sequence in range(self._overdue, self.next):
            packet = self._unacked[sequence & self._mask]
            if packet is not None and packet.receipt is not None:
                return packet.at
        return _NEVER

    def _measure(self, sample: float) -> None:
        if not self._measured:
            self._measured, self.rtt, self.jitter = True, sample, sample / 8
        self.jitter += (abs(sample - self.rtt) - self.jitter) / 8
        self.rtt += (sample - self.rtt) / 8
