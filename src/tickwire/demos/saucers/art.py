"""Draws the sky. Stars and explosions exist only here, and cost the network nothing."""

import functools
import math
import random
from dataclasses import dataclass

import pygame
from pygame import Surface, Vector2

import tickwire as tw
from tickwire.demos.saucers import entities as sky
from tickwire.demos.saucers.entities import HEIGHT, WIDTH, Breed
from tickwire.demos.shell import WHITE, Colour, colour_of, dim, text

CORE = (90, 230, 255)
_HULL = ((19, 0), (-12, 13), (-6, 0), (-12, -13))
_BREEDS = {
    Breed.THIEF: (130, 235, 120),
    Breed.HUNTER: (255, 105, 105),
    Breed.GUNNER: (255, 175, 70),
    Breed.MOTHER: (215, 120, 255),
}


@functools.lru_cache(maxsize=128)
def _glow(colour: Colour, radius: int) -> Surface:
    image = Surface((2 * radius, 2 * radius))
    for ring in range(radius, 0, -1):
        shade = dim(colour, 0.55 * (1 - ring / radius) ** 2)
        pygame.draw.circle(image, shade, (radius, radius), ring)
    return image


@functools.cache
def _saucer(breed: Breed) -> Surface:
    r, colour = breed.radius * 4, _BREEDS[breed]
    image = Surface((2.4 * r, 2 * r), pygame.SRCALPHA)
    pygame.draw.ellipse(image, (190, 225, 245), (0.7 * r, 0.3 * r, r, r))
    pygame.draw.ellipse(image, WHITE, (0.9 * r, 0.4 * r, 0.25 * r, 0.18 * r))
    pygame.draw.ellipse(image, dim(colour, 0.45), (0.1 * r, 0.85 * r, 2.2 * r, 0.75 * r))
    pygame.draw.ellipse(image, colour, (0, 0.72 * r, 2.4 * r, 0.66 * r))
    for n in range(-2, 3):
        pygame.draw.circle(image, WHITE, ((1.2 + n * 0.42) * r, (1.2 - n * n * 0.03) * r), r / 14)
    return pygame.transform.smoothscale_by(image, 0.25)


@dataclass
class _Spark:
    at: Vector2
    velocity: Vector2
    life: float
    colour: Colour


class Painter:
    """Draws Saucers' world, with the stars and sparks that only this window has."""

    def __init__(self, screen: Surface) -> None:
        self._screen = screen
        self._time = 0.0
        self._sparks: list[_Spark] = []
        self._last_at: dict[int, Vector2] = {}
        self._stars = [
            (random.uniform(0, WIDTH), random.uniform(0, HEIGHT), random.uniform(0.2, 1))
            for _ in range(160)
        ]
        self._space = Surface((WIDTH, HEIGHT))
        self._space.fill((7, 8, 20))
        for x, y, colour in ((250, 560, (60, 20, 90)), (1050, 170, (10, 50, 90))):
            self._space.blit(_glow(colour, 520), (x - 520, y - 520), None, pygame.BLEND_ADD)

    def explode(self, x: float, y: float, size: int) -> None:
        for _ in range(2 * size):
            velocity = Vector2(random.uniform(20, 90 + 7 * size), 0).rotate(random.uniform(0, 360))
            colour = random.choice([(255, 230, 150), (255, 150, 60), (255, 90, 60)])
            self._sparks.append(_Spark(Vector2(x, y), velocity, random.uniform(0.2, 0.8), colour))

    def draw_space(self, dt: float) -> None:
        self._time += dt
        screen = self._screen
        screen.blit(self._space, (0, 0))
        for x, y, depth in self._stars:
            size = 1 + (depth > 0.8)
            screen.fill(dim(WHITE, depth), ((x - self._time * 14 * depth) % WIDTH, y, size, size))

    def draw(self, view: tw.World, me: tw.Player | None, dt: float) -> None:
        screen = self._screen
        self.draw_space(dt)
        for radius in (62, 100):
            pygame.draw.aacircle(screen, (30, 60, 90), (WIDTH / 2, HEIGHT / 2), radius, 1)
        for core in view.all(sky.Core):
            self._core(core)
        for prize in view.all(sky.Prize):
            if prize.life > 2.5 or self._time % 0.25 < 0.15:
                self._light(prize, (255, 235, 90), 34)
                pygame.draw.aacircle(screen, (255, 235, 90), (prize.x, prize.y), 11, 2)
                self._centred(text("3", 20), prize.x, prize.y + 1)
        for saucer in view.all(sky.Saucer):
            self._saucer(saucer)
        for plasma in view.all(sky.Plasma):
            self._light(plasma, (255, 70, 130), 20)
            pygame.draw.aacircle(screen, (255, 190, 210), (plasma.x, plasma.y), 4)
        for bullet in view.all(sky.Bullet):
            at, colour = Vector2(bullet.x, bullet.y), colour_of(bullet.owner)
            self._light(bullet, colour, 12)
            pygame.draw.line(screen, colour, at, at - Vector2(13, 0).rotate_rad(bullet.heading), 3)
        ships = [ship for ship in view.all(sky.Ship) if ship.shields]
        for ship in ships:
            self._ship(ship, ship.owner is me)
        self._last_at = {ship.id: Vector2(ship.x, ship.y) for ship in ships}
        self._draw_sparks(dt)

    def _centred(self, image: Surface, x: float, y: float, flags: int = 0) -> None:
        self._screen.blit(image, image.get_rect(center=(round(x), round(y))), None, flags)

    def _light(self, body: sky.Body, colour: Colour, radius: int) -> None:
        self._centred(_glow(colour, radius), body.x, body.y, pygame.BLEND_ADD)

    def _core(self, core: sky.Core) -> None:
        x, y = core.x, core.y + 2 * math.sin(self._time * 3 + core.id)
        if carrier := core.carrier:
            cone = [(carrier.x, carrier.y), (x - 18, y + 14), (x + 18, y + 14)]
            pygame.draw.polygon(self._screen, (40, 90, 60), cone)
        self._light(core, CORE, 34)
        pygame.draw.polygon(self._screen, CORE, [(x, y - 12), (x + 8, y), (x, y + 12), (x - 8, y)])
        pygame.draw.polygon(self._screen, WHITE, [(x, y - 12), (x, y + 12), (x - 8, y)])

    def _saucer(self, saucer: sky.Saucer) -> None:
        radius, colour = saucer.breed.radius, _BREEDS[saucer.breed]
        self._light(saucer, dim(colour, 0.7), 2 * radius)
        self._centred(_saucer(saucer.breed), saucer.x, saucer.y)
        if saucer.health < 1:
            bar = (saucer.x - radius, saucer.y - radius - 4, 2 * radius * max(saucer.health, 0), 3)
            pygame.draw.rect(self._screen, colour, bar)

    def _ship(self, ship: sky.Ship, mine: bool) -> None:
        screen, colour = self._screen, colour_of(ship.owner)
        at, ahead = Vector2(ship.x, ship.y), Vector2(1, 0).rotate_rad(ship.heading)
        if (at - self._last_at.get(ship.id, at)).length() > 1:
            drift = Vector2(random.uniform(-25, 25), random.uniform(-25, 25))
            self._sparks.append(_Spark(at.copy(), drift, 0.35, colour))
        if ship.beam:
            for width, tint in ((60, dim(colour, 0.6)), (22, WHITE)):
                pygame.draw.line(screen, tint, at, at + ahead * 1600, 1 + int(width * ship.beam))
        elif mine and not ship.recharge:
            for far in range(40, 400, 18):
                screen.fill(dim(colour, 0.7 - far / 700), (at + ahead * far, (2, 2)))
        self._light(ship, colour, 40)
        hull = [at + Vector2(corner).rotate_rad(ship.heading) for corner in _HULL]
        pygame.draw.polygon(screen, colour, hull)
        pygame.draw.aalines(screen, WHITE, True, hull)
        if ship.safe and self._time % 0.2 < 0.12:
            pygame.draw.aacircle(screen, WHITE, at, 25, 1)
        name = ship.game.card_of(ship.owner).name
        self._centred(text(name, 20, WHITE if mine else colour), at.x, at.y - 32)
        for n in range(ship.shields):
            pygame.draw.rect(screen, colour, (at.x - 13 + 9 * n, at.y + 24, 7, 3))

    def _draw_sparks(self, dt: float) -> None:
        for spark in self._sparks:
            spark.at += spark.velocity * dt
            spark.velocity *= 0.08**dt
            spark.life -= dt
            pygame.draw.circle(self._screen, dim(spark.colour, spark.life * 2.5), spark.at, 2)
        self._sparks = [spark for spark in self._sparks if spark.life > 0]
