"""A world in which everything that can cross a border does. Its border is at x = 100."""

from dataclasses import dataclass

import tickwire as tw


@dataclass
class Sword:
    edge: int = 1


@dataclass
class Wand:
    charge: float = 1.0


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    turn: float = tw.delta(min=-1, max=1, step=1 / 64)
    stance: int = tw.field(min=0, max=3, hold=True)
    fire: bool = tw.press()


class Tenant(tw.Player):
    score: int = 0


class Key(tw.Entity):
    cut: int = 0


class Barn(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    health: int = tw.field(default=100, min=0, max=100)
    secret: float = tw.field(default=0.5, audience="server")
    label: str = ""
    hay: bytes
    tool: Sword | Wand = tw.field(default_factory=Sword)
    stalls: tw.Grid[int] = tw.grid(4, 4, max=8)
    visitors: "list[Farmer]"
    stock: dict[str, Sword | Wand]

    @tw.rpc("all")
    def ring(self, by: "Farmer | None", words: str):
        pass


class Cart(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)

    def step(self, dt):
        self.x = min(self.x + 20 * dt, 150)


class Sack(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)


class Kite(tw.Entity):
    motion = tw.DeadReckoning(0.1, sender="owner", max_speed=50)

    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)

    def control(self, controls, dt):
        self.x += controls.dx * 20 * dt


class Farmer(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    keys: list[Key]

    def control(self, controls, dt):
        self.x = min(self.x + controls.dx * 20 * dt, 130)
        if controls.fire:
            self.whistle()

    @tw.effect
    def whistle(self):
        pass

    @tw.rpc("server")
    def visit(self, barn: Barn, number: int):
        barn.health, barn.label = max(barn.health - 1, 0), f"visit {number}"
        barn.hay, barn.visitors = barn.hay[1:] + b"\1", [self]
        barn.tool = barn.stock["spare"] = Wand() if number % 2 else Sword(number)
        barn.stalls[1, 2] = self.game.soil[12, 3] = self.game.soil[8, 3] = number % 8
        barn.ring(self, "hello")
        self.game.announce(number)


class Estate(tw.Game):
    send_rate, controls = 30, Controls
    entities = (Farmer, Key, Barn, Cart, Sack, Kite)
    interest = tw.Radius(40)
    zones = tw.Zones((0, 0, 200, 200), (2, 1), crowd=1000, patience=1)
    player_class, hello_class = Tenant, str

    soil: tw.Grid[int] = tw.grid(20, 20, max=8, cell=10)

    def on_start(self):
        for x in (90, 110):
            self.world.spawn(Barn(x=x, y=50, hay=bytes(range(200)) * 6))

    def on_join(self, player):
        farmer = self.world.spawn(Farmer(x=85, y=50), owner=player)
        farmer.keys = [self.world.spawn(Key(), owner=player)]
        self.world.spawn(Kite(x=85, y=55), owner=player)
        player.title, player.viewpoint = {"of": [farmer, 1.5]}, [farmer, (100, 50)]

    def step(self, dt):
        for sack in self.world.all(Sack):
            if sack.x > 125:
                self.world.despawn(sack)

    def walk(self, player):
        return Controls(dx=1, stance=2)

    @tw.rpc("all")
    def announce(self, number: int):
        pass


class CrowdedEstate(Estate):
    """Its zones split as soon as they have a few players."""

    zones = tw.Zones((0, 0, 200, 200), (2, 1), crowd=2, patience=1)


def play(client):
    frame, barns = client.stats.frames, client.view.all(Barn)
    if barns and frame % 10 == 0:
        for farmer in client.player.owned(Farmer):
            farmer.visit(barns[frame // 10 % len(barns)], frame // 20)
    return Controls(dx=1, turn=0.25, stance=1, fire=frame % 15 == 0)
