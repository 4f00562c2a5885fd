# cython: wraparound=False, boundscheck=False
"""The work of interest that is the same for every client: where each entity is, and in what groups.

An entity is filed under *keys*: its owner's id, minus the slot of the player who spawned and
predicts it, and a (field, value) pair for each of its groups. A player holds keys too, and needs to
look again only at the entities that have come to or left one of them.
"""

from typing import Any

from tickwire.game.history import NEVER
from tickwire.game.schema.interest import Group, Radius, Rule
from tickwire.game.schema.references import PlayerReferent, Referent
from tickwire.game.spatial_grid import GridPoint, SpatialGrid
from tickwire.game.store import AuthorityStore
from tickwire.game.vision import FogOfWar, Vision
from tickwire.replication.capture import Capture, CapturedEntity
from tickwire.replication.hidden_references import named_in
from tickwire.replication.visibility import VisionCheck, vision_check_for


class InterestTerm:
    """One way to be visible: within the grid's radius, in these groups, and by all the rest."""

    def __init__(
        self,
        grid: SpatialGrid | None,
        fields: list[str],
        vision_checks: list[VisionCheck],
        rules: list[Any],
    ) -> None:
        self.grid = grid
        self.fields = fields
        self.vision_checks = vision_checks
        self.rules = rules


class InterestPlan:
    """The interest of one type. With no terms, everyone sees it."""

    def __init__(self, terms: list[InterestTerm], refers: bool, teams: list[str]) -> None:
        """`teams` are the fields by which its entities share what they see."""
        self.terms = terms
        self.refers = refers
        self.grids = list(dict.fromkeys([t.grid for t in terms if t.grid is not None]))
        self.fields = sorted({field for term in terms for field in term.fields} | {*teams})
        asked = [term for term in terms if term.rules or term.vision_checks]
        self.ruled = bool(asked)
        self.ruled_anywhere = any([term.grid is None for term in asked])


class IndexEntry:
    """Where one entity is filed."""

    def __init__(self) -> None:
        self.keys: list[Any] = []
        self.named: list[int] = []
        """The ids in its fields."""
        self.named_for: list[Any] = []


class InterestIndex:
    def __init__(self, store: AuthorityStore) -> None:
        self.store = store
        self.tick = 0
        self.grids: list[SpatialGrid] = []
        self.ruled_grids: list[SpatialGrid] = []
        """Those with points that a rule must be asked about at each snapshot."""
        self.ruled: dict[int, CapturedEntity] = {}
        """Those that a rule must be asked about wherever they are."""
        self.unhidden: dict[int, CapturedEntity] = {}
        self.newly_unhidden: list[CapturedEntity] = []
        self.members: dict[Any, dict[int, CapturedEntity]] = {}
        self.turnover: dict[Any, list[CapturedEntity]] = {}
        """By key, those that came to it or left it in this snapshot."""
        self.referrers: dict[int, dict[int, CapturedEntity]] = {}
        """By id, those whose fields name it."""
        self._by_radius: dict[Any, SpatialGrid] = {}
        self.hides = any(store.schema.interests)
        visions = [each for each in store.schema.conditions if isinstance(each, Vision)]
        self.vision_checks = {each: vision_check_for(each, store, self.members) for each in visions}
        teams = [each.team for each in visions if isinstance(each, FogOfWar) and each.team]
        self.plans = [
            InterestPlan(
                [self._term(term, shape) for term in terms],
                self.hides and bool(shape.referring),
                [name for name in teams if name in shape.by_name],
            )
            for shape, terms in zip(store.schema.shapes, store.schema.interests, strict=True)
        ]
        self.fields = sorted({field for plan in self.plans for field in plan.fields})

    def _term(self, conditions: Any, shape: Any) -> InterestTerm:
        rules = [each.sees for each in conditions if isinstance(each, Rule)]
        fields = [each.field for each in conditions if isinstance(each, Group)]
        vision_checks = [
            self.vision_checks[each] for each in conditions if each in self.vision_checks
        ]
        radii = [(each.radius, each.margin) for each in conditions if isinstance(each, Radius)]
        if not radii:
            return InterestTerm(None, fields, vision_checks, rules)
        radius, margin = min(radii)
        key = (radius, margin, *shape.axes)
        if key not in self._by_radius:
            self._by_radius[key] = SpatialGrid(radius, radius + margin, shape.axes)
            self.grids.append(self._by_radius[key])
        if (rules or vision_checks) and self._by_radius[key] not in self.ruled_grids:
            self.ruled_grids.append(self._by_radius[key])
        return InterestTerm(self._by_radius[key], fields, vision_checks, rules)

    def update(self, capture: Capture) -> None:
        self.tick, self.newly_unhidden, self.turnover = capture.tick, [], {}
        for grid in self.grids:
            grid.begin_round()
        for vision_check in self.vision_checks.values():
            vision_check.prepare()
        for source in capture.gone:
            self._remove(source)
        for source in capture.new:
            self._add(source)
        for source in capture.changed:
            plan, point = self.plans[source.type], source.point
            while point is not None:
                point.grid.place(point, source.x, source.y, source.z)
                point = point.other
            if plan.fields or source.changed_hands:
                self._file(source, source.entry, self._keys_of(source))
            if plan.refers and source.revised:
                self._read_references(capture, source, source.entry)

    def spawner_of(self, source: CapturedEntity) -> int:
        """The key of the one player who predicts it without owning it, or 0."""
        if source.predictor <= 0 or source.reading.shape.predicted:
            return 0
        return -source.predictor

    def _keys_of(self, source: CapturedEntity) -> list[Any]:
        plan = self.plans[source.type]
        keys: list[Any] = [source.owner] if source.owner else []
        if self.spawner_of(source):
            keys.append(self.spawner_of(source))
        for field in plan.fields:
            keys.append(group_key(field, getattr(source.entity, field)))
        return keys

    def _add(self, source: CapturedEntity) -> None:
        plan = self.plans[source.type]
        source.entry = IndexEntry()
        for grid in plan.grids:
            source.point = GridPoint(source, grid, source.point)
        if not plan.terms:
            self.unhidden[source.id] = source
            self.newly_unhidden.append(source)
        elif plan.ruled_anywhere:
            self.ruled[source.id] = source

    def _remove(self, source: CapturedEntity) -> None:
        entry = source.entry
        while source.point is not None:
            source.point.grid.remove(source.point)
            source.point = source.point.other
        self._file(source, entry, [])
        _refile(self.referrers, source, entry.named, [])
        self.unhidden.pop(source.id, None)
        self.ruled.pop(source.id, None)
        for field in self.fields:
            # A field that named it now reads as None, though its cell has not changed.
            for member in list(self.members.get(group_key(field, source.entity), {}).values()):
                if member.gone == NEVER:
                    self._file(member, member.entry, self._keys_of(member))

    def _file(self, source: CapturedEntity, entry: IndexEntry, keys: list[Any]) -> None:
        if keys != entry.keys:
            for key in _refile(self.members, source, entry.keys, keys):
                self.turnover.setdefault(key, []).append(source)
            entry.keys = keys

    def _read_references(self, capture: Capture, source: CapturedEntity, entry: IndexEntry) -> None:
        shape = source.reading.shape
        states = [capture.state(source, v) for v in (source.truth_for_owner, source.for_owner)]
        lanes = [state[at] for at in shape.referring for state in states]
        if lanes != entry.named_for:
            named = named_in(shape, states)
            _refile(self.referrers, source, entry.named, named)
            entry.named, entry.named_for, source.has_references = named, lanes, bool(named)


def group_key(field: str, value: Any) -> Any:
    if isinstance(value, Referent):
        return field, isinstance(value, PlayerReferent), value.id
    return field, value


def _refile(
    index: dict[Any, dict[int, CapturedEntity]],
    source: CapturedEntity,
    old: list[Any],
    new: list[Any],
) -> list[Any]:
    """Returns the keys that it has left or come to."""
    before, after = set(old), set(new)
    left, came = [key for key in old if key not in after], [key for key in new if key not in before]
    for key in left:
        del index[key][source.id]
        if not index[key]:
            del index[key]
    for key in came:
        index.setdefault(key, {})[source.id] = source
    return left + came
