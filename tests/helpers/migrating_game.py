"""A game that can change its host. As a program, it hosts one and prints how to join."""

import sys
import time

from arena import Arena, Controls, Rock, Ship

import tickwire as tw


class Card(tw.Entity):
    score: int = 0
    ship: Ship | None = None
    secret: float = tw.field(audience="server")
    trail: dict[str, list[float]] = tw.field(audience="owner")

    def __post_init__(self):
        self.local = "made"


class MigratingGame(Arena):
    entities = (Ship, Rock, Card)
    host_migration = True

    rocks: int = 1

    def on_start(self):
        self.notes = b""
        for _ in range(self.rocks):
            self.world.spawn(Rock(speed=1))

    def on_join(self, player):
        super().on_join(player)
        ship = self.world.all(Ship)[-1]
        self.world.spawn(Card(score=100 * player.id, ship=ship), owner=player)

    def on_drop(self, player):
        self.comings.append(f"drop {player.id}")

    def on_return(self, player):
        self.comings.append(f"return {player.id}")

    def on_save(self):
        return self.notes

    def on_restore(self, data):
        self.notes = data

    def drift(self, player):
        return Controls(dy=1)


if __name__ == "__main__":
    via = sys.argv[1] if sys.argv[1:] else None
    with tw.host(MigratingGame, 0, via=via, public=via is None) as host:
        while not host.connected:
            host.update()
        print(host.code or host.invite, flush=True)
        for _ in range(6000):
            host.update()
            time.sleep(0.01)
