"""The work of a snapshot that is the same for every client: reading and quantising the world.

States are immutable and shared by all clients. An entity that has not changed keeps the very same
state object, so "has it changed?" is usually a comparison of two pointers.
"""

import math
from typing import Any

from tickwire.codec.lanes import State
from tickwire.replication.reckoning import Reckoner, Reckoning
from tickwire.schema.ids import NOBODY
from tickwire.schema.motion import DeadReckoning
from tickwire.schema.shape import OWNER, TELEPORTS, Shape
from tickwire.world.columns import BlobColumn
from tickwire.world.history import NEVER
from tickwire.world.store import TrueStore
from tickwire.world.table import Table


class Source:
    """One entity, as of the last capture."""

    def __init__(self, entity: Any, table: Table) -> None:
        self.id = entity._tw_place.id
        self.type = table.index
        self.shape = table.shape
        self.attributes = vars(entity)
        self.owner = 0
        self.predictor = NOBODY
        self.gone = NEVER
        self.exact: State = ()
        self.truth_for_owner: State = ()
        self.truth_for_others: State = ()
        """For those who predict it, and check every field on every snapshot."""
        self.for_owner: State = ()
        self.for_others: State = ()
        """For those who draw it: after field rates and dead reckoning."""
        self.due: dict[int, int] = {}
        """For each field with a rate, by first lane: the tick from which it may change again."""
        self.reckoner: Reckoner | None = None
        self.restless = False
        """Whether what is sent can change even if the entity does not."""


class Capture:
    def __init__(self, store: TrueStore) -> None:
        self.sources: dict[int, Source] = {}
        self.new: list[Source] = []
        self.tick = 0
        self.given_fixes: dict[int, State] = {}
        """By id: the fixes of the entities that their owners move, to be passed on as they are."""
        self._reckonings = [
            Reckoning(shape, store.schema.dt, store.role.guard)
            if isinstance(shape.motion, DeadReckoning)
            else None
            for shape in store.schema.shapes
        ]
        self._store = store
        self._rates = [
            [
                (shape.lanes_of[field.name], math.ceil(store.schema.tick_rate / field.rate))
                for field in shape.sent
                if field.rate
            ]
            for shape in store.schema.shapes
        ]

    def take(self, tick: int) -> None:
        """The store has been settled, so its tables have no holes."""
        self.tick = tick
        self.new = []
        for id in self._store.despawned:
            source = self.sources.pop(id, None)
            if source is not None:
                source.gone = tick
        self._store.despawned.clear()
        for table in self._store.tables:
            for handle in table.rows:
                source = self.sources.get(handle._tw_place.id)
                if source is None:
                    source = self.sources[handle._tw_place.id] = Source(handle, table)
                    self.new.append(source)
                try:
                    exact = table.save(handle)
                except Exception:
                    exact = self._repaired(table, handle)
                if source.restless or exact != source.exact:
                    self._update(source, table, exact)

    def source_of(self, entity: Any) -> Source:
        """For an entity that a call names. One that has gone is given its final state."""
        source = self.sources.get(entity.id)
        if source is None:
            table = self._store.table_of(entity)
            source = Source(entity, table)
            source.gone = self.tick
            values = [getattr(entity, field.name) for field in table.shape.fields]
            self._update(source, table, table.shape.exact_state(values))
        return source

    def _update(self, source: Source, table: Table, exact: State) -> None:
        shape: Shape = table.shape
        truth = shown = shape.layout.quantise(exact)
        source.restless = False
        if self._rates[table.index] and source.exact:
            shown = self._at_their_rates(source, shown)
        if self._reckonings[table.index] is not None and source.gone == NEVER:
            shown = self._reckoned(source, shown, exact)
        if truth[OWNER] != source.owner or not source.exact:
            source.owner = truth[OWNER]
            source.predictor = shape.predictor(source.id, source.owner)
        source.exact = exact
        if truth != source.truth_for_owner:
            source.truth_for_owner = truth
            source.truth_for_others = self._masked(source, truth, source.truth_for_others)
        if shown is truth:
            source.for_owner, source.for_others = source.truth_for_owner, source.truth_for_others
        elif shown != source.for_owner:
            source.for_owner = shown
            source.for_others = self._masked(source, shown, source.for_others)

    def _masked(self, source: Source, wire: State, before: State) -> State:
        masked: State = source.shape.for_others(wire, in_steps=True)
        return before if masked == before else masked

    def _reckoned(self, source: Source, wire: State, exact: State) -> State:
        reckoning: Any = self._reckonings[source.type]
        source.restless = True
        fix = self.given_fixes.get(source.id)
        if fix is None or fix[TELEPORTS] != wire[TELEPORTS]:
            source.reckoner = source.reckoner or Reckoner(reckoning)
            source.reckoner.observe(self.tick, exact)
            fix = source.reckoner.fix
        shown: State = reckoning.with_fix(wire, fix)
        return shown

    def _at_their_rates(self, source: Source, wire: State) -> State:
        before = source.for_owner
        items = list(wire)
        for lanes, interval in self._rates[source.type]:
            part = slice(lanes.start, lanes.stop)
            if wire[part] == before[part]:
                continue
            if self.tick >= source.due.get(lanes.start, 0) or wire[TELEPORTS] != before[TELEPORTS]:
                source.due[lanes.start] = self.tick + interval
            else:
                items[part] = before[part]
                source.restless = True
        return tuple(items)

    def _repaired(self, table: Table, handle: Any) -> State:
        """A list or dict grew past the limit, or was given a bad item behind its back."""
        for column in table.columns:
            if isinstance(column, BlobColumn):
                try:
                    column.save(handle._tw_place.row, [])
                except Exception as error:
                    error.add_note(f"{column.kind.label} goes back to the last value that was sent")
                    self._store.role.guard.report(error)
                    column.revert(handle._tw_place.row)
        return table.save(handle)
