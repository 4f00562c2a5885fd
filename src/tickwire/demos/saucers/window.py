"""Saucers' keys, and the text around its edges."""

import math

import pygame

import tickwire as tw
from tickwire.demos.saucers import art
from tickwire.demos.saucers.entities import Controls, Core
from tickwire.demos.saucers.game import Saucers
from tickwire.demos.shell import WHITE, WIDTH, Shell, aim_from
from tickwire.testing import Link


class Window(Shell[Saucers]):
    shows_network = True
    help = "WASD move    mouse aim    left button guns    right button or space beam    Enter chat"

    def __init__(self, client: tw.Client[Saucers], link: Link) -> None:
        super().__init__(client, link)
        self._painter = art.Painter(self.screen)

    def controls(self, dx: float, dy: float, pressed: set[str]) -> Controls:
        aim = aim_from(self.client.game.avatar_of(self.client.player))
        fire, beam = pygame.mouse.get_pressed()[0], bool(pressed & {"right", "space"})
        return Controls(dx=dx, dy=dy, aim=aim, fire=fire, beam=beam, compensate=self.compensate)

    def draw(self, dt: float) -> None:
        client, game = self.client, self.client.game
        for event in client.events:
            if isinstance(event, tw.Raised):
                self._painter.explode(**event.effect.args)
        self._painter.draw(client.view, client.player, dt)
        mine = game.avatar_of(client.player)
        banner = game.banner if game.players else "Connecting"
        if mine and not mine.shields:
            banner = f"Back in {math.ceil(mine.safe)}"
        self.write(banner, 54, WHITE, center=(WIDTH / 2, 170))
        cores = len(client.view.all(Core))
        status = f"Wave {game.wave}     Cores {cores}     Best {game.best_wave}"
        self.write(status, 28, art.CORE, midtop=(WIDTH / 2, 14))
        self.draw_scores()
