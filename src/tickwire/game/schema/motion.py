"""How a type is drawn by those who do not predict it: the values of an entity's `motion`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import POSITION, POSITION_HOLDERS, Field
from tickwire.game.schema.number_kinds import Float, Int

MAX_EXTRAPOLATION = 0.5
FIX = "_tw_fix"
"""The prefix of the hidden fields in which dead reckoning sends a fix's tick and rates."""

Model = Callable[[Sequence[float], Sequence[float], float], Sequence[float]]


def position_in(fields: Mapping[str, Field]) -> dict[str, str]:
    """By axis, the names of the leaves that make up a position. Empty if there is none."""
    numbers = [name for name, field in fields.items() if isinstance(field.kind, Float | Int)]
    separate = {axis: axis for axis in POSITION if axis in numbers}
    for holder in () if separate.keys() - {"z"} else POSITION_HOLDERS:
        leaves = [name for name in fields if name.startswith(f"{holder}.")]
        for members in (POSITION, ("centerx", "centery"), ("0", "1", "2")):
            names = [name for each in members if (name := f"{holder}.{each}") in numbers]
            if len(names) > 1 and (members[0] != "0" or names == leaves):
                return dict(zip(POSITION, names, strict=False))
    return separate


@dataclass(frozen=True, kw_only=True)
class Motion:
    """The base of the ways to draw an entity between snapshots."""

    extrapolate: float = 0.1
    """For how many seconds it keeps moving when no newer snapshot has arrived."""

    def check(self, label: str) -> None:
        if not 0 <= self.extrapolate <= MAX_EXTRAPOLATION:
            raise DeclarationError(f"{label}: extrapolate must be from 0 to {MAX_EXTRAPOLATION} s")

    def describe(self) -> str:
        return f"{type(self).__name__}(extrapolate={float(self.extrapolate)!r})"

    def extra_fields(self, label: str, fields: Mapping[str, Field]) -> list[Field]:
        return []


class Linear(Motion):
    """Straight lines between snapshots. The default."""


class Hermite(Motion):
    """Curves between snapshots, with no corners. Better for turning things at low send rates."""


@dataclass(frozen=True)
class DeadReckoning(Motion):
    """Clients extrapolate from a *fix*: a position with its rates of change, at one tick.

    A new fix is sent only when that path is off by `threshold`, or after `timeout` seconds. `model`
    is "velocity", "acceleration", or `model(values, velocities, seconds) -> values`. The values are
    the position, and then the fields in `also`, which gives each its own threshold.
    """

    threshold: float
    timeout: float = 1.0
    model: Literal["velocity", "acceleration"] | Model = "velocity"
    also: Mapping[str, float] = field(default_factory=dict)
    sender: Literal["server", "owner"] = "server"
    max_speed: float | None = None

    def check(self, label: str) -> None:
        super().check(label)
        numbers = [self.threshold, self.timeout, *self.also.values()]
        if not all(isinstance(number, int | float) and 0 < number < math.inf for number in numbers):
            raise DeclarationError(f"{label}: thresholds and the timeout must be positive numbers")
        if self.model not in ("velocity", "acceleration") and not callable(self.model):
            raise DeclarationError(f"{label}: model is 'velocity', 'acceleration' or a function")
        if self.sender not in ("server", "owner"):
            raise DeclarationError(f"{label}: sender is 'server' or 'owner', not {self.sender!r}")
        if (self.sender == "owner") != bool(self.max_speed and 0 < self.max_speed < math.inf):
            raise DeclarationError(f"{label}: sender='owner' and a positive max_speed go together")

    def describe(self) -> str:
        model = self.model if isinstance(self.model, str) else "own"
        return f"DeadReckoning({model}, sender={self.sender}, timeout={float(self.timeout)!r})"

    def thresholds(self, fields: Mapping[str, Field]) -> dict[str, float]:
        return dict.fromkeys(position_in(fields).values(), self.threshold) | dict(self.also)

    def extra_fields(self, label: str, fields: Mapping[str, Field]) -> list[Field]:
        """Fields for a fix's tick and rates. Rounding a rate costs an eighth of the threshold."""
        if not (position := position_in(fields)) or self.also.keys() & set(position.values()):
            raise DeclarationError(
                f"{label} needs a position, such as x and y, not named in `also`"
            )
        extra = [Field(f"{FIX}_tick", Int(label), 0)]
        for name, threshold in self.thresholds(fields).items():
            found = fields.get(name)
            if not (found and isinstance(found.kind, Float) and found.audience == "all"):
                raise DeclarationError(f"{label}: {name} must be a float field that all can see")
            if not found.kind.lane.glides:
                raise DeclarationError(f"{label}: {name} is extrapolated, so it must glide")
            if threshold < found.kind.lane.step or found.rate:
                raise DeclarationError(f"{label}: {name} has a rate, or a step above its threshold")
            steps = {"v": threshold / (4 * self.timeout)}
            if self.model == "acceleration":
                steps["a"] = threshold / (2 * self.timeout**2)
            for rate, step in steps.items():
                kind = Float(label, step, -math.inf, math.inf, 0.0, stepped=True)
                extra.append(Field(fix_field(rate, name), kind, 0.0))
        return extra


def fix_field(rate: str, leaf: str) -> str:
    """The name of the field for a leaf's rate. With a dot, it would pass for a structure's leaf."""
    return f"{FIX}_{rate}_{leaf.replace('.', ':')}"
