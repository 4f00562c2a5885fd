"""The client's view: the world that the user draws, and the events that its changes give."""

from contextlib import AbstractContextManager
from typing import Any

from tickwire.client.carrier_blends import CarrierBlends
from tickwire.client.clocks import moment_among
from tickwire.client.error_smoothing import ErrorSmoother
from tickwire.client.predicted_cells import PredictedCells
from tickwire.client.rider_changes import RiderChanges
from tickwire.client.roles import ViewRole
from tickwire.client.timeline_blends import Overrides, TimelineBlends
from tickwire.codec.lanes import State
from tickwire.game.events import Changed, Despawned, Event, Spawned, expect_change
from tickwire.game.handles import id_of
from tickwire.game.history import ViewTime
from tickwire.game.player import Player
from tickwire.game.player_fields import with_players
from tickwire.game.riders import StoredPose
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.motion import DeadReckoning
from tickwire.game.schema.schema import Schema
from tickwire.game.table import Table
from tickwire.replication.interpolated_store import InterpolatedStore
from tickwire.replication.snapshot_receiver import Replica, SnapshotReceiver


class View(InterpolatedStore):
    """The entities as they are drawn, and the events that their changes give."""

    role: ViewRole

    def __init__(
        self, schema: Schema, role: ViewRole, game: Any, lock: AbstractContextManager[None]
    ) -> None:
        self.receiver, self._lock = SnapshotReceiver(schema), lock
        super().__init__(schema, role, game, Access.REFUSE, self.receiver.tracks)
        self._draw_from(self.receiver)
        role.players.store = self
        self.events: list[Event] = []
        self.predicted_cells = PredictedCells(schema)
        self.reconciled: dict[int, int] = {}
        """By id, the tick at which each predicted entity was last checked against the server."""
        self._listed: list[Player] = []
        """The game's players on the last frame."""
        self._now = 0.0
        self._fades: dict[int, ErrorSmoother] = {}
        self._blends = TimelineBlends(schema)
        self._carrier_blends = CarrierBlends(self)
        self._rider_changes = RiderChanges(self, self._carrier_blends)
        self._unblended: dict[int, dict[int, State]] = {}
        self._unrevised: dict[int, int] = {}
        """For each type with riders that has just been filled: the former states of its entities,
        and the index of its first event.
        """
        self._predicted: Overrides = {}
        self._predicted_before: Overrides = {}
        """What prediction has given for this frame, and for the one before."""
        self._reckoned = [t for t in self.tables if isinstance(t.shape.motion, DeadReckoning)]
        constrained = [table for table in self.tables if hasattr(table.shape.cls, "constrain")]
        self._with_game_code = {table.index for table in constrained + self._reckoned}
        self._on_path: dict[int, State] = {}
        """For dead reckoning: each entity's state on the last frame, without its fade."""
        self._adjusted: list[tuple[int, int]] = []
        """The types and ids of the entities that the last frame did not draw from tracks alone."""
        self._referring = [
            [field.name for field in shape.declared_at(shape.referring)] for shape in schema.shapes
        ]
        self._referred: dict[int, list[Any]] = {}
        """By id, what each entity's reference fields held when it was last loaded."""
        self._reloaded: list[list[int]] = [[] for _ in self.tables]
        """By type, the ids of the entities with references that are being loaded."""

    def follow(self, receiver: SnapshotReceiver) -> None:
        """Draw from another server's snapshots. An entity that both have stays the same object."""
        self.receiver = receiver
        self._draw_from(receiver)
        self.moment, self._fades, self.predicted_cells = None, {}, PredictedCells(self.schema)
        self.reconciled = {}

    def clear(self) -> None:
        """Despawn every entity."""
        moment = self.moment
        self._override_with({})
        self._blends = TimelineBlends(self.schema)
        self.follow(SnapshotReceiver(self.schema))
        if moment:
            self.show(moment, self._now, has_new_snapshot=False, eager=True)

    def change_zone(self, receiver: SnapshotReceiver, now: float) -> None:
        """Draw from another zone, and smooth over the tick or so by which its entities differ."""
        self.receiver = receiver
        self._draw_from(receiver)
        if self.moment is not None:
            self.fade_all(self.moment, now)

    def fade_all(self, moment: ViewTime, now: float) -> None:
        """Hide the jump from the last frame to this moment, in all that is not predicted."""
        for table in self.tables[1:]:
            for id, shown in self._shown[table.index].items():
                if id not in self.overrides[table.index]:
                    self._fades.pop(id, None)
                    self._blends.cancel(table.index, id)
                    if (state := self._interpolated(table.index, id, moment)) and state != shown:
                        self._fades[id] = ErrorSmoother(table.shape.layout)
                        self._fades[id].hide(shown, state, now)

    def take_prediction(self, states: Overrides, moment: ViewTime, now: float, time: float) -> None:
        """Give the next frame what prediction draws, which is at the tick `time`."""

        def in_the_past(type: int, id: int) -> State | None:
            state = self._interpolated(type, id, moment) if id in self._shown[type] else None
            return self._fades[id].apply(state, now) if state and id in self._fades else state

        self._carrier_blends.gap = gap = (time - moment.time) * self.schema.dt
        self._blends.begin_frame(now, moment.time, gap)
        self._override_with(self._blends.take(states, self.receiver, in_the_past))

    def _override_with(self, states: Overrides) -> None:
        self._predicted_before, self._predicted = self._predicted, states
        for type, id in self._predicted_before:
            del self.overrides[type][id]
        for (type, id), state in states.items():
            self.overrides[type][id] = state

    def _interpolated(self, type: int, id: int, moment: ViewTime) -> State | None:
        track = self.receiver.tracks[type].get(id)
        return self.interpolators[type].drawn(track, moment) if track else None

    def show(self, moment: ViewTime, now: float, has_new_snapshot: bool, eager: bool) -> None:
        """Draw one frame. `has_new_snapshot` says whether one has come since the last."""
        self._now, self._listed = now, self.players
        if has_new_snapshot and self.moment:
            self._converge(moment_among(self.receiver.ticks, self.moment.time))
        self._on_path = {}
        self._fades = {id: fade for id, fade in self._fades.items() if not fade.is_over(now)}
        self.role.tick = int(moment.time)
        adjusted = self._find_adjusted()
        for type, id in adjusted + self._adjusted:
            self._drawn[type].pending.add(id)
        self._adjusted = adjusted
        self.look(moment)
        if eager:
            self._draw_all(self._rider_changes.types(self.rider_tables))
        else:
            self._draw(self.tables[0])

    def _find_adjusted(self) -> list[tuple[int, int]]:
        found = [*self._predicted, *self._blends.adjusted(), *self.predicted_cells.holders()]
        for table in self.rider_tables:
            found += [(table.index, id) for id in self._carrier_blends.active[table.index]]
        for id in self._fades:
            if (replica := self.receiver.replicas.get(id)) is not None:
                found.append((replica.type, id))
        return found

    def _converge(self, last: ViewTime) -> None:
        """Fade out the jump that a late dead reckoning fix makes in an entity's drawn path."""
        for table in self._reckoned:
            type, tracks = table.index, self.receiver.tracks[table.index]
            if type in self._stale:
                continue
            ids = {replica.id for replica in self.receiver.recent[type].since(last.before)}
            for id in (ids | self._drawn[type].pending) - self.overrides[type].keys():
                track, drawn = tracks.get(id), self._on_path.get(id)
                if drawn is None and (type, id) not in self._predicted_before:
                    drawn = self._shown[type].get(id)  # It was at rest.
                revised = track and drawn and self.interpolators[type].drawn(track, last)
                layout = table.shape.layout
                if drawn and revised and any(drawn[at] != revised[at] for at in layout.gliding):
                    fade = self._fades.setdefault(id, ErrorSmoother(layout))
                    fade.hide(drawn, revised, self._now)

    def _fill(self, table: Table, moment: ViewTime) -> dict[int, State]:
        first_event, before = len(self.events), super()._fill(table, moment)
        if table.carriers is not None and table.carriers.in_use:
            self._unblended[table.index], self._unrevised[table.index] = before, first_event
        return before

    def _finish_riders(self) -> None:
        """Call when no table is half loaded, since only then is a rider's place known."""
        unrevised, self._unrevised = self._unrevised, {}
        while self._unblended:
            self._blend_carriers(min(self._unblended))
        for type in sorted(unrevised):
            self._rider_changes.revise(self.tables[type], self.events, min(unrevised.values()))

    def find_pose(self, id: int) -> StoredPose | None:
        """A carrier's own blend comes before those of its riders."""
        carrier = self.entities.get(id) if self._unblended and not self._loading else None
        if carrier is not None and (type := self.table_of(carrier).index) in self._unblended:
            self._blend_carriers(type)
        return super().find_pose(id)

    def _blend_carriers(self, type: int) -> None:
        """Prediction draws its own entities' changes of carrier smoothly, and needs no help."""
        table, before, shown = self.tables[type], self._unblended.pop(type), self._shown[type]
        converter = table.converter
        smooth = {id for id in self.overrides[type] if (type, id) in self._predicted_before}
        smooth -= self._carrier_blends.active[type].keys()
        changed = {
            id: converter.cells_in(old)
            for id, old in before.items()
            if old and id in shown and old[-1] != shown[id][-1] and id not in smooth
        }
        for id, cells in self._carrier_blends.apply(table, changed, self._now).items():
            shown[id] = converter.with_cells(shown[id], cells)

    def _adjust(self, table: Table, states: dict[int, State], ids: set[int]) -> None:
        if isinstance(table.shape.motion, DeadReckoning):
            self._on_path |= states
        for id in self._fades.keys() & states.keys() if self._fades else ():
            states[id] = self._fades[id].apply(states[id], self._now)
        self._blends.adjust(table.index, states, ids)
        if table.shape.grids:
            self.predicted_cells.apply(table.index, states, self.time)

    def create(self, table: Table, id: int) -> Any:
        """An entity is one object for as long as the client knows of it."""
        replica = self.receiver.replicas.get(id)
        if replica is None or replica.entity is None:
            return super().create(table, id)
        self.insert(replica.entity, id)
        return replica.entity

    def remove(self, entity: Any) -> None:
        super().remove(entity)
        if replica := self.receiver.replicas.get(entity.id):
            replica.entity = entity

    def recall(self, replica: Replica) -> Any:
        """An entity that has left the view, with the last state that arrived."""
        # It is back in its table for a moment. A list that was drawn just then would keep it.
        if self._stale:
            self._draw_all(self._rider_changes.types(self.rider_tables))
        table = self.tables[replica.type]
        entity = self.create(table, replica.id)
        table.load(entity, replica.layout.dequantise(replica.last))
        self.run_post_init([entity])
        self.remove(entity)
        return entity

    def _draw(self, table: Table) -> None:
        """With `tuning.eager` off, this is called between frames, when a type is first read."""
        if table.index not in self._stale:
            return
        if table.index in self._with_game_code:
            with self._lock:  # Drawing these runs game code.
                super()._draw(table)
        else:
            super()._draw(table)
        if self._unrevised and not self._loading:
            self._finish_riders()
        if self._reloaded[table.index]:
            self._note_references(table)
        if table is self.player_table:
            self.events[:] = with_players(self.events, self._listed)

    def _set_up(self, copies: list[Any]) -> None:
        with self._lock:
            super()._set_up(copies)

    def _note_references(self, table: Table) -> None:
        """A reference changes when its target comes or goes, though its own state does not."""
        names, ids = self._referring[table.index], self._reloaded[table.index]
        self._reloaded[table.index] = []
        for id in ids:
            entity = self.entities[id] if table.index else self._game
            values = [getattr(entity, name) for name in names]
            before, self._referred[id] = self._referred.get(id, values), values
            pairs = zip(names, before, values, strict=True)
            self.events += [Changed(entity, *each) for each in pairs if each[1] != each[2]]

    def _on_membership(self, left: list[Any], came: list[Any]) -> None:
        for entity in left:
            self._referred.pop(entity.id, None)
            replica = self.receiver.replicas.get(entity.id)
            self.events.append(Despawned(entity, replica is not None and replica.hidden))
        self.events += map(Spawned, came)

    def _load(self, table: Table, entity: Any, state: State, before: State | None) -> None:
        if self._referring[table.index]:
            self._reloaded[table.index].append(id_of(entity))
        lanes = table.shape.layout.steps_between(before, state) if before else None
        if not lanes:
            table.load(entity, state)
            return
        assert before
        shape, referring = table.shape, self._referring[table.index]
        changed = [f for f in shape.declared_at(lanes) if f.is_public and f.name not in referring]
        how, changes = Decoding(self, self.access, False), []
        for field in changed:
            at = shape.lanes_of[field.name].start if field.is_mutable_blob else 0
            changes.append(expect_change(entity, field, before[at], state[at], how))
        table.load(entity, state)
        self.events += [change() for change in changes]
