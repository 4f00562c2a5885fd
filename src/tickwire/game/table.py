"""The entities of one type.

Removing an entity leaves a hole, and entities can arrive in any order. `tidy` restores the rule
that rows are dense and in id order. That takes time for every row, so it runs only when someone
needs it, when the table must grow, or when most of the rows are holes.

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
from tickwire.game.blob_column import BlobColumn, CollectionReferences
from tickwire.game.columns import CarrierColumn, Column, IntColumn, column_for
from tickwire.game.handles import Handle, StoragePlace, id_of
from tickwire.game.pose_converter import PoseConverter
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.references import PLAYER
from tickwire.game.schema.shape import OWNER, ClassShape
from tickwire.game.thread_owner import ThreadOwner
from tickwire.game.written_rows import WrittenRows

_FEW_HOLES = 64
"""So many holes are never worth tidying away."""


class Table:
    """Stores the entities of one type, with a row for each entity and a column for each field."""

    def __init__(
        self,
        shape: ClassShape,
        index: int,
        names: IdResolver,
        rider_tables: list["Table"],
        references: CollectionReferences | None,
        thread_owner: ThreadOwner,
    ) -> None:
        """The table adds itself to `rider_tables` when it first has a rider."""
        self.shape = shape
        self.index = index
        self.written = written = WrittenRows()
        self.columns: list[Column] = [
            BlobColumn(field.kind, written, references, thread_owner)
            if field.kind.lanes[0].blob
            else column_for(field.kind, written)
            for field in shape.fields
        ]
        self.carriers: Any = None
        self.converter: Any = None
        """A `CarrierColumn` and a `PoseConverter`, if the type can be attached."""
        if shape.pose:
            self.carriers = self.columns[-1] = CarrierColumn(shape.fields[-1].kind, written)
            self.converter = PoseConverter(shape.pose, shape.lanes_of)
        self.by_name = {f.name: c for f, c in zip(shape.fields, self.columns, strict=True)}
        if shape.pose:
            self.carriers.join(self.by_name, self.converter, partial(rider_tables.append, self))
        self.owners: Any = self.columns[OWNER]
        self.rows: list[Any] = []
        self.tags: list[Any] = []
        """An object for each row, which moves with it. The server keeps a `CapturedEntity` here."""
        self.rejected: list[str] = []
        self._names = names
        self._sent = [self.by_name[field.name] for field in shape.sent]
        self._watched = [self.by_name[field.name] for field in shape.watched]
        self._give_bits()
        self._referring = [column for column in self.columns if column.kind.names]
        self._blobs = [column for column in self.columns if isinstance(column, BlobColumn)]
        audited = [column for column in self._blobs if column.kind.is_audited]
        self._polled_each_tick = [column for column in audited if column.kind.names]
        self._polled_each_snapshot = [c for c in audited if c in self._watched and not c.kind.names]
        self._exposed: list[Column] = []
        self._is_all_written = False
        """Whether any row may have changed without being noted in `written`."""
        self._is_referring_blob = [bool(f.kind.names) and not f.kind.indirect for f in shape.sent]
        self.has_referring_blobs = any(self._is_referring_blob)
        self._gliding = [
            at
            for at, field in enumerate(shape.sent)
            if field.kind.lanes[0].real and field.kind.lanes[0].glides
        ]
        self._starts = [shape.lanes_of[field.name].start for field in shape.sent]
        self._capacity = 0
        self._last_id = -1
        self._holes = 0
        self._sorted = True
        self._ids: bytes | None = None
        self._in_order: list[Any] | None = None
        """While the table is untidy, what `entities` last gave, until one comes or goes."""

    @property
    def count(self) -> int:
        """How many entities it has."""
        return len(self.rows) - self._holes

    def _give_bits(self) -> None:
        for at, column in enumerate(self._watched):
            column.bit = _bit_of(at)

    def add(self, handle: Handle) -> None:
        place = handle._tw_place
        if len(self.rows) == self._capacity or self._is_mostly_holes():
            self._rearrange()
        place.row = len(self.rows)
        place.columns, place.carriers = self.columns, self.carriers
        for index, column in enumerate(self.columns):
            column.write(place.row, place.values[index])
        place.values = [None] * len(self.columns)
        self.rows.append(handle)
        self.tags.append(None)
        self._ids = self._in_order = None
        self._sorted = self._sorted and place.id > self._last_id
        self._last_id = max(place.id, self._last_id)

    def remove(self, handle: Handle) -> None:
        place = handle._tw_place
        self.audit(place.row, place.row + 1)
        for index, column in enumerate(self.columns):
            place.values[index] = column.read(place.row, self._names)
        self.owners.put_cell(place.row, 0)
        for blobs in self._blobs:
            blobs.release(place.row)
        self.rows[place.row] = self.tags[place.row] = None
        place.row = -1
        self._holes += 1
        self._ids = self._in_order = None

    def entities(self) -> list[Any]:
        """A new list of the table's entities, in id order."""
        if not self._holes and self._sorted:
            return self.rows.copy()
        if self._in_order is None:
            self._in_order = [handle for handle in self.rows if handle is not None]
            if not self._sorted:
                self._in_order.sort(key=id_of)
        return self._in_order.copy()

    def riders(self, carrier: int) -> list[Any]:
        """Its entities that are attached to the one with this id, or with 0 to any, in id order."""
        found: list[Any] = []
        if self.carriers is not None and self.carriers.in_use:
            self._find(self.carriers, carrier, found)
            found.sort(key=id_of)
        return found

    def _find(self, column: IntColumn, cell: int, found: list[Any]) -> None:
        """Append the entities that have this number in a column, or with 0, any other number."""
        by_cell = column.rows_by_cell()
        if cell and cell not in by_cell:
            return
        for rows in [by_cell[cell]] if cell else by_cell.values():
            for row in rows:
                if self.rows[row] is not None:
                    found.append(self.rows[row])

    def _is_mostly_holes(self) -> bool:
        return self._holes > _FEW_HOLES and 2 * self._holes > len(self.rows)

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
        self._is_all_written |= bool(self._exposed)
        self._exposed, self._in_order = [], None
        self.written.rearrange(order, self._capacity)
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

    def find_changes(self) -> int:
        """Find the rows whose watched fields may have changed since the last call.

        Returns how many there are. They are the first of `written.marked`, and may be holes.
        """
        for blobs in self._polled_each_snapshot:
            if blobs.polled:
                blobs.poll(self.rows)
        count, length = self.written.count, len(self.rows)
        may_be_unnoted = self._is_all_written or len(self._exposed) > 0
        if not (count or may_be_unnoted):
            return 0
        for at in range(len(self._watched)):
            is_written = self.written.columns & _bit_of(at) != 0
            if is_written or may_be_unnoted:
                column = self._watched[at]
                if column.exposed or self._is_all_written:
                    column.mark_changes(length, True)
                elif is_written:
                    column.mark_changes(count, False)
        self._is_all_written = False
        return self.written.take_marked(length, may_be_unnoted)

    def take_written(self) -> list[Any]:
        """Its entities that have been added or written to since the last call, in a view."""
        for at in range(self.written.count):
            self.written.mark(self.written.rows[at])
        found = []
        for at in range(self.written.take_marked(len(self.rows), False)):
            if (handle := self.rows[self.written.marked[at]]) is not None:
                found.append(handle)
        return found

    def settle(self) -> None:
        """End a tick, in the world that decides what is true."""
        if self._exposed:
            self.audit(0, len(self.rows))
            for column in self._exposed.copy():
                if column.end_exposure():
                    self._exposed.remove(column)
                    self._is_all_written = True
        if self._holes:
            has_copies = self.carriers is not None and self.carriers.world_arrays is not None
            if has_copies or self._is_mostly_holes():
                self._rearrange()
        for blobs in self._polled_each_tick:
            if blobs.polled:
                blobs.poll(self.rows)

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

    def drop_players(self) -> None:
        """Clear each single reference to a player who has left."""
        for column in self._referring if self.rows else ():
            if PLAYER in column.kind.names and not isinstance(column, BlobColumn):
                ints = cast(IntColumn, column)
                for id, rows in list(ints.rows_by_cell().items()):
                    if column.kind.from_cell(id, self._names) is None:
                        for row in list(rows):
                            ints.put_cell(row, 0)

    def set_reference(self, handle: Handle, name: str, id: int) -> None:
        """Have a single reference hold this id, whether or not such an entity is here."""
        column = cast(IntColumn, self.by_name[name])
        column.put_cell(handle._tw_place.row, id)

    def referred_ids(self, handle: Handle) -> list[int]:
        """The ids of the entities that a loaded, read-only entity refers to, found or not."""
        ids, row = [], handle._tw_place.row
        for column in self._referring:
            if isinstance(column, BlobColumn):
                blobs = column
                ids += blobs.referred_ids(row)
            elif PLAYER not in column.kind.names and (id := column.steps(row)):
                ids.append(id)
        return ids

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

    def load_gliding(self, handle: Handle, state: State) -> None:
        """As `load`, for a state that differs from the last only in the floats that glide."""
        place = handle._tw_place
        for index in self._gliding:
            column = self._sent[index]
            column.load(place.row, state, self._starts[index], self._names, place.access)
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
        self._is_all_written |= bool(changed)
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

    def expose(self, name: str) -> Any:
        """A column's array, for the user to write to. Its values are not cached in the meantime."""
        column = self.by_name[name]
        if not column.exposed:
            self.forget_values([column])
            self._exposed.append(column)
        return column.expose()[: len(self.rows)]

    def other_than(self, ids: dict[int, Any]) -> list[Any]:
        return [handle for handle in self.entities() if handle._tw_place.id not in ids]

    def audit(self, start: int, end: int) -> None:
        """Undo bad writes made through `world.columns`, and note them in `rejected`."""
        for column in self._exposed:
            if bad := column.audit(start, end):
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


def settle_tables(tables: list[Table]) -> list[str]:
    """End a tick in each. Returns a line for each bad write through `columns`, now undone."""
    problems = []
    for table in tables:
        table.settle()
        if table.rejected:
            problems += table.rejected
            table.rejected.clear()
    return problems


def in_id_order(tables: list[Table]) -> list[Any]:
    """A new list of all the entities of these tables."""
    found: list[Any] = []
    sources = 0
    for table in tables:
        if table.count:
            if sources:
                found += table.entities()
            else:
                found = table.entities()
            sources += 1
    if sources > 1:
        found.sort(key=id_of)
    return found


def owned_in_id_order(tables: list[Table], owner: int) -> list[Any]:
    """The entities of these tables whose owner has this id, or with 0, that have any owner."""
    found: list[Any] = []
    for table in tables:
        table._find(table.owners, owner, found)
    found.sort(key=id_of)
    return found


def _bit_of(at: int) -> int:
    """The bit of a table's watched column. The columns after the first 62 share one."""
    bit = 1
    return bit << min(at, 62)


def _forget_values(place: StoragePlace) -> None:
    for index in range(len(place.values)):
        place.values[index] = None
