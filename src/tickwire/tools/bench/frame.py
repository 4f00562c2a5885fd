"""What a client costs in each frame, beside what pygame takes to draw a frame like it."""

import os
import random
import time
from dataclasses import dataclass
from typing import Any

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.crowd_game import STEP, Crowd, Mover, Stick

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
    pygame_us: float
    """Clearing a 720p frame, and blitting a 32 by 32 alpha sprite an entity."""
    ratio: float


def frame(link: Link, entities: int, seconds: float) -> FrameResult:
    """The two are timed in turn on every frame, so that both meet the same machine."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    screen, sprite = pygame.Surface(_SCREEN, depth=32), pygame.Surface(_SPRITE, pygame.SRCALPHA)
    pygame.draw.circle(sprite, (255, 160, 0, 200), sprite.get_rect().center, _SPRITE[0] / 2)
    rng, sim = random.Random(1), Simulation(Busy, seed=1)
    places = [(rng.uniform(0, 1248), rng.uniform(0, 688)) for _ in range(entities)]
    sim.game.prepare(entities - 1, 0, seed=1)
    client = sim.join(link, fps=_FPS)
    update, spent = client.update, []

    def timed_update(controls: Any) -> None:
        controls = Stick(dx=rng.uniform(-1, 1), dy=rng.uniform(-1, 1))
        began = time.perf_counter()
        update(controls)
        seen = [(each.x, each.y) for cls in (Mover, Pilot) for each in client.view.all(cls)]  # type: ignore[attr-defined]
        between = time.perf_counter()
        screen.fill((0, 0, 32))
        for place in places:
            screen.blit(sprite, place)
        if len(seen) == entities:
            spent.append((between - began, time.perf_counter() - between))

    sim.run(3)
    client.update = timed_update  # type: ignore[method-assign, assignment]
    sim.run(seconds)
    if not spent:
        raise ValueError("the client never had all the entities; try a better link or more seconds")
    ours, theirs = (1e6 * sum(each) / len(spent) for each in zip(*spent, strict=True))
    return FrameResult(entities, len(spent), ours, theirs, ours / theirs)
