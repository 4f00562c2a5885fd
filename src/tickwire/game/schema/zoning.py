"""`tw.Zones`: how a world is split between servers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import positive
from tickwire.game.schema.interest import Radius

_MOST_AT_FIRST = 1024


class Area(NamedTuple):
    """A rectangle that includes its lower edges but not its upper ones. Edges may be infinite."""

    left: float = -math.inf
    low: float = -math.inf
    right: float = math.inf
    high: float = math.inf

    def contains(self, x: float, y: float) -> bool:
        return self.left <= x < self.right and self.low <= y < self.high

    def grown(self, by: float) -> "Area":
        return Area(self.left - by, self.low - by, self.right + by, self.high + by)

    def meets(self, other: "Area") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.low < other.high and other.low < self.high


@dataclass(frozen=True)
class Zones:
    """How a world is split. At first `area` is cut into a `grid`, whose outer zones are endless."""

    area: tuple[float, float, float, float]
    """The least x and y, and the greatest."""
    grid: tuple[int, int] = (1, 1)
    crowd: int = 200
    """A zone with more players splits. Two that together have under half as many merge."""
    patience: float = 10.0
    """The seconds that must pass before a zone is split or merged again."""
    margin: float | None = None
    """How far past a border an entity goes before a handoff. By default a tenth of the radius."""
    reach: float | None = None
    """How far past its borders a zone has ghosts. By default the radius plus two margins."""
    checkpoint: float = 2.0
    """The seconds between saves."""
    axes: tuple[str, str] = ("x", "y")

    def __post_init__(self) -> None:
        left, low, right, high = self.area
        if not (all(map(math.isfinite, self.area)) and left < right and low < high):
            raise DeclarationError(
                f"tw.Zones needs an area such as (0, 0, 99, 99), not {self.area}"
            )
        columns, rows = self.grid
        if not (isinstance(columns * rows, int) and columns > 0 < rows <= _MOST_AT_FIRST / columns):
            raise DeclarationError(f"tw.Zones needs a grid of 1 to 1,024 zones, not {self.grid}")
        if len({*self.axes} & {"x", "y", "z"}) != len(self.axes) or len(self.axes) != 2:
            raise DeclarationError(f"tw.Zones needs two of 'x', 'y' and 'z', not {self.axes}")
        for name in ("crowd", "patience", "margin", "reach", "checkpoint"):
            if (value := getattr(self, name)) is not None:
                positive(f"tw.Zones: {name}", value)

    def distances(self, conditions: Sequence[object]) -> tuple[float, float]:
        """The margin and the reach, given the game's interest."""
        radii = [each.radius + each.margin for each in conditions if isinstance(each, Radius)]
        if not (radii or self.reach):
            raise DeclarationError("tw.Zones needs an interest with a tw.Radius, or a reach")
        margin = self.margin or (max(radii) if radii else self.reach or 0) / 10
        return margin, self.reach or max(radii) + 2 * margin

    def first_areas(self) -> list[Area]:
        def edges(least: float, most: float, count: int) -> list[float]:
            inner = [least + (most - least) * n / count for n in range(1, count)]
            return [-math.inf, *inner, math.inf]

        (left, low, right, high), (columns, rows) = self.area, self.grid
        xs, ys = edges(left, right, columns), edges(low, high, rows)
        return [
            Area(xs[c], ys[r], xs[c + 1], ys[r + 1]) for r in range(rows) for c in range(columns)
        ]
