# cython: wraparound=False, boundscheck=False
"""The work of a snapshot that is the same for every client: reading and quantising what changed.

Versions are shared by all clients. An entity that has not changed keeps the very same one, so
"has it changed?" is a comparison of two integers.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.codec.versions import FreeList, Versions
from tickwire.game import handles
from tickwire.game.accessors import (
    shape_of,
)
from tickwire.game.history import NEVER
from tickwire.game.schema.ids import NOBODY
from tickwire.game.schema.motion import POSITION, DeadReckoning
from tickwire.game.schema.shape import OWNER, TELEPORTS
from tickwire.game.spatial_grid import GridPoint
from tickwire.game.store import AuthorityStore
from tickwire.game.table import Table
from tickwire.replication.dead_reckoning import FixMaker, ReckoningModel
from tickwire.replication.large_values import inline_limit
from tickwire.replication.send_rates import SendRateLimiter, throttle_for

_BASELINE_SECONDS = 0.25
"""How much longer a version lasts than a rewind can reach, or than a second."""
_NEVER, _NOBODY, _OWNER = NEVER, NOBODY, OWNER


class TypeCapture:
    """How the entities of one type are captured."""

    def __init__(self, table: Table, store: AuthorityStore) -> None:
        self.table, self.shape = table, table.shape
        self.importance = getattr(table.shape.cls, "importance", 1.0) if table.index else 1.0
        self.has_position = bool(table.shape.axes) and table.index > 0
        self.has_vision_field = table.shape.has_vision_field
        self.can_hide = bool(store.schema.interests[table.index])
        self.has_secrets = any(field.audience == "owner" for field in table.shape.sent)
        self.free_list = FreeList(table.shape.layout)
        self.inline_limit = inline_limit(table.shape.layout)
        layout = table.shape.layout
        masked = table.shape.for_others((b"",) * len(layout.lanes), in_steps=True)
        self.has_long_defaults = any([len(masked[at]) > self.inline_limit for at in layout.blobs])
        self.x, self.y, self.z = [
            table.by_name[name] if name in table.shape.axes else None for name in POSITION
        ]
        self.throttle: SendRateLimiter | None = throttle_for(store.schema, table.index)
        self.reckoning: Any = None
        if isinstance(table.shape.motion, DeadReckoning):
            self.reckoning = ReckoningModel(table.shape, store.schema.dt, store.role.guard)
        self.is_drawn_as_is = self.throttle is None and self.reckoning is None
        has_parts = any([len(field.kind.lanes) > 1 for field in table.shape.sent])
        self.is_simple = self.is_drawn_as_is and not (self.has_secrets or layout.blobs or has_parts)


class CapturedEntity:
    """One entity, as of the last capture."""

    def __init__(self, entity: Any, reading: TypeCapture) -> None:
        self.entity = entity
        self.reading = reading
        self.id = handles.id_of(entity)
        self.type = reading.table.index
        self.gives_vision = reading.shape.gives_vision(entity)
        self.owner = -1
        self.predictor = _NOBODY
        self.gone = _NEVER
        self.captured = -1
        self.x = self.y = self.z = 0.0
        self.exact: State = ()
        """Only if someone predicts it."""
        self.truth_for_owner = self.truth_for_others = 0
        """For those who predict it, and check every field on every snapshot."""
        self.for_owner = self.for_others = 0
        """For those who draw it: after field rates and dead reckoning."""
        self.as_of = _NEVER
        """Every value in those was true at this tick or later. Kept only for a type that hides."""
        self.revised = self.changed_hands = False
        """Whether its last capture changed any of those, and its owner."""
        self.has_long_values = self.has_references = False
        """If either, what a client is sent may have to be made to fit."""
        self.patience = 0
        """The ticks to wait for an ack before the last change is sent again."""
        self.clocks: Any = None
        self.reckoner: FixMaker | None = None
        self.sleepers: set[Any] | None = None
        """The feeds that are up to date, and must be woken by a change."""
        self.bodies: Any = None
        """Of its large values."""
        self.point: GridPoint | None = None
        self.entry: Any = None
        """In the interest index."""


class Capture:
    def __init__(self, store: AuthorityStore) -> None:
        self.sources: dict[int, CapturedEntity] = {}
        self.departed: dict[int, CapturedEntity] = {}
        """Those that have gone, for as long as their versions last. Oldest first."""
        self.rewinds = any([shape.hitboxes for shape in store.schema.shapes])
        """Whether the game has rewound, or is likely to."""
        self.rewind_ticks = round(store.game.max_rewind * store.schema.tick_rate)
        spare = store.schema.ticks(_BASELINE_SECONDS + 4 / store.schema.send_rate)
        reach = max(self.rewind_ticks + store.schema.longest_glide, store.schema.ticks(1))
        self.versions = Versions(reach + spare)
        self.tick = self.previous_tick = self.snapshots = 0
        self.new: list[CapturedEntity] = []
        self.changed: list[CapturedEntity] = []
        """Those that may have, with the new."""
        self.gone: list[CapturedEntity] = []
        self.given_fixes: dict[int, State] = {}
        """By id: the fixes of the entities that their owners move, to be passed on as they are."""
        self._store = store
        self._readings = [TypeCapture(table, store) for table in store.tables]
        self._restless: list[CapturedEntity] = []
        """Those for which what is sent can change even if the entity does not."""

    def take(self, tick: int) -> None:
        """The store has been settled, so its tables have no holes."""
        self.previous_tick, self.tick, self.versions.tick = self.tick, tick, tick
        self.snapshots += 1
        self.new, self.changed, self.gone = [], [], []
        self._come_and_go()
        restless, self._restless = self._restless, []
        for reading in self._readings:
            marks = reading.table.changed()
            for row in range(len(marks)):
                if marks[row]:
                    self._capture(reading.table.tags[row], row)
        for source in self.new + restless:
            if source.captured != tick and source.gone == _NEVER:
                self._capture(source, handles.row_of(source.entity))

    def _come_and_go(self) -> None:
        for handle in self._store.despawned:
            source = self.sources.pop(handles.id_of(handle), None)
            if source is not None:
                self._end(source)
                self.gone.append(source)
                self.departed[source.id] = source
        expired = []
        for source in self.departed.values():
            if source.gone >= self.tick - self.versions.lifetime:
                break
            expired.append(source.id)
        for id in expired:
            del self.departed[id]
        for handle in self._store.spawned:
            if handles.row_of(handle) >= 0:
                source = CapturedEntity(handle, self._readings[self._store.table_of(handle).index])
                source.reading.table.tags[handles.row_of(handle)] = self.sources[source.id] = source
                self.new.append(source)
        self._store.spawned, self._store.despawned = [], []

    def source_of(self, entity: Any) -> CapturedEntity:
        """For an entity that a call names. One that has gone is given its final state."""
        source = self.sources.get(entity.id)
        if source is None:
            reading = self._readings[self._store.table_of(entity).index]
            source, shape = CapturedEntity(entity, reading), reading.shape
            source.x, source.y, source.z = position_of(entity)
            values = [getattr(entity, field.name) for field in shape.fields]
            truth = shape.layout.quantise(shape.exact_state(values))
            self._publish(source, truth, truth)
            self._end(source)
        return source

    def state(self, source: CapturedEntity, version: int) -> State:
        return self.versions.state(source.reading.free_list.layout, version)

    def _end(self, source: CapturedEntity) -> None:
        source.gone = self.tick
        truths = (source.truth_for_owner, source.truth_for_others)
        for version in dict.fromkeys((*truths, source.for_owner, source.for_others)):
            self.versions.retire(source.reading.free_list, version)

    def _capture(self, source: CapturedEntity, row: int) -> int:
        reading = source.reading
        source.captured = self.tick
        self.changed.append(source)
        source.x = 0.0 if reading.x is None else reading.x.number(row)
        source.y = 0.0 if reading.y is None else reading.y.number(row)
        source.z = 0.0 if reading.z is None else reading.z.number(row)
        if reading.has_vision_field:
            source.gives_vision = reading.shape.gives_vision(source.entity)
        if reading.is_simple:
            self._capture_numbers(source, row)
        else:
            self._capture_state(source)
        if source.predictor != _NOBODY:
            source.exact = reading.table.save(source.entity)
        return 0

    def _capture_numbers(self, source: CapturedEntity, row: int) -> int:
        """The same as `_capture_state`, with no Python object made on the way."""
        source.reading.table.quantise_into(row, self.versions.draft)
        self._note_owner(source, self.versions.draft[_OWNER])
        version = self.versions.revise_numbers(
            source.reading.free_list, source.for_owner, source.id
        )
        source.revised = version != source.for_owner
        source.truth_for_owner = source.truth_for_others = version
        source.for_owner = source.for_others = version
        return 0

    def _capture_state(self, source: CapturedEntity) -> None:
        reading, table, handle = source.reading, source.reading.table, source.entity
        try:
            truth = shown = table.quantise(handle)
        except Exception:
            for error in table.repair(handle):
                self._store.role.guard.report(error)
            truth = shown = table.quantise(handle)
        restless = reading.reckoning is not None
        if reading.throttle is not None:
            before = self.state(source, source.for_owner) if source.for_owner else ()
            shown = reading.throttle.apply(source, before, shown, self.snapshots, self.tick)
            restless = restless or shown is not truth
        if reading.reckoning is not None:
            shown = self._reckoned(source, shown, table.save(handle))
        if not reading.can_hide:
            source.as_of = _NEVER
        if restless:
            self._restless.append(source)
        self._publish(source, truth, shown)

    def _note_owner(self, source: CapturedEntity, owner: int) -> int:
        source.changed_hands = owner != source.owner
        if source.changed_hands:
            source.owner = owner
            source.predictor = source.reading.shape.predictor(source.id, owner)
        return 0

    def _publish(self, source: CapturedEntity, truth: State, shown: State) -> None:
        self._note_owner(source, truth[_OWNER])
        reading, old_truth, old_shown = source.reading, source.truth_for_owner, source.for_owner
        source.truth_for_owner = self.versions.revise(
            reading.free_list, old_truth, source.id, truth
        )
        source.truth_for_others = self._masked(
            source, truth, source.truth_for_owner, source.truth_for_others
        )
        if reading.is_drawn_as_is:
            source.for_owner, source.for_others = source.truth_for_owner, source.truth_for_others
        else:
            source.for_owner = self.versions.revise(reading.free_list, old_shown, source.id, shown)
            source.for_others = self._masked(source, shown, source.for_owner, source.for_others)
        source.revised = source.truth_for_owner != old_truth or source.for_owner != old_shown
        source.has_long_values = reading.has_long_defaults
        for at in reading.free_list.layout.blobs:
            if max(len(truth[at]), len(shown[at])) > reading.inline_limit:
                source.has_long_values = True

    def _masked(self, source: CapturedEntity, wire: State, unmasked: int, before: int) -> int:
        if not source.reading.has_secrets:
            return unmasked
        masked = source.reading.shape.for_others(wire, in_steps=True)
        return self.versions.revise(source.reading.free_list, before, source.id, masked)

    def _reckoned(self, source: CapturedEntity, wire: State, exact: State) -> State:
        reckoning = source.reading.reckoning
        fix = self.given_fixes.get(source.id)
        if fix is None or fix[TELEPORTS] != wire[TELEPORTS]:
            source.reckoner = source.reckoner or FixMaker(reckoning)
            source.reckoner.observe(self.tick, exact)
            fix = source.reckoner.fix
        shown: State = reckoning.with_fix(wire, fix)
        rates = _NEVER if source.reading.throttle is None else source.as_of
        source.patience, source.as_of = 0, min(rates, fix[reckoning.tick])
        return shown


def position_of(entity: Any) -> list[float]:
    axes = shape_of(entity).axes
    return [float(getattr(entity, name)) if name in axes else 0.0 for name in POSITION]
