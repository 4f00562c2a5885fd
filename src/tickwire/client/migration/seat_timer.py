"""How long a guest may go on looking for a host, even if it has slept meanwhile."""

import math

from tickwire.transport.connection import Connection
from tickwire.transport.sleep import LEAST_PAUSE, TIME_TO_ASK, Pause


class SeatTimer:
    """Counts from the host's last sign of life.

    Packets that waited in the socket during a pause are no such sign. After a pause, the host must
    acknowledge a packet that was sent since.
    """

    def __init__(self) -> None:
        self._answered_at, self._woke_at = math.inf, -math.inf
        self._first_packet = -1
        """The sequence of the first packet that was sent after the pause."""

    def restart(self, now: float) -> None:
        """Call this on moving to a new host, which keeps the seat for the full time again."""
        self._answered_at, self._first_packet = now, -1

    def note_pause(self, pause: Pause, connection: Connection | None, now: float) -> None:
        """Call this on each frame, before `note_packet`."""
        if pause.seconds < LEAST_PAUSE:
            return
        if connection and self._answered_at >= self._woke_at:
            self._first_packet = connection.sent_packets.next
        self._answered_at -= pause.uncounted
        self._woke_at = now

    def note_packet(self, connection: Connection, now: float) -> None:
        if connection.sent_packets.acked.newest >= self._first_packet:
            self._answered_at = now

    def has_just_woken(self, now: float) -> bool:
        """Whether the others have yet to have their time to answer, after a pause."""
        return now < self._woke_at + TIME_TO_ASK

    def has_time(self, limit: float, now: float) -> bool:
        """Whether to wait on, if the host may be silent for `limit` seconds."""
        return 0 <= now - self._answered_at < limit or self.has_just_woken(now)

    def has_overslept(self, limit: float) -> bool:
        """Whether a pause has used up those seconds, and no host has answered since."""
        return self._answered_at + limit < self._woke_at + TIME_TO_ASK
