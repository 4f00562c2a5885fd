"""Two releases of a game. The second renames a field, and adds a field and a type."""

import enum
import sys

import tickwire as tw


class Job(enum.Enum):
    MINER = 1
    SMITH = 2


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)


class Chest(tw.Entity):
    x: float = tw.field(step=0.01)
    coins: int = 0
    opened_by: "tw.Entity | None" = None


class Pet(tw.Entity):
    persistent = True
    name: str = ""


class Arrow(tw.Entity):
    pass


class Character(tw.Entity):
    persistent = True
    x: float = tw.field(step=0.01)
    job: Job = Job.MINER
    bag: list[str] = tw.field(audience="owner")
    skills: dict[str, float] = tw.field(step=0.5)
    secret: bytes = tw.field(audience="server")
    friends: list[tw.Entity]
    leader: tw.Player | None = None

    def control(self, controls, dt):
        self.x += controls.dx * 10 * dt


def release(hero_class, *others):
    class Mine(tw.Game):
        tick_rate = 20
        controls, entities = Controls, (hero_class, Chest, Pet, Arrow, *others)
        Hero = hero_class

        visits: int = 0
        present: int = 0
        stops: int = 0

        def on_start(self):
            self.chest = self.world.spawn(Chest(x=5))

        def on_join(self, player):
            self.visits += 1
            self.present += 1
            if not player.owned(hero_class):
                self.world.spawn(hero_class(), owner=player)

        def on_leave(self, player):
            self.present -= 1

        def on_stop(self):
            self.stops += 1

    return Mine


def first():
    class Hero(Character):
        gold: int = 0

        @tw.rpc("server")
        def earn(self, amount: int) -> int:
            self.gold += amount
            return self.gold

    return release(Hero)


def second():
    class Dragon(tw.Entity):
        persistent = True
        heat: int = 0

    class Hero(Character):
        coins: int = tw.field(was="gold")
        mana: int = 7

        @tw.rpc("server")
        def earn(self, amount: int) -> int:
            self.coins += amount
            self.mana += 1
            return self.coins

    game = release(Hero, Dragon)
    game.Dragon = Dragon
    return game


First, Second = first(), second()
if sys.platform != "emscripten":  # A browser imports this too, and has no such class.
    ANN, BOB = tw.Identity(b"a" * 32), tw.Identity(b"b" * 32)


class Mine(First):
    """Workers and browsers import a game by its name."""


def enter(sim, identity="ann", **options):
    """Join, and return the client with the server's object for their hero."""
    client = sim.join(identity=ANN if identity == "ann" else identity, fps=20, **options)
    for _ in range(400):
        if client.connected:
            break
        sim.run(0.05)
    assert client.connected, client.error
    heroes = sim.game.world.all(sim.game.Hero)
    (hero,) = [each for each in heroes if each.owner.id == client.player.id]
    return client, hero


def leave(sim, client):
    client.close()
    sim.run(0.3)
