"""The rules, and a bot."""

import tickwire as tw
from tickwire import math
from tickwire.demos.chat import Card, Chatty

LEFT, TOP, RIGHT, BOTTOM = 150, 175, 1130, 665
MIDDLE_X, MIDDLE_Y = (LEFT + RIGHT) / 2, (TOP + BOTTOM) / 2
GOAL = 90
"""Half of a goal's width."""
PUCK_RADIUS, MALLET_RADIUS = 18, 34
PUCK_SPEED, MALLET_SPEED = 1250, 950
WINNING_SCORE = 7


class Controls(tw.Input):
    """Where the mallet should go."""

    x: int = tw.field(min=LEFT, max=RIGHT)
    y: int = tw.field(min=TOP, max=BOTTOM)
    moving: bool = False


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class Puck(tw.Entity):
    predicted_by = "all"

    x: float = tw.field(default=MIDDLE_X, step=0.1)
    y: float = tw.field(default=MIDDLE_Y, step=0.1)
    vx: float = tw.field(step=0.1)
    vy: float = tw.field(step=0.1)

    def step(self, dt: float) -> None:
        slowing = min(1 - 0.25 * dt, PUCK_SPEED / (math.hypot(self.vx, self.vy) or 1))
        self.vx *= slowing
        self.vy *= slowing
        x, y = self.x + self.vx * dt, self.y + self.vy * dt
        self.y = _within(y, TOP + PUCK_RADIUS, BOTTOM - PUCK_RADIUS)
        in_goal = abs(y - MIDDLE_Y) < GOAL or not LEFT < x < RIGHT
        self.x = x if in_goal else _within(x, LEFT + PUCK_RADIUS, RIGHT - PUCK_RADIUS)
        if self.x != x:
            self.vx = math.copysign(0.9 * self.vx, self.x - x)
        if self.y != y:
            self.vy = math.copysign(0.9 * self.vy, self.y - y)


class Mallet(tw.Entity):
    x: float = tw.field(step=0.1)
    y: float = tw.field(default=MIDDLE_Y, step=0.1)
    side: int = tw.field(min=0, max=1)

    def control(self, controls: Controls, dt: float) -> None:
        near, far = (MIDDLE_X, RIGHT) if self.side else (LEFT, MIDDLE_X)
        dx = _within(controls.x, near + MALLET_RADIUS, far - MALLET_RADIUS) - self.x
        dy = _within(controls.y, TOP + MALLET_RADIUS, BOTTOM - MALLET_RADIUS) - self.y
        share = min(MALLET_SPEED * dt / (math.hypot(dx, dy) or 1), 1) * controls.moving
        self.x += dx * share
        self.y += dy * share
        for puck in self.world.all(Puck):
            self._strike(puck, dx * share / dt, dy * share / dt)

    def _strike(self, puck: Puck, vx: float, vy: float) -> None:
        gap, reach = math.hypot(puck.x - self.x, puck.y - self.y), PUCK_RADIUS + MALLET_RADIUS
        if not 0 < gap < reach:
            return
        nx, ny = (puck.x - self.x) / gap, (puck.y - self.y) / gap
        puck.x = _within(self.x + nx * reach, LEFT + 1, RIGHT - 1)
        puck.y = self.y + ny * reach
        if (closing := (vx - puck.vx) * nx + (vy - puck.vy) * ny) > 0:
            puck.vx += 1.8 * closing * nx
            puck.vy += 1.8 * closing * ny
            if closing > 150:
                self.clack(self.x + nx * MALLET_RADIUS, self.y + ny * MALLET_RADIUS)

    @tw.effect
    def clack(self, x: float, y: float) -> None:
        """The window finds these in `client.events`."""


class Hockey(Chatty):
    avatar = Mallet
    controls = Controls
    entities = (Mallet, Puck, Card)
    max_players = 5
    send_rate = 60

    goals: list[int] = tw.field(default=[0, 0])
    still_since: int = tw.field(audience="server")

    def on_start(self) -> None:
        self.world.spawn(Puck())
        self.bots = min(self.bots, 1)
        super().on_start()

    def on_join(self, player: tw.Player) -> None:
        people = [each for each in self.players if each.key]
        for bot in [each for each in self.players if not each.key] if len(people) > 1 else ():
            self.kick(bot, "making room")
            self.world.despawn(self.avatar_of(bot))
        sides = [mallet.side for mallet in self.world.all(Mallet)]
        super().on_join(player)
        side = min((1, 0), key=sides.count) if not player.key else min((0, 1), key=sides.count)
        self.avatar_of(player).teleport(side=side, x=RIGHT - 90 if side else LEFT + 90)

    def step(self, dt: float) -> None:
        (puck,) = self.world.all(Puck)
        if math.hypot(puck.vx, puck.vy) > 60:
            self.still_since = self.tick
        if not LEFT - PUCK_RADIUS < puck.x < RIGHT + PUCK_RADIUS:
            self._score(int(puck.x < MIDDLE_X))
        elif self.tick - self.still_since < 6 * self.tick_rate:
            return
        towards = -1 if puck.x < MIDDLE_X else 1
        puck.teleport(x=MIDDLE_X, y=MIDDLE_Y, vx=110 * towards, vy=self.random.uniform(-90, 90))

    def _score(self, side: int) -> None:
        self.goals[side] += 1
        for mallet in self.world.all(Mallet):
            self.card_of(mallet.owner).score += mallet.side == side
        if self.goals[side] == WINNING_SCORE:
            self.hear("", f"{('Left', 'Right')[side]} wins, {max(self.goals)} to {min(self.goals)}")
            self.goals = [0, 0]

    def autopilot(self, player: tw.Player) -> Controls:
        me: Mallet | None = self.avatar_of(player)
        if me is None:
            return Controls()
        (puck,), back = self.world.all(Puck), 1 if me.side else -1
        attacking = (puck.x - MIDDLE_X) * back > -10 and (me.x - puck.x) * back > 0
        x = puck.x if attacking else MIDDLE_X + back * 420
        y = puck.y + 14 * math.sin(self.tick / 13) if attacking else (puck.y + MIDDLE_Y) / 2
        # Only part of the way, so that it is slower than a hand.
        share = min((11 if attacking else 5) / (math.hypot(x - me.x, y - me.y) or 1), 1)
        to_x, to_y = me.x + (x - me.x) * share, me.y + (y - me.y) * share
        return Controls(x=round(to_x), y=round(to_y), moving=True)
