"""What becomes of a client's connection after its machine has slept, or its frames have stopped.

The connection's own timer is wrong after such a pause. A clock that stopped has not counted it, and
packets that waited in the socket look new. If neither happened, the timer would end the connection
before the server could say what became of the player.
"""

import math
from typing import NamedTuple

from tickwire.transport.connection import Connection

LEAST_PAUSE = 2.0
"""A shorter time between two frames is only a slow frame."""
TIME_TO_ASK = 1.5
"""After a pause the server has this long to answer, even if the seat should have gone by now."""


class Pause(NamedTuple):
    """The real time between two frames."""

    seconds: float
    uncounted: float
    """How many of those seconds the clock missed, because it stopped while the machine slept."""


class PauseTimer:
    """Measures the time between frames, including any that the clock missed."""

    def __init__(self) -> None:
        self._seen_at = self._offset = math.inf

    def measure(self, now: float, clock_offset: float) -> Pause:
        """The real time since the last call, or none on the first."""
        uncounted = max(clock_offset - self._offset, 0)
        pause = Pause(max(now - self._seen_at, 0) + uncounted, uncounted)
        self._seen_at, self._offset = now, clock_offset
        return pause


class SilenceTimer:
    """Counts real time from a server's last sign of life, which is how long it keeps a seat.

    Packets that waited in the socket during a pause are no such sign. After a pause, the server
    must acknowledge a packet that was sent since.
    """

    def __init__(self) -> None:
        self._pauses = PauseTimer()
        self._answered_at, self._woke_at = math.inf, -math.inf
        self._first_packet = -1
        """The sequence of the first packet that was sent after the pause."""

    def restart(self, now: float) -> None:
        """Call this on moving to a new host, which keeps the seat for the full time again."""
        self._answered_at, self._first_packet = now, -1

    def note_frame(self, connection: Connection | None, now: float, clock_offset: float) -> Pause:
        """Call this on each frame, before `note_packet`. Returns the time since the last frame."""
        pause = self._pauses.measure(now, clock_offset)
        if pause.seconds >= LEAST_PAUSE:
            # A laptop may wake for a moment, with no network, and then sleep on.
            if connection and self.is_answered:
                self._first_packet = connection.sent_packets.next
            self._answered_at -= pause.uncounted
            self._woke_at = now
        return pause

    def note_packet(self, connection: Connection, now: float) -> None:
        if connection.sent_packets.acked.newest >= self._first_packet:
            self._answered_at = now

    @property
    def is_answered(self) -> bool:
        """Whether the server has shown a sign of life since the last pause."""
        return self._answered_at >= self._woke_at

    def has_just_woken(self, now: float) -> bool:
        """Whether the others have yet to have their time to answer, after a pause."""
        return now < self._woke_at + TIME_TO_ASK

    def has_time(self, limit: float, now: float) -> bool:
        """Whether to wait on, if the server may be silent for `limit` seconds."""
        return 0 <= now - self._answered_at < limit or self.has_just_woken(now)

    def has_overslept(self, limit: float) -> bool:
        """Whether a pause has used up those seconds, and no server has answered since."""
        return self._answered_at + limit < self._woke_at + TIME_TO_ASK
