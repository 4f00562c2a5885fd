"""Tanks, in arcade, with sprites and predicted shells. Arrow keys drive, and space fires.

`tickwire dev examples/tanks.py` runs two players. Run it with no address to host, or one to join.
"""

import sys

import arcade
from arcade import key

import tickwire as tw

WIDTH, HEIGHT = 896, 640
PICTURES = ":resources:images/topdown_tanks"


class Controls(tw.Input):
    drive: int = tw.field(min=-1, max=1)
    turn: int = tw.field(min=-1, max=1)
    fire: bool = tw.press()


class Moving(tw.Entity):
    x: float = tw.field(step=0.1)
    y: float = tw.field(step=0.1)
    heading: float = tw.angle(turn=360)

    def advance(self, distance: float) -> None:
        self.x += distance * tw.math.sin(tw.math.radians(self.heading))
        self.y += distance * tw.math.cos(tw.math.radians(self.heading))


class Shell(Moving):
    def step(self, dt: float) -> None:
        """It is spawned in `control`, so whoever fired it predicts it."""
        self.advance(420 * dt)
        if not (0 < self.x < WIDTH and 0 < self.y < HEIGHT):
            self.world.despawn(self)


class Tank(Moving):
    hits: int = 0
    reload: float = tw.field(audience="owner")

    def control(self, controls: Controls, dt: float) -> None:
        self.heading += controls.turn * 160 * dt
        self.advance(controls.drive * 140 * dt)
        self.x, self.y = min(max(self.x, 20), WIDTH - 20), min(max(self.y, 20), HEIGHT - 20)
        self.reload = max(self.reload - dt, 0)
        if controls.fire and not self.reload:
            self.reload = 0.4
            shell = Shell(x=self.x, y=self.y, heading=self.heading)
            self.world.spawn(shell, owner=self.owner).advance(24)


class Tanks(tw.Game):
    controls = Controls
    entities = (Tank, Shell)

    def on_join(self, player: tw.Player) -> None:
        self.place(self.world.spawn(Tank(), owner=player))

    def place(self, tank: Tank) -> None:
        x, y, heading = (self.random.uniform(0.2, 0.8) * most for most in (WIDTH, HEIGHT, 360))
        tank.teleport(x=x, y=y, heading=heading)

    def step(self, dt: float) -> None:
        tanks = {tank.owner: tank for tank in self.world.all(Tank)}
        for shell in self.world.all(Shell):
            for owner, tank in tanks.items():
                distance = tw.math.hypot(tank.x - shell.x, tank.y - shell.y)
                if owner is not shell.owner and distance < 24:
                    tanks[shell.owner].hits += 1
                    self.world.despawn(shell)
                    self.place(tank)


class Window(arcade.Window):
    def __init__(self, client: tw.Client[Tanks]) -> None:
        super().__init__(WIDTH, HEIGHT, "Tanks")
        self.client, self.fire = client, False
        self.held: set[int] = set()
        self.ground: arcade.SpriteList[arcade.Sprite] = arcade.SpriteList()
        for x in range(32, WIDTH, 64):
            for y in range(32, HEIGHT, 64):
                self.ground.append(arcade.Sprite(f"{PICTURES}/tileSand1.png", 1, x, y))
        self.sprites: arcade.SpriteList[arcade.Sprite] = arcade.SpriteList()
        self.sprite_of: dict[int, arcade.Sprite] = {}
        self.score = arcade.Text("", WIDTH - 16, HEIGHT - 32, (60, 45, 30), 16, anchor_x="right")

    def on_key_press(self, symbol: int, modifiers: int) -> None:
        self.held.add(symbol)
        self.fire |= symbol == key.SPACE

    def on_key_release(self, symbol: int, modifiers: int) -> None:
        self.held.discard(symbol)

    def on_update(self, delta_time: float) -> None:
        drive = (key.UP in self.held) - (key.DOWN in self.held)
        turn = (key.RIGHT in self.held) - (key.LEFT in self.held)
        self.client.update(Controls(drive=drive, turn=turn, fire=self.fire))
        self.fire = False
        for event in self.client.events:
            if isinstance(event, tw.Spawned):
                self.sprites.append(sprite := arcade.Sprite(self.picture_of(event.entity)))
                self.sprite_of[event.entity.id] = sprite
            elif isinstance(event, tw.Despawned):
                self.sprites.remove(self.sprite_of.pop(event.entity.id))
        for thing in self.client.view.all(Moving):
            sprite = self.sprite_of[thing.id]
            sprite.position, sprite.angle = (thing.x, thing.y), thing.heading + 180

    def picture_of(self, entity: tw.Entity) -> str:
        if isinstance(entity, Shell):
            return f"{PICTURES}/tankDark_barrel3_outline.png"
        return f"{PICTURES}/tank_{'blue' if entity.owner is self.client.player else 'red'}.png"

    def on_draw(self) -> None:
        self.ground.draw(pixelated=True)
        self.sprites.draw()
        tanks = sorted(self.client.view.all(Tank), key=lambda t: t.owner is not self.client.player)
        self.score.text = " : ".join(str(tank.hits) for tank in tanks)
        self.score.draw()
        tw.draw_net_graph(self.client, self)


if __name__ == "__main__":
    with tw.connect(Tanks, sys.argv[1]) if sys.argv[1:] else tw.host(Tanks) as client:
        Window(client).run()
