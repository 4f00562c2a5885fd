"""The game that the lab plays when it is given none: free movement, and a hard target."""

import math

import tickwire as tw


class Controls(tw.Input):
    dx: float = tw.field(min=-1, max=1, step=1 / 64)
    dy: float = tw.field(min=-1, max=1, step=1 / 64)
    fire: bool = tw.press()


class Runner(tw.Entity):
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)

    def control(self, controls: Controls, dt: float) -> None:
        self.x += controls.dx * 5 * dt
        self.y += controls.dy * 5 * dt
        if controls.fire:
            self.world.as_seen_by(self.owner)  # The lab takes this for a shot, and scores it.


class Target(tw.Entity):
    """Crosses its own width in 50 ms, and swerves at up to a turn and a half a second."""

    hitbox = tw.Circle(0.5)
    x: float = tw.field(step=0.01)
    y: float = tw.field(step=0.01)
    heading: float = tw.angle(audience="server")

    def step(self, dt: float) -> None:
        self.heading += (3 + 6 * math.sin(self.game.tick * dt * 2.3)) * dt
        self.x += 20 * math.cos(self.heading) * dt
        self.y += 20 * math.sin(self.heading) * dt


class Range(tw.Game):
    send_rate = 30
    controls = Controls
    entities = (Runner, Target)

    def on_start(self) -> None:
        self.world.spawn(Target())

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Runner(), owner=player)
