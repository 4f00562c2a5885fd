"""The crowd workload's game: entities in straight lines, and players who each follow one."""

import math
from typing import Any

import numpy as np

import tickwire as tw

SIDE, SPEED, RADIUS, STEP = 2000.0, 100.0, 360.0, 1 / 32
ENTITIES, CLIENTS = 1000, 100
"""The numbers of entities and of clients at a scale of 1."""


class Stick(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    dy: float = tw.field(min=-1, max=1, step=1 / 64)


class Mover(tw.Entity):
    x: float = tw.field(step=STEP)
    y: float = tw.field(step=STEP)


class Crowd(tw.Game):
    tick_rate = 30
    max_players = 65536
    connection_timeout = 60
    controls = Stick
    entities = (Mover,)
    interest = tw.Radius(RADIUS)

    def prepare(self, count: int, resting: int, seed: int) -> None:
        """`resting` more entities lie outside the crowd's square, where nobody can see them."""
        rng = np.random.default_rng(seed)
        self.side = SIDE * math.sqrt(count / ENTITIES)
        self.places = rng.uniform(0, self.side, (2, count))
        self.movers = [self.world.spawn(Mover(x=x, y=y)) for x, y in self.places.T]
        for x, y in rng.uniform(0, self.side, (resting, 2)):
            self.world.spawn(Mover(x=x + self.side + 2 * RADIUS, y=y))
        headings = rng.uniform(0, math.tau, count)
        self.velocity = SPEED * np.stack([np.cos(headings), np.sin(headings)])
        self.moving = True

    def on_join(self, player: tw.Player) -> None:
        self.movers[player.id - 1].owner = player

    def on_leave(self, player: tw.Player) -> None:
        self.movers[player.id - 1].owner = None

    def step(self, dt: float) -> None:
        if not self.moving:
            return
        columns = self.world.columns(Mover)
        self.places += self.velocity * dt
        for row in np.flatnonzero((abs(self.places - self.side / 2) >= self.side / 2).any(axis=0)):
            self.places[:, row] %= self.side
            self.movers[row].teleport()
        columns.x[: len(self.movers)], columns.y[: len(self.movers)] = self.places

    def wrong_in(self, player: int, view: dict[int, tuple[float, float]]) -> int:
        """How many entities this view lacks, should not have, or has off by over half a step."""
        columns, eye = self.world.columns(Mover), self.movers[player - 1]
        distances = np.hypot(columns.x - eye.x, columns.y - eye.y)
        ids = {int(row) + 1 for row in np.flatnonzero(distances <= RADIUS)}
        wrong = len(ids - view.keys())
        for id, (x, y) in view.items():
            mover = self.world.get(id)
            off = max(abs(mover.x - x), abs(mover.y - y)) > STEP / 2 + 1e-9
            wrong += off or distances[id - 1] > RADIUS + self.interest.margin
        return int(wrong)


def crowd_at(rate: float) -> Any:
    return type("Crowd", (Crowd,), {"tick_rate": rate})
