"""The entities of one type.

Removing an entity leaves a hole, and on a client entities arrive in any order. `tidy` restores the
rule that rows are dense and in id order; it runs only when someone needs that.

On a client, looking up a reference brings its target's table up to date (see `InterpolatedStore`).
That may be this very table, whose rows then come, go and move. So adding a row looks nothing up,
and everywhere else a row's number is read only after the references that go into it have been
looked up.
"""

from array import array
from functools import partial
from typing import Any, cast

import numpy as np

from tickwire.codec.lanes import State
from tickwire.game.blob_column import BlobColumn
from tickwire.game.columns import CarrierColumn, Column, column_for
from tickwire.game.handles import Handle, StoragePlace, id_of
from tickwire.game.pose_converter import PoseConverter
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.references import PLAYER
from tickwire.game.schema.shape import ClassShape

_States = dict[int, State]


class Table:
    """Stores the entities of one type, with a row for each entity and a column for each field."""

    def __init__(
        self, shape: ClassShape, index: int, names: IdResolver, rider_tables: list["Table"]
    ) -> None:
        """The table adds itself to `rider_tables` when it first has a rider."""
        self.shape = shape
        self.index = index
        self.columns: list[Column] = [
            BlobColumn(field.kind) if field.kind.lanes[0].blob else column_for(field.kind)
            for field in shape.fields
        ]
        self.carriers: Any = None
        self.converter: Any = None
        """A `CarrierColumn` and a `PoseConverter`, if the type can be attached."""
        if shape.pose:
            self.carriers = self.columns[-1] = CarrierColumn(shape.fields[-1].kind)
            self.converter = PoseConverter(shape.pose, shape.lanes_of)
        self.by_name = {f.name: c for f, c in zip(shape.fields, self.columns, strict=True)}
        if shape.pose:
            self.carriers.join(self.by_name, self.converter, partial(rider_tables.append, self))
        self.rows: list[Any] = []
        self.tags: list[Any] = []
        """An object for each row, which moves with it. The server keeps a `CapturedEntity` here."""
        self.rejected: list[str] = []
        self._names = names
        self._sent = [self.by_name[field.name] for field in shape.sent]
        self._watched = [self.by_name[field.name] for field in shape.watched]
        self._referring = [column for column in self.columns if column.kind.names]
        self._is_referring_blob = [bool(f.kind.names) and not f.kind.indirect for f in shape.sent]
        self._has_referring_blobs = any(self._is_referring_blob)
        self._starts = [shape.lanes_of[field.name].start for field in shape.sent]
        self._capacity = 0
        self._last_id = -1
        self._holes = 0
        self._sorted = True
        self._ids: bytes | None = None

    def add(self, handle: Handle) -> None:
        place = handle._tw_place
        if len(self.rows) == self._capacity:
            self._rearrange()
        place.row = len(self.rows)
        place.columns, place.carriers = self.columns, self.carriers
        for index, column in enumerate(self.columns):
            column.write(place.row, place.values[index])
        place.values = [None] * len(self.columns)
        self.rows.append(handle)
        self.tags.append(None)
        self._ids = None
        self._sorted = self._sorted and place.id > self._last_id
        self._last_id = max(place.id, self._last_id)

    def remove(self, handle: Handle) -> None:
        place = handle._tw_place
        self.audit(place.row, place.row + 1)
        for index, column in enumerate(self.columns):
            place.values[index] = column.read(place.row, self._names)
        self.rows[place.row] = None
        place.row = -1
        self._holes += 1
        self._ids = None

    def entities(self) -> list[Any]:
        """A new list of the table's entities, in id order."""
        if not self._holes and self._sorted:
            return self.rows.copy()
        live = [handle for handle in self.rows if handle is not None]
        return live if self._sorted else sorted(live, key=id_of)

    def riders(self, carrier: int) -> list[Any]:
        """Its entities that are attached to the one with this id, or with 0, to any."""
        found = []
        for row in range(len(self.rows) if self.carriers is not None else 0):
            id = self.carriers.values[row]
            if id != 0 and (id == carrier or carrier == 0) and self.rows[row] is not None:
                found.append(self.rows[row])
        return found

    def tidy(self) -> None:
        if self._holes or not self._sorted:
            self._rearrange()

    def _rearrange(self) -> None:
        if self.carriers is not None and self.carriers.world_arrays is not None:
            self.carriers.world_arrays.take_all_writes()
            self.carriers.world_arrays = None
        self.audit(0, len(self.rows))
        self.rows = self.entities()
        old_rows = [handle._tw_place.row for handle in self.rows]
        order, self.tags = np.array(old_rows, np.intp), [self.tags[row] for row in old_rows]
        self._capacity = max(8, 2 * len(self.rows))
        for column in self.columns:
            column.rearrange(order, self._capacity)
        for row, handle in enumerate(self.rows):
            handle._tw_place.row = row
        self._holes = 0
        self._sorted = True

    def save(self, handle: Handle) -> State:
        """The exact state of the fields that are sent."""
        items: list[Any] = []
        for column in self._sent:
            column.save(handle._tw_place.row, items)
        return tuple(items)

    def quantise(self, handle: Handle) -> State:
        """The wire state of the fields that are sent."""
        items: list[Any] = []
        for column in self._sent:
            column.quantise(handle._tw_place.row, items)
        return tuple(items)

    def quantise_into(self, row: int, lanes: Any) -> int:
        """Write a wire state into `lanes`. Every sent field of the type must be one number."""
        for index, column in enumerate(self._sent):
            lanes[index] = column.steps(row)
        return 0

    def changed(self) -> Any:
        """A byte a row, set if its watched fields may have changed since the last call."""
        marks = bytearray(len(self.rows))
        for column in self._watched if self.rows else ():
            column.mark_changes(marks)
        return marks

    def repair(self, handle: Handle, columns: list[Column] | None = None) -> list[Exception]:
        """Revert each value that can no longer be encoded, and return the errors."""
        errors = []
        for column in columns or self._sent:
            try:
                column.save(handle._tw_place.row, [])
            except Exception as error:
                error.add_note(f"{column.kind.label} goes back to the last value that was sent")
                errors.append(error)
                cast(BlobColumn, column).revert(handle._tw_place.row, self._names)
                _forget_values(handle._tw_place)
        return errors

    def drop_references(self, gone: set[str]) -> None:
        """Remove references to what has gone. `gone` names the classes that have lost members."""
        for column in self._referring:
            if isinstance(column, BlobColumn):
                blobs, some_went = column, not column.kind.names.isdisjoint(gone)
                for row in range(len(self.rows)):
                    if some_went or blobs.has_changed(row):
                        self._prune(column, self.rows[row])
            elif PLAYER in gone and PLAYER in column.kind.names:
                for row in range(len(self.rows)):
                    column.write(row, column.read(row, self._names))

    def load(self, handle: Handle, state: State) -> None:
        place = handle._tw_place
        for index in range(len(self._sent)):
            column, at = self._sent[index], self._starts[index]
            if not self._is_referring_blob[index]:
                column.load(place.row, state, at, self._names, place.access)
            else:
                blobs = cast(BlobColumn, column)
                blobs.load_references(place, state[at], self._names)
        _forget_values(place)

    def renew_references(self, handle: Handle) -> None:
        """Look up again what one entity's collections name, and take out what has gone."""
        for column in self._referring:
            if isinstance(column, BlobColumn):
                self._prune(column, handle)

    def _prune(self, column: Column, handle: Handle) -> None:
        value = column.read(handle._tw_place.row, self._names)
        if (pruned := column.kind.pruned(value, self._names)) is not value:
            column.write(handle._tw_place.row, pruned)

    def ids(self) -> bytes:
        """The entities' ids in order, packed as 64-bit integers."""
        if self._ids is None:
            self.tidy()
            self._ids = array("q", [handle._tw_place.id for handle in self.rows]).tobytes()
        return self._ids

    def freeze(self, columns: list[Column]) -> tuple[Any, ...]:
        """An immutable copy of the ids, and then of each of these columns."""
        frozen: list[Any] = [self.ids()]
        for column in columns:
            frozen.append(column.freeze(len(self.rows)))
        return tuple(frozen)

    def thaw(self, columns: list[Column], frozen: tuple[Any, ...], access: int) -> None:
        """Restore what `freeze` gave. The table must already hold the entities with those ids."""
        self.tidy()
        changed = []
        for index, column in enumerate(columns if self.rows else []):
            if column.thaw(frozen[index + 1], self._names, access):
                changed.append(column)
        self.forget_values(self.columns if self.carriers in changed else changed)

    def forget_values(self, columns: list[Column]) -> None:
        """Clear the entities' cached values, after these columns were written directly."""
        for column in columns:
            column.note_all_moved()
        indexes = [self.columns.index(column) for column in columns if column.is_cached]
        for handle in self.rows if indexes else ():
            if handle is not None:
                values = handle._tw_place.values
                for index in indexes:
                    values[index] = None

    def expose(self, name: str) -> None:
        """Stop caching a column's values, because the user is being given its array to write to."""
        column = self.by_name[name]
        if not column.exposed:
            self.forget_values([column])
            column.exposed, column.is_cached = True, False

    def load_float_changes(
        self, entities: dict[int, Any], states: _States, before: _States, leave_all: bool
    ) -> list[int]:
        """Load the states that differ from before only in their floats, as most in a frame do.

        Returns the ids of the others that differ, for the caller to load. With `leave_all`, none
        is loaded here. References in a collection are looked up anew, so such states all differ.
        """
        layout, rest = self.shape.layout, []
        for id, state in states.items():
            old = before.get(id)
            if not state or (not self._has_referring_blobs and state == old):
                continue
            if leave_all or not old or not layout.only_reals_differ(old, state):
                rest.append(id)
            else:
                self.load(entities[id], state)
        return rest

    def other_than(self, ids: dict[int, Any]) -> list[Any]:
        return [handle for handle in self.entities() if handle._tw_place.id not in ids]

    def audit(self, start: int, end: int) -> None:
        """Undo bad writes made through `world.columns`, and note them in `rejected`."""
        for column in self.columns:
            if column.exposed and (bad := column.audit(start, end)):
                self.reject(column.kind.label, bad)

    def reject(self, label: str, bad: list[tuple[int, Any]]) -> None:
        """Note writes that have been undone, each a row and a value."""
        row, value = bad[0]
        entity = self.rows[row]
        self.rejected.append(
            f"{label} was set to {value} through columns"
            + (f" for entity {entity.id}" if entity is not None else "")
            + (f" and {len(bad) - 1} more" if len(bad) > 1 else "")
            + ", which is not finite or not in range; it keeps its last good value"
        )


def _forget_values(place: StoragePlace) -> None:
    for index in range(len(place.values)):
        place.values[index] = None
