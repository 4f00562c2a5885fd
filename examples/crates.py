"""Pushing crates, with pymunk on the server and a predicted player. Arrow keys move.

A physics engine's state cannot be rolled back, so only the server has one. A player moves in
`control`, which clients predict. A kinematic body follows them, and pushes the crates.

`tickwire dev examples/crates.py` runs two players. Run it with no address to host, or one to join.
"""

import sys

import pygame
import pymunk
from pymunk import Vec2d

import tickwire as tw

WIDTH, HEIGHT = 800, 600
RADIUS, SIDE, SPEED = 20, 40, 200


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)


class Pusher(tw.Entity):
    pos: Vec2d = tw.field(step=0.1)

    def control(self, controls: Controls, dt: float) -> None:
        """It stops a crate's width from the walls, so that it cannot crush one through them."""
        edge, (x, y) = RADIUS + SIDE, self.pos + Vec2d(controls.dx, controls.dy) * SPEED * dt
        self.pos = Vec2d(min(max(x, edge), WIDTH - edge), min(max(y, edge), HEIGHT - edge))


class Crate(tw.Entity):
    pos: Vec2d = tw.field(step=0.1)
    angle: float = tw.angle()


class Crates(tw.Game):
    controls = Controls
    entities = (Pusher, Crate)

    def on_start(self) -> None:
        """These attributes have no annotation in the class, so they stay on the server."""
        self.space = pymunk.Space()
        self.space.damping, self.space.sleep_time_threshold = 0.15, 0.5
        self.space.idle_speed_threshold = 1
        self.bodies: dict[Pusher | Crate, pymunk.Body] = {}
        corners = [(-50, -50), (WIDTH + 50, -50), (WIDTH + 50, HEIGHT + 50), (-50, HEIGHT + 50)]
        for at, corner in enumerate(corners):
            self.space.add(pymunk.Segment(self.space.static_body, corners[at - 1], corner, 50))
        for n in range(24):
            crate = self.world.spawn(Crate(pos=Vec2d(n % 6, n // 6) * (SIDE + 6) + (360, 215)))
            box = pymunk.Poly.create_box(pymunk.Body(), (SIDE, SIDE))
            box.mass, box.friction = 1, 0.6
            self.add(crate, box)

    def on_join(self, player: tw.Player) -> None:
        pusher = self.world.spawn(Pusher(pos=Vec2d(200, 200 + player.id % 4 * 60)), owner=player)
        self.add(pusher, pymunk.Circle(pymunk.Body(body_type=pymunk.Body.KINEMATIC), RADIUS))

    def add(self, entity: Pusher | Crate, shape: pymunk.Shape) -> None:
        self.bodies[entity], shape.body.position = shape.body, entity.pos
        self.space.add(shape.body, shape)

    def on_leave(self, player: tw.Player) -> None:
        for pusher in player.owned(Pusher):
            body = self.bodies.pop(pusher)
            self.space.remove(body, *body.shapes)

    def step(self, dt: float) -> None:
        for pusher in self.world.all(Pusher):
            body = self.bodies[pusher]
            body.velocity = (pusher.pos - body.position) / dt
        self.space.step(dt)
        for crate in self.world.all(Crate):
            crate.pos, crate.angle = self.bodies[crate].position, self.bodies[crate].angle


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
