"""The rules, and the bots."""

import tickwire as tw
from tickwire import math
from tickwire.demos.chat import Card, Chatty
from tickwire.demos.deathmatch import entities as arena
from tickwire.demos.deathmatch import level
from tickwire.demos.deathmatch.entities import Ball, Controls, Fighter, Rocket

FRAG_LIMIT = 15


class Deathmatch(Chatty):
    avatar = Fighter
    controls = Controls
    entities = (Fighter, Rocket, Ball, Card)
    interest = tw.LineOfSight(level.WALLS, speed=arena.SPEED, size=arena.RADIUS)

    winner: str = ""
    next_round_at: int = tw.field(audience="server")

    def on_start(self) -> None:
        self.world.spawn(Ball(x=640, y=400))
        super().on_start()

    def on_join(self, player: tw.Player) -> None:
        super().on_join(player)
        self._respawn(self.avatar_of(player))

    def step(self, dt: float) -> None:
        new_round = self.winner and self.tick >= self.next_round_at
        for fighter in self.world.all(Fighter):
            if new_round:
                self.card_of(fighter.owner).score, self.winner = 0, ""
            if new_round or (not fighter.health and self.tick >= fighter.back_at):
                self._respawn(fighter)

    def hurt(self, victim: Fighter, damage: int, by: tw.Player | None) -> None:
        if self.winner or not victim.health:
            return
        victim.health = max(victim.health - damage, 0)
        if not victim.health:
            victim.back_at = self.tick + int(2 * self.tick_rate)
            card = self.card_of(by)
            card.score += 1
            self.hear("", f"{card.name} got {self.card_of(victim.owner).name}")
            if card.score == FRAG_LIMIT:
                self.winner, self.next_round_at = card.name, self.tick + int(5 * self.tick_rate)

    def _respawn(self, fighter: Fighter) -> None:
        others = [(each.x, each.y) for each in self.world.all(Fighter) if each.health]

        def safety(place: tuple[float, float]) -> float:
            nearest = min((math.dist(place, other) for other in others), default=1)
            return nearest * self.random.uniform(0.6, 1)

        x, y = max(level.SPAWNS, key=safety)
        fighter.teleport(x=x, y=y, health=arena.HEALTH)

    def autopilot(self, player: tw.Player) -> Controls:
        me: Fighter | None = self.avatar_of(player)
        foes = [each for each in self.world.all(Fighter) if each.health and each is not me]
        if me is None:
            return Controls()
        if not foes:
            way = _way_to(me, *level.SPAWNS[(self.tick // 200 + me.id) * 3 % len(level.SPAWNS)])
            return Controls(dx=math.cos(way), dy=math.sin(way), aim=way)
        foe = min(foes, key=lambda each: math.dist((each.x, each.y), (me.x, me.y)))
        far, aim = math.dist((foe.x, foe.y), (me.x, me.y)), math.atan2(foe.y - me.y, foe.x - me.x)
        if far > 420 or level.reach(me.x, me.y, aim) < far:
            way = _way_to(me, foe.x, foe.y)
            return Controls(dx=math.cos(way) * 0.8, dy=math.sin(way) * 0.8, aim=way)
        # Close in while dodging: one that only sidestepped would slip back behind its cover.
        side = math.sin(self.tick / 17 + me.id)
        way = _way_to(me, foe.x, foe.y) + 0.9 * side
        if far <= 170:
            way = aim + math.copysign(1.7, side)
        roll = self.random.random()
        return Controls(
            dx=math.cos(way),
            dy=math.sin(way),
            aim=aim + 0.13 * math.sin(self.tick / 7 + me.id),
            rifle=roll < 0.03,
            shotgun=far < 160 and roll > 0.98,
            rocket=0.5 < roll < 0.504,
        )


def _way_to(me: Fighter, to_x: float, to_y: float) -> float:
    steps, (column, row) = level.steps_to(level.tile_at(to_x, to_y)), level.tile_at(me.x, me.y)
    beside = [(column + 1, row), (column - 1, row), (column, row + 1), (column, row - 1)]
    x, y = level.centre(min(beside, key=lambda tile: steps.get(tile, math.inf)))
    return math.atan2(y - me.y, x - me.x)
