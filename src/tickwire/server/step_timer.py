"""Divides a server's time between the steps of its ticks."""

from collections.abc import Callable

STEPS = {
    "reading": "Waking, and reading the sockets",
    "receiving": "Decrypting, acks and inputs",
    "game": "Running the game's code",
    "capture": "Finding what changed, and updating the spatial index",
    "snapshots": "Choosing what each client sees, and encoding it",
    "sealing": "Encrypting",
    "writing": "Writing to the sockets",
}


class StepTimer:
    """Adds up the time of each of the `STEPS`. It does nothing until it is started."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(STEPS, 0.0)
        self._clock: Callable[[], float] | None = None
        self._last = 0.0

    def start(self, clock: Callable[[], float]) -> None:
        self.seconds, self._clock, self._last = dict.fromkeys(STEPS, 0.0), clock, clock()

    def end(self, step: str) -> None:
        """Count for this step all the time since the last one ended."""
        if self._clock is not None:
            before, self._last = self._last, self._clock()
            self.seconds[step] += self._last - before
