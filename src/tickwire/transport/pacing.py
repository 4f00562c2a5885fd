"""Shares a link between snapshots and messages, at the rate that congestion control allows.

Snapshots come first, and are held back only on a link that has been full. Messages get what is
left, and at least a quarter. Beside the rate there is a window, the most bytes that may be
unacknowledged: it stops a queue from growing, and drains it, before the acks can tell of it.
"""

from tickwire.transport.acks import SentPacket
from tickwire.transport.congestion import CongestionController
from tickwire.transport.link_estimator import LinkEstimator
from tickwire.transport.packets import MAX_DATAGRAM

_MESSAGE_SHARE = 0.25
_ACK_WAIT = 0.03
"""Acks come once a frame, however short the path is."""
_LEAST_WINDOW = 2 * MAX_DATAGRAM
_MOST_WINDOW = 512 * MAX_DATAGRAM
"""The most bytes of messages in flight: half of what the ack window can cover."""
_UNPROVEN_BYTES = 20 * MAX_DATAGRAM
"""What snapshots may have in flight on a link of which nothing is known."""
_BURST = 64 * MAX_DATAGRAM
"""What a default socket buffer takes at once."""
_JAM_MARGIN = 0.2
_UNLIMITED = float("inf")


class Pacer:
    """Decides how many bytes of snapshots and of messages a connection may send now."""

    def __init__(self, now: float, rtt: float) -> None:
        self.estimator = LinkEstimator(now, rtt)
        self.congestion = CongestionController(self.estimator)
        self.interval = 0.0
        """The seconds from one snapshot to the next, on an end that sends them."""
        self._sent = self._passed = self._messages_sent = self._messages_passed = 0
        """Running totals of bytes. Those up to the newest acknowledged packet have left the link.
        """
        self._credit = 3.0 * MAX_DATAGRAM
        self._owed = 0.0
        """Bytes sent as snapshots and acks, which have yet to come off the messages' credit."""
        self._credited_at = now
        self._messages_wait = False

    def snapshot_rate(self) -> float:
        """The bytes a second that snapshots may use."""
        if not self.congestion.full:
            return _UNLIMITED
        if self.snapshot_window() < -_LEAST_WINDOW:
            return 0.0
        return self.congestion.rate * (1 - _MESSAGE_SHARE * self._messages_wait)

    def snapshot_window(self) -> float:
        """The most bytes to send now."""
        if self.congestion.full and not self.congestion.was_lossy:
            window = max(self._window() + self.congestion.rate * self.interval, _LEAST_WINDOW / 2)
        else:
            shown = max(self.estimator.delivered, self.estimator.latest_delivered)
            window = _UNPROVEN_BYTES + 2 * shown * (self._flight_time() + self.interval)
        in_messages = self._messages_sent - self._messages_passed
        counted = min(in_messages, _MESSAGE_SHARE * window)
        return window - (self._sent - self._passed - in_messages + counted)

    def is_jammed(self, waited: float) -> bool:
        """Whether a stream has held a snapshot up for longer than mending one loss would take."""
        return (
            self.interval > 0 and waited > self.estimator.base + self._flight_time() + _JAM_MARGIN
        )

    def _flight_time(self) -> float:
        return self.estimator.base + self.estimator.tolerance()

    def _window(self) -> float:
        return self.congestion.rate * self._flight_time()

    def allows_messages(self, now: float, small: bool) -> bool:
        """Whether a message may be sent now. A `small` one may overdraw the credit a little."""
        rate = self.congestion.rate
        earned, self._credited_at = rate * (now - self._credited_at), now
        repaid = min(self._owed, earned * (1 - _MESSAGE_SHARE))
        self._owed -= repaid
        self._credit = min(self._credit + earned - repaid, max(rate * _ACK_WAIT, 1.0), _BURST)
        window = min(max(self._window(), _LEAST_WINDOW), _MOST_WINDOW)
        in_messages, grace = self._messages_sent - self._messages_passed, _LEAST_WINDOW * small
        share = _MESSAGE_SHARE * window + grace
        has_room = self._sent - self._passed < window or in_messages < share
        self._messages_wait = not (has_room and self._credit + grace > 0)
        return not self._messages_wait

    def sent(self, packet: SentPacket, size: int, in_messages: int) -> None:
        self._sent += size
        self._messages_sent += in_messages
        self._credit -= in_messages
        self._owed = min(self._owed + size - in_messages, self._window())
        packet.size, packet.through, packet.messages_through = size, self._sent, self._messages_sent

    def settled(self, packet: SentPacket, lost: bool) -> None:
        if packet.urgent and packet.at > self.congestion.cut_at:
            self.estimator.settled(lost)
        packet.urgent = False
        if not lost:
            self.estimator.acknowledged(packet.size)
            self._passed = max(self._passed, packet.through)
            self._messages_passed = max(self._messages_passed, packet.messages_through)
            if packet.rtt >= 0:
                self.estimator.sample(packet.rtt, packet.at)

    def review(self, now: float, has_messages: bool) -> None:
        """Update the estimates and the rate. Call after each ack."""
        self._messages_wait = self._messages_wait and has_messages
        if self.estimator.end_round(now, self.interval):
            self.congestion.review(now)
