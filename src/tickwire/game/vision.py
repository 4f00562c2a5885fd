"""The interests that keep from a client what its player could not see."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import POSITION, Field, positive
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.interest import Condition, Group
from tickwire.game.schema.motion import position_in
from tickwire.game.schema.shape import ClassShape
from tickwire.game.walls import Walls


@dataclass(eq=False, kw_only=True)
class Vision(Condition):
    """The base of `LineOfSight` and `FogOfWar`, which checks the options that they share."""

    walls: Walls | str | None
    speed: float
    size: float = 0.0
    max_lag: float = 0.75
    plane: str = "xy"

    def __post_init__(self) -> None:
        super().__init__()
        walls, plane = self.walls, self.plane
        self.name = name = f"tw.{type(self).__name__}"
        if not (walls is None or isinstance(walls, Walls) or str(walls).isidentifier()):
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

    def walls_in(self, game: ClassShape) -> Walls | str | None:
        """Its `walls`, with the name of a grid field turned into the walls of that grid."""
        field = game.declared.get(self.walls) if isinstance(self.walls, str) else None
        is_grid = field is not None and isinstance(field.kind, GridKind)
        return Walls.from_grid(str(self.walls)) if is_grid else self.walls

    def check(self, game: ClassShape, shapes: Sequence[Any]) -> None:
        walls: Any = self.walls_in(game)
        walls = getattr(game.cls, walls, None) if isinstance(walls, str) else walls
        if isinstance(walls, Walls) and walls._source is not None:
            walls._source.checked_kind(game)


@dataclass(eq=False)
class LineOfSight(Vision):
    """No wall is in the way, or none might be by the time that the player draws it.

    `speed` is the most that a player or an entity moves in a second, and `size` how far an entity
    sticks out from its position. `max_lag` bounds what a player gains by acting out a slow link.
    """

    walls: Walls | str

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
    walls: Walls | str | None = None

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
