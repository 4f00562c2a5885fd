"""Keeps another player who stops from being drawn far past the spot.

Their entity is run with their last known input, so it runs on until the news of the stop arrives,
a round trip later. To shorten that, it is drawn only `motion.extrapolate` seconds past the newest
snapshot. The simulation is not changed. The delay is left out wherever it would do harm:

- Near anything else that is predicted, since things that touch must be drawn at the same time.
- For a type with momentum, such as a car, which runs on in truth as well.
- In a game that judges shots by what was drawn, since the server takes it to be in the present.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tickwire.client.predicted_entity import PredictedEntity
from tickwire.client.predicted_world import PredictedWorld
from tickwire.codec.lanes import State
from tickwire.game.declaration_warnings import names_used
from tickwire.game.history import NEVER
from tickwire.game.queries import displacement
from tickwire.game.schema.shape import TELEPORTS

_CLOSE, _CLEAR = 1.5, 3.0
"""The delay grows between these distances, in units of how far the fastest goes in the lead."""
_MOST_CHANGE = 0.5
"""A delay changes by at most this many ticks in a tick."""
_MOMENTUM = 3.0
"""In twice the time, a wrong guess is twice as far off if it changes a speed, and four times if it
changes an acceleration. This ratio lies between.
"""
_MOST_VOTES = 3
_LEAD_SECONDS, _SPEED_SECONDS = 0.3, 5.0
"""The time constants with which the lead is averaged, and with which a top speed is forgotten."""
_FADE_SHARE, _MOMENTUM_FADE_SHARE = 1.5, 0.3
"""A wrong guess is faded at these multiples of the entity's speed. With momentum, a jerk shows."""


class GuessedPath(NamedTuple):
    """Where a guess had put an entity: half way through the lead, and at its end."""

    entity: PredictedEntity
    guess: State
    ticks: tuple[int, int]
    states: tuple[State, State]


class GuessDelays:
    """Sets the `delay` of each entity that is run with a guess at another player's input."""

    def __init__(self, world: PredictedWorld) -> None:
        shapes = world.schema.shapes
        self._has_guesses = any(shape.is_shared and shape.controlled for shape in shapes)
        self.applies = self._has_guesses and not (
            any(shape.in_past for shape in shapes) or "as_seen_by" in names_used(shapes)
        )
        self._world = world
        self._lead = self._top_speed = 0.0
        self._votes = [int(shape.correction_rule is not None) for shape in shapes]
        """By type, the recent wrong guesses that showed momentum, less those that did not."""

    def guessed_paths(self, tick: int) -> list[GuessedPath]:
        """Call before a snapshot is taken in, with the tick that has been predicted."""
        world = self._world
        middle = (world.receiver.newest + tick) // 2
        return [
            GuessedPath(each, each.guess, (middle, tick), (each.at(middle), each.at(tick)))
            for each in (world.having("control") if self._has_guesses else ())
            if each.guess
        ]

    def note_replay(self, paths: list[GuessedPath]) -> float:
        """Compare those with the new ones. Returns the speed at which to fade the errors, or 0."""
        world, speed = self._world, 0.0
        for each, guess, (middle, tick), old in paths:
            new = each.at(middle), each.at(tick)
            if new == old or each.died != NEVER or each.id not in world.predicted:
                continue
            if each.guess != guess:
                self._vote(each, old, new)
                self._note_speed(each, tick)
                each.delay = self._wanted(each)  # The correction's fade hides this jump too.
            share = _MOMENTUM_FADE_SHARE if self._votes[each.table.index] > 0 else _FADE_SHARE
            travel = max(_distance(each, *old), _distance(each, *new))
            speed = max(speed, share * travel / max(tick - middle, 1) / world.schema.dt)
        return speed

    def _vote(self, each: PredictedEntity, old: Sequence[State], new: Sequence[State]) -> None:
        half, whole = (_distance(each, a, b) for a, b in zip(old, new, strict=True))
        if half and whole:
            has_momentum = whole > _MOMENTUM * half
            if rule := each.table.shape.correction_rule:  # Its velocity tells for certain.
                has_momentum = any(a[at] != b[at] for a, b in (old, new) for at in rule.rate_lanes)
            votes = self._votes[each.table.index] + (1 if has_momentum else -1)
            self._votes[each.table.index] = min(max(votes, -_MOST_VOTES), _MOST_VOTES)

    def update(self, tick: int, seconds: float) -> None:
        """Call on each frame, with the tick that has been predicted and the frame's length."""
        world = self._world
        lead = tick - world.receiver.newest
        self._lead += (lead - self._lead) * min(seconds / _LEAD_SECONDS, 1)
        self._top_speed *= math.exp(-seconds / _SPEED_SECONDS)
        most = _MOST_CHANGE * seconds / world.schema.dt
        for each in world.having("control"):
            self._note_speed(each, tick)
            if each.guess or each.delay:
                each.delay += min(max(self._wanted(each) - each.delay, -most), most)

    def _note_speed(self, each: PredictedEntity, tick: int) -> None:
        """Take the slower of its last two steps, so that a single leap does not count."""
        first, second, third = (each.at(tick - back) for back in (2, 1, 0))
        speed = min(_distance(each, first, second), _distance(each, second, third))
        self._top_speed = max(self._top_speed, speed)

    def _wanted(self, each: PredictedEntity) -> float:
        schema, shape = self._world.schema, each.table.shape
        is_still = not each.guess or each.guess == schema.controls.let_go(each.guess)
        full = self._lead - shape.motion.extrapolate / schema.dt
        reach = self._top_speed * self._lead
        has_momentum = self._votes[each.table.index] > 0
        if is_still or has_momentum or full <= 0 or not (reach and self.applies):
            return 0.0
        place, nearest = shape.position_of(each.entity), _CLEAR * reach
        for other in self._world.living():
            if other is not each and other.table.shape.position:
                there = other.table.shape.position_of(other.entity)
                nearest = min(nearest, self._between(place, there))
        return full * max(nearest / reach - _CLOSE, 0) / (_CLEAR - _CLOSE)

    def _between(self, a: list[float], b: list[float]) -> float:
        wraps = self._world.schema.point_wraps
        return math.hypot(*displacement(a, b, wraps)) if wraps else math.dist(a, b)


def _distance(each: PredictedEntity, a: State, b: State) -> float:
    """How far apart two of an entity's states are, or 0 across a teleport."""
    if a is b or a[TELEPORTS] != b[TELEPORTS]:
        return 0.0
    lanes = each.layout.lanes
    return math.hypot(
        *(lanes[at].towards(a[at], b[at]) for at in each.table.shape.position_lanes())
    )
