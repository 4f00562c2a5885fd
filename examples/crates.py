"""Pushing crates, with pymunk. Each client predicts the crates that are near it. Arrow keys move.

`tickwire dev examples/crates.py` runs two players. Run it with no address to host, or one to join.
"""

import sys

import pygame
from pymunk import Vec2d

import tickwire as tw
from tickwire import physics

WIDTH, HEIGHT = 800, 600
RADIUS, SIDE, SPEED = 20, 40, 200
CORNERS = [(-50, -50), (WIDTH + 50, -50), (WIDTH + 50, HEIGHT + 50), (-50, HEIGHT + 50)]


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)


class Pusher(tw.Entity):
    predicted_by = "all"
    body = physics.RigidBody(tw.Circle(RADIUS), mass=5, friction=0)

    pos: Vec2d = tw.field(step=0.1)
    vel: Vec2d = tw.field(step=0.1)

    def control(self, controls: Controls, dt: float) -> None:
        self.vel = Vec2d(controls.dx, controls.dy) * SPEED


class Crate(tw.Entity):
    predicted_by = tw.Near(300)
    body = physics.RigidBody(tw.Box(SIDE, SIDE), damping=0.02)

    pos: Vec2d = tw.field(step=0.1)
    vel: Vec2d = tw.field(step=0.1)
    angle: float = tw.angle()
    spin: float = tw.field(step=0.01)


class Crates(tw.Game):
    controls = Controls
    entities = (Pusher, Crate)
    space = physics.Space(physics.Segment(CORNERS[n - 1], CORNERS[n], 50) for n in range(4))

    def on_start(self) -> None:
        for n in range(24):
            self.world.spawn(Crate(pos=Vec2d(n % 6, n // 6) * (SIDE + 6) + (360, 215)))

    def on_join(self, player: tw.Player) -> None:
        self.world.spawn(Pusher(pos=Vec2d(200, 200 + player.id % 4 * 60)), owner=player)

    def predicted_step(self, dt: float) -> None:
        self.space.step(dt)


def play(client: tw.Client[Crates]) -> None:
    pygame.display.set_caption("Crates")
    screen, clock = pygame.display.set_mode((WIDTH, HEIGHT)), pygame.time.Clock()
    while not any(event.type == pygame.QUIT for event in pygame.event.get()):
        keys = pygame.key.get_pressed()
        dx = keys[pygame.K_RIGHT] - keys[pygame.K_LEFT]
        client.update(Controls(dx=dx, dy=keys[pygame.K_DOWN] - keys[pygame.K_UP]))
        screen.fill((24, 30, 48))
        for crate in client.view.all(Crate):
            corner = Vec2d(SIDE / 2, SIDE / 2).rotated(crate.angle)
            corners = [crate.pos + corner.rotated_degrees(90 * n) for n in range(4)]
            pygame.draw.polygon(screen, (150, 105, 60), corners)
            pygame.draw.aalines(screen, (230, 185, 120), True, corners)
        for pusher in client.view.all(Pusher):
            colour = "turquoise" if pusher.owner is client.player else "salmon"
            pygame.draw.circle(screen, colour, pusher.pos, RADIUS)
        tw.draw_net_graph(client, screen)
        pygame.display.flip()
        clock.tick(60)


if __name__ == "__main__":
    with tw.connect(Crates, sys.argv[1]) if sys.argv[1:] else tw.host(Crates) as client:
        play(client)
