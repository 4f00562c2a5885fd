"""Draws the table."""

from collections.abc import Sequence

import pygame

import tickwire as tw
from tickwire.demos.hockey import game as rules
from tickwire.demos.hockey.game import Controls, Hockey, Mallet, Puck
from tickwire.demos.shell import WHITE, WIDTH, Shell, colour_of, dim

_ROOM, _ICE, _LINES, _GOAL = (14, 17, 26), (36, 48, 70), (84, 108, 150), (255, 200, 90)
_RING_SECONDS = 0.25
_TABLE = pygame.Rect(rules.LEFT, rules.TOP, rules.RIGHT - rules.LEFT, rules.BOTTOM - rules.TOP)


class Window(Shell[Hockey]):
    help = "mouse move the mallet    Enter chat"
    _rings: Sequence[tuple[tuple[float, float], float]] = ()
    """The place and the age of each ring that a clack has left."""

    def controls(self, dx: float, dy: float, pressed: set[str]) -> Controls:
        x, y = pygame.mouse.get_pos()
        return Controls(x=x, y=y, moving=bool(x or y))

    def draw(self, dt: float) -> None:
        client = self.client
        self._draw_table()
        clacks = [event.effect.args for event in client.events if isinstance(event, tw.Raised)]
        aged = [(at, age + dt) for at, age in self._rings if age < _RING_SECONDS]
        self._rings = aged + [((clack["x"], clack["y"]), 0) for clack in clacks]
        for at, age in self._rings:
            self.circle(dim(WHITE, 1 - 3 * age), at, 8 + 160 * age, 2)
        for puck in client.view.all(Puck):
            self.circle(WHITE, (puck.x, puck.y), rules.PUCK_RADIUS)
        for mallet in client.view.all(Mallet):
            at, colour = (mallet.x, mallet.y), colour_of(mallet.owner)
            self.circle(dim(colour, 0.6), at, rules.MALLET_RADIUS)
            self.circle(colour, at, rules.MALLET_RADIUS / 2)
            if mallet.owner is client.player:
                self.circle(WHITE, at, rules.MALLET_RADIUS, 2)
        score = "{} : {}".format(*client.game.goals) if client.view.all(Puck) else "Connecting"
        self.write(score, 96, WHITE, center=(WIDTH / 2, 95))
        self.draw_scores()

    def _draw_table(self) -> None:
        screen, table = self.screen, _TABLE
        screen.fill(_ROOM)
        pygame.draw.rect(screen, _LINES, table.inflate(16, 16), border_radius=14)
        pygame.draw.rect(screen, _ICE, table, border_radius=8)
        pygame.draw.line(screen, _LINES, table.midtop, table.midbottom, 3)
        self.circle(_LINES, table.center, 80, 3)
        for x in (table.left - 8, table.right):
            pygame.draw.rect(screen, _GOAL, (x, table.centery - rules.GOAL, 8, 2 * rules.GOAL))
