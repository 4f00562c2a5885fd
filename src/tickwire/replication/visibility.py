"""Answers `tw.LineOfSight` and `tw.FogOfWar` for each snapshot.

An entity must be on a client by the time that it is drawn. It is drawn in the past, so it needs a
head start of only a few snapshots, in case some are lost. But the player looks from where they are
predicted to be, and that is ahead by their whole lag.
"""

import math
from typing import Any

from tickwire.game.accessors import status_of
from tickwire.game.history import NEVER
from tickwire.game.schema.errors import UsageError
from tickwire.game.store import AuthorityStore
from tickwire.game.vision import FogOfWar, Vision
from tickwire.game.walls import Walls
from tickwire.replication.capture import CapturedEntity

_HEAD_START_SENDS, _LEAST_HEAD_START = 3, 0.1


class Viewer:
    """One player as vision checks need them: their lag, where they see from, and their keys."""

    def __init__(self, id: int) -> None:
        self.id = id
        self.lag = 0.0
        self.places: list[tuple[float, float, float]] = []
        self.keys: dict[Any, None] = {}
        """The keys that the player holds in the interest index."""


class VisionCheck:
    """Tests `tw.LineOfSight`, and is the base of the test for fog of war."""

    def __init__(self, vision: Vision, store: AuthorityStore) -> None:
        self._vision = vision
        self._store = store
        self._speed, self._size, self._max_lag = vision.speed, vision.size, vision.max_lag
        self._first, self._second = vision.axes
        seconds = max(_HEAD_START_SENDS / store.schema.send_rate, _LEAST_HEAD_START)
        self._head_start = vision.speed * seconds
        self._declared = vision.walls_in(store.schema.shapes[0])
        self._walls: Walls | None = None
        self._is_broken = False

    def prepare(self) -> None:
        walls, game = self._declared, self._store.game
        found: Any = getattr(game, walls, walls) if isinstance(walls, str) else walls
        self._is_broken = not (found is None or isinstance(found, Walls))
        if self._is_broken:
            name = f"{type(game).__name__}.{walls}"
            error = UsageError(f"{self._vision.name} needs {name} to be a tw.Walls or None")
            self._store.role.guard.report(error)
        else:
            self._walls = None if found is None else found.__get__(game, type(game))

    def sees(
        self, viewer: Viewer, captured: CapturedEntity, x: float, y: float, z: float, was_seen: bool
    ) -> bool:
        if self._is_broken or (was_seen and captured.gone != NEVER):
            return not self._is_broken  # a visible entity is seen to go, even if into a wall
        # An entity that is already visible gets more reach, so that it does not flicker.
        reach = self._size + self._head_start * (1.5 if was_seen else 1)
        u, v = y if self._first else x, y if self._second == 1 else z
        return self._finds(viewer, captured, u, v, reach)

    def _finds(
        self, viewer: Viewer, captured: CapturedEntity, u: float, v: float, reach: float
    ) -> bool:
        if self._walls is None:
            return True
        ahead = self._ahead(viewer.lag)
        for place in viewer.places:
            if not self._walls.hides(place[self._first], place[self._second], ahead, u, v, reach):
                return True
        return False

    def _ahead(self, lag: float) -> float:
        return self._head_start + self._speed * min(max(lag, 0.0), self._max_lag)


class VisionSource:
    """A unit that lifts the fog: its position, how far ahead of that it may be, and its range."""

    def __init__(self, u: float, v: float, ahead: float, sight: float) -> None:
        self.u, self.v, self.ahead, self.sight = u, v, ahead, sight


class VisionGrid:
    """The vision sources of one player or team, each filed in every cell that it might see into."""

    def __init__(self, units: list[VisionSource], most_reach: float) -> None:
        self.answers: dict[Any, bool] = {}
        self._cells: dict[int, list[VisionSource]] = {}
        self._size = max([each.sight + each.ahead for each in units], default=1) + most_reach
        for unit in units:
            far = unit.sight + unit.ahead + most_reach
            for i in range(self._index(unit.u - far), self._index(unit.u + far) + 1):
                for j in range(self._index(unit.v - far), self._index(unit.v + far) + 1):
                    self._cells.setdefault(i << 32 ^ j, []).append(unit)

    def near(self, u: float, v: float) -> list[VisionSource] | None:
        return self._cells.get(self._index(u) << 32 ^ self._index(v))

    def _index(self, coordinate: float) -> int:
        return int(min(max(coordinate / self._size, -1e9), 1e9) + 1e9)


class FogOfWarCheck(VisionCheck):
    """Tests `tw.FogOfWar`, sharing each team's answers between its players."""

    def __init__(self, vision: FogOfWar, store: AuthorityStore, members: dict[Any, Any]) -> None:
        """`members` is the interest index's table of entities by key."""
        super().__init__(vision, store)
        self._sight = vision.sight
        self._team = vision.team
        self._members = members
        self._grids: dict[Any, VisionGrid] = {}

    def prepare(self) -> None:
        VisionCheck.prepare(self)
        self._grids = {}

    def _finds(
        self, viewer: Viewer, captured: CapturedEntity, u: float, v: float, reach: float
    ) -> bool:
        placed = captured.traits.has_position
        for key in viewer.keys:
            if not (isinstance(key, tuple) and key[0] == self._team):
                continue
            if captured.id in self._members.get(key, ()):
                return True
            if placed and self._is_seen_by(key, u, v, reach):
                return True
        return placed and self._is_seen_by(viewer.id, u, v, reach)

    def _is_seen_by(self, key: Any, u: float, v: float, reach: float) -> bool:
        grid = self._grids.get(key)
        if grid is None:
            grid = VisionGrid(self._vision_sources(key), self._size + 1.5 * self._head_start)
            self._grids[key] = grid
        units = grid.near(u, v)
        if units is None:
            return False
        question = (u, v, reach)
        if question not in grid.answers:
            grid.answers[question] = self._any_sees(units, u, v, reach)
        return grid.answers[question]

    def _any_sees(self, units: list[VisionSource], u: float, v: float, reach: float) -> bool:
        walls = self._walls
        for each in units:
            du, dv, far = each.u - u, each.v - v, each.sight + each.ahead + reach
            if du * du + dv * dv > far * far:
                continue
            if walls is None or not walls.hides(each.u, each.v, each.ahead, u, v, reach):
                return True
        return False

    def _vision_sources(self, key: Any) -> list[VisionSource]:
        found = []
        for captured in self._members.get(key, {}).values():
            sight = self._sight_of(captured) if captured.traits.has_position else 0.0
            if sight > 0:
                shape, place = captured.traits.shape, (captured.x, captured.y, captured.z)
                owner = captured.entity.owner if shape.predicted or shape.owner_sent else None
                ahead = self._ahead(status_of(owner).lag if owner else 0.0)
                found.append(VisionSource(place[self._first], place[self._second], ahead, sight))
        return found

    def _sight_of(self, captured: CapturedEntity) -> float:
        """An entity's range of vision. One with the named attribute sees, however spawned."""
        if not isinstance(self._sight, str):
            return self._sight if captured.gives_vision else 0.0
        if captured.traits.shape.declares_vision and not captured.gives_vision:
            return 0.0
        try:
            sight = float(getattr(captured.entity, self._sight, 0))
        except Exception as error:
            self._store.role.guard.report(error, "the sight of a tw.FogOfWar")
            return 0.0
        return 0.0 if math.isnan(sight) else min(sight, 1e100)
