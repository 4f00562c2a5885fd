"""Car football, with pymunk. Every client predicts both cars and the ball. Arrow keys drive.

`tickwire dev examples/football.py` runs two players. Run it with no address to host, or one to
join. With `--rollback`, two players play peer to peer. For browsers:

    tickwire web examples/football.py --page examples/football.html
"""

import argparse

from pymunk import Vec2d

import tickwire as tw
from tickwire import physics

LENGTH, WIDTH, CORNER = 400, 250, 60  # The pitch reaches this far from its centre, at (0, 0).
MOUTH, DEPTH = 75, 50  # A goal is twice as wide as MOUTH.
CAR, BALL = (44, 26), 16
ENGINE, STEERING, GRIP = 420, 3.4, 6

QUARTER = [
    Vec2d(LENGTH + DEPTH, MOUTH),
    Vec2d(LENGTH, MOUTH),
    Vec2d(LENGTH, WIDTH - CORNER),
    Vec2d(LENGTH - CORNER, WIDTH),
]
HALF = QUARTER + [Vec2d(-x, y) for x, y in reversed(QUARTER)]
OUTLINE = HALF + [-corner for corner in HALF]
WALLS = [
    # Each is a thick slab outside an edge, so that nothing can be squeezed through it.
    physics.Polygon([a, b, b + out, a + out])
    for a, b in zip(OUTLINE, OUTLINE[1:] + OUTLINE[:1], strict=True)
    for out in [(b - a).perpendicular_normal() * -40]
]
NETS = [
    physics.Collider(tw.Box(DEPTH, 2 * MOUTH, offset=(x, 0)), name="net", sensor=True)
    for x in (LENGTH + 2 * BALL + DEPTH / 2, -LENGTH - 2 * BALL - DEPTH / 2)
]


class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)
    dy: int = tw.field(min=-1, max=1)


class Moving(tw.Entity["Football"]):
    """A body's whole state is in these fields, so Tickwire can send it and roll it back."""

    predicted_by = "all"

    pos: Vec2d = tw.field(step=0.01)
    vel: Vec2d = tw.field(step=0.01)
    angle: float = tw.angle()
    spin: float = tw.field(step=0.001)


class Car(Moving):
    body = physics.RigidBody(tw.Box(*CAR), mass=4, friction=0.1, elasticity=0.5, damping=0.25)

    team: int
    lane: int

    def control(self, controls: Controls, dt: float) -> None:
        ahead = Vec2d(tw.math.cos(self.angle), tw.math.sin(self.angle))
        skid = self.vel - ahead * self.vel.dot(ahead)
        self.vel -= (ahead * controls.dy * ENGINE + skid * GRIP) * dt
        self.spin += (controls.dx * STEERING - self.spin) * 12 * dt

    def line_up(self) -> None:
        place = (LENGTH * (self.team - 0.5) * 1.2, (0, 70, -70)[self.lane])
        self.teleport(pos=place, vel=(0, 0), angle=tw.math.pi * self.team, spin=0)


class Ball(Moving):
    body = physics.RigidBody(tw.Circle(BALL), mass=1, friction=0.5, elasticity=0.8, damping=0.5)

    restart_in: float = tw.field(glide=False)
    """After a goal, the seconds until the kick-off."""

    def on_contact(self, contact: physics.Contact) -> None:
        if contact.other_part == "net":
            if not self.restart_in:
                self.restart_in = 2
                self.game.score[self.pos.x < 0] += 1  # Only the server's change to this counts.
        elif contact.speed > 120:
            self.bounced(contact.point)

    @tw.effect
    def bounced(self, at: Vec2d) -> None:
        """The window draws a ring for each, as soon as it is predicted."""


class Football(tw.Game):
    controls, entities, max_players = Controls, (Car, Ball), 6
    space = physics.Space(WALLS + NETS)

    score: list[int] = tw.field(default_factory=lambda: [0, 0])

    def on_start(self) -> None:
        self.world.spawn(Ball())

    def on_join(self, player: tw.Player) -> None:
        taken = {(car.lane, car.team) for car in self.world.all(Car)}
        lane, team = min({divmod(seat, 2) for seat in range(self.max_players)} - taken)
        self.world.spawn(Car(team=team, lane=lane), owner=player).line_up()

    def predicted_step(self, dt: float) -> None:
        self.space.step(dt)
        for ball in self.world.all(Ball):
            if ball.restart_in > dt:
                ball.restart_in -= dt
            elif ball.restart_in:
                ball.teleport(pos=(0, 0), vel=(0, 0), spin=0, restart_in=0)
                for car in self.world.all(Car):
                    car.line_up()


def play(client: tw.Client[Football] | tw.Peer[Football]) -> None:
    import pygame  # Here, because a browser imports this module and has no pygame.
    from pygame import draw

    pygame.init()
    pygame.display.set_caption("Car football")
    screen, clock = pygame.display.set_mode((960, 620)), pygame.time.Clock()
    font, centre = pygame.font.Font(None, 56), Vec2d(480, 340)
    teams, chalk, dark = ((80, 160, 255), (255, 140, 60)), (205, 232, 205), (22, 27, 38)
    rings: list[tuple[Vec2d, int]] = []

    pitch = pygame.Surface(screen.get_size())
    pitch.fill(dark)
    outline = [centre + corner for corner in OUTLINE]
    for stripe in range(12):
        pitch.set_clip((80 * stripe, 0, 80, 620))
        draw.polygon(pitch, (46, 125, 70) if stripe % 2 else (52, 136, 77), outline)
    pitch.set_clip(None)
    for colour, x in zip(teams, (-LENGTH - DEPTH, LENGTH), strict=True):
        net = pygame.Rect(centre + Vec2d(x, -MOUTH), (DEPTH, 2 * MOUTH))
        draw.rect(pitch, pygame.Color(colour).lerp(dark, 0.55), net)
    draw.polygon(pitch, chalk, outline, 3)
    draw.line(pitch, chalk, centre - (0, WIDTH), centre + Vec2d(0, WIDTH), 2)
    draw.circle(pitch, chalk, centre, 70, 2)

    def box(thing: Moving, colour: tuple[int, ...], x: float, y: float, w: float, h: float) -> None:
        corners = [
            Vec2d(x + a * w / 2, y + b * h / 2) for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]
        points = [centre + thing.pos + corner.rotated(thing.angle) for corner in corners]
        draw.polygon(screen, colour, points)
        draw.aalines(screen, colour, True, points)

    while not any(event.type == pygame.QUIT for event in pygame.event.get()):
        keys, now = pygame.key.get_pressed(), pygame.time.get_ticks()
        dx = keys[pygame.K_RIGHT] - keys[pygame.K_LEFT]
        client.update(Controls(dx=dx, dy=keys[pygame.K_DOWN] - keys[pygame.K_UP]))
        rings = [(at, began) for at, began in rings if now - began < 250]
        rings += [(e.effect.args["at"], now) for e in client.events if isinstance(e, tw.Raised)]

        screen.blit(pitch)
        for at, began in rings:
            draw.aacircle(screen, chalk, centre + at, 6 + (now - began) / 10, 1)
        for car in client.view.all(Car):
            for x in (-13, 13):
                box(car, dark, x, 0, 10, CAR[1] + 5)
            box(car, teams[car.team], 0, 0, *CAR)
            box(car, dark, 8, 0, 7, 20)
            if car.owner is client.player:
                box(car, (255, 255, 255), -6, 0, 14, 14)
        for ball in client.view.all(Ball):
            draw.aacircle(screen, "white", centre + ball.pos, BALL)
            for spot in range(5):
                at = ball.pos + Vec2d(10, 0).rotated(ball.angle + spot * tw.math.tau / 5)
                draw.aacircle(screen, dark, centre + at, 3)
        is_goal = any(ball.restart_in for ball in client.view.all(Ball))
        words = [*map(str, client.game.score), "GOAL!" if is_goal else ":"]
        for text, colour, x in zip(words, (*teams, chalk), (380, 580, 480), strict=True):
            picture = font.render(text, True, colour)
            screen.blit(picture, picture.get_rect(center=(x, 48)))
        tw.draw_net_graph(client, screen)
        pygame.display.flip()
        clock.tick(60)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("address", nargs="?", help="the game to join; leave it out to host")
    parser.add_argument("--rollback", action="store_true", help="play peer to peer")
    given = parser.parse_args()
    client: tw.Client[Football] | tw.Peer[Football]
    if given.rollback:
        client = tw.Peer(Football, given.address, mode="rollback", players=2)
    else:
        client = tw.connect(Football, given.address) if given.address else tw.host(Football)
    with client:
        play(client)
