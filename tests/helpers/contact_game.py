"""Walkers who push each other and take coins, for the tests of things that touch."""

import math

from support import run_until

import tickwire as tw
from tickwire.testing import Link, Simulation

SIZE, SPEED = 30, 200


class Keys(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    vote: int = tw.field(audience="owner")


class Coin(tw.Entity):
    predicted_by = tw.Near(100)

    x: float = tw.field(step=0.01)


class Walker(tw.Entity):
    predicted_by = tw.Near(150)

    x: float = tw.field(step=0.01)
    coins: int = 0

    def control(self, controls, dt):
        self.x += controls.dx * SPEED * dt
        for other in self.world.all(Walker):
            overlap = SIZE - abs(other.x - self.x)
            if other is not self and overlap > 0:
                push = math.copysign(overlap / 2, other.x - self.x)
                self.x, other.x = self.x - push, other.x + push
        for coin in self.world.all(Coin):
            if abs(coin.x - self.x) < SIZE:
                self.coins += 1
                self.world.despawn(coin)


def walking(places, walker=Walker, others=(), link="bad", seed=1, **settings):
    """A simulation, and a client with a walker at each place."""

    def on_join(self, player):
        self.world.spawn(walker(x=places[player.id - 1]), owner=player)

    body = {"controls": Keys, "entities": (walker, Coin, *others), "on_join": on_join}
    sim, clients = Simulation(type("Walk", (tw.Game,), body | settings), seed=seed), []
    for _ in places:
        clients.append(sim.join(Link.named(link) if isinstance(link, str) else link))
        run_until(sim, lambda: clients[-1].connected)
    sim.run(1.5)
    return sim, *clients
