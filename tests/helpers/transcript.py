"""Prints whether the codec is compiled, and a digest of every datagram of three matches."""

import hashlib
import random

from random_schemas import Postal, declare
from random_values import change, random_grid, random_type

import tickwire as tw
from tickwire._build import is_compiled
from tickwire.demos.saucers.game import Saucers
from tickwire.testing import Link, Simulation, pipes
from tickwire.tools.bench.crowd_game import Crowd

digest, rng, arrivals = hashlib.sha256(), random.Random(1), pipes.LinkPipe.arrivals
pipes.LinkPipe.arrivals = lambda pipe, data, now: digest.update(data) or arrivals(pipe, data, now)

sim = Simulation(Saucers(bots=2), seed=1)
client = sim.join(Link.named("awful"), lambda c: c.player and c.game.autopilot(c.player))
sim.run(15)
digest.update(repr(client.view.all(tw.Entity)).encode())

types = ["float", "angle", "rotation", "int", "int", "bool", "str", "entity", ("list", "float")]
types += [random_grid(rng), random_type(rng), random_type(rng)]
fields = [{"type": type, "step": 0.001, "audience": "all", "rate": None} for type in types]
thing = declare("Thing", tw.Entity, fields)
sim = Simulation(declare("Things", Postal, [], entities=[thing]), seed=1)
client = sim.join(Link.named("bad"))
things = [sim.game.world.spawn(thing()) for _ in range(8)]
for _ in range(200):
    for each in things:
        for name, field in rng.sample(list(each.declared.items()), 5):
            change(each, name, field["type"], rng, things)
    sim.run(1 / 30)
assert client.connected
digest.update(repr(client.view.columns(thing).f2.tolist()).encode())

sim = Simulation(Crowd, seed=1)
sim.game.prepare(200, resting=20, seed=1)
clients = [sim.join(link, fps=30) for link in (Link(0.1), Link(0.1), Link(0.1, rate=2e4))]
sim.run(6)
assert sim.game.players[-1].thinned
print(is_compiled(), digest.hexdigest())
