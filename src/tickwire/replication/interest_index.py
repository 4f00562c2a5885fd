# cython: wraparound=False, boundscheck=False
"""The work of interest that is the same for every client: where each entity is, and in what groups.

An entity is filed under *keys*: its owner's id, the negated slot of the player who spawned and
predicts it, and a (field, value) pair for each of its groups. A player holds keys too, and needs to
look again only at the entities that have come to or left one of them.
"""

from typing import Any

from tickwire.game.history import NEVER
from tickwire.game.schema.interest import Group, Radius, Rule
from tickwire.game.spatial_grid import GridPoint, SpatialGrid
from tickwire.game.vision import FogOfWar, Vision
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.hidden_references import named_in
from tickwire.replication.viewpoints import group_key
from tickwire.replication.visibility import FogOfWarCheck, VisionCheck

_Index = dict[Any, dict[int, CapturedEntity]]
_NEAR_MARGIN = 0.2
"""An entity stays predicted until it is this share of its `tw.Near` radius farther away."""


class LevelGrids:
    """The spatial grids of a radius with `within`, one for each level that has any entities.

    So an observer never scans the entities that are at the same place in another level.
    """

    def __init__(self, field: str, inner: float, outer: float, axes: list[str]) -> None:
        self.field = field
        self.by_level: dict[Any, SpatialGrid] = {}
        self.is_polled = False
        self._settings = inner, outer, axes

    def new_grid(self) -> SpatialGrid:
        inner, outer, axes = self._settings
        return SpatialGrid(inner, outer, axes, 12)  # A smaller table, since there may be many.

    def level_of(self, captured: CapturedEntity) -> Any:
        return group_key(self.field, getattr(captured.entity, self.field))

    def grid_of(self, captured: CapturedEntity) -> SpatialGrid:
        level = self.level_of(captured)
        if level not in self.by_level:
            self.by_level[level] = self.new_grid()
        return self.by_level[level]

    def begin_round(self, members: _Index) -> None:
        for level, grid in list(self.by_level.items()):
            if level in members:
                grid.begin_round()
            else:
                del self.by_level[level]


class InterestTerm:
    """One way to be visible: in the grid's radius, in these groups, and passing every check."""

    def __init__(
        self, grid: SpatialGrid | None, fields: list[str], checks: list[VisionCheck], rules: Any
    ) -> None:
        self.grid = grid
        self.fields = fields
        self.vision_checks = checks
        self.rules = rules
        self.level_grids: LevelGrids | None = None
        """If it has these, they hold the entities, and `grid` only measures distances."""


class InterestPlan:
    """How visibility is decided for one type. With no terms, everyone sees it."""

    def __init__(self, terms: list[InterestTerm], refers: bool, teams: list[str]) -> None:
        """`teams` are the fields by which its entities share what they see."""
        self.terms = terms
        self.refers = refers
        grids = [t.grid for t in terms if t.grid is not None and t.level_grids is None]
        self.grids = list(dict.fromkeys(grids))
        self.level_grids = list(dict.fromkeys([t.level_grids for t in terms if t.level_grids]))
        self.fields = sorted({field for term in terms for field in term.fields} | {*teams})
        polled = [term for term in terms if term.rules or term.vision_checks]
        self.polled = bool(polled)
        """Whether it has a rule or a vision check, which must be polled at each snapshot."""
        self.polled_anywhere = any([term.grid is None for term in polled])
        self.near_grid: Any = None
        """For a type with `tw.Near`, the grid that finds who predicts its entities."""


class InterestIndex:
    """Files entities by position, owner and group, and notes what changed in each snapshot."""

    def __init__(self, capture: Capture) -> None:
        self.capture, store = capture, capture.store
        self.polled_grids: list[SpatialGrid] = []
        """The grids whose entities are polled when they are near a player."""
        self.polled: dict[int, CapturedEntity] = {}
        """The entities that are polled wherever they are, by id."""
        self.always_visible: dict[int, CapturedEntity] = {}
        self.new_always_visible: list[CapturedEntity] = []
        self.members: _Index = {}
        self.key_changes: dict[Any, list[CapturedEntity]] = {}
        """By key, the entities that came to it or left it in this snapshot."""
        self.referrers: _Index = {}
        """By an entity's id, the entities whose fields refer to it, or that ride on it."""
        self._keys: dict[CapturedEntity, list[Any]] = {}
        """What each entity is filed under in `members`."""
        self._reference_lanes: dict[CapturedEntity, list[Any]] = {}
        """The values of each entity's reference lanes when they were last read."""
        self._by_radius: dict[Any, SpatialGrid] = {}
        self.level_grids: dict[Any, LevelGrids] = {}
        self.hides = any(store.schema.interests)
        visions = [each for each in store.schema.conditions if isinstance(each, Vision)]
        self.vision_checks = {each: self._vision_check(each) for each in visions}
        teams = [each.team for each in visions if isinstance(each, FogOfWar) and each.team]
        self.plans = [
            InterestPlan(
                [self._term(term, shape) for term in terms],
                self.hides and bool(shape.referring),
                [name for name in teams if name in shape.named],
            )
            for shape, terms in zip(store.schema.shapes, store.schema.interests, strict=True)
        ]
        self.grids = list(self._by_radius.values())
        self.fields = sorted({field for plan in self.plans for field in plan.fields})
        self.near_grids = self._make_near_grids()

    def _make_near_grids(self) -> list[SpatialGrid]:
        grids: dict[Any, SpatialGrid] = {}
        for plan, shape in zip(self.plans, self.capture.store.schema.shapes, strict=True):
            if shape.near:
                radius = shape.near.radius
                if (key := (radius, *shape.axes)) not in grids:
                    grids[key] = SpatialGrid(radius, radius * (1 + _NEAR_MARGIN), shape.axes)
                plan.near_grid = grids[key]
                plan.grids.append(plan.near_grid)
        return list(grids.values())

    def _vision_check(self, vision: Vision) -> VisionCheck:
        if isinstance(vision, FogOfWar):
            return FogOfWarCheck(vision, self.capture.store, self.members)
        return VisionCheck(vision, self.capture.store)

    def _term(self, conditions: Any, shape: Any) -> InterestTerm:
        rules = [each.sees for each in conditions if isinstance(each, Rule)]
        fields = sorted({each.field for each in conditions if isinstance(each, Group)})
        checks = [self.vision_checks[each] for each in conditions if each in self.vision_checks]
        radii = [(each.radius, each.margin) for each in conditions if isinstance(each, Radius)]
        if not radii:
            return InterestTerm(None, fields, checks, rules)
        radius, margin = min(radii)
        key = (radius, margin, *shape.axes)
        for each in conditions:
            if isinstance(each, Radius) and each.within and each.within in shape.named:
                levels = LevelGrids(each.within, radius, radius + margin, shape.axes)
                levels = self.level_grids.setdefault((each.within, key), levels)
                levels.is_polled = levels.is_polled or bool(rules or checks)
                term = InterestTerm(levels.new_grid(), fields, checks, rules)
                term.level_grids = levels
                return term
        if (grid := self._by_radius.get(key)) is None:
            grid = self._by_radius[key] = SpatialGrid(radius, radius + margin, shape.axes)
        if (rules or checks) and grid not in self.polled_grids:
            self.polled_grids.append(grid)
        return InterestTerm(grid, fields, checks, rules)

    def update(self) -> None:
        capture, self.new_always_visible, self.key_changes = self.capture, [], {}
        for grid in self.grids + self.near_grids:
            grid.begin_round()
        for vision_check in self.vision_checks.values():
            vision_check.prepare()
        for levels in self.level_grids.values():
            levels.begin_round(self.members)
        for captured in capture.gone:
            self._remove(captured)
        for captured in capture.new:
            self._add(captured)
        for captured in capture.changed:
            plan, point = self.plans[captured.type], captured.point
            while point is not None:
                point.grid.place(point, captured.x, captured.y, captured.z)
                point = point.other
            if plan.fields or captured.owner_changed:
                self._file(captured, self._keys_of(captured))
            if (plan.refers and captured.revised) or (captured.carrier_changed and self.hides):
                self._read_references(captured)

    def spawner_of(self, captured: CapturedEntity) -> int:
        """Return the negated slot of the player who predicts it as their spawn, or else 0."""
        if captured.predictor <= 0 or (captured.owner and captured.traits.shape.predicted):
            return 0
        return -captured.predictor

    def _follow_levels(self, captured: CapturedEntity, plan: InterestPlan) -> None:
        """Move its first points, which are those of `level_grids`, to the grids of its level."""
        point = captured.point
        for levels in plan.level_grids:
            assert point is not None
            if point.grid is not (grid := levels.grid_of(captured)):
                point.grid.remove(point)
                point.grid, point.slot = grid, 0
                grid.place(point, captured.x, captured.y, captured.z)
            point = point.other

    def _keys_of(self, captured: CapturedEntity) -> list[Any]:
        plan = self.plans[captured.type]
        keys: list[Any] = [captured.owner] if captured.owner else []
        if self.spawner_of(captured):
            keys.append(self.spawner_of(captured))
        for field in plan.fields:
            keys.append(group_key(field, getattr(captured.entity, field)))
        return keys

    def _add(self, captured: CapturedEntity) -> None:
        plan, point = self.plans[captured.type], None
        for grid in plan.grids:
            point = GridPoint(captured, grid, point)
        for levels in reversed(plan.level_grids):
            point = GridPoint(captured, levels.grid_of(captured), point)
        captured.set_point(point)
        if not plan.terms:
            self.always_visible[captured.id] = captured
            self.new_always_visible.append(captured)
        elif plan.polled_anywhere:
            self.polled[captured.id] = captured

    def _remove(self, captured: CapturedEntity) -> None:
        point = captured.point
        while point is not None:
            point.grid.remove(point)
            point = point.other
        self._file(captured, [])
        _refile(self.referrers, captured, captured.references, [])
        captured.set_point(None)
        self._keys.pop(captured, None)
        self._reference_lanes.pop(captured, None)
        self.always_visible.pop(captured.id, None)
        self.polled.pop(captured.id, None)
        for field in self.fields:
            # A field that named it now reads as None, though its cell has not changed.
            for member in list(self.members.get(group_key(field, captured.entity), {}).values()):
                if member.gone == NEVER:
                    self._file(member, self._keys_of(member))

    def _file(self, captured: CapturedEntity, keys: list[Any]) -> None:
        if keys != (old := self._keys.get(captured, [])):
            for key in _refile(self.members, captured, old, keys):
                self.key_changes.setdefault(key, []).append(captured)
            self._keys[captured] = keys
            if keys and self.level_grids:
                self._follow_levels(captured, self.plans[captured.type])

    def _read_references(self, captured: CapturedEntity) -> None:
        shape = captured.traits.shape
        versions = (captured.truth_for_owner, captured.for_owner)
        states = [self.capture.state(captured, version) for version in versions]
        lanes = [state[at] for at in shape.referring for state in states] + [captured.carrier]
        if lanes != self._reference_lanes.get(captured):
            named = named_in(shape, states)
            if captured.carrier and captured.carrier not in named:
                named.append(captured.carrier)
            _refile(self.referrers, captured, captured.references, named)
            captured.set_references(named)
            self._reference_lanes[captured] = lanes


def _refile(index: _Index, captured: CapturedEntity, old: list[Any], new: list[Any]) -> list[Any]:
    """Move an entity from the old keys to the new. Returns those that it left or came to."""
    before, after = set(old), set(new)
    left, came = [key for key in old if key not in after], [key for key in new if key not in before]
    for key in left:
        del index[key][captured.id]
        if not index[key]:
            del index[key]
    for key in came:
        index.setdefault(key, {})[captured.id] = captured
    return left + came
