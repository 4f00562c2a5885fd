"""`tw.AimWatch`: statistics that point a person to a possible aim bot. They never punish."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.violations import Offence

_SNAP_SECONDS = 0.05
"""How long before a hit the turning speed is measured. A human hand slows down in this time."""
_LEAST_TURN = 5.0
"""Degrees. A hit with less turning than this was waited for, and shows no reaction."""
_KEPT = 100

Direction = tuple[float, ...]


class AimStats:
    """`player.aim_stats`: how a player aims. A figure covers its last 100 samples, or is None."""

    def __init__(self) -> None:
        self.shots = self.hits = 0
        self._samples: dict[str, deque[float]] = {
            name: deque(maxlen=_KEPT) for name in ("accuracy", "snap_speed", "reaction_time")
        }
        self._unjudged = dict.fromkeys(self._samples, 0)
        self._aims: deque[tuple[int, Direction, int]] = deque()
        """For each recent tick: the tick, the aim, and how many inputs had been missed by then."""
        self._missed = 0
        self._sighted: dict[int, tuple[int, Direction] | None] = {}
        """By id of each target in view: the tick and the aim when it appeared, or None once hit."""

    @property
    def accuracy(self) -> float | None:
        return fmean(shots) if (shots := self._samples["accuracy"]) else None

    @property
    def snap_speed(self) -> float | None:
        """The median degrees a second at which the aim turned in the 50 ms before a hit."""
        return median(speeds) if (speeds := self._samples["snap_speed"]) else None

    @property
    def reaction_time(self) -> float | None:
        """The median seconds from a target's coming into view to the first hit on it."""
        return median(times) if (times := self._samples["reaction_time"]) else None

    def note_aim(self, tick: int, aim: Direction, missed: int, ticks: int, ids: list[int]) -> None:
        """Record a tick's aim and the ids of the targets in view, and keep `ticks` of history."""
        # A new target is paired with the aim before this one, which a bot may already have turned.
        sighting = (tick, self._aims[-1][1] if self._aims else aim)
        self._aims.append((tick, aim, self._missed))
        self._missed = missed
        while self._aims[0][0] < tick - ticks:
            self._aims.popleft()
        self._sighted = {id: self._sighted.get(id, sighting) for id in ids}

    def note_shot(self, hit: Any, missed: int, dt: float) -> dict[str, float]:
        """Record a shot and the entity that it hit. Returns a sample for each figure it shows."""
        self.shots += 1
        self.hits += hit is not None
        found: dict[str, float] = {"accuracy": hit is not None}
        if hit is None or not self._aims:
            return found
        (then, earlier, missed_then), (tick, direction, _) = self._aims[0], self._aims[-1]
        # Across a missing input the aim seems to stand still, and then to leap.
        if then < tick and missed_then == missed:
            found["snap_speed"] = _degrees(earlier, direction) / ((tick - then) * dt)
        if sighting := self._sighted.get(hit.id):
            self._sighted[hit.id] = None
            if _degrees(sighting[1], direction) >= _LEAST_TURN:
                found["reaction_time"] = (tick - sighting[0]) * dt
        return found

    def add_sample(self, name: str, sample: float, every: int) -> list[float] | None:
        """After `every` new samples of a figure, returns all that are kept, to be judged."""
        self._samples[name].append(sample)
        self._unjudged[name] = (self._unjudged[name] + 1) % every
        return None if self._unjudged[name] else list(self._samples[name])

    def __repr__(self) -> str:
        names = ("shots", "hits", *self._samples)
        return f"AimStats({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


@dataclass(frozen=True, kw_only=True)
class AimWatch:
    """Flags a player whose aim passes these limits, as judged after every so many `samples`.

    A limit of None is not checked. Call `look` and `shot` from `control`. They do something only on
    a server, and not for a bot.
    """

    snap_speed: float | None = 400.0
    reaction_time: float | None = 0.12
    accuracy: float | None = 0.95
    samples: int = 30

    def __post_init__(self) -> None:
        if not (isinstance(self.samples, int) and 1 <= self.samples <= _KEPT):
            raise DeclarationError(f"tw.AimWatch needs 1 to {_KEPT} samples, not {self.samples!r}")
        for name, most in (("snap_speed", math.inf), ("reaction_time", math.inf), ("accuracy", 1)):
            limit = getattr(self, name)
            if not (limit is None or (isinstance(limit, int | float) and 0 < limit < most)):
                raise DeclarationError(f"tw.AimWatch: {name} must be between 0 and {most}, or None")

    def look(self, shooter: Any, aim: float | Iterable[float], targets: Iterable[Any] = ()) -> None:
        """Call each tick with the aim, in radians or as a vector, and the enemies on screen."""
        if (player := _watched(shooter)) is None:
            return
        game, ids = shooter.game, [target.id for target in targets]
        ticks = max(round(_SNAP_SECONDS * game.tick_rate), 1)
        player.aim_stats.note_aim(game.tick, _unit(aim), player.inputs.missed, ticks, ids)

    def shot(self, shooter: Any, hit: Any) -> None:
        """Call after `look` for each aimed shot, with the entity that it hit, or None."""
        if (player := _watched(shooter)) is None:
            return
        if not (hit is None or hasattr(hit, "_tw_place")):
            raise TypeError(f"shot() takes the entity that was hit, or None, not {hit!r}")
        stats, dt = player.aim_stats, 1 / shooter.game.tick_rate
        for name, sample in stats.note_shot(hit, player.inputs.missed, dt).items():
            samples = stats.add_sample(name, sample, self.samples)
            if samples and getattr(self, name) is not None:
                self._judge(player, name, samples)

    def _judge(self, player: Any, name: str, samples: list[float]) -> None:
        value, limit = getattr(player.aim_stats, name), getattr(self, name)
        if value < limit if name == "reaction_time" else value > limit:
            detail = f"{name.replace('_', ' ')} is {value:.3g}, against a limit of {limit:g}"
            player._tw_violation_log.note(
                Offence.AIM, "flagged", detail, statistic=name, value=value, samples=samples
            )


def _watched(shooter: Any) -> Any:
    if not hasattr(shooter, "owner"):
        raise TypeError(f"the shooter is the entity that a player controls, not {shooter!r}")
    player = shooter.owner
    return player if player and player.connected and player.address else None


def _unit(aim: Any) -> Direction:
    parts = tuple(aim) if isinstance(aim, Iterable) else (math.cos(aim), math.sin(aim))
    length = math.hypot(*parts) or 1.0
    return tuple(part / length for part in parts)


def _degrees(a: Direction, b: Direction) -> float:
    return math.degrees(2 * math.asin(min(math.dist(a, b) / 2, 1)))
