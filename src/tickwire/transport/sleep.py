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


class SleepWatch:
    """After a pause, ends a connection only once the server has had time to answer."""

    def __init__(self) -> None:
        self._pauses, self._deadline = PauseTimer(), math.inf
        self._first_packet = 0
        """The sequence of the first packet that was sent after the pause."""

    def has_woken(self, connection: Connection, now: float, clock_offset: float) -> bool:
        """Call this on each frame, before reading. Returns whether a pause has just ended."""
        pause, uncounted = self._pauses.measure(now, clock_offset)
        if pause < LEAST_PAUSE:
            return False
        if self._is_answered(connection):
            self._deadline = now + max(connection.patience - pause, TIME_TO_ASK)
            self._first_packet = connection.sent_packets.next
            connection.postpone_timeout(now + TIME_TO_ASK)
        else:  # A laptop may wake for a moment, with no network, and then sleep on.
            self._deadline = max(self._deadline - uncounted, now + TIME_TO_ASK)
        return True

    def check_deadline(self, connection: Connection, now: float) -> None:
        """End the connection if the seat's time is up, and the server has not answered since."""
        if now > self._deadline and not self._is_answered(connection):
            connection.expire(f"timed out: no answer for {connection.patience:g} s")

    def _is_answered(self, connection: Connection) -> bool:
        newest_acked = connection.sent_packets.acked.newest
        return self._deadline == math.inf or newest_acked >= self._first_packet
