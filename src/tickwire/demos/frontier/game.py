"""The rules: rovers shoot wisps. Only `Frontier.step` knows of zones, in order to show them."""

import zlib

import tickwire as tw
from tickwire import math
from tickwire.demos.chat import Card, Chatty

SIZE, SIGHT = 2400, 520
SPEED, WISPS, WISP_RADIUS = 220, 160, 14


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    dy: float = tw.field(min=-1, max=1, step=1 / 64)
    aim: float = tw.angle()
    fire: bool = tw.press()


class Thing(tw.Entity):
    x: float = tw.field(step=0.1)
    y: float = tw.field(step=0.1)
    heading: float = tw.angle()
    server: int = 0
    """A number that stands for the server that owns it, which gives it its colour."""

    def go(self, distance: float, heading: float) -> None:
        self.x = min(max(self.x + distance * math.cos(heading), 0), SIZE)
        self.y = min(max(self.y + distance * math.sin(heading), 0), SIZE)


class Wisp(Thing):
    lives: int = 3

    def step(self, dt: float) -> None:
        self.go(40 * dt, self.heading)
        is_at_edge = not (0 < self.x < SIZE and 0 < self.y < SIZE)
        if is_at_edge or self.game.random.random() < dt / 4:
            self.heading = self.game.random.uniform(0, math.tau)
        if self.lives <= 0:
            x, y = (self.game.random.uniform(0, SIZE) for _ in range(2))
            self.teleport(x=x, y=y, lives=3)


class Bolt(Thing):
    life: float = 0.8

    def step(self, dt: float) -> None:
        self.go(600 * dt, self.heading)
        self.life -= dt
        if self.life <= 0:
            self.world.despawn(self)
        elif self.world.is_authority:
            self._strike()

    def _strike(self) -> None:
        """The wisp, and the shooter's card, may each be another server's."""
        for wisp in self.world.all(Wisp):
            if wisp.lives > 0 and math.hypot(wisp.x - self.x, wisp.y - self.y) < WISP_RADIUS + 6:
                wisp.lives -= 1
                self.game.card_of(self.owner).score += 10
                self.world.despawn(self)
                return


class Rover(Thing):
    def control(self, controls: Controls, dt: float) -> None:
        push = min(math.hypot(controls.dx, controls.dy), 1)
        self.go(SPEED * push * dt, math.atan2(controls.dy, controls.dx))
        self.heading = controls.aim
        if controls.fire:
            self.world.spawn(Bolt(x=self.x, y=self.y, heading=self.heading), owner=self.owner)


def server_number(address: str) -> int:
    return zlib.crc32(address.encode()) % 3600


class Frontier(Chatty):
    avatar = Rover
    controls = Controls
    entities = (Rover, Wisp, Bolt, Card)
    interest = tw.Radius(SIGHT)
    max_players = 1024
    zones = tw.Zones((0, 0, SIZE, SIZE), grid=(2, 2), crowd=20, margin=30)

    borders: list[list[float]]
    """The four edges of each zone."""
    servers: list[str]
    """The address of each zone's server."""
    here: int = 0
    """The index of this zone in those lists."""

    def autopilot(self, player: tw.Player) -> Controls:
        """Round and round the corner where the first four zones meet."""
        if (rover := self.avatar_of(player)) is None:
            return Controls()
        around = self.tick / 140 + player.id * 2.4
        dx = SIZE / 2 + 300 * math.cos(around) - rover.x
        dy = SIZE / 2 + 300 * math.sin(around) - rover.y
        return Controls(dx=dx / 60, dy=dy / 60, aim=around, fire=self.tick % 30 == 0)

    def on_start(self) -> None:
        for _ in range(WISPS):
            x, y, heading = (self.random.uniform(0, most) for most in (SIZE, SIZE, math.tau))
            self.world.spawn(Wisp(x=x, y=y, heading=heading))
        super().on_start()

    def on_join(self, player: tw.Player) -> None:
        super().on_join(player)
        x, y = (SIZE / 2 + self.random.uniform(-200, 200) for _ in range(2))
        self.avatar_of(player).teleport(x=x, y=y)
        self.card_of(player).name = f"{'Player' if player.key else 'Bot'} {player.id % 1000}"

    def step(self, dt: float) -> None:
        number = server_number(self.zone.server)
        for thing in self.world.all(Thing):
            if thing.server != number and self.zone.owns(thing):
                thing.server = number
        if self.tick % 15 == 0:
            zones = [*self.zone.all] or [self.zone]
            self.borders = [[min(max(edge, 0), SIZE) for edge in zone.area] for zone in zones]
            self.servers = [zone.server for zone in zones]
            self.here = next((at for at, zone in enumerate(zones) if zone.id == self.zone.id), 0)
