"""Which packets arrived, how long they took, and how many were lost.

This layer only reports. What to do about a lost packet is for whoever filled it.
"""

import struct
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.transport.packets import expand

WINDOW = 1024
"""A packet this far behind the newest is dropped, as it cannot be told from a replay."""
ACK_DELAY = 0.02
"""How long an ack waits for a packet that it can ride on."""

ACK = struct.Struct(">HHB")
_MASK = (1 << WINDOW) - 1
_SHORT_BITS = 16
_NO_DELAY = 127
_REPEATS = 4
"""Each packet is acknowledged at least this many times."""
_LOSS_SPAN = 256
_PEER_POLL = 0.06
"""The peer reads its socket once a frame. This allows for twenty frames a second."""


class Window:
    """A set of recent sequence numbers. Bit n stands for `newest - n`."""

    def __init__(self) -> None:
        self.newest = -1
        self.bits = 0

    def is_new(self, sequence: int) -> bool:
        behind = self.newest - sequence
        return sequence >= 0 and (behind < 0 or (behind < WINDOW and not self.bits >> behind & 1))

    def add(self, sequence: int, bits: int = 1) -> None:
        if sequence > self.newest:
            self.bits <<= min(sequence - self.newest, WINDOW)
            self.newest = sequence
        self.bits = (self.bits | bits << min(self.newest - sequence, WINDOW)) & _MASK

    def loss(self) -> float:
        """The share missing, leaving out the newest few, which may only have been overtaken."""
        span = min(self.newest + 1 - _REPEATS, _LOSS_SPAN)
        if span <= 0:
            return 0.0
        return 1 - (self.bits >> _REPEATS & (1 << span) - 1).bit_count() / span


class Arrivals:
    """The receiving side: guards against replays, and writes acks."""

    def __init__(self) -> None:
        self.seen = Window()
        self.ack_by = float("inf")
        self._withheld = Window()
        self._newest_at = 0.0
        # The oldest packet that arrived before each of the last few acks was sent.
        self._oldest: deque[float] = deque([float("inf")], maxlen=_REPEATS)

    def add(self, sequence: int, now: float) -> None:
        if sequence > self.seen.newest:
            self._newest_at = now
        self.seen.add(sequence)
        self._oldest[-1] = min(self._oldest[-1], sequence)

    def withhold(self, sequence: int) -> None:
        self._withheld.add(sequence)

    def write(self, now: float, room: int) -> tuple[int, int, int, bytes]:
        """The newest sequence, the first 16 bits, the delay in ms, and any further bits.

        If there is no `room` for those, another ack is due at once.
        """
        newest = self.seen.newest
        self._withheld.add(newest, 0)
        bits = self.seen.bits & ~self._withheld.bits
        reach = int(min(newest - min(*self._oldest, newest) + 1, WINDOW))
        further = b""
        if reach > _SHORT_BITS:
            size = (reach - _SHORT_BITS + 7) // 8
            further = (bits >> _SHORT_BITS & (1 << 8 * size) - 1).to_bytes(size, "little")
        if len(further) > max(room, 0):
            further, self.ack_by = b"", now
        else:
            self._oldest.append(float("inf"))
            self.ack_by = float("inf")
        delay = min(int((now - self._newest_at) * 1000 + 0.5), _NO_DELAY)
        return newest & 0xFFFF, bits & 0xFFFF, max(delay, 0), further


@dataclass(slots=True)
class Sent:
    at: float
    receipt: Any = None
    pieces: list[Any] = field(default_factory=list)
    paced: int = 0
    """The bytes that count against the pacer's window until the packet's fate is known."""
    closes: bool = False


class Departures:
    """The sending side: numbers packets, and learns their fate.

    A packet is reported lost when its ack is overdue, and may still be reported acknowledged later.
    """

    def __init__(self, rtt: float) -> None:
        self.next = 0
        self.rtt = self.latest_rtt = rtt
        self.jitter = rtt / 4
        self.acked = Window()
        self._measured = False
        self._in_flight: dict[int, Sent] = {}
        self._overdue: dict[int, Sent] = {}

    @property
    def patience(self) -> float:
        """How long to wait for an ack."""
        return self.rtt + 4 * self.jitter + ACK_DELAY + _PEER_POLL

    def add(self, packet: Sent) -> int:
        self._in_flight[self.next] = packet
        self.next += 1
        return self.next - 1

    def handle_ack(self, low_bits: int, bits: int, delay_ms: int, now: float) -> list[Sent]:
        """The packets that this acknowledges for the first time, oldest first."""
        if not bits:
            return []
        newest = expand(low_bits, self.next - 1)
        if not 0 <= newest < self.next:
            raise Malformed("an ack for a packet that was not sent")
        self.acked.add(newest, 0)
        fresh = bits & ~(self.acked.bits >> (self.acked.newest - newest))
        self.acked.add(newest, bits)
        found = []
        while fresh:
            behind = fresh.bit_length() - 1
            fresh ^= 1 << behind
            sequence = newest - behind
            packet = self._in_flight.pop(sequence, None) or self._overdue.pop(sequence, None)
            if packet:
                found.append(packet)
                if not behind and delay_ms != _NO_DELAY:
                    self._measure(max(now - packet.at - delay_ms / 1000, 0.0))
        return found

    def poll_lost(self, now: float) -> list[Sent]:
        lost = []
        sent_before = now - self.patience
        for sequence, packet in self._in_flight.items():
            if packet.at > sent_before:
                break
            lost.append(sequence)
        for sequence in lost:
            self._overdue[sequence] = self._in_flight.pop(sequence)
        found = [self._overdue[sequence] for sequence in lost]
        while self._overdue and (oldest := next(iter(self._overdue))) < self.next - WINDOW:
            del self._overdue[oldest]
        return found

    def _measure(self, sample: float) -> None:
        if not self._measured:
            self._measured, self.rtt, self.jitter = True, sample, sample / 8
        self.jitter += (abs(sample - self.rtt) - self.jitter) / 8
        self.rtt += (sample - self.rtt) / 8
        self.latest_rtt = sample
