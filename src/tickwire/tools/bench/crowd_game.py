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


class Walker(tw.Entity):
    """What a player of the mixed crowd steers, and so predicts."""

    x: float = tw.field(step=STEP)
    y: float = tw.field(step=STEP)

    def control(self, controls: Stick, dt: float) -> None:
        self.x += controls.dx * SPEED * dt
        self.y += controls.dy * SPEED * dt


class Crowd(tw.Game):
    tick_rate = 30
    max_players = 65536
    connection_timeout = 60
    controls = Stick
    entities = (Mover,)
    interest = tw.Radius(RADIUS)

    def prepare(self, count: int, resting: int, seed: int, walkers: int = 0) -> None:
        """Of `count` entities, the first are `walkers`. `resting` more lie outside the crowd's
        square, where nobody can see them.
        """
        rng = np.random.default_rng(seed)
        self.side = SIDE * math.sqrt(count / ENTITIES)
        starts = rng.uniform(0, self.side, (2, count))
        self.places = starts[:, walkers:].copy()
        self.walkers = [self.world.spawn(Walker(x=x, y=y)) for x, y in starts.T[:walkers]]
        self.movers = [self.world.spawn(Mover(x=x, y=y)) for x, y in self.places.T]
        self.members: list[Walker | Mover] = [*self.walkers, *self.movers]
        for x, y in rng.uniform(0, self.side, (resting, 2)):
            self.world.spawn(Mover(x=x + self.side + 3 * RADIUS, y=y))
        headings = rng.uniform(0, math.tau, count)[walkers:]
        self.velocity = SPEED * np.stack([np.cos(headings), np.sin(headings)])
        self.moving = True

    def on_join(self, player: tw.Player) -> None:
        self.members[player.id - 1].owner = player

    def on_leave(self, player: tw.Player) -> None:
        self.members[player.id - 1].owner = None

    def step(self, dt: float) -> None:
        if not self.moving:
            return
        columns = self.world.columns(Mover)
        self.places += self.velocity * dt
        for row in np.flatnonzero((abs(self.places - self.side / 2) >= self.side / 2).any(axis=0)):
            self.places[:, row] %= self.side
            self.movers[row].teleport()
        columns.x[: len(self.movers)], columns.y[: len(self.movers)] = self.places

    def wrong_in(self, views: dict[int, dict[int, tuple[float, float]]]) -> int:
        """How many entities the players' views lack, should not have, or have off by over half a
        step. The views are by player id.
        """
        entities: list[Walker | Mover] = [*self.walkers, *self.world.all(Mover)]
        places, wrong = np.array([(entity.x, entity.y) for entity in entities]), 0
        for player in self.players:
            view, distances = (
                views.get(player.id, {}),
                np.hypot(*(places - places[player.id - 1]).T),
            )
            wrong += len(
                {int(row) + 1 for row in np.flatnonzero(distances <= RADIUS)} - view.keys()
            )
            for id, place in view.items():
                is_off = abs(places[id - 1] - place).max() > STEP / 2 + 1e-9
                wrong += is_off or distances[id - 1] > RADIUS + self.interest.margin
        return int(wrong)


def crowd_at(rate: float, mixed: bool = False) -> Any:
    entities = (Mover, Walker) if mixed else (Mover,)
    return type("Crowd", (Crowd,), {"tick_rate": rate, "entities": entities})
