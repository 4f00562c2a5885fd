"""A game whose server says where a player is being served. With zones, its border is x = 1000."""

import os

import tickwire as tw


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1)


class Post(tw.Entity):
    x: float
    y: float


class Walker(tw.Entity):
    x: float
    y: float

    def control(self, controls, dt):
        self.x = min(max(self.x + controls.dx * 150 * dt, 950), 1050)

    @tw.rpc("server")
    def whereabouts(self) -> str:
        return f"{os.getpid()},{self.caller.transport},{self.game.room_name}"


class Field(tw.Game):
    tick_rate = 30
    controls = Controls
    entities = (Walker, Post)
    interest = tw.Radius(200)

    def on_start(self):
        self.world.spawn(Post(x=1060, y=500))

    def on_join(self, player):
        self.world.spawn(Walker(x=980, y=500), owner=player)


class ZonedField(Field):
    zones = tw.Zones((0, 0, 2000, 1000), (2, 1))
