"""What a client costs in each frame, beside what pygame takes to draw a frame like it."""

import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.crowd_game import STEP, Crowd, Mover, Stick
from tickwire.tools.bench.timed_rounds import percentile_99

_FPS = 60
_SCREEN, _SPRITE = (1280, 720), (32, 32)


class Pilot(tw.Entity):
    x: float = tw.field(step=STEP)
    y: float = tw.field(step=STEP)

    def control(self, controls: Stick, dt: float) -> None:
        self.x += controls.dx * 100 * dt
        self.y += controls.dy * 100 * dt


class Busy(Crowd):
    """Every mover is in sight, and the player predicts an entity of their own."""

    tick_rate = 60
    send_rate = 30
    entities = (Mover, Pilot)  # type: ignore[assignment]
    interest = tw.Always()  # type: ignore[assignment]

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Pilot(), owner=player)


@dataclass
class FrameResult:
    entities: int
    frames: int
    client_us: float
    """`update`, and reading the position of every entity in the view."""
    client_p99_us: float
    """The same, in a frame that only one in a hundred is slower than."""
    pygame_us: float
    """Clearing a 720p frame, and blitting a 32 by 32 alpha sprite an entity."""
    ratio: float


def frame(link: Link, entities: int, seconds: float) -> FrameResult:
    rng, sim = random.Random(1), Simulation(Busy, seed=1)
    sim.game.prepare(entities - 1, 0, seed=1)
    client = sim.join(link, lambda _: Stick(dx=rng.uniform(-1, 1), dy=rng.uniform(-1, 1)), fps=_FPS)

    def read() -> bool:
        seen = [(each.x, each.y) for cls in (Mover, Pilot) for each in client.view.all(cls)]  # type: ignore[attr-defined]
        return len(seen) == entities

    return _timed(sim, client, read, entities, seconds)


def football_frame(links: list[Link], sprites: int, seconds: float) -> FrameResult:
    """One of two players who chase the ball. pygame draws the same frame as for `frame`."""
    from tickwire.tools.bench.football_game import BallChaser, CarFootball, PitchBody

    sim = Simulation(CarFootball, seed=1)

    def join(seed: int) -> tw.Client[Any]:
        bot = BallChaser(seed)
        return sim.join(links[seed], lambda client: bot.controls(client, sim.now), fps=_FPS)

    client, _ = join(0), join(1)

    def read() -> bool:
        return len([(each.pos, each.angle) for each in client.view.all(PitchBody)]) == 3

    return _timed(sim, client, read, sprites, seconds)


def _timed(
    sim: Simulation[Any],
    client: tw.Client[Any],
    read: Callable[[], bool],
    sprites: int,
    seconds: float,
) -> FrameResult:
    """The two are timed in turn on every frame, so that both meet the same machine.

    `read` reads the view, and says whether that is complete.
    """
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    screen, sprite = pygame.Surface(_SCREEN, depth=32), pygame.Surface(_SPRITE, pygame.SRCALPHA)
    pygame.draw.circle(sprite, (255, 160, 0, 200), sprite.get_rect().center, _SPRITE[0] / 2)
    rng = random.Random(1)
    places = [(rng.uniform(0, 1248), rng.uniform(0, 688)) for _ in range(sprites)]
    update, spent = client.update, []

    def timed_update(controls: Any) -> None:
        began = time.perf_counter()
        update(controls)
        is_complete = read()
        between = time.perf_counter()
        screen.fill((0, 0, 32))
        for place in places:
            screen.blit(sprite, place)
        if is_complete:
            spent.append((between - began, time.perf_counter() - between))

    sim.run(3)
    client.update = timed_update  # type: ignore[method-assign, assignment]
    sim.run(seconds)
    if not spent:
        raise ValueError("the client never had all the entities; try a better link or more seconds")
    ours, theirs = (1e6 * sum(each) / len(spent) for each in zip(*spent, strict=True))
    slow = 1e6 * percentile_99([each for each, _ in spent])
    return FrameResult(sprites, len(spent), ours, slow, theirs, ours / theirs)
