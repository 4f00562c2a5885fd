"""What two players of car football see, when each predicts both cars and the ball."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pymunk import Vec2d

from tickwire.game.accessors import teleports_of
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.football_game import (
    BallChaser,
    CarFootball,
    PitchBall,
    PitchBody,
    PitchCar,
    Steering,
)

_FRAME = 1 / 60
_WARM_UP = 3.0
_CAUSE_TICKS = 30
"""A correction is put down to an input that the client ran wrongly at most so long before."""


@dataclass
class ScreenFigures:
    """What one player saw."""

    frames_to_answer: int
    """When their car first moved. The frame on which they pressed the key counts as one."""
    corrections_per_second: float
    """While both chased the ball."""
    largest_jump: float
    """The most pixels that a body moved in a frame, beyond what its drawn velocity explains."""
    corrections_alone: int
    """While they chased the ball, and the other player held the same keys."""
    corrections_without_cause: int
    """Those of the last that did not follow an input of their own which the server missed."""


@dataclass
class FootballResult:
    seconds: float
    key_changes_per_second: float
    """How often each changed their keys, while both chased the ball."""
    ball_speed: float
    """The greatest that was drawn, in pixels a second."""
    screens: list[ScreenFigures]


def unexplained(moved: Vec2d, before: Vec2d, after: Vec2d) -> float:
    """How far a frame's movement is from any that a velocity between these two would give.

    `before` and `after` are the velocities on the two frames, times the frame's length. They differ
    most in a bounce, which may have come at any moment between the frames.
    """
    change = after - before
    share = (moved - before).dot(change) / change.dot(change) if change.dot(change) else 0.0
    return (moved - before - change * min(max(share, 0.0), 1.0)).length


class _Screen:
    """One client, whose every frame is checked for jumps."""

    def __init__(self, sim: Simulation[CarFootball], link: Link, seed: int) -> None:
        self.held: Steering | None = Steering()
        """The keys that it holds. With None, it chases the ball."""
        self.largest_jump = self.ball_speed = 0.0
        self._sim, self._bot = sim, BallChaser(seed)
        self._drawn: dict[int, tuple[int, Vec2d, Vec2d]] = {}
        self.client = sim.join(link, self._frame)

    @property
    def car(self) -> PitchCar:
        if self.client.player is None or not (cars := self.client.player.owned(PitchCar)):
            raise self.client.error or ValueError("a client could not join")
        return cars[0]

    def _frame(self, client: Any) -> Steering:
        for body in client.view.all(PitchBody):
            now = teleports_of(body), body.pos, body.vel * _FRAME
            before = self._drawn.get(body.id, now)
            self._drawn[body.id] = now
            if before is not now and before[0] == now[0]:
                jump = unexplained(now[1] - before[1], before[2], now[2])
                self.largest_jump = max(self.largest_jump, jump)
            if isinstance(body, PitchBall):
                self.ball_speed = max(self.ball_speed, body.vel.length)
        return self._bot.controls(client, self._sim.now) if self.held is None else self.held

    def frames_to_answer(self) -> int:
        start, self.held = self.car.pos, Steering(dy=-1)
        for frame in range(1, 120):
            self._sim.run(_FRAME)
            if self.car.pos != start:
                return frame
        raise ValueError("a car did not move")

    def corrections_in(self, seconds: float) -> tuple[int, int]:
        """Play on. Returns how many there were, and how many followed no missed input."""
        ticks: set[int] = set()
        first, team = self._sim.game.tick, self.car.team
        for _ in range(max(round(seconds * 2), 1)):
            self._sim.run(0.5)
            ticks.update(each.tick for each in self.client.mispredictions if each.tick > first)
        ours, servers = self.client.game.inputs_run, self._sim.game.inputs_run
        missed = [key[0] for key in servers if key[1] == team and ours.get(key) != servers[key]]
        causeless = [at for at in ticks if not any(0 <= at - m <= _CAUSE_TICKS for m in missed)]
        return len(ticks), len(causeless)


def football(new_link: Callable[[], Link], seconds: float, seed: int) -> FootballResult:
    """Both chase the ball for `seconds`. Then each does for half as long, as the other circles."""
    with Simulation(CarFootball, seed) as sim:
        screens = [_Screen(sim, new_link(), seed + number) for number in range(2)]
        sim.run(_WARM_UP)
        answers = [screen.frames_to_answer() for screen in screens]
        first, before = sim.game.tick, [each.client.stats.corrections for each in screens]
        for screen in screens:
            screen.held, screen.largest_jump = None, 0.0
        sim.run(seconds)
        counts = [
            each.client.stats.corrections - n for each, n in zip(screens, before, strict=True)
        ]
        run = sim.game.inputs_run
        changes = sum(run[at, team] != run[at - 1, team] for at, team in run if at > first)
        alone = []
        for screen, other in (screens, screens[::-1]):
            screen.held, other.held = None, Steering(dx=1, dy=-1)
            sim.run(1)
            alone.append(screen.corrections_in(seconds / 2))
        figures = [
            ScreenFigures(answer, count / seconds, screen.largest_jump, *corrections)
            for screen, answer, count, corrections in zip(
                screens, answers, counts, alone, strict=True
            )
        ]
        speed = max(screen.ball_speed for screen in screens)
        return FootballResult(seconds, changes / 2 / seconds, speed, figures)
