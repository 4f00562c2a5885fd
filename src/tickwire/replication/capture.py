"""The work of a snapshot that is the same for every client: reading and quantising the world.

States are immutable and shared by all clients. An entity that has not changed keeps the very same
state object, so "has it changed?" is usually a comparison of two pointers.
"""

import math
from collections.abc import Callable
from typing import Any

from tickwire.codec.lanes import State
from tickwire.schema.shape import OWNER, TELEPORTS, Shape
from tickwire.world.columns import BlobColumn
from tickwire.world.history import NEVER
from tickwire.world.store import TrueStore
from tickwire.world.table import Table


class Source:
    """One entity, as of the last capture."""

    def __init__(self, id: int, table: Table) -> None:
        self.id = id
        self.type = table.index
        self.predicted = table.shape.predicted
        self.owner = 0
        self.gone = NEVER
        self.exact: State = ()
        self.for_others: State = ()
        self.for_owner: State = ()
        self.due: dict[int, int] = {}
        """For each field with a rate, by first lane: the tick from which it may change again."""
        self.holding = False


class Capture:
    def __init__(self, store: TrueStore, report: Callable[[Exception], None]) -> None:
        self.sources: dict[int, Source] = {}
        self.new: list[Source] = []
        self.tick = 0
        self._store = store
        self._report = report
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
                source = self.sources.get(handle._place.id)
                if source is None:
                    source = self.sources[handle._place.id] = Source(handle._place.id, table)
                    self.new.append(source)
                try:
                    exact = table.save(handle)
                except Exception:
                    exact = self._repaired(table, handle)
                if source.holding or exact != source.exact:
                    self._update(source, table, exact)

    def source_of(self, entity: Any) -> Source:
        """For an entity that a call names. One that has gone is given its final state."""
        source = self.sources.get(entity.id)
        if source is None:
            table = self._store.table_of(entity)
            source = Source(entity.id, table)
            source.gone = self.tick
            values = [getattr(entity, field.name) for field in table.shape.fields]
            self._update(source, table, table.shape.exact_state(values))
        return source

    def _update(self, source: Source, table: Table, exact: State) -> None:
        shape: Shape = table.shape
        wire = paced = shape.layout.quantise(exact)
        if self._rates[table.index] and source.exact:
            paced = self._at_their_rates(source, wire)
        source.exact = exact
        source.owner = wire[OWNER]
        # Prediction is checked against every field, so its owner is not kept waiting.
        for_owner = wire if source.predicted else paced
        if for_owner != source.for_owner:
            source.for_owner = for_owner
        for_others = shape.for_others(paced)
        if for_others != source.for_others:
            source.for_others = for_others

    def _at_their_rates(self, source: Source, wire: State) -> State:
        before = source.for_others if source.predicted else source.for_owner
        items = list(wire)
        source.holding = False
        for lanes, interval in self._rates[source.type]:
            part = slice(lanes.start, lanes.stop)
            if wire[part] == before[part]:
                continue
            if self.tick >= source.due.get(lanes.start, 0) or wire[TELEPORTS] != before[TELEPORTS]:
                source.due[lanes.start] = self.tick + interval
            else:
                items[part] = before[part]
                source.holding = True
        return tuple(items)

    def _repaired(self, table: Table, handle: Any) -> State:
        """A list or dict grew past the limit, or was given a bad item behind its back."""
        for column in table.columns:
            if isinstance(column, BlobColumn):
                try:
                    column.save(handle._place.row, [])
                except Exception as error:
                    error.add_note(f"{column.kind.label} goes back to the last value that was sent")
                    self._report(error)
                    column.revert(handle._place.row)
        return table.save(handle)
