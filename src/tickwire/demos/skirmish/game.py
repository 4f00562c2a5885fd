"""The rules, and a bot.

All units move at once, as NumPy arrays. That is deterministic so long as it keeps to arithmetic on
each element, square roots, and counting in integers.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import tickwire as tw
from tickwire import math
from tickwire.demos.chat import Card, Chatty

WIDTH, HEIGHT = 1280, 720
SPEED = 75
BASE_RADIUS, BASE_HEALTH = 30, 100
_CELL = 24
_ROWS = HEIGHT // _CELL + 3
_CELLS = (WIDTH // _CELL + 3) * _ROWS
_AROUND = [across * _ROWS + down for across in (-1, 0, 1) for down in (-1, 0, 1)]
_HOMES = [
    (130, 390),
    (1150, 390),
    (640, 100),
    (640, 630),
    (370, 620),
    (910, 110),
    (380, 120),
    (900, 620),
]

X = Annotated[int, tw.field(min=0, max=WIDTH)]
Y = Annotated[int, tw.field(min=0, max=HEIGHT)]


class Base(tw.Entity):
    x: float
    y: float
    health: float = tw.field(default=BASE_HEALTH, step=1)


class Unit(tw.Entity):
    x: float = tw.field(step=0.25, min=0, max=WIDTH)
    y: float = tw.field(step=0.25, min=0, max=HEIGHT)
    goal_x: float = tw.field(audience="server")
    goal_y: float = tw.field(audience="server")
    health: float = tw.field(default=1.0, step=0.1)
    team: int
    selected: bool = False
    fighting: bool = False


def _in_formation(rank: int, x: float, y: float) -> tuple[float, float]:
    """A spiral, like the seeds of a sunflower."""
    far, turn = 5 * math.sqrt(rank), 2.399963 * rank
    x, y = x + far * math.cos(turn), y + far * math.sin(turn)
    return min(max(x, 0), WIDTH), min(max(y, 0), HEIGHT)


def _cells(x: Any, y: Any) -> NDArray[np.int64]:
    return np.asarray((x // _CELL + 1) * _ROWS + y // _CELL + 1).astype(np.int64)


def _near(cells: NDArray[np.int64], to: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many of these are in or next to each of those."""
    counts = np.bincount(cells, minlength=_CELLS)
    found: NDArray[np.int64] = sum(counts[to + offset] for offset in _AROUND) + np.zeros_like(to)
    return found


class Skirmish(Chatty):
    avatar = Base
    entities = (Base, Unit, Card)
    tick_rate = send_rate = 20
    max_players = len(_HOMES)

    army: int = tw.field(default=200, min=1, max=2000)
    """How many units each player has."""

    def __post_init__(self) -> None:
        self._ordered_at = 0

    def on_join(self, player: tw.Player) -> None:
        taken = [(base.x, base.y) for base in self.world.all(Base)]
        super().on_join(player)
        x, y = next(home for home in _HOMES if home not in taken)
        self.avatar_of(player).teleport(x=x, y=y)
        for rank in range(self.army):
            self._recruit(self.avatar_of(player), rank)

    def _recruit(self, base: Base, rank: int) -> None:
        assert base.owner
        x, y = _in_formation(rank + 45, base.x, base.y)
        self.world.spawn(Unit(x=x, y=y, goal_x=x, goal_y=y, team=base.owner.id), base.owner)

    @tw.rpc("server", rate=10)
    def select(self, left: X, top: Y, right: X, bottom: Y) -> None:
        self._select(self.caller, left, top, right, bottom)

    @tw.rpc("server", rate=10)
    def march(self, x: X, y: Y) -> None:
        self._march(self.caller, x, y)

    def _select(self, player: tw.Player, left: int, top: int, right: int, bottom: int) -> None:
        units = self.world.columns(Unit)
        inside = (left <= units.x) & (units.x <= right) & (top <= units.y) & (units.y <= bottom)
        units.selected = np.where(units.team == player.id, inside, units.selected)

    def _march(self, player: tw.Player, x: float, y: float) -> None:
        chosen = [unit for unit in self.world.all(Unit) if unit.selected and unit.owner is player]
        for rank, unit in enumerate(chosen):
            unit.goal_x, unit.goal_y = _in_formation(rank, x, y)

    def step(self, dt: float) -> None:
        units = self.world.columns(Unit)
        cells = _cells(units.x, units.y)
        everyone, friends = _near(cells, cells), np.ones_like(cells)
        for base in self.world.all(Base):
            ours = units.team == (base.owner.id if base.owner else 0)
            friends[ours] = _near(cells[ours], cells[ours])
            self._besiege(base, units.team[~ours], cells[~ours], dt)
        units.fighting = everyone > friends
        # The larger crowd wins by more than its size, and those in front fall first.
        units.health -= (everyone - friends) / friends * (0.25 + cells % 5 * 0.05) * dt
        dx, dy = units.goal_x - units.x, units.goal_y - units.y
        stride = np.where(units.fighting, 0.25, 1.0) * SPEED * dt
        share = np.minimum(stride / np.maximum(np.sqrt(dx * dx + dy * dy), 1e-9), 1)
        units.x = np.clip(units.x + dx * share, 0, WIDTH)
        units.y = np.clip(units.y + dy * share, 0, HEIGHT)
        self._replace_the_fallen(np.flatnonzero(units.health <= 0).tolist())

    def _besiege(
        self, base: Base, teams: NDArray[Any], cells: NDArray[np.int64], dt: float
    ) -> None:
        attackers = teams[np.isin(cells - _cells(base.x, base.y), _AROUND)]
        base.health = min(base.health + (1 - 0.3 * len(attackers)) * dt, BASE_HEALTH)
        if base.health <= 0:
            strongest = np.bincount(attackers).argmax()
            winner = next(each for each in self.players if each.id == strongest)
            self.card_of(winner).score += 1
            self.hear("", f"{self.card_of(winner).name} sacked {self.card_of(base.owner).name}")
            base.health = BASE_HEALTH
            for unit in self.world.all(Unit):
                is_near = math.dist((unit.x, unit.y), (base.x, base.y)) <= 150
                unit.health *= not (is_near and unit.owner is winner)

    def _replace_the_fallen(self, rows: list[int]) -> None:
        everyone = self.world.all(Unit) if rows else []
        for row in rows:
            self.world.despawn(everyone[row])
        for base in self.world.all(Base) if self.tick % 4 == 0 else ():
            team = base.owner.id if base.owner else 0
            if np.count_nonzero(self.world.columns(Unit).team == team) < self.army:
                self._recruit(base, self.random.randrange(self.army))

    def autopilot(self, player: tw.Player) -> tw.Input:
        """Every ten seconds it sends all that it has at someone, or halfway there."""
        foes = [base for base in self.world.all(Base) if base.owner is not player]
        turn, ticks = divmod(self.tick + 70 * player.id, 200)
        is_bot = player.key is None and self.world.is_authority  # A client is sent no keys.
        if not foes or ticks > (0 if is_bot else 9):
            return tw.Input()
        foe, share = foes[turn // 3 % len(foes)], 1 if turn % 3 else 0.4
        x = int(WIDTH / 2 + (foe.x - WIDTH / 2) * share)
        y = int(HEIGHT / 2 + (foe.y - HEIGHT / 2) * share)
        if is_bot:
            self._select(player, 0, 0, WIDTH, HEIGHT)
            self._march(player, x, y)
        elif turn + 1 > self._ordered_at:
            self._ordered_at = turn + 1
            self.select(0, 0, WIDTH, HEIGHT)
            self.march(x, y)
        return tw.Input()
