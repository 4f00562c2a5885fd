"""Flies a ship, for a bot or for a client with no window."""

import random

import tickwire as tw
from tickwire import math
from tickwire.demos.saucers.entities import (
    HEIGHT,
    WIDTH,
    Body,
    Controls,
    Core,
    Plasma,
    Prize,
    Saucer,
    Ship,
)


def fly(world: tw.World, ship: Ship | None, tick: int, rng: random.Random) -> Controls:
    if ship is None:
        return Controls()
    patrol = tick / 150 + ship.id * 2.4
    dx = (WIDTH / 2 + 300 * math.cos(patrol) - ship.x) / 200
    dy = (HEIGHT / 2 + 190 * math.sin(patrol) - ship.y) / 200
    saucers = [saucer for saucer in world.all(Saucer) if not saucer.is_outside(0)]
    pulls: list[tuple[Body, float]] = [(b, -2.0) for b in [*saucers, *world.all(Plasma)]]
    for body, pull in [*pulls, *((prize, 1.5) for prize in world.all(Prize))]:
        if ship.distance(body) < 110:
            dx += math.cos(ship.bearing(body)) * pull
            dy += math.sin(ship.bearing(body)) * pull
    thieves = [core.carrier for core in world.all(Core) if core.carrier]
    target = min(thieves or saucers, key=ship.distance, default=None)
    if target is None or ship.distance(target) > (700 if thieves else 330):
        return Controls(dx=dx, dy=dy, aim=math.atan2(dy, dx))
    # A wingman should help, and leave the glory to people.
    beam = rng.random() < 0.004
    aim = ship.bearing(target) + (0 if beam else 0.22 * math.sin(tick / 11 + ship.id))
    return Controls(dx=dx, dy=dy, aim=aim, fire=(tick + ship.id * 40) % 120 < 70, beam=beam)
