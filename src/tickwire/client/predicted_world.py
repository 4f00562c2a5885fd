"""The world that predicted code runs in: its own entities, among others as they were drawn."""

import builtins
from typing import Any

from tickwire.client.predicted_entity import PredictedEntity, PredictionStatus
from tickwire.client.view import View
from tickwire.codec.lanes import State
from tickwire.game.accessors import twin_of
from tickwire.game.handles import row_of
from tickwire.game.history import NEVER, ViewTime
from tickwire.game.player import Player
from tickwire.game.role import Role
from tickwire.game.schema.dropped_writes import note_dropped
from tickwire.game.schema.fields import TIME_SCALE_FIELD
from tickwire.game.schema.ids import EVERYONE, LOCAL_IDS, SHARED, slot_of
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.shape import OWNER, spliced
from tickwire.game.sprites import leave_groups
from tickwire.game.store import GAME_ID
from tickwire.game.table import Table
from tickwire.replication.hidden_references import named_in
from tickwire.replication.input_commands import plain_moment
from tickwire.replication.interpolated_store import KEEP, InterpolatedStore
from tickwire.replication.snapshot_receiver import SnapshotReceiver

_TAKEN_SECONDS = 0.4
"""An unpredicted entity stays hidden so long after its despawn, until the view has caught up."""


class PredictedWorld(InterpolatedStore):
    """The store that predicted code sees. Only writes to predicted entities take effect."""

    def __init__(self, view: View, role: Role) -> None:
        super().__init__(view.schema, role, twin_of(view.game), Access.DROP, view.receiver.tracks)
        self.follow(view.receiver)
        self._time_scale = 1.0
        self.cells = view.predicted_cells
        self.predicted: dict[int, PredictedEntity] = {}
        self.spawns_here: set[int] = set()
        """The indexes of the types that predicted code has spawned here."""
        self.driven = [set(shape.position_lanes()) for shape in view.schema.shapes]
        """By type, the lanes that predicted code changes. Other changes are not corrections."""
        self._lists: dict[str | None, list[PredictedEntity]] = {}
        """What `having` has returned since an entity last came or went."""
        self._hidden: dict[int, tuple[Table, int]] = {}
        self._taken: dict[int, int] = {}
        """By id, the ticks of the despawns of entities that are hidden though not predicted."""
        self._placeholders: dict[int, tuple[int, Any]] = {}
        """What our code has spawned that is not predicted, by id, each with its tick. They are in
        no table, but fields can name them until the server's own have arrived."""
        self._placeholder_ids: set[int] = set()
        """Their ids at the last `look`."""
        self._adopted: list[Any] = []
        """New objects for predicted entities, whose `__post_init__` has yet to run."""
        self._local_ids = iter(LOCAL_IDS)
        self._named: set[int] = set()
        """The ids in the fields of our entities, as of the newest snapshot."""
        self._carriers: set[int] = set()
        """The ids of what they are attached to, likewise."""

    def follow(self, receiver: SnapshotReceiver) -> None:
        """Predict from these snapshots, which may be those of another zone of the same world."""
        self.receiver, self.role.seeds = receiver, receiver.seeds
        self._draw_from(receiver)

    def look(self, moment: ViewTime) -> None:
        super().look(moment)
        if self._placeholders or self._placeholder_ids:
            for id in self._placeholders.keys() ^ self._placeholder_ids:
                self.note_presence(id)
            self._placeholder_ids = set(self._placeholders)

    def _override(self, table: Table, id: int, override: State | None) -> None:
        """Say what to show of an entity in place of its track, after adding or removing it."""
        self.overrides[table.index][id] = override
        self.redraw(table.index, id)
        self.note_presence(id)

    def entity(self, id: int) -> Any:
        if id in self._placeholders:
            return self._placeholders[id][1]
        # Drawing a table changes nothing about the entities that are predicted.
        return self.entities.get(id) if id in self.predicted else super().entity(id)

    def _fill(self, table: Table, moment: ViewTime) -> dict[int, State]:
        drawn, tracks = self._drawn[table.index], self._tracks[table.index]
        for ids in (self._named, self._carriers):
            if ids:
                absent = ids.difference(drawn.shown, self.overrides[table.index])
                drawn.pending.update(id for id in absent if id in tracks)
        if not table.shape.grids:
            return super()._fill(table, moment)
        written = {id for type, id in self.cells.holders() if type == table.index}
        drawn.pending |= written
        before = super()._fill(table, moment)
        drawn.pending |= written
        return before

    def _adjust(self, table: Table, states: dict[int, State], ids: set[int]) -> None:
        """What our entities name or ride is there even before the view has reached its spawn.
        Otherwise `if self.pet is None` would hold here and not on the server. Grids are the newest
        too.
        """
        tracks, overrides = self._tracks[table.index], self.overrides[table.index]
        for id in ids & self._named | ids & self._carriers:
            if id in tracks and id not in states and id not in overrides and tracks[id].states[-1]:
                states[id] = table.shape.layout.dequantise(tracks[id].states[-1])
                self.redraw(table.index, id)
        if table.shape.grids:
            for id, state in states.items():
                states[id] = spliced(state, tracks[id].states[-1] or state, table.shape.grids)
            self.cells.apply(table.index, states)

    def take_snapshot(self, tick: int) -> None:
        """Call once the histories hold what the snapshot at this tick said."""
        self.cells.settle(self._tracks, tick)
        self._carriers = {
            carrier
            for each in self.predicted.values()
            if each.table.converter is not None and (carrier := each.at(tick)[-1])
        }
        before = self._named
        self._named = {
            id
            for each in self.predicted.values()
            if each.table.shape.referring
            for id in named_in(each.table.shape, [each.history.at(tick) or each.state])
        }
        awaited = {id for id in self._named if not any(id in tracks for tracks in self._tracks)}
        due = [id for id, (born, _) in self._placeholders.items() if born <= tick]
        spare = [self._placeholders.pop(id) for id in due if id not in awaited]
        if spare:
            leave_groups(entity for _, entity in spare)
        # A field can name the server's entity before that has come, as when it has a large value.
        # The placeholder then takes its id.
        real = sorted(id for id in awaited - before if id < LOCAL_IDS.start)
        for id, (born, entity) in zip(real, spare, strict=False):
            self.give_id(entity, id)
            self._placeholders[id] = (born, entity)

    def status_for(self, table: Table, id: int, state: State) -> PredictionStatus | None:
        shape, player = table.shape, self.receiver.player
        if shape.owner_sent:
            return PredictionStatus.OWNER_SENT if state[OWNER] == player else None
        predictor = shape.predictor(id, state[OWNER])
        if predictor == SHARED:  # What we have spawned is ours until the server says otherwise.
            ours = id in self.receiver.shared or id not in self.receiver.replicas
        else:
            ours = predictor in (EVERYONE, slot_of(player))
        return PredictionStatus.CHECKED if ours else None

    @property
    def time(self) -> float:
        return self.role.tick

    @property
    def time_scale(self) -> float:
        """That of the newest snapshot, and not that of the view's time."""
        return self._time_scale

    def update_time_scale(self) -> bool:
        """Returns whether the newest snapshot has changed it."""
        shape, before = self.schema.shapes[0], self._time_scale
        if (track := self._tracks[0].get(GAME_ID)) and track.states[-1]:
            at = shape.lanes_of[TIME_SCALE_FIELD].start
            self._time_scale = shape.layout.reals[at].value(track.states[-1][at])
        return self._time_scale != before

    def living(self) -> list[PredictedEntity]:
        """The predicted entities that have not been despawned, in id order. Do not change it."""
        return self.having(None)

    def having(self, method: str | None) -> list[PredictedEntity]:
        """Those of the `living` whose types have this method, or with None all of them."""
        if method not in self._lists:
            living = (each for _, each in sorted(self.predicted.items()) if each.died == NEVER)
            self._lists[method] = [each for each in living if each.has(method)]
        return self._lists[method]

    def overridden(self) -> list[tuple[int, int]]:
        """The types and ids of the entities that are predicted, or are hidden by prediction."""
        keys = [(each.table.index, id) for id, each in self.predicted.items()]
        return keys + [(table.index, id) for id, (table, _) in self._hidden.items()]

    def owns(self, each: PredictedEntity) -> bool:
        """Whether this client's player is its owner."""
        return bool(each.state[OWNER] == self.receiver.player)

    def is_always_sent(self, each: PredictedEntity) -> bool:
        """Whether it is in every snapshot. If not, it is left out while it is at rest."""
        shape = each.table.shape
        return not shape.is_shared or (shape.controlled and self.owns(each))

    def adopt(self, table: Table, id: int, status: PredictionStatus, state: State) -> None:
        """Start to predict an entity, from its state in the newest snapshot."""
        entity = self.entities[id] if id in self.entities else self.create(table, id)
        each = self._include(PredictedEntity(entity, table, status, self.receiver.newest))
        each.history.put(each.born, state)
        each.agreed = state
        if self.new_copies.pop(builtins.id(entity), None) is not None:
            self._adopted.append(entity)
        table.load(entity, state)

    def set_up_adopted(self) -> None:
        """Call before a tick is predicted. Only then can what their fields name be found."""
        if self._adopted:
            copies, self._adopted = self._adopted, []
            self.new_copies.update((id(entity), entity) for entity in copies)
            self.run_post_init(copies)

    def _set_up(self, copies: list[Any]) -> None:
        """Predicted entities can be written to, so what `__post_init__` does to them is undone."""
        running = [each for each in self.predicted.values() if row_of(each.entity) >= 0]
        states = [each.table.save(each.entity) for each in running]
        super()._set_up(copies)
        for each, state in zip(running, states, strict=True):
            if each.table.save(each.entity) != state:
                each.table.load(each.entity, state)
        leave_groups(copies)  # The view's copy has joined the same groups, and is the one to draw.

    def spawn(self, entity: Any, owner: Player | None) -> None:
        table = self.ready(entity, owner)
        leave_groups([entity])
        id = self.role.predicted_id(table)
        if id is None or self.role.muted or id in self.entities or id in self.predicted:
            self.give_id(entity, id or next(self._local_ids))
            self._placeholders[entity.id] = (self.role.tick, entity)
            return
        self.insert(entity, id)
        state = table.save(entity)
        status = self.status_for(table, id, state) or PredictionStatus.PROVISIONAL
        each = self._include(PredictedEntity(entity, table, status, self.role.tick))
        each.history.put(self.role.tick - 1, state)
        self.spawns_here.add(table.index)

    def despawn(self, entity: Any) -> None:
        if self._placeholders.pop(entity.id, None):
            leave_groups([entity])
        each = None if self.role.muted else self.predicted.get(entity.id)
        if each and each.died == NEVER and each.status is not PredictionStatus.OWNER_SENT:
            each.died, self._lists = self.role.tick, {}
            self.release_riders(each.entity)
            self.remove(each.entity)
            self._override(each.table, each.id, None)
        elif each is None and entity._tw_shape.near and row_of(entity) >= 0 and not self.role.muted:
            self._hide_taken(entity)
        elif row_of(entity) >= 0:
            note_dropped(f"the list of {type(entity).__name__} entities")

    def _hide_taken(self, entity: Any) -> None:
        """A player whom we predict can reach a coin that is too far off for us to predict. If that
        stayed, they would take it again on each tick.
        """
        table, tick = self.table_of(entity), self.role.tick
        self.release_riders(entity)
        self.remove(entity)
        self._override(table, entity.id, None)
        self._taken[entity.id] = tick
        self._hidden[entity.id] = (table, tick + self.schema.ticks(_TAKEN_SECONDS))

    def revive(self, each: PredictedEntity) -> None:
        each.died = NEVER
        self.insert(each.entity, each.id)
        self._include(each)

    def release(self, each: PredictedEntity, hide_until: int = 0) -> None:
        """Stop predicting it. It is hidden until then, or it would be drawn again in the past."""
        del self.predicted[each.id]
        self._lists = {}
        if each.died == NEVER:
            self.remove(each.entity)
        self._override(each.table, each.id, None)
        self._hidden[each.id] = (each.table, hide_until)

    def unhide(self, tick: int) -> None:
        for id in [id for id, (_, until) in self._hidden.items() if until <= tick]:
            self._show(id)

    def _show(self, id: int) -> None:
        table, _ = self._hidden.pop(id)
        del self.overrides[table.index][id]
        self.redraw(table.index, id)
        self._taken.pop(id, None)

    def roll_back(self, tick: int) -> None:
        self.cells.roll_back(tick)
        for id in [id for id, taken in self._taken.items() if taken > tick]:
            self._show(id)
        leave_groups(entity for born, entity in self._placeholders.values() if born > tick)
        self._placeholders = {
            id: each for id, each in self._placeholders.items() if each[0] <= tick
        }
        rolled = [e for e in self.predicted.values() if e.status is not PredictionStatus.OWNER_SENT]
        for each in rolled:
            if each.born > tick:
                self.release(each)
            elif tick < each.died != NEVER:
                self.revive(each)
        # Fields are loaded only now that all the entities that they may name are there.
        self.look(self.moment or plain_moment(tick))
        for each in rolled:
            if each.born <= tick < each.died:
                each.history.forget_after(tick)
                each.table.load(each.entity, each.state)

    def renew_references(self, running: list[PredictedEntity]) -> None:
        for each in running:
            if each.table.shape.referring:
                each.table.renew_references(each.entity)

    def undo_changes_to_owner_sent(self, running: list[PredictedEntity]) -> None:
        """A replay leaves out the entities that we send, so it must not change them either."""
        for each in self.predicted.values():
            if each.status is PredictionStatus.OWNER_SENT and each not in running:
                each.table.load(each.entity, each.state)

    def record(self, each: PredictedEntity) -> None:
        """Add the tick that has just run to its history."""
        shape, before, state = each.table.shape, each.state, each.table.save(each.entity)
        if shape.owner_only and shape.is_shared and before[OWNER] != self.receiver.player:
            # Another player's input must not tell us what only they may know.
            each.table.load(each.entity, state := shape.for_others(state, in_steps=False))
        if state != before:
            each.history.put(self.role.tick, state)
            changed = (at for at, item in enumerate(state) if item != before[at])
            self.driven[each.table.index].update(changed)
        for field in shape.unsent:
            setattr(each.entity, field.name, field.default)

    def _include(self, each: PredictedEntity) -> PredictedEntity:
        self.set_access(each.entity, Access.WRITE)
        self.predicted[each.id], self._lists = each, {}
        self._override(each.table, each.id, KEEP)
        self._hidden.pop(each.id, None)
        self._taken.pop(each.id, None)
        return each
