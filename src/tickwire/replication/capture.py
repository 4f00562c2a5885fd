# cython: wraparound=False, boundscheck=False
"""The work of a snapshot that is the same for every client: reading and quantising what changed.

Each entity has a `CapturedEntity`, which other modules call the *source* of their per-client data.
It holds the entity's wire states as versions (see `codec.versions`), which all clients share. An
unchanged entity keeps the very same version, so "has it changed?" compares two integers.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.codec.versions import FreeList, Versions
from tickwire.game import handles
from tickwire.game.accessors import shape_of
from tickwire.game.history import NEVER
from tickwire.game.schema.ids import NOBODY
from tickwire.game.schema.motion import POSITION, DeadReckoning
from tickwire.game.schema.shape import OWNER, TELEPORTS
from tickwire.game.spatial_grid import GridPoint
from tickwire.game.store import AuthorityStore
from tickwire.game.table import Table
from tickwire.replication.compression import MessageBody
from tickwire.replication.dead_reckoning import FixMaker, ReckoningModel
from tickwire.replication.large_values import inline_limit
from tickwire.replication.send_rates import SendClocks, SendRateLimiter

_BASELINE_SECONDS = 0.25
"""A version lasts this much longer than a rewind reaches, or than a second if that is more."""
_NEVER, _NOBODY, _OWNER = NEVER, NOBODY, OWNER
_NO_REFERENCES: list[int] = []


class TypeCapture:
    """What is worked out once about a type, in order to capture its entities quickly."""

    def __init__(self, table: Table, store: AuthorityStore) -> None:
        shape, layout, schema = table.shape, table.shape.layout, store.schema
        self.table, self.shape = table, shape
        self.importance = getattr(shape.cls, "importance", 1.0) if table.index else 1.0
        self.has_position = bool(shape.axes) and table.index > 0
        self.has_vision_field = shape.has_vision_field
        self.can_hide = bool(schema.interests[table.index])
        self.has_owner_fields = any(field.audience == "owner" for field in shape.sent)
        self.free_list = FreeList(layout)
        self.inline_limit = inline_limit(layout)
        masked = shape.for_others((b"",) * len(layout.lanes), in_steps=True)
        self.has_large_defaults = any([len(masked[at]) > self.inline_limit for at in layout.blobs])
        self.x, self.y, self.z = [table.by_name[n] if n in shape.axes else None for n in POSITION]
        self.limiter = SendRateLimiter(schema, table.index) if schema.periods[table.index] else None
        self.reckoning: Any = None
        if isinstance(shape.motion, DeadReckoning):
            self.reckoning = ReckoningModel(shape, schema.dt, store.role.guard)
        self.is_drawn_as_is = self.limiter is None and self.reckoning is None
        has_parts = any([len(field.kind.lanes) > 1 for field in shape.sent])
        needs_tuples = self.has_owner_fields or bool(layout.blobs) or has_parts
        self.is_simple = self.is_drawn_as_is and not needs_tuples
        """Whether all clients get the same state, and every field of it is one number."""


class CapturedEntity:
    """One entity as of the last capture. Other modules change it only through its methods."""

    def __init__(self, entity: Any, traits: TypeCapture) -> None:
        self.entity = entity
        self.traits = traits
        self.id = handles.id_of(entity)
        self.type = traits.table.index
        self.gives_vision = traits.shape.gives_vision(entity)
        self.owner = -1
        self.predictor = _NOBODY
        self.gone = _NEVER
        """The tick of the capture that found it despawned."""
        self.captured_at = -1
        self.x = self.y = self.z = 0.0
        self.exact: State = ()
        """Its unquantised state, which is kept only if some client predicts it."""
        self.truth_for_owner = self.truth_for_others = 0
        """The versions with every current value, for clients that predict the entity."""
        self.for_owner = self.for_others = 0
        """The versions after field rates and dead reckoning, for clients that only draw it."""
        self.as_of = _NEVER
        """For a type that can be hidden, no value in those two is older than this tick."""
        self.revised = self.owner_changed = False
        """Whether its last capture changed any version, and whether it changed the owner."""
        self.has_large_values = self.has_references = False
        """If either is true, a client may need its own copy: see `ClientStateFilter`."""
        self.resend_ticks = 0
        """The ticks to wait for an ack before the last change is sent again."""
        self.clocks: Any = None
        self.fix_maker: FixMaker | None = None
        self.references = _NO_REFERENCES
        self.point: GridPoint | None = None
        self._sleepers: set[Any] | None = None
        self._bodies: Any = None

    def set_point(self, point: GridPoint | None) -> None:
        """Keep the entity's first grid point here, to save the interest index a lookup."""
        self.point = point

    def set_references(self, ids: list[int]) -> None:
        """Note the ids of the entities that its sent fields refer to."""
        self.references, self.has_references = ids, len(ids) > 0

    def add_sleeper(self, feed: Any) -> None:
        """Register a feed that is up to date, and must be woken when the entity changes."""
        if self._sleepers is None:
            self._sleepers = set()
        self._sleepers.add(feed)

    def remove_sleeper(self, feed: Any) -> None:
        if self._sleepers is not None:
            self._sleepers.discard(feed)

    def take_sleepers(self) -> set[Any] | None:
        """Unregister and return the sleeping feeds, if the entity has just changed or gone."""
        if self._sleepers is None or not (self.revised or self.gone != _NEVER):
            return None
        sleepers, self._sleepers = self._sleepers, None
        return sleepers

    def patch_body(
        self, lane: int, value: bytes, head: int, tail: int, may_compress: bool
    ) -> MessageBody:
        """A large value less its first `head` and last `tail` bytes, as the body of a message.

        Each lane's last patch and last whole value are cached, so that all clients share the work.
        """
        self._bodies = self._bodies or {}
        key, patch = (lane, head + tail > 0), (value, head, tail)
        if key not in self._bodies or self._bodies[key][0] != patch:
            middle = value[head : len(value) - tail]
            self._bodies[key] = patch, MessageBody([(middle, may_compress)])
        body: MessageBody = self._bodies[key][1]
        return body


class Capture:
    """Turns the entities that have changed into wire states, once a snapshot."""

    def __init__(self, store: AuthorityStore) -> None:
        self.store = store
        self.sources: dict[int, CapturedEntity] = {}
        self.departed: dict[int, CapturedEntity] = {}
        """Despawned entities by id, oldest first, for as long as their versions last."""
        self.rewinds = any([shape.hitboxes for shape in store.schema.shapes])
        """Whether the game has rewound, or is likely to."""
        self.rewind_ticks = round(store.game.max_rewind * store.schema.tick_rate)
        spare = store.schema.ticks(_BASELINE_SECONDS + 4 / store.schema.send_rate)
        reach = max(self.rewind_ticks + store.schema.longest_glide, store.schema.ticks(1))
        self.versions = Versions(reach + spare)
        self.tick = self.previous_tick = self.snapshots = 0
        self.new: list[CapturedEntity] = []
        self.changed: list[CapturedEntity] = []
        """The entities that may have changed in this snapshot, new ones included."""
        self.gone: list[CapturedEntity] = []
        self._owners_fixes: dict[int, State] = {}
        self._traits = [TypeCapture(table, store) for table in store.tables]
        self._recapture: list[CapturedEntity] = []
        """Entities to capture even if unchanged, since a held change or a fix may fall due."""

    def expect_rewinds(self) -> None:
        """The game has rewound, so each client's tracks must be kept up from now on."""
        self.rewinds = True

    def take(self, tick: int, owners_fixes: dict[int, State]) -> None:
        """Capture this tick. The store must have been settled, so that its tables have no holes.

        The dead reckoning fixes that owners have sent, by entity id, are passed on unchanged.
        """
        self._owners_fixes = owners_fixes
        self.previous_tick, self.tick, self.versions.tick = self.tick, tick, tick
        self.snapshots += 1
        self.new, self.changed, self.gone = [], [], []
        self._apply_spawns()
        recapture, self._recapture = self._recapture, []
        for traits in self._traits:
            marks = traits.table.changed()
            for row in range(len(marks)):
                if marks[row]:
                    self._capture(traits.table.tags[row], row)
        for source in self.new + recapture:
            if source.captured_at != tick and source.gone == _NEVER:
                self._capture(source, handles.row_of(source.entity))

    def _apply_spawns(self) -> None:
        for handle in self.store.despawned:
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
        for handle in self.store.spawned:
            if handles.row_of(handle) >= 0:
                source = CapturedEntity(handle, self._traits[self.store.table_of(handle).index])
                source.traits.table.tags[handles.row_of(handle)] = self.sources[source.id] = source
                self.new.append(source)
        self.store.spawned, self.store.despawned = [], []

    def source_of(self, entity: Any) -> CapturedEntity:
        """The capture of an entity that a call refers to. A despawned one gets its final state."""
        source = self.sources.get(entity.id)
        if source is None:
            traits = self._traits[self.store.table_of(entity).index]
            source, shape = CapturedEntity(entity, traits), traits.shape
            source.x, source.y, source.z = position_of(entity)
            values = [getattr(entity, field.name) for field in shape.fields]
            truth = shape.layout.quantise(shape.exact_state(values))
            self._publish(source, truth, truth)
            self._end(source)
        return source

    def state(self, source: CapturedEntity, version: int) -> State:
        return self.versions.state(source.traits.free_list.layout, version)

    def _end(self, source: CapturedEntity) -> None:
        source.gone = self.tick
        truths = (source.truth_for_owner, source.truth_for_others)
        for version in dict.fromkeys((*truths, source.for_owner, source.for_others)):
            self.versions.retire(source.traits.free_list, version)

    def _capture(self, source: CapturedEntity, row: int) -> None:
        traits = source.traits
        source.captured_at = self.tick
        self.changed.append(source)
        source.x = 0.0 if traits.x is None else traits.x.number(row)
        source.y = 0.0 if traits.y is None else traits.y.number(row)
        source.z = 0.0 if traits.z is None else traits.z.number(row)
        if traits.has_vision_field:
            source.gives_vision = traits.shape.gives_vision(source.entity)
        if traits.is_simple:
            self._capture_numbers(source, row)
        else:
            self._capture_state(source)
        if source.predictor != _NOBODY:
            source.exact = traits.table.save(source.entity)

    def _capture_numbers(self, source: CapturedEntity, row: int) -> None:
        """The same as `_capture_state`, with no Python object made on the way."""
        source.traits.table.quantise_into(row, self.versions.draft)
        self._note_owner(source, self.versions.draft[_OWNER])
        free_list = source.traits.free_list
        version = self.versions.revise_numbers(free_list, source.for_owner, source.id)
        source.revised = version != source.for_owner
        source.truth_for_owner = source.truth_for_others = version
        source.for_owner = source.for_others = version

    def _capture_state(self, source: CapturedEntity) -> None:
        traits, table, handle = source.traits, source.traits.table, source.entity
        try:
            truth = shown = table.quantise(handle)
        except Exception:
            for error in table.repair(handle):
                self.store.role.guard.report(error)
            truth = shown = table.quantise(handle)
        recapture = traits.reckoning is not None
        if traits.limiter is not None:
            shown = self._rate_limited(source, traits.limiter, truth)
            recapture = recapture or shown is not truth
        if traits.reckoning is not None:
            shown = self._reckoned(source, shown, table.save(handle))
        if not traits.can_hide:
            source.as_of = _NEVER
        if recapture:
            self._recapture.append(source)
        self._publish(source, truth, shown)

    def _note_owner(self, source: CapturedEntity, owner: int) -> None:
        source.owner_changed = owner != source.owner
        if source.owner_changed:
            source.owner = owner
            source.predictor = source.traits.shape.predictor(source.id, owner)

    def _publish(self, source: CapturedEntity, truth: State, shown: State) -> None:
        self._note_owner(source, truth[_OWNER])
        traits, old_truth, old_shown = source.traits, source.truth_for_owner, source.for_owner
        version = self.versions.revise(traits.free_list, old_truth, source.id, truth)
        source.truth_for_owner = version
        source.truth_for_others = self._masked(source, truth, version, source.truth_for_others)
        if traits.is_drawn_as_is:
            source.for_owner, source.for_others = source.truth_for_owner, source.truth_for_others
        else:
            source.for_owner = self.versions.revise(traits.free_list, old_shown, source.id, shown)
            source.for_others = self._masked(source, shown, source.for_owner, source.for_others)
        source.revised = source.truth_for_owner != old_truth or source.for_owner != old_shown
        source.has_large_values = traits.has_large_defaults
        for at in traits.free_list.layout.blobs:
            if max(len(truth[at]), len(shown[at])) > traits.inline_limit:
                source.has_large_values = True

    def _masked(self, source: CapturedEntity, wire: State, unmasked: int, before: int) -> int:
        """The version for non-owners, in which the owner-only fields are at their defaults."""
        if not source.traits.has_owner_fields:
            return unmasked
        masked = source.traits.shape.for_others(wire, in_steps=True)
        return self.versions.revise(source.traits.free_list, before, source.id, masked)

    def _rate_limited(self, source: CapturedEntity, limiter: SendRateLimiter, wire: State) -> State:
        if not source.for_owner:
            source.clocks = limiter.start_clocks(source.id, self.snapshots)
            return wire
        clocks: SendClocks = source.clocks
        before = self.state(source, source.for_owner)
        shown = limiter.apply(clocks, before, wire, self.snapshots, self.tick)
        source.as_of, source.resend_ticks = clocks.as_of, clocks.resend_ticks
        return shown

    def _reckoned(self, source: CapturedEntity, wire: State, exact: State) -> State:
        reckoning = source.traits.reckoning
        fix = self._owners_fixes.get(source.id)
        if fix is None or fix[TELEPORTS] != wire[TELEPORTS]:
            source.fix_maker = source.fix_maker or FixMaker(reckoning)
            source.fix_maker.observe(self.tick, exact)
            fix = source.fix_maker.fix
        shown: State = reckoning.with_fix(wire, fix)
        rates = _NEVER if source.traits.limiter is None else source.as_of
        source.resend_ticks, source.as_of = 0, min(rates, fix[reckoning.tick])
        return shown


def position_of(entity: Any) -> list[float]:
    axes = shape_of(entity).axes
    return [float(getattr(entity, name)) if name in axes else 0.0 for name in POSITION]
