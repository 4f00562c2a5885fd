# cython: wraparound=False, boundscheck=False
"""The work of a snapshot that is the same for every client: reading and quantising what changed.

Each entity has a `CapturedEntity`. That holds its wire states as versions (see `codec.versions`),
which all clients share. An unchanged one keeps the same version, so "has it changed?" compares two
integers.
"""

from collections.abc import Callable
from typing import Any

from tickwire.codec.buffers import Writer
from tickwire.codec.containers import IntList
from tickwire.codec.lanes import State
from tickwire.codec.patch import make_patch
from tickwire.codec.rope import Blob
from tickwire.codec.versions import Versions
from tickwire.game import handles
from tickwire.game.accessors import shape_of
from tickwire.game.history import NEVER
from tickwire.game.schema.fields import POSITION
from tickwire.game.schema.ids import EVERYONE, NOBODY, SHARED
from tickwire.game.schema.motion import DeadReckoning
from tickwire.game.schema.shape import OWNER, TELEPORTS, exact_state
from tickwire.game.spatial_grid import GridPoint
from tickwire.game.store import AuthorityStore
from tickwire.game.table import Table
from tickwire.replication.compression import MessageBody
from tickwire.replication.dead_reckoning import FixMaker, ReckoningModel
from tickwire.replication.large_values import inline_limit
from tickwire.replication.send_rates import SendClocks, SendRateLimiter

_BASELINE_SECONDS = 0.25
"""A replaced version is kept for the longest rewind, or a second if that is more, plus this."""
_NO_REFERENCES: list[int] = []


class TypeCapture:
    """What is worked out once about a type, in order to capture its entities quickly."""

    def __init__(self, table: Table, store: AuthorityStore) -> None:
        shape, layout, schema = table.shape, table.shape.layout, store.schema
        self.table, self.shape, self.layout = table, shape, layout
        self.importance = getattr(shape.cls, "importance", 1.0) if table.index else 1.0
        self.has_position, self.wraps = bool(shape.axes) and table.index > 0, shape.wraps
        self.is_controlled, self.is_near_only = shape.controlled, shape.near is not None
        self.has_vision_field = shape.has_vision_field
        self.can_hide = bool(schema.interests[table.index])
        self.has_owner_fields = any(field.audience == "owner" for field in shape.sent)
        self.inline_limit = inline_limit(layout)
        masked = shape.for_others((b"",) * len(layout.lanes), in_steps=True)
        self.has_large_defaults = any([len(masked[at]) > self.inline_limit for at in layout.blobs])
        self.x, self.y, self.z = [table.by_name.get(shape.position.get(n, "")) for n in POSITION]
        self.limiter = SendRateLimiter(schema, table.index) if schema.periods[table.index] else None
        self.reckoning: Any = None
        if isinstance(shape.motion, DeadReckoning):
            self.reckoning = ReckoningModel(store, shape)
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
        self.slot = 0
        """Its place in `Capture.common_versions`. It stays 0 if it had gone before any capture."""
        self.gives_vision = traits.shape.gives_vision(entity)
        self.owner = -1
        self.predictor = NOBODY
        self.gone = NEVER
        """The tick of the capture that found it despawned."""
        self.captured_at = -1
        self.x = self.y = self.z = 0.0
        """Its place in the world."""
        self.carrier, self.carrier_changed = 0, False
        """The id of what it is attached to, or 0, and whether its last capture changed that."""
        self.exact: State = ()
        """Its unquantised state, which is kept only if some client predicts it."""
        self.input: State | None = ()
        """For those who predict it, its owner's last input. It is empty if none is needed, and None
        if the owner plays in another zone, so that it cannot be predicted.
        """
        self.input_at = -1
        """The tick at which `input` last changed."""
        self.truth_for_owner = self.truth_for_others = 0
        """The versions with every current value, for clients that predict the entity."""
        self.for_owner = self.for_others = 0
        """The versions after field rates and dead reckoning, for clients that only draw it."""
        self.as_of = NEVER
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

    def add_sleeper(self, table: Any) -> None:
        """Register a client's `FeedTable`, which must be told when the entity changes."""
        if self._sleepers is None:
            self._sleepers = set()
        self._sleepers.add(table)

    def remove_sleeper(self, table: Any) -> None:
        if self._sleepers is not None:
            self._sleepers.discard(table)

    def take_sleepers(self) -> set[Any] | None:
        """Unregister and return the sleepers, if the entity has just changed or gone."""
        has_news = self.revised or self.gone != NEVER or self.input_at == self.captured_at
        if self._sleepers is None or not has_news:
            return None
        sleepers, self._sleepers = self._sleepers, None
        return sleepers

    def common_version(self) -> int:
        """The version that any client can be sent, unless it owns or predicts the entity.

        It is 0 if that depends on the client, or on the time, or if the owner has just changed.
        """
        if self.has_large_values or self.has_references or self.owner_changed or self.resend_ticks:
            return 0
        if self.gone != NEVER or self.as_of != NEVER or self.predictor in (EVERYONE, SHARED):
            return 0
        return self.for_others

    def patch_body(self, lane: int, old: Blob, new: Blob, may_compress: bool) -> MessageBody:
        """The patch for a large value, as the body of a message.

        Each lane's last patch and last whole value are cached, so that all clients share the work.
        """
        self._bodies = self._bodies or {}
        key = lane, len(old) > 0
        if key not in self._bodies or self._bodies[key][0] != (old, new):
            # A patch that is over a quarter of the whole is seldom shorter, once compressed.
            make_patch(old, new, 2 * len(new)).write(writer := Writer())
            self._bodies[key] = (old, new), MessageBody([(writer.finish(), may_compress)])
        body: MessageBody = self._bodies[key][1]
        return body


class Capture:
    """Turns the entities that have changed into wire states, once a snapshot."""

    def __init__(self, store: AuthorityStore) -> None:
        self.store = store
        self.live: dict[int, CapturedEntity] = {}
        self.departed: dict[int, CapturedEntity] = {}
        """Despawned entities by id, oldest first, for as long as their versions last."""
        self.rewinds = any([shape.hitboxes for shape in store.schema.shapes])
        """Whether the game has rewound, or is likely to."""
        self.rewind_ticks = round(store.game.max_rewind * store.schema.tick_rate)
        spare = store.schema.ticks(_BASELINE_SECONDS + 4 / store.schema.send_rate)
        reach = max(self.rewind_ticks + store.schema.longest_smoothing, store.schema.ticks(1))
        self.versions = Versions(reach + spare)
        self.common_versions = IntList()
        """By slot, each entity's `common_version`, so that clients need not read the entity."""
        self.common_versions.append(0)
        self._free_slots: list[int] = []
        self.tick = self.previous_tick = self.snapshots = 0
        self.new: list[CapturedEntity] = []
        self.changed: list[CapturedEntity] = []
        """The entities that may have changed in this snapshot, new ones included."""
        self.gone: list[CapturedEntity] = []
        self.edited: list[int] = []
        """The ids of the entities, other than new ones, whose blobs changed in this snapshot."""
        self._owners_fixes: dict[int, State] = {}
        self._traits = [TypeCapture(table, store) for table in store.tables]
        self._guessed = [t for t in self._traits if t.is_controlled and t.shape.is_shared]
        self._recapture: list[CapturedEntity] = []
        """Entities to capture even if unchanged, since a held change or a fix may fall due."""

    def expect_rewinds(self) -> None:
        """The game has rewound, so each client's tracks must be kept up from now on."""
        self.rewinds = True

    def take(self, tick: int, owners_fixes: dict[int, State]) -> None:
        """Capture this tick. The store must have been settled.

        The dead reckoning fixes that owners have sent, by entity id, are passed on unchanged.
        """
        self._owners_fixes = owners_fixes
        self.previous_tick, self.tick, self.versions.tick = self.tick, tick, tick
        self.snapshots += 1
        self.new, self.changed, self.gone, self.edited = [], [], [], []
        self._apply_spawns()
        recapture, self._recapture = self._recapture, []
        for traits in self._traits:
            table = traits.table
            for at in range(table.find_changes()):
                row = table.written.marked[at]
                if (captured := table.tags[row]) is not None:
                    self._capture(captured, row)
        for captured in self.new + recapture:
            if captured.captured_at != tick and captured.gone == NEVER:
                self._capture(captured, handles.row_of(captured.entity))
        if self.store.rider_tables:
            self._capture_riders(self.store.rider_tables)

    def _capture_riders(self, tables: list[Table]) -> None:
        """Capture what rides on anything that may have moved. `changed` grows as this goes on."""
        for carrier in self.changed:
            for table in tables:
                for rider in table.riders(carrier.id):
                    captured = table.tags[handles.row_of(rider)]
                    if captured.captured_at != self.tick:
                        self._capture(captured, handles.row_of(rider))

    def take_inputs(self, input_of: Callable[[int], State | None]) -> None:
        """Note the inputs that clients need in order to predict each other. Call after `take`.

        `input_of` is given a player's id.
        """
        for traits in self._guessed:
            for row, captured in enumerate(traits.table.tags):
                if captured is None:
                    continue
                given = input_of(captured.owner) if captured.owner else ()
                if given != captured.input:
                    captured.input, captured.input_at = given, self.tick
                    if captured.captured_at != self.tick:
                        self._capture(captured, row)

    def _apply_spawns(self) -> None:
        for handle in self.store.despawned:
            captured = self.live.pop(handles.id_of(handle), None)
            if captured is not None:
                self._end(captured)
                self.gone.append(captured)
                if captured.id in self.departed:  # It has gone to another zone twice in a moment.
                    self._forget(captured.id)
                self.departed[captured.id] = captured
        expired = []
        for captured in self.departed.values():
            if captured.gone >= self.tick - self.versions.lifetime:
                break
            expired.append(captured.id)
        for id in expired:
            self._forget(id)
        for handle in self.store.spawned:
            if handles.row_of(handle) >= 0:
                captured = CapturedEntity(handle, self._traits[self.store.table_of(handle).index])
                captured.traits.table.tags[handles.row_of(handle)] = captured
                self.live[captured.id] = captured
                self.new.append(captured)
                captured.slot = self._take_slot()
        self.store.spawned, self.store.despawned = [], []

    def _forget(self, id: int) -> None:
        self._free_slots.append(self.departed.pop(id).slot)

    def _take_slot(self) -> int:
        if self._free_slots:
            return self._free_slots.pop()
        self.common_versions.append(0)
        return self.common_versions.end - 1

    def find(self, entity: Any) -> CapturedEntity:
        """The capture of an entity that a call refers to. A despawned one gets its final state."""
        captured = self.live.get(entity.id)
        if captured is None:
            traits = self._traits[self.store.table_of(entity).index]
            captured, shape = CapturedEntity(entity, traits), traits.shape
            captured.x, captured.y, captured.z = position_of(entity)
            values = [getattr(entity, field.name) for field in shape.sent]
            truth = shape.layout.quantise(exact_state(shape.sent, values))
            self._publish(captured, truth, truth)
            self._end(captured)
        return captured

    def state(self, captured: CapturedEntity, version: int) -> State:
        return self.versions.state(captured.traits.layout, version)

    def _end(self, captured: CapturedEntity) -> None:
        captured.gone = self.tick
        truths = (captured.truth_for_owner, captured.truth_for_others)
        for version in dict.fromkeys((*truths, captured.for_owner, captured.for_others)):
            self.versions.retire(captured.traits.layout, version)

    def _capture(self, captured: CapturedEntity, row: int) -> None:
        traits = captured.traits
        captured.captured_at = self.tick
        self.changed.append(captured)
        captured.x = 0.0 if traits.x is None else traits.x.number(row)
        captured.y = 0.0 if traits.y is None else traits.y.number(row)
        captured.z = 0.0 if traits.z is None else traits.z.number(row)
        if traits.table.carriers is not None and traits.table.carriers.in_use:
            carrier = traits.table.carriers.carrier(row)
            captured.carrier, captured.carrier_changed = carrier, carrier != captured.carrier
            if carrier:
                captured.x, captured.y, captured.z = position_of(captured.entity)
        if traits.has_vision_field:
            captured.gives_vision = traits.shape.gives_vision(captured.entity)
        if traits.is_simple:
            self._capture_numbers(captured, row)
        else:
            self._capture_state(captured)
        if captured.predictor != NOBODY:
            captured.exact = traits.table.save(captured.entity)

    def _capture_numbers(self, captured: CapturedEntity, row: int) -> None:
        """The same as `_capture_state`, with no Python object made on the way."""
        captured.traits.table.quantise_into(row, self.versions.draft)
        self._note_owner(captured, self.versions.draft[OWNER])
        layout = captured.traits.layout
        version = self.versions.revise_numbers(layout, captured.for_owner, captured.id)
        captured.revised = version != captured.for_owner
        captured.truth_for_owner = captured.truth_for_others = version
        captured.for_owner = captured.for_others = version

    def _capture_state(self, captured: CapturedEntity) -> None:
        traits, table, handle = captured.traits, captured.traits.table, captured.entity
        try:
            truth = shown = table.quantise(handle)
        except Exception:
            for error in table.repair(handle):
                self.store.role.guard.report(error)
            truth = shown = table.quantise(handle)
        recapture = traits.reckoning is not None
        if traits.limiter is not None:
            shown = self._rate_limited(captured, truth)
            recapture = recapture or shown is not truth
        if traits.reckoning is not None:
            shown = self._reckoned(captured, shown, table.save(handle))
        if not (traits.can_hide or traits.is_near_only):
            captured.as_of = NEVER
        if recapture:
            self._recapture.append(captured)
        self._publish(captured, truth, shown)

    def _note_owner(self, captured: CapturedEntity, owner: int) -> None:
        captured.owner_changed = owner != captured.owner
        if captured.owner_changed:
            captured.owner = owner
            captured.predictor = captured.traits.shape.predictor(captured.id, owner)

    def _publish(self, captured: CapturedEntity, truth: State, shown: State) -> None:
        self._note_owner(captured, truth[OWNER])
        traits, old_truth, old_shown = captured.traits, captured.truth_for_owner, captured.for_owner
        if old_truth and self._has_new_blob(captured, old_truth, truth):
            self.edited.append(captured.id)
        version = self.versions.revise(traits.layout, old_truth, captured.id, truth)
        masked = self._masked(captured, truth, version, captured.truth_for_others)
        captured.truth_for_owner, captured.truth_for_others = version, masked
        if not traits.is_drawn_as_is:
            version = self.versions.revise(traits.layout, old_shown, captured.id, shown)
            masked = self._masked(captured, shown, version, captured.for_others)
        captured.for_owner, captured.for_others = version, masked
        captured.revised = captured.truth_for_owner != old_truth or captured.for_owner != old_shown
        captured.has_large_values = traits.has_large_defaults
        for at in traits.layout.blobs:
            if max(len(truth[at]), len(shown[at])) > traits.inline_limit:
                captured.has_large_values = True

    def _has_new_blob(self, captured: CapturedEntity, version: int, state: State) -> bool:
        for at in captured.traits.layout.blobs:
            if state[at] is not self.state(captured, version)[at]:
                return True
        return False

    def _masked(self, captured: CapturedEntity, wire: State, unmasked: int, before: int) -> int:
        """The version for non-owners, in which the owner-only fields are at their defaults."""
        if not captured.traits.has_owner_fields:
            return unmasked
        masked = captured.traits.shape.for_others(wire, in_steps=True)
        return self.versions.revise(captured.traits.layout, before, captured.id, masked)

    def _rate_limited(self, captured: CapturedEntity, wire: State) -> State:
        limiter = captured.traits.limiter
        assert limiter is not None
        if not captured.for_owner:
            captured.clocks = limiter.start_clocks(captured.id, self.snapshots)
            return wire
        clocks: SendClocks = captured.clocks
        before = self.state(captured, captured.for_owner)
        shown = limiter.apply(clocks, before, wire, self.snapshots, self.tick)
        captured.as_of, captured.resend_ticks = clocks.as_of, clocks.resend_ticks
        return shown

    def _reckoned(self, captured: CapturedEntity, wire: State, exact: State) -> State:
        reckoning = captured.traits.reckoning
        fix, time_scale = self._owners_fixes.get(captured.id), self.store.time_scale
        if fix is None or not time_scale or fix[TELEPORTS] != wire[TELEPORTS]:
            captured.fix_maker = captured.fix_maker or FixMaker(reckoning)
            captured.fix_maker.observe(self.tick, exact, time_scale)
            fix = captured.fix_maker.fix or wire
        shown: State = reckoning.with_fix(wire, fix)
        rates = NEVER if captured.traits.limiter is None else captured.as_of
        captured.resend_ticks, captured.as_of = 0, min(rates, fix[reckoning.tick] or self.tick)
        return shown


def position_of(entity: Any) -> list[float]:
    return shape_of(entity).position_of(entity)
