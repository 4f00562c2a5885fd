"""Watches, in a process of its own, for what a game's rules should not use.

It is set up before the game is imported, so that it also sees `from time import time`.
"""

import math
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import tickwire as tw
from tickwire.game.accessors import store_of
from tickwire.game.game import schema_of

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time")
_INEXACT = (
    "sin cos tan asin acos atan atan2 sinh cosh tanh exp expm1 log log2 log10 log1p pow cbrt "
    "hypot dist"
)


class NondeterminismDetector:
    """Records a game's use of clocks, global generators, inexact maths and undeclared state."""

    def __init__(self, salt: int) -> None:
        """Processes with different salts get different clocks, and different orders of objects."""
        self.clocks: set[str] = set()
        self.generators: set[str] = set()
        self.functions: set[str] = set()
        self.attributes: set[str] = set()
        self._inside = False
        self._offset = 1000.0 * salt + 0.37 * salt
        for name in _CLOCKS:
            setattr(time, name, self._clock(name, 1))
            setattr(time, f"{name}_ns", self._clock(f"{name}_ns", 10**9))
        for name in _INEXACT.split():
            setattr(math, name, self._noting(name, getattr(math, name)))
        for cls in (tw.Entity, tw.Player):
            cls.__hash__ = lambda self: hash((salt, id(self)))  # type: ignore[method-assign]

    def _clock(self, name: str, per_second: int) -> Callable[[], Any]:
        real = getattr(time, name)

        def clock() -> Any:
            if self._inside:
                self.clocks.add(f"time.{name}")
                self._offset += 0.05 + self._offset % 0.1  # so that even whole seconds differ
            now = real()
            return now + type(now)(self._offset * per_second)

        return clock

    def _noting(self, name: str, real: Callable[..., float]) -> Callable[..., float]:
        def function(*values: Any) -> float:
            if self._inside:
                self.functions.add(f"math.{name}")
            return real(*values)

        return function

    @contextmanager
    def watching(self, game: tw.Game) -> Iterator[None]:
        generators, attributes, self._inside = _generators(), _attributes(game), True
        yield
        self._inside = False
        for name, state in _generators().items():
            if state != generators[name]:
                self.generators.add(name)
        for key, value in _attributes(game).items():
            if attributes.get(key) != value:
                self.attributes.add(key[1])


def _generators() -> dict[str, Any]:
    numpy: Any = np.random.get_state()
    return {"random": random.getstate(), "numpy.random": (numpy[1].tobytes(), *numpy[2:])}


def _attributes(game: tw.Game) -> dict[tuple[int, str], str]:
    running = store_of(game) is not None
    things: list[Any] = [game, *game.players, *(game.world.all(tw.Entity) if running else ())]
    ours = {*vars(tw.Player(0)), "hello" if schema_of(type(game)).hello.kind else ""}
    return {
        (id(thing), f"{type(thing).__name__}.{name}"): repr(value)[:10_000]
        for thing in things
        for name, value in vars(thing).items()
        if not (isinstance(thing, tw.Player) and name in ours)
    }
