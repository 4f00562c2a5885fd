"""A game with one of everything that can cross the wire."""

import enum
import math
from dataclasses import dataclass
from typing import Annotated

import tickwire as tw

WALLS = tw.Walls([(30, -50, 30, 50)])


class Mood(enum.Enum):
    CALM, CROSS, KEEN = range(3)


class Gear(enum.Flag):
    HAT, BOOTS = 1, 2


@dataclass
class Jar:
    size: tuple[float, float] = (1, 1)
    label: str | None = None


class Pot(tw.Entity):
    motion = tw.Hermite()
    hitbox = tw.Circle(1)

    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01, rate=10)
    lid: tw.Quaternion = tw.rotation()
    mood: Mood
    label: str
    soup: bytes
    counts: dict[str, list[int]]
    friend: "Pot | None"
    friends: "list[Pot]"
    jar: Jar | None
    spices: set[tuple[int, Mood]]

    @tw.rpc("all")
    def whistle(self, other: "Pot | None", pitch: float):
        pass


class Pea(tw.Entity):
    x: float
    y: float
    life: int = 20

    def step(self, dt):
        self.x += dt
        self.life -= 1
        if self.life <= 0:
            self.world.despawn(self)


class Dart(Pea):
    starts_in_past = True


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    aim: float = tw.angle()
    look: tw.Quaternion = tw.rotation()
    gear: Gear
    pot: Pot | None
    tile: tuple[int, int] | None
    fire: bool = tw.press()


class Cook(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    aim: float = tw.angle()
    notes: list[int] = tw.field(audience="owner")

    def control(self, controls, dt):
        self.x += controls.dx * dt
        self.aim = controls.aim
        if controls.fire:
            seen = self.world.as_seen_by(self.owner)
            hits = seen.raycast(Pot, (self.x, self.y), (math.cos(self.aim), math.sin(self.aim)))
            self.notes = [*self.notes[-3:], len(hits)]
            self.world.spawn(Pea(), owner=self.owner)
            self.world.spawn(Dart(), owner=self.owner)
            self.game.floor[int(self.x) % 20, 3] = len(hits) % 9
            self.bang(len(hits))

    @tw.effect
    def bang(self, hits: int):
        pass

    @tw.rpc("server", reliable=False)
    def wave(self, gear: Gear, turn: tw.Quaternion):
        pass


class Trolley(tw.Entity):
    motion = tw.DeadReckoning(0.1, sender="owner", max_speed=5)

    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)

    def control(self, controls, dt):
        self.y += controls.dx * 4 * dt


class Kitchen(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Pot, Pea, Dart, Cook, Trolley)
    interest = tw.Radius(40) & tw.LineOfSight(WALLS, speed=5)
    rpc_rate = 100_000

    menu: dict[tw.Player, str]
    floor: tw.Grid[int] = tw.grid(20, 20, max=8, cell=4)

    def on_start(self):
        for n in range(4):
            self.world.spawn(Pot(x=12 * n, soup=bytes(range(100)) * 2 * n))

    def on_join(self, player):
        self.menu[player] = "peas"
        self.world.spawn(Cook(), owner=player)
        self.world.spawn(Trolley(), owner=player)

    def step(self, dt):
        pots = self.world.all(Pot)
        pot, other = pots[self.tick % 4], pots[self.tick // 7 % 4]
        pot.x, pot.y = 25 + 20 * math.sin(self.tick / 9 + pot.id), math.cos(self.tick / 5)
        if self.tick % 11 == 0:
            pot.lid, pot.mood = (1, self.tick % 5, 0, 1), Mood(self.tick % 3)
            pot.label, pot.counts = f"pot {self.tick}", {"é": [self.tick]}
            pot.soup = pot.soup[1:] + bytes([self.tick % 256])
            pot.friend, pot.friends = other, [other, pot]
            pot.jar = Jar(label=pot.label * 30) if self.tick % 2 else None
            pot.spices ^= {(self.tick % 3, pot.mood)}
            pot.whistle(other, 1.5)

    @tw.rpc("server")
    def order(
        self,
        text: str,
        data: bytes,
        table: dict[int, list[str]],
        pots: list[Pot | None],
        who: tw.Player | None,
        mood: Mood,
        share: Annotated[float, tw.field(min=0, max=1)],
        sure: bool,
    ) -> list[Pot]:
        assert 0 <= share <= 1
        return [pot for pot in pots if pot]

    @tw.rpc("server", ordered=False, rate=5)
    def ask(self, pot: Pot, name: Annotated[str, tw.field(max_length=8)]) -> int:
        assert len(name) <= 8
        raise tw.Refused("no")


def play(client):
    frame, pots = client.stats.frames, client.view.all(Pot)
    cooks = [cook for cook in client.view.all(Cook) if cook.owner is client.player]
    if pots and cooks and frame % 8 == 1:
        text = "soup " * (frame % 3 * 40)
        client.game.order(text, b"\1", {1: ["a"]}, pots, client.player, Mood.KEEN, 0.5, True)
        client.game.ask(pots[0], "Al")
        cooks[0].wave(Gear.HAT, (0, 1, 0, 1))
    dx, pot = math.sin(frame / 3), pots[-1] if pots else None
    tile, fire = (frame, 2) if frame % 3 else None, frame % 10 == 0
    return Controls(dx=dx, aim=frame / 9, gear=Gear(frame % 4), pot=pot, tile=tile, fire=fire)


class Waiter(tw.Entity):
    predicted_by, interest = tw.Near(20), tw.Group("storey")

    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    storey: int = 0
    tray: bytes

    def control(self, controls, dt):
        self.x += controls.dx * dt
        if controls.pot is not None and controls.fire:
            self.storey += controls.tile is None


class Restaurant(Kitchen):
    """Its snapshots also have another player's inputs, changes of level, and records that
    prediction needs but that a large value holds back.
    """

    entities = (*Kitchen.entities, Waiter)

    def on_start(self):
        super().on_start()
        bot = self.add_bot(lambda _: Controls(dx=math.sin(self.tick), tile=(self.tick, 1)))
        self.colleague = self.world.spawn(Waiter(x=3), owner=bot)

    def on_join(self, player):
        if player.key:
            super().on_join(player)
            self.world.spawn(Waiter(), owner=player)

    def step(self, dt):
        super().step(dt)
        if self.tick == 40:
            for waiter in self.world.all(Waiter):
                waiter.storey = 9
        if self.tick == 50:
            self.colleague.tray = self.random.randbytes(2000)
