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
"""A hand slows down before it fires. This is also a frame, at twenty frames a second."""
_LEAST_TURN = 5.0
"""Degrees. A hit with less turning than this was waited for, and shows no reaction."""
_KEPT = 100

Direction = tuple[float, ...]


class AimStats:
    """`player.aim_stats`. Each figure is over its last hundred samples, or None."""

    def __init__(self) -> None:
        self.shots = self.hits = 0
        self._samples: dict[str, deque[float]] = {
            name: deque(maxlen=_KEPT) for name in ("accuracy", "snap_speed", "reaction_time")
        }
        self._unjudged = dict.fromkeys(self._samples, 0)
        self._aims: deque[tuple[int, Direction, int]] = deque()
        """The last few: a tick, the aim, and how many inputs had been missed before it."""
        self._missed = 0
        self._sighted: dict[int, tuple[int, Direction] | None] = {}
        """By target in view: when it came, and the aim then; None once it has been hit."""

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

    def __repr__(self) -> str:
        names = ("shots", "hits", *self._samples)
        return f"AimStats({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


@dataclass(frozen=True, kw_only=True)
class AimWatch:
    """The figures past which a player is flagged, or None; judged after every so many `samples`.

    Call `look` and `shot` from `control`. They do something only on a server, and not for a bot.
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
        """Each tick: the aim, in radians or as a vector, and the enemies that are on screen."""
        if (player := _watched(shooter)) is None:
            return
        stats, game = player.aim_stats, shooter.game
        direction = _unit(aim)
        # From the aim before this one, which a bot may already have turned.
        sighting = (game.tick, stats._aims[-1][1] if stats._aims else direction)
        stats._aims.append((game.tick, direction, stats._missed))
        stats._missed = player.inputs.missed
        while stats._aims[0][0] < game.tick - max(round(_SNAP_SECONDS * game.tick_rate), 1):
            stats._aims.popleft()
        before = stats._sighted
        stats._sighted = {target.id: before.get(target.id, sighting) for target in targets}

    def shot(self, shooter: Any, hit: Any) -> None:
        """After `look`, for each aimed shot: the entity that it hit, or None."""
        if (player := _watched(shooter)) is None:
            return
        if not (hit is None or hasattr(hit, "_tw_place")):
            raise TypeError(f"shot() takes the entity that was hit, or None, not {hit!r}")
        stats, dt = player.aim_stats, 1 / shooter.game.tick_rate
        stats.shots += 1
        stats.hits += hit is not None
        self._add(player, "accuracy", hit is not None)
        if hit is None or not stats._aims:
            return
        (then, earlier, missed), (tick, direction, _) = stats._aims[0], stats._aims[-1]
        # Across a missing input the aim seems to stand still, and then to leap.
        if then < tick and missed == player.inputs.missed:
            self._add(player, "snap_speed", _degrees(earlier, direction) / ((tick - then) * dt))
        if sighting := stats._sighted.get(hit.id):
            stats._sighted[hit.id] = None
            if _degrees(sighting[1], direction) >= _LEAST_TURN:
                self._add(player, "reaction_time", (tick - sighting[0]) * dt)

    def _add(self, player: Any, name: str, sample: float) -> None:
        stats, limit = player.aim_stats, getattr(self, name)
        stats._samples[name].append(sample)
        stats._unjudged[name] = (stats._unjudged[name] + 1) % self.samples
        if limit is None or stats._unjudged[name]:
            return
        value = getattr(stats, name)
        if value < limit if name == "reaction_time" else value > limit:
            detail = f"{name.replace('_', ' ')} is {value:.3g}, against a limit of {limit:g}"
            samples = list(stats._samples[name])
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
