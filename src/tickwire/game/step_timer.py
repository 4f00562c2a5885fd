"""Divides a server's time between the steps of its ticks, and the hooks of its games."""

from collections import defaultdict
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

Step = str | tuple[type, str]
"""One of the `STEPS`; or game code, as the name of a function or as a class and its method."""


class StepTimer:
    """Adds up the time of each step. The time of "game" is what its hooks leave over."""

    def __init__(self, clock: Callable[[], float] = float) -> None:
        """The default clock always reads 0."""
        self.totals: dict[str, float] | None = None
        """The time of each of the `STEPS` since `start_totals`, with the hooks under "game"."""
        self._seconds = defaultdict[Step, float](float)
        self._clock, self._last = clock, clock()
        self._running: Step = "game"

    def start_totals(self, clock: Callable[[], float]) -> None:
        self.take()
        self.totals, self._clock, self._last = dict.fromkeys(STEPS, 0.0), clock, clock()

    def end(self, step: Step) -> None:
        """Count for this step all the time since the last one ended."""
        before, self._last = self._last, self._clock()
        self._seconds[step] += self._last - before

    def switch(self, hook: Step = "game") -> Step:
        """Count the time from now on for this hook. Returns the one that was running."""
        before, self._running = self._running, hook
        self.end(before)
        return before

    def take(self) -> dict[Step, float]:
        """The time of each step since this was last called."""
        seconds, self._seconds = self._seconds, defaultdict(float)
        if self.totals is not None:
            for step, took in seconds.items():
                self.totals[step if isinstance(step, str) and step in STEPS else "game"] += took
        return seconds


class NoTimer(StepTimer):
    """Stands in where nobody asks for the times, as on a client."""

    def switch(self, hook: Step = "game") -> Step:
        return hook
