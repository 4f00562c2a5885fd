"""The interests that keep from a client what its player could not see."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tickwire.game.schema.errors import DeclarationError
from tickwire.game.schema.fields import Field, positive
from tickwire.game.schema.interest import Condition, Group
from tickwire.game.schema.motion import POSITION, axes_of
from tickwire.game.walls import Walls

MAX_LAG = 0.75


class Vision(Condition):
    """The base of `LineOfSight` and `FogOfWar`, which checks the options that they share."""

    def __init__(
        self, walls: Walls | str | None, speed: float, size: float, max_lag: float, plane: str
    ) -> None:
        super().__init__()
        self.name = name = f"tw.{type(self).__name__}"
        if not (walls is None or isinstance(walls, Walls) or str(walls).isidentifier()):
            raise DeclarationError(
                f"{name} needs a tw.Walls, or the name of the game's attribute that holds one"
            )
        for label, value in (("speed", speed), ("size", size), ("max_lag", max_lag)):
            if not (isinstance(value, int | float) and 0 <= value < math.inf):
                raise DeclarationError(f"{name} needs a {label} of 0 or more, not {value!r}")
        if plane not in ("xy", "xz", "yz"):
            raise DeclarationError(f"{name}: plane is 'xy', 'xz' or 'yz', not {plane!r}")
        self.walls, self.speed, self.size, self.max_lag = walls, speed, size, max_lag
        self.plane = plane
        self.axes = [POSITION.index(axis) for axis in plane]
        self.needs = f"{name} needs a position: numbers named {plane[0]} and {plane[1]}"

    def applies_to(self, fields: Mapping[str, Field]) -> bool:
        return set(self.plane) <= set(axes_of(fields))


class LineOfSight(Vision):
    """No wall is in the way, or none might be by the time that the player draws it.

    `speed` is the most that a player or an entity moves in a second, and `size` how far an entity
    sticks out from its position. `max_lag` bounds what a player gains by acting out a slow link.
    """

    def __init__(
        self,
        walls: Walls | str,
        *,
        speed: float,
        size: float = 0.0,
        max_lag: float = MAX_LAG,
        plane: str = "xy",
    ) -> None:
        if walls is None:
            raise DeclarationError("tw.LineOfSight needs walls")
        super().__init__(walls, speed, size, max_lag, plane)


class FogOfWar(Vision):
    """Within `sight` of one of the player's entities, or of their team's, and not behind `walls`.

    `sight` is a distance, or the name of the attribute that gives each entity its own. `team` names
    a field, as for `tw.Group`. The other options are as for `tw.LineOfSight`.
    """

    def __init__(
        self,
        sight: float | str,
        *,
        speed: float,
        team: str | None = None,
        walls: Walls | str | None = None,
        size: float = 0.0,
        max_lag: float = MAX_LAG,
        plane: str = "xy",
    ) -> None:
        super().__init__(walls, speed, size, max_lag, plane)
        self.sight = sight if isinstance(sight, str) else positive("tw.FogOfWar: sight", sight)
        if not (team is None or isinstance(team, str)):
            raise DeclarationError(f"tw.FogOfWar: team is the name of a field, not {team!r}")
        self.team = team
        self._group = None if team is None else Group(team)

    def applies_to(self, fields: Mapping[str, Field]) -> bool:
        """A type with a team and no position, such as a treasury, is seen by that team alone."""
        return super().applies_to(fields) or self.team in fields

    def check(self, shapes: Sequence[Any]) -> None:
        if isinstance(self.sight, str) and not any(hasattr(s.cls, self.sight) for s in shapes):
            raise DeclarationError(f"tw.FogOfWar: no entity has an attribute named {self.sight!r}")
        if self._group is not None and not any([self._group.applies_to(s.by_name) for s in shapes]):
            raise DeclarationError(f"tw.FogOfWar: no entity has a field named {self.team!r}")
