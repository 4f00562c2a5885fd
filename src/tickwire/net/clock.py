"""The real clock."""

import time
from collections.abc import Callable

LINGER = 1.0
"""The longest that closing waits for the last messages to be acknowledged."""

now = time.perf_counter
"""Not `time.monotonic`, which moves in steps of 15.6 ms on Windows before Python 3.13."""


def linger(finish: Callable[[], bool]) -> None:
    deadline = now() + LINGER
    while not finish() and now() < deadline:
        time.sleep(0.002)
