"""A bot that runs into things, in any game, without knowing what its controls mean."""

import math
import random
from typing import Any

import tickwire as tw
from tickwire.game.accessors import shape_of
from tickwire.tools.lab.generated_input import InputGenerator

_TARGET_SECONDS = 4.0
_HOLD_SECONDS = 0.2, 1.5
"""The least time for which it holds an input, and the most, if that brings it nearer."""


class SeekingBot:
    """Holds its controls while they bring it nearer to a target, and otherwise tries others."""

    def __init__(self, game: type[tw.Game], seed: int) -> None:
        self._inputs, self._rng = InputGenerator(game, seed), random.Random(seed)
        self._target: Any = None
        self._chosen_at = self._held_at = self._judged_at = -math.inf
        self._distance, self._phase = math.inf, 0.0

    def controls(self, now: float, world: tw.World, player: int) -> tw.Input:
        """`world` is the server's, so what the bot does is the same however its client predicts."""
        least, most = _HOLD_SECONDS
        if now >= self._judged_at + least:
            distance = self._distance_to_target(now, world, player)
            if distance >= self._distance or now >= self._held_at + most:
                self._phase, self._held_at = self._rng.uniform(0, 1000), now
            self._distance, self._judged_at = distance, now
        return self._inputs.controls(now, pressing=True, phase=self._phase)

    def _distance_to_target(self, now: float, world: tw.World, player: int) -> float:
        placed = [each for each in world.all(tw.Entity) if shape_of(each).position]
        own = [each for each in placed if each.owner and each.owner.id == player]
        if not (body := [each for each in own if shape_of(each).controlled]):
            return math.inf

        def distance(entity: Any) -> float:
            return math.dist(*(shape_of(each).position_of(each) for each in (body[0], entity)))

        if now >= self._chosen_at + _TARGET_SECONDS or self._target not in placed:
            others = sorted((each for each in placed if each not in own), key=distance)
            nearest_of_type = {type(each): each for each in reversed(others)}
            self._target = self._rng.choice([*nearest_of_type.values()] or [None])
            self._chosen_at = now
        return math.inf if self._target is None else distance(self._target)
