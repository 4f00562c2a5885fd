"""The real clock."""

import sys
import time
from collections.abc import Callable

from tickwire.net.game_lock import game_lock

LINGER = 1.0
"""The longest that closing waits for the last messages to be acknowledged."""

_SWITCH_INTERVAL = 0.0002

now = time.perf_counter
"""Not `time.monotonic`, which moves in steps of 15.6 ms on Windows before Python 3.13."""


def offset() -> float:
    """The calendar's time less `now`, which stops while the machine sleeps on Linux and macOS."""
    return time.time() - now()


class RealTime:
    """Gives a transport or a socket this clock."""

    def now(self) -> float:
        return now()

    def clock_offset(self) -> float:
        return offset()


def share_the_interpreter() -> None:
    """Shorten the interpreter's switch interval, for a server that runs on a thread.

    A thread gives up the GIL at each socket call. While another runs Python, getting it back takes
    one switch interval, and the usual 5 ms would add up to many ticks.
    """
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL))


def linger(finish: Callable[[], bool]) -> None:
    """Call `finish` until it returns True, for up to `LINGER` seconds."""
    deadline = now() + LINGER
    while not finish() and now() < deadline:
        pause()


def pause() -> None:
    """Let a moment pass, in which other threads may run game code."""
    with game_lock.released():
        time.sleep(0.002)
