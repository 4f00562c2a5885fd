"""Answers `tw.LineOfSight` and `tw.FogOfWar` for each snapshot.

An entity must be on a client by the time that it is drawn. It is drawn in the past, so it needs a
head start of only a few snapshots, in case some are lost. But the player looks from where they are
predicted to be, and that is ahead by their whole lag.
"""

import math
from array import array
from typing import Any

from tickwire.game.accessors import status_of
from tickwire.game.history import NEVER
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.wraps import Wraps, with_images
from tickwire.game.store import AuthorityStore
from tickwire.game.vision import FogOfWar, Vision
from tickwire.game.walls import SightScratch, Walls
from tickwire.replication.capture import CapturedEntity
from tickwire.replication.viewpoints import Viewpoint, group_key
from tickwire.replication.wall_finder import WallFinder

_HEAD_START_SENDS, _LEAST_HEAD_START = 3, 0.1


class Viewer:
    """One player as vision checks need them: their lag, where they see from, and their keys."""

    def __init__(self, id: int) -> None:
        self.id = id
        self.lag = 0.0
        self.viewpoints: list[Viewpoint] = []
        self.keys: dict[Any, None] = {}
        """The keys that the player holds in the interest index."""
        self.likely_walls = array("q", [-1])
        """A hash table of the wall that last hid each entity, which is likely to do so again."""
        self._snapshot = self._tests = 0

    def hint_slot(self, key: int, snapshot: int) -> int:
        """A place in `likely_walls`, which grows to hold all the tests of one snapshot."""
        self._tests = self._tests + 1 if snapshot == self._snapshot else 1
        self._snapshot = snapshot
        if self._tests > len(self.likely_walls):
            self.likely_walls = array("q", [-1]) * (2 * len(self.likely_walls))
        return key & len(self.likely_walls) - 1


class VisionCheck:
    """Tests `tw.LineOfSight`, and is the base of the test for fog of war."""

    def __init__(self, vision: Vision, store: AuthorityStore) -> None:
        self._vision = vision
        self._store = store
        self._speed, self._size, self._max_lag = vision.speed, vision.size, vision.max_lag
        self._first, self._second = vision.axes
        seconds = max(_HEAD_START_SENDS / store.schema.send_rate, _LEAST_HEAD_START)
        self._head_start = vision.speed * seconds
        self._within: Any = vision.within
        self._finder = WallFinder(vision, store)
        self._walls: dict[Any, Walls | None] = {}
        self._shared_walls: Walls | None = None
        """The walls of any level that has none of its own."""
        self._is_broken = self._has_no_walls = False
        self._scratch, self._snapshot = SightScratch(), 0
        self._wraps: Wraps = ()
        self._width = self._height = 0.0
        """The lengths of those wraps, which are the last viewpoint's, on the two axes."""

    def prepare(self) -> None:
        self._snapshot += 1
        try:
            self._walls, self._is_broken = self._finder.find(), False
        except UsageError as error:
            self._is_broken = True
            self._store.role.guard.report(error)
            return
        self._shared_walls = self._walls.get(None)
        self._has_no_walls = None in self._walls and self._shared_walls is None
        for walls in self._walls.values():
            if walls is not None:
                walls._current()

    def sees(
        self, viewer: Viewer, captured: CapturedEntity, x: float, y: float, z: float, was_seen: bool
    ) -> bool:
        if self._is_broken or (was_seen and captured.gone != NEVER):
            return not self._is_broken  # a visible entity is seen to go, even if into a wall
        # An entity that is already visible gets more reach, so that it does not flicker.
        reach = self._size + self._head_start * (1.5 if was_seen else 1)
        u, v = y if self._first else x, y if self._second == 1 else z
        return self._finds(viewer, captured, self._level_of(captured), u, v, reach)

    def _level_of(self, captured: CapturedEntity) -> Any:
        """The key of its level, or None if it is in all of them."""
        if self._within is None or self._within not in captured.traits.shape.named:
            return None
        return group_key(self._within, getattr(captured.entity, self._within))

    def _walls_in(self, level: Any) -> Walls | None:
        return self._shared_walls if level is None else self._walls.get(level, self._shared_walls)

    def _finds(
        self, viewer: Viewer, captured: CapturedEntity, level: Any, u: float, v: float, reach: float
    ) -> bool:
        if self._has_no_walls:
            return True
        ahead, hull = self._ahead(viewer.lag), self._scratch.hull
        key = (captured.id & 0xFFFFFFF) * len(viewer.viewpoints)
        for each in viewer.viewpoints:
            key += 1
            if not (each.has_line_of_sight and each.looks_into(level)):
                continue
            walls = self._shared_walls
            if self._within is not None:
                walls = self._walls_in(level or each.levels.get(self._within))
            if walls is None:
                return True
            if each.wraps is not self._wraps:
                self._wraps = each.wraps
                self._width, self._height = self._vision.wrap_lengths(each.wraps)
            x, y = each.y if self._first else each.x, each.y if self._second == 1 else each.z
            slot, width, height = viewer.hint_slot(key, self._snapshot), self._width, self._height
            hull.likely_wall = viewer.likely_walls[slot]
            is_hidden = walls._hides(self._scratch, x, y, ahead, u, v, reach, width, height)
            viewer.likely_walls[slot] = hull.likely_wall
            if not is_hidden:
                return True
        return False

    def _ahead(self, lag: float) -> float:
        return self._head_start + self._speed * min(max(lag, 0.0), self._max_lag)


class VisionSource:
    """A unit that lifts the fog: its position, how far ahead of that it may be, and its range."""

    def __init__(self, u: float, v: float, ahead: float, sight: float) -> None:
        self.u, self.v, self.ahead, self.sight = u, v, ahead, sight
        self.walls: Walls | None = None
        self.width = self.height = 0.0
        """The lengths of its wraps on the two axes, or 0."""
        self.images: list[tuple[float, float]] = []


class VisionGrid:
    """The vision sources of one player or team, each filed in every cell that it might see into."""

    def __init__(self, units: list[VisionSource], most_reach: float) -> None:
        self.answers: dict[Any, bool] = {}
        self._cells: dict[int, list[VisionSource]] = {}
        self._size = max([each.sight + each.ahead for each in units], default=1) + most_reach
        for unit in units:
            far = unit.sight + unit.ahead + most_reach
            self._file(unit, unit.u, unit.v, far)
            for u, v in unit.images:
                self._file(unit, u, v, far)

    def _file(self, unit: VisionSource, u: float, v: float, far: float) -> None:
        for i in range(self._index(u - far), self._index(u + far) + 1):
            for j in range(self._index(v - far), self._index(v + far) + 1):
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
        self, viewer: Viewer, captured: CapturedEntity, level: Any, u: float, v: float, reach: float
    ) -> bool:
        placed = captured.traits.has_position
        for key in viewer.keys:
            if not (isinstance(key, tuple) and key[0] == self._team):
                continue
            if captured.id in self._members.get(key, ()):
                return True
            if placed and self._is_seen_by(key, level, u, v, reach):
                return True
        return placed and self._is_seen_by(viewer.id, level, u, v, reach)

    def _is_seen_by(self, key: Any, level: Any, u: float, v: float, reach: float) -> bool:
        name = key if level is None else (key, level)
        grid = self._grids.get(name)
        if grid is None:
            grid = VisionGrid(self._vision_sources(key, level), self._size + 1.5 * self._head_start)
            self._grids[name] = grid
        units = grid.near(u, v)
        if units is None:
            return False
        question = (u, v, reach)
        if question not in grid.answers:
            grid.answers[question] = self._any_sees(units, u, v, reach)
        return grid.answers[question]

    def _any_sees(self, units: list[VisionSource], u: float, v: float, reach: float) -> bool:
        for each in units:
            du, dv, far = each.u - u, each.v - v, each.sight + each.ahead + reach
            if each.width:
                du = math.remainder(du, each.width)
            if each.height:
                dv = math.remainder(dv, each.height)
            if du * du + dv * dv > far * far:
                continue
            walls = each.walls
            if walls is None:
                return True
            if not walls._hides(
                self._scratch, each.u, each.v, each.ahead, u, v, reach, each.width, each.height
            ):
                return True
        return False

    def _vision_sources(self, key: Any, level: Any) -> list[VisionSource]:
        found = []
        for captured in self._members.get(key, {}).values():
            own_level = self._level_of(captured)
            if level is not None and own_level is not None and own_level != level:
                continue
            sight = self._sight_of(captured) if captured.traits.has_position else 0.0
            if sight > 0:
                shape, place = captured.traits.shape, (captured.x, captured.y, captured.z)
                owner = captured.entity.owner if shape.predicted or shape.owner_sent else None
                ahead = self._ahead(status_of(owner).lag if owner else 0.0)
                unit = VisionSource(place[self._first], place[self._second], ahead, sight)
                unit.walls = self._walls_in(level or own_level)
                if shape.wraps:
                    unit.width, unit.height = self._vision.wrap_lengths(shape.wraps)
                    for image in with_images(place, shape.wraps)[1:]:
                        unit.images.append((image[self._first], image[self._second]))
                found.append(unit)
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
