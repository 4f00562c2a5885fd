"""The interests that keep from a client what its player could not see."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tickwire.game.grid_walls import periods_of
from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import POSITION, Field, positive
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.interest import Condition, Group
from tickwire.game.schema.motion import position_in
from tickwire.game.schema.shape import ClassShape
from tickwire.game.schema.wraps import Wraps
from tickwire.game.walls import Walls

WallSource = Walls | str | Mapping[Any, Walls | None]


@dataclass(eq=False, kw_only=True)
class Vision(Condition):
    """The base of `LineOfSight` and `FogOfWar`, which checks the options that they share."""

    walls: WallSource | None
    speed: float
    size: float = 0.0
    max_lag: float = 0.75
    plane: str = "xy"
    within: str | None = None

    def __post_init__(self) -> None:
        super().__init__(self.within)
        walls, plane = self.walls, self.plane
        self.name = name = f"tw.{type(self).__name__}"
        if isinstance(walls, Mapping):
            if not (self.within and all(isinstance(each, Walls | None) for each in walls.values())):
                raise DeclarationError(
                    f"{name}: a dict of walls has a tw.Walls for each level, and needs the name of "
                    "the level's field, as in within='level'"
                )
        elif not (walls is None or isinstance(walls, Walls) or str(walls).isidentifier()):
            raise DeclarationError(
                f"{name} needs a tw.Walls, or the name of the game's attribute that holds one, "
                "or the name of its grid field"
            )
        for label in ("speed", "size", "max_lag"):
            value = getattr(self, label)
            if not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise DeclarationError(f"{name} needs a {label} of 0 or more, not {value!r}")
        if plane not in ("xy", "xz", "yz"):
            raise DeclarationError(f"{name}: plane is 'xy', 'xz' or 'yz', not {plane!r}")
        self.axes = [POSITION.index(axis) for axis in plane]
        self.needs = f"{name} needs a position: numbers named {plane[0]} and {plane[1]}"

    def applies_to(self, fields: Mapping[str, Field]) -> bool:
        return set(self.plane) <= set(position_in(fields))

    def walls_in(self, holder: ClassShape) -> WallSource | None:
        """Its `walls`, with the name of a grid field turned into the walls of that grid."""
        field = holder.declared.get(self.walls) if isinstance(self.walls, str) else None
        is_grid = field is not None and isinstance(field.kind, GridKind)
        return Walls.from_grid(str(self.walls)) if is_grid else self.walls

    def wall_holders(self, game: ClassShape, shapes: Sequence[ClassShape]) -> list[ClassShape]:
        """The types whose entities each hold the walls of one level, if the game has none."""
        if not isinstance(self.walls, str) or hasattr(game.cls, self.walls):
            return []
        return [s for s in shapes if self.within in s.named and hasattr(s.cls, self.walls)]

    def wrap_lengths(self, wraps: Wraps) -> tuple[float, float]:
        """The length of the wrap on each axis of its plane, or 0."""
        lengths = {wrap.at: wrap.length for wrap in wraps}
        return lengths.get(self.axes[0], 0.0), lengths.get(self.axes[1], 0.0)

    def check(self, game: ClassShape, shapes: Sequence[Any]) -> None:
        for holder in self.wall_holders(game, shapes) or [game]:
            walls: Any = self.walls_in(holder)
            walls = getattr(holder.cls, walls, None) if isinstance(walls, str) else walls
            for each in walls.values() if isinstance(walls, Mapping) else [walls]:
                if isinstance(each, Walls) and each._source is not None:
                    self._check_wraps(each._source.checked_kind(holder), shapes)

    def _check_wraps(self, grid: GridKind, shapes: Sequence[ClassShape]) -> None:
        for shape in shapes:
            try:
                periods_of(grid, *self.wrap_lengths(shape.wraps))
                if any(wrap.low > 0 for wrap in shape.wraps if wrap.at in self.axes):
                    raise ValueError(f"{grid.label} starts at 0, so the min cannot be above that")
            except ValueError as error:
                raise DeclarationError(
                    f"{self.name} cannot see across the wrap of {shape.name}: {error}"
                ) from None


@dataclass(eq=False)
class LineOfSight(Vision):
    """No wall is in the way, or none might be by the time that the player draws it.

    `speed` is the most that a player or an entity moves in a second, and `size` how far an entity
    sticks out from its position. `max_lag` bounds what a player gains by acting out a slow link.
    `within` is as for `tw.Radius`, and lets each level have walls of its own.
    """

    walls: WallSource

    def __post_init__(self) -> None:
        if self.walls is None:
            raise DeclarationError("tw.LineOfSight needs walls")
        super().__post_init__()


@dataclass(eq=False)
class FogOfWar(Vision):
    """Within `sight` of one of the player's entities, or of their team's, and not behind `walls`.

    `sight` is a distance, or the name of the attribute that gives each entity its own. `team` names
    a field, as for `tw.Group`. The other options are as for `tw.LineOfSight`.
    """

    sight: float | str
    _: KW_ONLY
    team: str | None = None
    walls: WallSource | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.sight, str):
            self.sight = positive("tw.FogOfWar: sight", self.sight)
        if not (self.team is None or isinstance(self.team, str)):
            raise DeclarationError(f"tw.FogOfWar: team is the name of a field, not {self.team!r}")

    @property
    def group_field(self) -> str | None:
        return self.team

    def applies_to(self, fields: Mapping[str, Field]) -> bool:
        """A type with a team and no position, such as a treasury, is seen by that team alone."""
        return super().applies_to(fields) or self.team in fields

    def check(self, game: ClassShape, shapes: Sequence[Any]) -> None:
        super().check(game, shapes)
        if isinstance(self.sight, str) and not any(hasattr(s.cls, self.sight) for s in shapes):
            raise DeclarationError(f"tw.FogOfWar: no entity has an attribute named {self.sight!r}")
        group = None if self.team is None else Group(self.team)
        if group is not None and not any([group.applies_to(s.named) for s in shapes]):
            raise DeclarationError(f"tw.FogOfWar: no entity has a field named {self.team!r}")
