"""Watches, in a process of its own, for what a game's rules should not use.

It is set up before the game is imported, so that it also sees `from time import time`.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tickwire as tw
from tickwire.game.accessors import store_of
from tickwire.game.game import schema_of
from tickwire.tools.lab.global_sources import GlobalSources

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
        self._sources = GlobalSources(offset=1000.37 * salt)
        for name in _INEXACT.split():
            setattr(math, name, self._noting(name, getattr(math, name)))
        for cls in (tw.Entity, tw.Player):
            cls.__hash__ = lambda self: hash((salt, id(self)))  # type: ignore[method-assign]

    def _noting(self, name: str, real: Callable[..., float]) -> Callable[..., float]:
        def function(*values: Any) -> float:
            if self._sources.is_watching:
                self.functions.add(f"math.{name}")
            return real(*values)

        return function

    @contextmanager
    def watching(self, game: tw.Game) -> Iterator[None]:
        attributes = _attributes(game)
        with self._sources.watching():
            yield
        self.clocks |= self._sources.clocks
        self.generators |= self._sources.generators
        for key, value in _attributes(game).items():
            if attributes.get(key) != value:
                self.attributes.add(key[1])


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
