"""Prints what an entity with large values costs a zone, in a simulated world of two nodes.

python benchmarks/zone_values.py
"""

import time

import numpy as np

import tickwire as tw
from tickwire.cluster.simulation import SimulatedWorld


class Ship(tw.Entity):
    pos: tuple[float, float]
    deck: tw.Grid[int] = tw.grid(256, 256, max=255)
    log: list[int]

    def step(self, dt: float) -> None:
        at = self.game.tick % 256
        self.deck[at, at], self.log[at] = self.game.tick % 251, -self.game.tick


class Sea(tw.Game):
    tick_rate = send_rate = 30
    entities, interest = (Ship,), tw.Radius(200)
    zones = tw.Zones((0, 0, 2000, 2000), (2, 1))


def main() -> None:
    rng, sizes = np.random.default_rng(1), []
    with SimulatedWorld(Sea, seed=1) as world:
        world.add_node()
        world.add_node()
        world.run(8)
        (west,) = [game for game in world.games if game.zone.area.contains(0, 0)]
        (node,) = [n for n in world.nodes for z in n.zone_host.zones.values() if z.game is west]
        send = node.send
        node.send = lambda to, data: (sizes.append(len(data)), send(to, data))
        deck, log = rng.integers(256, size=(256, 256)), rng.integers(1000, size=10_000).tolist()
        west.world.spawn(Ship(pos=(950, 500), deck=deck, log=log))
        world.run(1)
        whole, ticks = max(sizes), []
        sizes.clear()
        for _ in range(150):
            began = time.process_time()
            world.run(1 / 30)
            ticks.append(1000 * (time.process_time() - began))
    print(f"the first message: {whole:,} bytes; then {np.mean(sizes):.0f} a tick")
    print(f"both zones' tick CPU: median {np.median(ticks):.1f} ms, most {max(ticks):.1f}")


if __name__ == "__main__":
    main()
