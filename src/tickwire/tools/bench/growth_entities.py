"""The workloads of `growth` in which there are more entities, types or players."""

import math
import random
from collections import deque
from typing import Any

import tickwire as tw
from tickwire.testing import Link, Simulation
from tickwire.tools.bench.crowd_game import STEP, Stick
from tickwire.tools.bench.frame import Pilot
from tickwire.tools.bench.timed_rounds import SETTLE_SECONDS, Timed, TimedRound

_SIDE = 2000
_MOVERS = 50
_SPAWNS_A_TICK = 2
_LIFE_TICKS = 30
_ITEMS_A_CHEST = 10
_TYPED_ENTITIES = 200


class Thing(tw.Entity):
    x: float = tw.field(step=STEP)
    y: float = tw.field(step=STEP)


class Chest(Thing):
    items: list[Thing]


class Churn(tw.Game):
    """Beside the things at rest, a few move, and a few more come and go. All are of one type.

    Each player predicts an entity of their own.
    """

    tick_rate = send_rate = 60
    max_players = 1000
    controls = Stick
    entities = (Thing, Chest, Pilot)

    def on_start(self) -> None:
        self.is_running = True
        self.spawns_a_tick = 0
        self.movers: list[Thing] = []
        self.short_lived: deque[Thing] = deque()
        self.places = random.Random(1)

    def add(self, cls: type[Thing] = Thing, **fields: Any) -> Thing:
        x, y = self.places.uniform(0, _SIDE), self.places.uniform(0, _SIDE)
        return self.world.spawn(cls(x=x, y=y, **fields))

    def start_churn(self) -> None:
        self.movers, self.spawns_a_tick = [self.add() for _ in range(_MOVERS)], _SPAWNS_A_TICK

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Pilot(), owner=player)

    def step(self, dt: float) -> None:
        if not self.is_running:
            return
        dx, dy = (100 * dt * turn(self.tick * dt) for turn in (math.cos, math.sin))
        for mover in self.movers:
            mover.x += dx
            mover.y += dy
        self.short_lived += [self.add() for _ in range(self.spawns_a_tick)]
        while len(self.short_lived) > self.spawns_a_tick * _LIFE_TICKS:
            self.world.despawn(self.short_lived.popleft())


def _played(sim: Simulation[Any], timed: Timed, players: int = 1) -> TimedRound:
    """The players steer in circles, and stop for the check."""
    game = sim.game

    def steer(client: tw.Client[Any]) -> Stick:
        return Stick(dx=math.cos(sim.now), dy=math.sin(sim.now)) if game.is_running else Stick()

    def check() -> None:
        game.is_running = False
        sim.run(SETTLE_SECONDS)
        for client in clients:
            _compare(game.world.all(tw.Entity), client.view.all(tw.Entity))

    clients = [sim.join(Link(), steer) for _ in range(players)]
    return TimedRound(sim, clients, timed, check)


def _compare(true: list[Any], seen: list[Any]) -> None:
    if [each.id for each in true] != [each.id for each in seen]:
        raise ValueError("a client's view has other entities than the server")
    for ours, theirs in zip(true, seen, strict=True):
        if max(abs(ours.x - theirs.x), abs(ours.y - theirs.y)) > STEP / 2 + 1e-9:
            raise ValueError(f"a client has entity {ours.id} off by more than half a step")
        if isinstance(ours, Chest) and [e.id for e in ours.items] != [e.id for e in theirs.items]:
            raise ValueError(f"a client has other items in chest {ours.id} than the server")


def _at_rest(size: int, timed: Timed) -> TimedRound:
    sim = Simulation(Churn, 1)
    for _ in range(size):
        sim.game.add()
    sim.game.start_churn()
    return _played(sim, timed)


def client_at_rest(size: int) -> TimedRound:
    return _at_rest(size, "client")


def server_at_rest(size: int) -> TimedRound:
    return _at_rest(size, "server")


def references_at_rest(size: int) -> TimedRound:
    """So many chests each have a list of things, of the type that comes and goes."""
    sim = Simulation(Churn, 1)
    for _ in range(size):
        sim.game.add(Chest, items=[sim.game.add() for _ in range(_ITEMS_A_CHEST)])
    sim.game.start_churn()
    return _played(sim, "all")


def _of_types(size: int, timed: Timed) -> TimedRound:
    """Every entity moves on every tick."""
    types = [type(f"Thing{number}", (Thing,), {}) for number in range(size)]
    sim: Simulation[Any] = Simulation(type("Typed", (Churn,), {"entities": (*types, Pilot)}), 1)
    sim.game.movers = [sim.game.add(types[at % size]) for at in range(_TYPED_ENTITIES)]
    return _played(sim, timed)


def server_types(size: int) -> TimedRound:
    return _of_types(size, "server")


def client_types(size: int) -> TimedRound:
    return _of_types(size, "client")


def players(size: int) -> TimedRound:
    """There is nothing in the world but the entities that they steer."""
    return _played(Simulation(Churn, 1), "server", size)
