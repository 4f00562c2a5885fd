"""Draws the deathmatch. Everything that flashes comes from `client.events`."""

from dataclasses import dataclass

import pygame
from pygame import Vector2

import tickwire as tw
from tickwire.demos.deathmatch import entities as arena
from tickwire.demos.deathmatch.entities import RADIUS, Ball, Controls, Fighter, Rocket
from tickwire.demos.deathmatch.game import FRAG_LIMIT, Deathmatch
from tickwire.demos.deathmatch.level import FLOOR, TILE, WALLS
from tickwire.demos.shell import GREY, HEIGHT, WHITE, WIDTH, Colour, Shell, aim_from, colour_of, dim
from tickwire.testing import Link

_FLOOR, _WALL, _EDGE = (54, 60, 76), (17, 19, 27), (96, 108, 138)
_SHADOW, _CLEAR = (30, 33, 44), (255, 0, 255)
_RED, _GREEN, _FIRE = (255, 90, 90), (130, 235, 150), (255, 190, 90)
_TILES = [pygame.Rect(x * TILE, y * TILE, TILE, TILE) for x, y in FLOOR]


@dataclass
class _Flash:
    """A line if it has an end, and otherwise a ring."""

    start: Vector2
    colour: Colour
    life: float
    end: Vector2 | None = None
    radius: float = 0
    age: float = 0


class Window(Shell[Deathmatch]):
    help = "WASD move    left button rifle    right button shotgun    space rocket    Enter chat"

    def __init__(self, client: tw.Client[Deathmatch], link: Link) -> None:
        super().__init__(client, link)
        self._floor, self._walls = _paint_floor(), _paint_walls()
        self._flashes: list[_Flash] = []
        self._confirmed = self._cancelled = 0

    def controls(self, dx: float, dy: float, pressed: set[str]) -> Controls:
        aim = aim_from(self.client.game.avatar_of(self.client.player))
        controls = Controls(dx=dx, dy=dy, aim=aim, compensate=self.compensate)
        controls.rifle, controls.shotgun = "left" in pressed, "right" in pressed
        controls.rocket = "space" in pressed
        return controls

    def draw(self, dt: float) -> None:
        client, screen = self.client, self.screen
        me = client.game.avatar_of(client.player)
        self._take_events(me)
        screen.blit(self._floor, (0, 0))
        for ball in client.view.all(Ball):
            self.circle((225, 215, 180), (ball.x, ball.y), arena.BALL_RADIUS)
            self.circle((150, 130, 90), (ball.x, ball.y), arena.BALL_RADIUS - 6, 2)
        self._draw_flashes(dt)
        for rocket in client.view.all(Rocket):
            at = Vector2(rocket.x, rocket.y)
            self._flashes.append(_Flash(at, GREY, 0.3, radius=6))
            pygame.draw.line(screen, _FIRE, at, at - Vector2(16, 0).rotate_rad(rocket.heading), 6)
        for fighter in client.view.all(Fighter):
            if fighter.health:
                self._draw_fighter(fighter, fighter is me)
        if me:
            self._draw_shadows(Vector2(me.x, me.y))
        screen.blit(self._walls, (0, 0))
        self._draw_status(me)

    def _draw_shadows(self, eye: Vector2) -> None:
        """The server sends what is just round a corner, so that it is here in time. Cover it."""
        for x1, y1, x2, y2 in WALLS.segments:
            start, end = Vector2(x1, y1), Vector2(x2, y2)
            if abs((start - eye).cross(end - eye)) > 1:
                first, last = (start - eye).normalize(), (end - eye).normalize()
                rays = (last, (first + last).normalize(), first)
                far = [eye + ray * 2 * WIDTH for ray in rays]
                pygame.draw.polygon(self.screen, _SHADOW, [start, end, *far])

    def _take_events(self, me: Fighter | None) -> None:
        flash = self._flashes.append
        for event in self.client.events:
            match event:
                case tw.Raised(tw.Effect("tracer", shooter, args)):
                    start = Vector2(shooter.x, shooter.y)
                    end = start + Vector2(args["length"], 0).rotate_rad(args["heading"])
                    flash(_Flash(start, colour_of(shooter.owner), 0.25, end))
                case tw.Raised(tw.Effect("splash", _, {"victim": victim})):
                    flash(_Flash(Vector2(victim.x, victim.y), _RED, 0.25, radius=30))
                case tw.Raised(tw.Effect("burst", _, {"x": x, "y": y})):
                    flash(_Flash(Vector2(x, y), _FIRE, 0.35, radius=arena.BLAST_RADIUS))
                case tw.Confirmed(tw.Effect("splash", shooter)) if shooter is me:
                    self._confirmed += 1
                    flash(_Flash(Vector2(pygame.mouse.get_pos()), _GREEN, 0.2, radius=16))
                case tw.Cancelled(tw.Effect("splash")):
                    self._cancelled += 1
                case tw.Changed(Fighter() as fighter, "health", _, 0):
                    at, colour = Vector2(fighter.x, fighter.y), colour_of(fighter.owner)
                    flash(_Flash(at, colour, 0.6, radius=55))

    def _draw_flashes(self, dt: float) -> None:
        for flash in self._flashes:
            done = flash.age / flash.life
            colour = pygame.Color(flash.colour).lerp(_FLOOR, done)
            if flash.end is None:
                self.circle(colour, flash.start, 3 + flash.radius * done**0.5, 3)
            else:
                pygame.draw.line(self.screen, colour, flash.start, flash.end, 2)
            flash.age += dt
        self._flashes = [flash for flash in self._flashes if flash.age < flash.life]

    def _draw_fighter(self, fighter: Fighter, mine: bool) -> None:
        screen, at, colour = self.screen, Vector2(fighter.x, fighter.y), colour_of(fighter.owner)
        pygame.draw.line(screen, WHITE, at, at + Vector2(RADIUS + 10, 0).rotate_rad(fighter.aim), 5)
        self.circle(colour, at, RADIUS)
        self.circle(WHITE if mine else dim(colour, 0.5), at, RADIUS, 2)
        pygame.draw.rect(screen, _WALL, (at.x - 16, at.y + 19, 32, 4))
        health = 32 * fighter.health / arena.HEALTH
        pygame.draw.rect(screen, colour, (at.x - 16, at.y + 19, health, 4))
        name = self.client.game.card_of(fighter.owner).name
        self.write(name, 20, WHITE if mine else colour, center=(at.x, at.y - 27))

    def _draw_status(self, me: Fighter | None) -> None:
        game = self.client.game
        banner = "Back in a moment" if me and not me.health else ""
        banner = banner if game.players else "Connecting"
        banner = f"{game.winner} wins" if game.winner else banner
        self.write(banner, 54, WHITE, center=(WIDTH / 2, HEIGHT / 3))
        self.write(f"First to {FRAG_LIMIT}", 28, WHITE, midtop=(WIDTH / 2, 14))
        wait = me.rocket_reload if me else 0
        rocket = f"rocket in {wait:.1f} s" if wait else "rocket ready"
        tally = f"your hits: {self._confirmed} confirmed, {self._cancelled} cancelled     {rocket}"
        self.write(tally, 21, GREY, midtop=(WIDTH / 2, 46))
        self.draw_scores()


def _paint_floor() -> pygame.Surface:
    image = pygame.Surface((WIDTH, HEIGHT))
    image.fill(dim(_FLOOR, 0.88))
    for tile in _TILES:
        image.fill(_FLOOR, tile.inflate(-2, -2))
    return image


def _paint_walls() -> pygame.Surface:
    image = pygame.Surface((WIDTH, HEIGHT))
    image.fill(_WALL)
    for colour, margin in ((_EDGE, 6), (_CLEAR, 0)):
        for tile in _TILES:
            image.fill(colour, tile.inflate(margin, margin))
    image.set_colorkey(_CLEAR, pygame.RLEACCEL)
    return image
