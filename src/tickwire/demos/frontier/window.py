"""Draws the world around the player. Each zone, and each thing, has the colour of its server."""

import math

import pygame

from tickwire.demos.frontier import game as rules
from tickwire.demos.frontier.game import Bolt, Controls, Frontier, Rover, Wisp
from tickwire.demos.shell import GREY, HEIGHT, WHITE, WIDTH, Colour, Shell, dim

_VOID = (8, 10, 16)
_MAP = pygame.Rect(WIDTH - 196, HEIGHT - 226, 180, 180)
_ROVER = ((22, 0), (16, 2.4), (7, math.pi), (16, -2.4))
"""The distance and the angle of each corner."""
_PALETTE = [
    (90, 200, 255),
    (255, 170, 70),
    (130, 235, 130),
    (240, 120, 220),
    (250, 235, 110),
    (170, 150, 255),
]


class Window(Shell[Frontier]):
    shows_network = True
    help = "WASD move    mouse aim    left button fire    Enter chat"
    _corner = (rules.SIZE / 2 - WIDTH / 2, rules.SIZE / 2 - HEIGHT / 2)

    def controls(self, dx: float, dy: float, pressed: set[str]) -> Controls:
        x, y = pygame.mouse.get_pos()
        aim = math.atan2(y - HEIGHT / 2, x - WIDTH / 2)
        return Controls(dx=dx, dy=dy, aim=aim, fire=bool(pressed & {"left", "space"}))

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return x - self._corner[0], y - self._corner[1]

    def _colour(self, number: int) -> Colour:
        numbers = [rules.server_number(each) for each in sorted({*self.client.game.servers})]
        return _PALETTE[numbers.index(number) % len(_PALETTE)] if number in numbers else WHITE

    def draw(self, dt: float) -> None:
        client, screen = self.client, self.screen
        if me := client.game.avatar_of(client.player) if client.player else None:
            self._corner = (me.x - WIDTH / 2, me.y - HEIGHT / 2)
        screen.fill(_VOID)
        self._draw_zones()
        for wisp in client.view.all(Wisp):
            at, colour = self._at(wisp.x, wisp.y), self._colour(wisp.server)
            self.circle(dim(colour, 0.45), at, rules.WISP_RADIUS)
            self.circle(colour, at, 3 * max(wisp.lives, 1))
        for bolt in client.view.all(Bolt):
            tail = bolt.x - 16 * math.cos(bolt.heading), bolt.y - 16 * math.sin(bolt.heading)
            pygame.draw.line(screen, WHITE, self._at(bolt.x, bolt.y), self._at(*tail), 3)
        for rover in client.view.all(Rover):
            self._draw_rover(rover)
        self._draw_map(me)
        self.draw_scores()

    def _draw_zones(self) -> None:
        game, screen = self.client.game, self.screen
        for (left, top, right, bottom), server in zip(game.borders, game.servers, strict=False):
            colour = self._colour(rules.server_number(server))
            zone = pygame.Rect(*self._at(left, top), right - left, bottom - top)
            pygame.draw.rect(screen, dim(colour, 0.11), zone)
            pygame.draw.rect(screen, dim(colour, 0.6), zone, 2)
        for line in range(0, rules.SIZE, 100):
            for dot in range(0, rules.SIZE, 100):
                pygame.draw.rect(screen, dim(GREY, 0.5), (*self._at(line + 50, dot + 50), 2, 2))

    def _draw_rover(self, rover: Rover) -> None:
        (x, y), colour = self._at(rover.x, rover.y), self._colour(rover.server)
        points = [(far, rover.heading + turn) for far, turn in _ROVER]
        corners = [(x + far * math.cos(way), y + far * math.sin(way)) for far, way in points]
        pygame.draw.polygon(self.screen, colour, corners)
        pygame.draw.aalines(self.screen, WHITE, True, corners)
        self.write(self.client.game.card_of(rover.owner).name, 20, WHITE, midbottom=(x, y - 26))

    def _draw_map(self, me: Rover | None) -> None:
        game, scale = self.client.game, _MAP.width / rules.SIZE
        for (left, top, right, bottom), server in zip(game.borders, game.servers, strict=False):
            colour = self._colour(rules.server_number(server))
            size = (right - left) * scale, (bottom - top) * scale
            zone = pygame.Rect(_MAP.x + left * scale, _MAP.y + top * scale, *size)
            pygame.draw.rect(self.screen, dim(colour, 0.3), zone)
            pygame.draw.rect(self.screen, colour, zone, 1)
        if me and game.here < len(game.servers):
            self.circle(WHITE, (_MAP.x + me.x * scale, _MAP.y + me.y * scale), 4)
            words = f"On {game.servers[game.here] or 'the one server'}"
            self.write(words, 22, self._colour(me.server), bottomright=(_MAP.right, _MAP.top - 6))
