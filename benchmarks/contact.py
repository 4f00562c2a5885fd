"""Plays examples/platformer.py in the simulator, and prints what two players see as things touch.

    python benchmarks/contact.py [--link bad] [--seed 1] [--seconds 20] [--json]

The actor rides, pushes, takes coins and goes through a door. The watcher stands by. Each figure is
the worst of any frame on either screen, unless its name says otherwise.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path

from pygame import Vector2

import tickwire as tw
from tickwire.testing import Link, Simulation

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from platformer import DOORS, SPEED, Coin, Controls, Crown, Hero, Lift, Platformer, Thing

FLOOR = 465
"""The height of a hero who stands on the ground."""


class Turntable(Thing):
    """The example has nothing that turns. Nobody predicts this, unlike its lifts."""

    angle: float = tw.angle(step=0.001)

    def step(self, dt: float) -> None:
        self.angle += dt
        self.pos.x += 180 * math.cos(self.angle) * dt


class Passenger(Thing):
    def control(self, controls: Controls, dt: float) -> None:
        self.pos.x += controls.walk * 60 * dt


class Fairground(tw.Game):
    controls, entities = Controls, (Turntable, Passenger)

    def on_start(self) -> None:
        self.table = self.world.spawn(Turntable())

    def on_join(self, player: tw.Player) -> None:
        passenger = self.world.spawn(Passenger(pos=self.table.pos + Vector2(60, 0)), owner=player)
        passenger.attach(self.table)


class Match:
    def __init__(self, game: type[tw.Game], link: str, seed: int) -> None:
        self.sim, self.clients = Simulation(game, seed), []
        for _ in range(2):
            self.clients.append(self.sim.join(Link.named(link)))
            self.sim.run(2)
        self.actor, self.world = self.clients[0], self.sim.game.world

    def place(self, *places: tuple[float, float]) -> list[Hero]:
        """Put the actor's hero and the watcher's there, and let them settle."""
        heroes = self.world.all(Hero)
        for hero, place in zip(heroes, places, strict=True):
            hero.teleport(pos=Vector2(place))
        self.sim.run(1.5)
        return heroes

    def frames(self, seconds: float) -> Iterator[int]:
        """Afterwards, `corrections` is the most that either client had in a second, on average."""
        before = [client.stats.corrections for client in self.clients]
        for frame in range(round(seconds * 60)):
            self.sim.run(1 / 60)
            yield frame
        after = [client.stats.corrections for client in self.clients]
        self.corrections = max(b - a for a, b in zip(before, after, strict=True)) / seconds

    def riding(self, rider: Thing, seconds: float) -> dict[str, float]:
        def offset(world: tw.World) -> Vector2:
            carrier = world.get(rider.attached_to.id)
            return (world.get(rider.id).pos - carrier.pos).rotate_rad(-getattr(carrier, "angle", 0))

        errors = [
            offset(client.view).distance_to(offset(self.world))
            for _ in self.frames(seconds)
            for client in self.clients
        ]
        return {"px from its place": max(errors), "% of ticks corrected": self.corrections / 0.6}


def lift(match: Match, number: int, seconds: float) -> dict[str, float]:
    hero, _ = match.place(match.world.all(Lift)[number].pos - (0, 22), (700, FLOOR))
    return match.riding(hero, seconds)


def held_item(match: Match, seconds: float) -> dict[str, float]:
    (crown,) = match.world.all(Crown)
    match.place((crown.pos.x, FLOOR), (100, FLOOR))
    match.actor.update(Controls(walk=1))
    return match.riding(crown, min(seconds, 1.5))


def pushing(match: Match, seconds: float) -> dict[str, float]:
    """The actor walks up to the watcher, and pushes them across the level and into its wall."""
    match.place((200, FLOOR), (300, FLOOR))
    match.actor.update(Controls(walk=1))
    gaps = [
        heroes[1].pos.x - heroes[0].pos.x
        for _ in match.frames(min(seconds, 8))
        for heroes in (client.view.all(Hero) for client in match.clients)
    ]
    return {"px inside": max(Hero.SIZE[0] - min(gaps), 0), "corrections/s": match.corrections}


def stopping(match: Match) -> dict[str, float]:
    """The actor runs away from the watcher, and stops as far off as they are still predicted."""
    for thing in match.world.all(Coin) + match.world.all(Crown):
        thing.pos.y = 0
    hero, _ = match.place((440, FLOOR), (400, FLOOR))
    drawn = []
    for walk, seconds in ((1, 180 / SPEED), (0, 1)):
        match.actor.update(Controls(walk=walk))
        drawn += [match.clients[1].view.get(hero.id).pos.x for _ in match.frames(seconds)]
    return {"px past the spot": max(drawn) - hero.pos.x}


def coins(match: Match) -> dict[str, float]:
    hero, _ = match.place((100, FLOOR), (60, FLOOR))
    ids = [match.world.spawn(Coin(pos=Vector2(x, FLOOR))).id for x in range(300, 700, 40)]
    match.actor.update(Controls(walk=1))
    view, touched = match.actor.view, dict.fromkeys(ids, 0)
    for _ in match.frames(3.5):
        for coin in filter(None, map(view.get, ids)):
            touched[coin.id] += coin.box().left < view.get(hero.id).box().right
    if any(map(match.world.get, ids)):
        raise ValueError("the server has left a coin")
    return {"frames drawn once touched": max(touched.values()), "corrections/s": match.corrections}


def door(match: Match) -> dict[str, float]:
    hero, _ = match.place(DOORS[0].center, (100, FLOOR))
    match.actor.update(Controls(enter=True))
    view, mixed, waited = match.actor.view, 0, 0
    for _ in match.frames(2):
        level = view.get(hero.id).level
        is_whole = len(view.all(Coin)) == len(match.world.all(Coin, level=level))
        mixed += not is_whole or any(thing.level != level for thing in view.all(Thing))
        waited += level == 0
    return {"frames of the wrong level": mixed, "ms at the door": waited * 1000 / 60}


def measure(link: str, seed: int, seconds: float) -> dict[str, dict[str, float]]:
    def new() -> Match:
        return Match(Platformer, link, seed)

    fair = Match(Fairground, link, seed)
    return {
        "riding a lift up and down": lift(new(), 0, seconds),
        "riding a lift sideways": lift(new(), 1, seconds),
        "riding a turntable": fair.riding(fair.world.all(Passenger)[0], seconds),
        "carrying the crown": held_item(new(), seconds),
        "pushing a player": pushing(new(), seconds),
        "a player who stops": stopping(new()),
        "taking coins": coins(new()),
        "a door": door(new()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--link", default="bad")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    results = measure(given.link, given.seed, given.seconds)
    if given.json:
        print(json.dumps(results))
    else:
        for name, figures in results.items():
            print(
                f"{name:28}" + "; ".join(f"{value:.2f} {unit}" for unit, value in figures.items())
            )
