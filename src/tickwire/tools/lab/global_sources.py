"""Notices game code that reads a real clock, or draws from a global random generator.

It is set up before the game is imported, so that it also sees `from time import time`.
"""

import random
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np

from tickwire.game.closeable import Closeable

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time")


class GlobalSources(Closeable):
    """Stands in for Python's and pygame's clocks until it is closed, and watches the generators."""

    def __init__(self, offset: float = 0.0) -> None:
        """`offset` is added to every clock, in seconds."""
        self.clocks: set[str] = set()
        self.generators: set[str] = set()
        """What the latest `watching` block used."""
        self.is_watching = False
        self._offset = offset
        self._now: float | None = None
        self._patches, self._has_pygame = ExitStack(), False
        for name in _CLOCKS:
            self._replace_clock(time, name, 1)
            self._replace_clock(time, f"{name}_ns", 10**9)

    def close(self) -> None:
        self._patches.close()

    def _replace_clock(self, module: Any, name: str, per_second: int) -> None:
        real = getattr(module, name)
        start = real()

        def clock() -> Any:
            if self.is_watching:
                self.clocks.add(f"{module.__name__}.{name}")
                if self._now is not None:
                    return start + type(start)(self._now * per_second)
                self._offset += 0.05 + self._offset % 0.1  # so that even whole seconds differ
            return real() + type(start)(self._offset * per_second)

        self._patches.enter_context(mock.patch.object(module, name, clock))

    @contextmanager
    def watching(self, now: float | None = None) -> Iterator[None]:
        """With `now`, the clocks in the block stand at that many seconds from their start."""
        if not self._has_pygame and "pygame.time" in sys.modules:
            self._has_pygame = True
            self._replace_clock(sys.modules["pygame.time"], "get_ticks", 1000)
        self.clocks, self.generators, before = set(), set(), _generator_states()
        self.is_watching, self._now = True, now
        try:
            yield
        finally:
            self.is_watching = False
            after = _generator_states()
            self.generators = {name for name in before if before[name] != after[name]}


def seed_generators(*numbers: int) -> None:
    random.seed(seed := hash(numbers) % 2**32)
    np.random.seed(seed)


def _generator_states() -> dict[str, Any]:
    numpy: Any = np.random.get_state()
    return {"random": random.getstate(), "numpy.random": (numpy[1].tobytes(), *numpy[2:])}
