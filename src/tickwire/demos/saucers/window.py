"""The game loop, the keys, and the text around the edges."""

import math
import time

import pygame

import tickwire as tw
from tickwire.demos.saucers import art, pilot
from tickwire.demos.saucers.art import WHITE, Colour
from tickwire.demos.saucers.entities import HEIGHT, WIDTH, Controls, Core, Ship
from tickwire.demos.saucers.game import MAX_CHAT, Saucers
from tickwire.testing import Link

_GREY, _ON, _OFF = (140, 150, 175), (130, 235, 150), (255, 120, 120)
_PRESETS = {pygame.K_1: "perfect", pygame.K_2: "typical", pygame.K_3: "bad", pygame.K_4: "awful"}
_HELP = "WASD move    mouse aim    left button guns    right button or space beam    Enter chat"


class Window:
    def __init__(self, client: tw.Client[Saucers], link: Link) -> None:
        pygame.display.init()
        pygame.font.init()
        pygame.display.set_caption("Saucers")
        self._screen = pygame.display.set_mode((WIDTH, HEIGHT), pygame.SCALED | pygame.RESIZABLE)
        pygame.mouse.set_cursor(pygame.SYSTEM_CURSOR_CROSSHAIR)
        pygame.key.stop_text_input()
        self._painter = art.Painter(self._screen)
        self._client = client
        self._link = link
        self._compensate = True
        self._typing: str | None = None
        self._open = True
        self._chat: list[tuple[float, str]] = []
        self._stats, self._stats_at, self._down_rate = client.stats, time.monotonic(), 0.0

    def run(self, seconds: float | None) -> None:
        clock, client = pygame.time.Clock(), self._client
        end = math.inf if seconds is None else time.monotonic() + seconds
        try:
            while self._open and time.monotonic() < end:
                dt = clock.tick(120) / 1000
                client.update(self._controls())
                while client.game.blasts:
                    self._painter.explode(*client.game.blasts.pop())
                self._painter.draw(client.view, client.player, dt)
                self._draw_match()
                self._draw_network()
                self._draw_chat()
                pygame.display.flip()
        finally:
            pygame.display.quit()

    def _controls(self) -> Controls:
        controls = Controls(compensate=self._compensate)
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self._open = False
            elif event.type == pygame.MOUSEBUTTONDOWN:
                controls.beam |= event.button == pygame.BUTTON_RIGHT
            elif self._typing is not None:
                self._type(event, self._typing)
            elif event.type == pygame.KEYDOWN:
                controls.beam |= event.key == pygame.K_SPACE
                self._command(event.key)
        if self._typing is None:
            keys = pygame.key.get_pressed()
            controls.dx = (keys[pygame.K_d] or keys[pygame.K_RIGHT]) - (
                keys[pygame.K_a] or keys[pygame.K_LEFT]
            )
            controls.dy = (keys[pygame.K_s] or keys[pygame.K_DOWN]) - (
                keys[pygame.K_w] or keys[pygame.K_UP]
            )
        controls.fire = pygame.mouse.get_pressed()[0]
        if ship := pilot.ship_of(self._client.view, self._client.player):
            x, y = pygame.mouse.get_pos()
            controls.aim = math.atan2(y - ship.y, x - ship.x)
        return controls

    def _command(self, key: int) -> None:
        client, link = self._client, self._link
        if key == pygame.K_ESCAPE:
            self._open = False
        elif key == pygame.K_RETURN:
            self._typing = ""
            pygame.key.start_text_input()
        elif key in _PRESETS:
            preset = Link.named(_PRESETS[key])
            for setting in ("rtt", "jitter", "loss", "burst"):
                setattr(link, setting, getattr(preset, setting))
        elif key in (pygame.K_5, pygame.K_6):
            link.rtt = min(max(link.rtt + (0.05 if key == pygame.K_6 else -0.05), 0), 1)
        elif key in (pygame.K_7, pygame.K_8):
            link.loss = min(max(link.loss + (0.05 if key == pygame.K_8 else -0.05), 0), 0.5)
        client.tuning.prediction ^= key == pygame.K_p
        client.tuning.interpolation ^= key == pygame.K_i
        self._compensate ^= key == pygame.K_l

    def _type(self, event: pygame.Event, typed: str) -> None:
        if event.type == pygame.TEXTINPUT:
            self._typing = (typed + event.text)[:MAX_CHAT]
        elif event.type == pygame.KEYDOWN and event.key == pygame.K_BACKSPACE:
            self._typing = typed[:-1]
        elif event.type == pygame.KEYDOWN and event.key in (pygame.K_RETURN, pygame.K_ESCAPE):
            if event.key == pygame.K_RETURN:
                self._client.game.say(typed)
            self._typing = None
            pygame.key.stop_text_input()

    def _write(self, words: str, size: int, colour: Colour, **anchor: tuple[float, float]) -> None:
        image = art.text(words, size, colour)
        self._screen.blit(image, image.get_rect(**anchor))

    def _draw_match(self) -> None:
        client, game = self._client, self._client.game
        mine = pilot.ship_of(client.view, client.player)
        banner = game.banner if client.connected else "Connecting"
        if mine and not mine.shields:
            banner = f"Back in {math.ceil(mine.safe)}"
        self._write(banner, 54, WHITE, center=(WIDTH / 2, 170))
        status = (
            f"Wave {game.wave}     Cores {len(client.view.all(Core))}     Best {game.best_wave}"
        )
        self._write(status, 28, art.CORE, midtop=(WIDTH / 2, 14))
        self._write(_HELP, 20, _GREY, midbottom=(WIDTH / 2, HEIGHT - 8))
        for row, ship in enumerate(sorted(client.view.all(Ship), key=lambda ship: -ship.score)):
            colour, y = art.colour_of(ship.owner), 14 + 21 * row
            self._write(ship.name, 23, colour, topright=(WIDTH - 90, y))
            self._write(f"{ship.score:,}", 23, colour, topright=(WIDTH - 16, y))

    def _draw_network(self) -> None:
        client, link, now = self._client, self._link, time.monotonic()
        if now - self._stats_at > 0.5:
            received = client.stats.bytes_down - self._stats.bytes_down
            self._down_rate = received / (now - self._stats_at)
            self._stats, self._stats_at = client.stats, now
        stats = self._stats
        switches = {
            "P": ("prediction", client.tuning.prediction),
            "I": ("interpolation", client.tuning.interpolation),
            "L": ("lag compensation", self._compensate),
        }
        rows = [
            ("", f"RTT {stats.rtt * 1000:.0f} ms    loss {stats.loss:.0%}", WHITE),
            ("", f"{self._down_rate / 1000:.1f} kB/s    {stats.corrections} corrections", WHITE),
            ("1-4", "perfect, typical, bad, awful", _GREY),
            ("5 6", f"added delay {link.rtt * 1000:.0f} ms", _GREY),
            ("7 8", f"added loss {link.loss:.0%}", _GREY),
            *[
                (key, f"{name} {'on' if on else 'off'}", _ON if on else _OFF)
                for key, (name, on) in switches.items()
            ],
        ]
        for row, (key, words, colour) in enumerate(rows):
            self._write(key, 20, WHITE, topleft=(14, 14 + 19 * row))
            self._write(words, 20, colour, topleft=(48 if key else 14, 14 + 19 * row))

    def _draw_chat(self) -> None:
        now, heard = time.monotonic(), self._client.game.chat
        self._chat += [(now, f"{who}: {words}" if who else words) for who, words in heard]
        heard.clear()
        self._chat = [(at, line) for at, line in self._chat[-6:] if now - at < 12]
        lines = [line for _, line in self._chat]
        if self._typing is not None:
            lines.append(f"> {self._typing}_")
        for row, line in enumerate(reversed(lines)):
            self._write(line, 23, WHITE, bottomleft=(14, HEIGHT - 36 - 21 * row))
