"""What `host_migration` adds to the time that an answer takes, and to a guest's traffic.

It runs in the simulator, with three guests and 50 moving entities, so it gives the same figures on
any machine.
"""

import math
import statistics

import tickwire as tw
from tickwire.testing import Link, Simulation

SECONDS = 20


class Drone(tw.Entity):
    x: float = 0
    y: float = 0

    def step(self, dt: float) -> None:
        angle = self.id + self.game.tick * dt
        self.x, self.y = self.x + math.cos(angle) * dt, self.y + math.sin(angle) * dt


class Shop(tw.Game):
    entities = (Drone,)
    sold: int = 0

    def on_start(self) -> None:
        for _ in range(50):
            self.world.spawn(Drone())

    @tw.rpc("server")
    def buy(self) -> int:
        self.sold += 1
        self.announce(self.sold)
        return self.sold

    @tw.rpc("all")
    def announce(self, number: int) -> None:
        pass


class MigratingShop(Shop):
    host_migration = True


def measure(game: type[Shop], link: str, calls_a_second: int) -> str:
    sim = Simulation(game, seed=1)
    sim.join(host=game.host_migration)
    links, guests = [Link.named(link) for _ in range(3)], []
    for each in links:
        sim.run(2)
        guests.append(sim.join(each))
    sim.run(4)
    before = [each.bytes_down for each in links]
    pending: dict[tw.Request[int], float] = {}
    times = []
    for frame in range(SECONDS * 60):
        if calls_a_second and frame % (60 // calls_a_second) == 0:
            pending[guests[2].game.buy()] = sim.now
        sim.run(1 / 60)
        for request in [each for each in pending if each.status != "pending"]:
            times.append(1000 * (sim.now - pending.pop(request)))
    backup_host, _, other = (
        (a.bytes_down - b) / SECONDS / 1000 for a, b in zip(links, before, strict=True)
    )
    answer = f"{statistics.median(times):.0f} ms, at worst {max(times):.0f}" if times else ""
    return f"{answer:22} first guest {backup_host:4.1f} kB/s, third {other:3.1f}"


if __name__ == "__main__":
    for link in ("typical", "bad", "awful"):
        for rate in (0, 1, 15):
            off, on = (measure(game, link, rate) for game in (Shop, MigratingShop))
            print(f"{link:7} {rate:2} calls/s | off: {off} | on: {on}", flush=True)
