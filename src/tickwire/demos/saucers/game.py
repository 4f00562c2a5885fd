"""The rules: waves, hits and scores; and the bots."""

import tickwire as tw
from tickwire import math
from tickwire.demos.chat import Card, Chatty
from tickwire.demos.saucers import entities as sky
from tickwire.demos.saucers.entities import HEIGHT, WIDTH, Breed, Controls, Core, Saucer, Ship

CORES = 6
PATIENCE = 20
"""The seconds after which the next wave comes, even if this one is not beaten."""


class Saucers(Chatty):
    avatar = Ship
    controls = Controls
    entities = (Ship, Saucer, Core, sky.Bullet, sky.Plasma, sky.Prize, Card)
    host_migration = True

    wave: int = 0
    best_wave: int = 0
    banner: str = "Defend the cores"
    pause: float = tw.field(default=3.0, audience="server")
    coming: list[Breed] = tw.field(audience="server")

    def on_start(self) -> None:
        self._place_cores()
        super().on_start()

    def on_join(self, player: tw.Player) -> None:
        super().on_join(player)
        self._launch(self.avatar_of(player))

    def step(self, dt: float) -> None:
        self._direct(dt)
        ships = {ship.owner: ship for ship in self.world.all(Ship)}
        for saucer in self.world.all(Saucer):
            x, y, radius = saucer.x, saucer.y, saucer.breed.radius + 4
            for bullet in self.world.all(sky.Bullet):
                if saucer.health > 0 and math.hypot(bullet.x - x, bullet.y - y) < radius:
                    self.world.despawn(bullet)
                    self.damage(saucer, 1, ships.get(bullet.owner))
        for ship in ships.values():
            if ship.shields:
                self._collide(ship)
            elif not ship.safe:
                self._launch(ship)
        for core in self.world.all(Core):
            if core.carrier and core.is_outside(40):
                self.world.despawn(core.carrier)
                self.world.despawn(core)
                self.hear("", "A core has been stolen")

    def damage(self, saucer: Saucer, amount: int, by: Ship | None) -> None:
        saucer.health -= amount / (saucer.breed.health * saucer.toughness) + 1e-9
        self.blast(saucer.x, saucer.y, saucer.breed.radius if saucer.health <= 0 else 3)
        if saucer.health <= 0:
            self.world.despawn(saucer)
            if by:
                self.card_of(by.owner).score += saucer.breed.score
            if self.secret_random.random() < 0.09 and not saucer.is_outside(-20):
                self.world.spawn(sky.Prize(x=saucer.x, y=saucer.y))

    def _collide(self, ship: Ship) -> None:
        for prize in self.world.all(sky.Prize):
            if ship.distance(prize) < sky.SHIP_RADIUS + 16:
                self.world.despawn(prize)
                ship.shields, ship.triple = sky.SHIELDS, 10
        threats: list[sky.Body] = [*self.world.all(sky.Plasma), *self.world.all(Saucer)]
        for threat in threats:
            reach = sky.SHIP_RADIUS + (threat.breed.radius if isinstance(threat, Saucer) else 2)
            if not ship.safe and ship.distance(threat) < reach:
                ship.shields -= 1
                ship.safe = 1.5 if ship.shields else 4
                self.blast(ship.x, ship.y, 10 if ship.shields else 30)
                if isinstance(threat, Saucer):
                    self.damage(threat, 2, ship)
                else:
                    self.world.despawn(threat)

    def _launch(self, ship: Ship) -> None:
        around = self.random.uniform(0, math.tau)
        x, y = WIDTH / 2 + 130 * math.cos(around), HEIGHT / 2 + 130 * math.sin(around)
        ship.teleport(x=x, y=y, vx=0, vy=0, shields=sky.SHIELDS, safe=2)

    def _place_cores(self) -> None:
        for n in range(CORES):
            x = WIDTH / 2 + 62 * math.cos(n * math.tau / CORES)
            y = HEIGHT / 2 + 62 * math.sin(n * math.tau / CORES)
            self.world.spawn(Core(x=x, y=y, home_x=x, home_y=y))

    def _direct(self, dt: float) -> None:
        self.pause -= dt
        if self.wave and not self.world.all(Core):
            self.banner, self.pause = f"The cores are gone. You reached wave {self.wave}", 7
            self.wave, self.coming = 0, []
            for saucer in self.world.all(Saucer):
                self.world.despawn(saucer)
        elif self.pause > 0:
            return
        elif self.coming:
            self.banner, self.pause = "", 0.3 + 2.0 / (1 + len(self.players) + self.wave / 2)
            self._send_in(self.coming.pop())
        elif not self.world.all(Saucer) or self.pause < -PATIENCE:
            self._next_wave()

    def _next_wave(self) -> None:
        if not self.world.all(Core):
            self._place_cores()
            for card in self.world.all(Card):
                card.score = 0
        self.wave += 1
        self.best_wave = max(self.best_wave, self.wave)
        count = round((4 + 2 * self.wave) * math.sqrt(max(len(self.players), 1)))
        breeds = [Breed.THIEF, Breed.HUNTER, Breed.THIEF, Breed.GUNNER][: self.wave + 1]
        self.coming = self.random.choices(breeds, k=count) + [Breed.MOTHER] * (self.wave % 4 == 0)
        self.banner = f"Wave {self.wave}" + (": the mothership" if self.wave % 4 == 0 else "")
        self.pause = 2

    def _send_in(self, breed: Breed) -> None:
        around = self.random.uniform(0, math.tau)
        x, y = WIDTH / 2 + 780 * math.cos(around), HEIGHT / 2 + 500 * math.sin(around)
        toughness = math.sqrt(len(self.players)) if breed is Breed.MOTHER else 1 + self.wave / 12
        self.world.spawn(Saucer(x=x, y=y, breed=breed, phase=around, toughness=max(toughness, 1)))

    def autopilot(self, player: tw.Player) -> Controls:
        if (ship := self.avatar_of(player)) is None:
            return Controls()
        patrol = self.tick / 150 + ship.id * 2.4
        dx = (WIDTH / 2 + 300 * math.cos(patrol) - ship.x) / 200
        dy = (HEIGHT / 2 + 190 * math.sin(patrol) - ship.y) / 200
        saucers = [saucer for saucer in self.world.all(Saucer) if not saucer.is_outside(0)]
        for body in [*saucers, *self.world.all(sky.Plasma), *self.world.all(sky.Prize)]:
            if ship.distance(body) < 110:
                pull = 1.5 if isinstance(body, sky.Prize) else -2.0
                dx += math.cos(ship.bearing(body)) * pull
                dy += math.sin(ship.bearing(body)) * pull
        thieves = [core.carrier for core in self.world.all(Core) if core.carrier]
        target = min(thieves or saucers, key=ship.distance, default=None)
        if target is None or ship.distance(target) > (700 if thieves else 330):
            return Controls(dx=dx, dy=dy, aim=math.atan2(dy, dx))
        # A wingman should help, and leave the glory to people.
        beam = self.random.random() < 0.004
        aim = ship.bearing(target) + (0 if beam else 0.22 * math.sin(self.tick / 11 + ship.id))
        fire = (self.tick + ship.id * 40) % 120 < 70
        return Controls(dx=dx, dy=dy, aim=aim, fire=fire, beam=beam)

    @tw.effect
    def blast(self, x: float, y: float, size: int) -> None:
        """The window finds these in `client.events`."""
