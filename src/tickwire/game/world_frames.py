"""A world's entities at one tick, as bytes.

A frame has one `bytes` object for each column. So saving is a copy of memory, a frame can never
change, and it fits any world of the same game.
"""

import zlib
from array import array
from typing import Any, NamedTuple, cast

from tickwire.codec.buffers import Reader, Writer
from tickwire.codec.rope import summary
from tickwire.game.columns import BlobColumn
from tickwire.game.schema.fields import Field
from tickwire.game.schema.kinds import Access, IdResolver
from tickwire.game.schema.references import EMPTY_RESOLVER
from tickwire.game.schema.shape import ClassShape
from tickwire.game.store import Store
from tickwire.game.table import Table

Sheet = tuple[Any, ...]
"""One table: its ids, and then its columns. A blob's column is a tuple of each row's bytes."""
Sheets = tuple[Sheet, ...]

_KEPT_SECONDS = 10
"""How long a despawned entity's object is kept, in case a rollback brings it back."""


class Frame(NamedTuple):
    """A `SavedWorld` as bytes, for the wire and for replays."""

    tick: int
    sheets: Sheets
    seats: bytes = b""
    """The players and the next ids, in the format of peers or of host migration."""
    extra: bytes = b""
    """From `Game.on_save`."""

    def checksum(self, so_far: int) -> int:
        parts = [self.seats, self.extra]
        for sheet in self.sheets:
            for column in sheet if sheet[0] else ():
                parts += map(summary, column) if isinstance(column, tuple) else (column,)
        return zlib.crc32(b"".join(parts), so_far)


def fields_of(shape: ClassShape, exact: bool) -> list[Field]:
    """An exact frame has everything. Any other has only what every client may be sent."""
    return [field for field in shape.fields if exact or field.audience == "all"]


def initial_fields(game: Any) -> bytes:
    """The fields of a game that has not yet started."""
    writer = Writer()
    writer.exact = True
    for field in _own_fields(game):
        field.kind.write(writer, getattr(game, field.name))
    return writer.finish()


def set_initial_fields(game: Any, fields: bytes) -> None:
    reader = Reader(fields)
    reader.exact = True
    for field in _own_fields(game):
        setattr(game, field.name, field.kind.read(reader, EMPTY_RESOLVER, Access.WRITE))


def _own_fields(game: Any) -> list[Field]:
    return [field for field in game._tw_shape.fields if not field.name.startswith("_")]


class FrameSaver:
    """The `EntityEncoding` of frames. An entity that comes back is the same object as before."""

    def __init__(self, store: Store, exact: bool) -> None:
        self.columns = [
            [table.by_name[field.name] for field in fields_of(table.shape, exact)]
            for table in store.tables
        ]
        self.departed: dict[int, tuple[int, Any]] = {}
        """Despawned entities by id, each with the tick at which it went."""
        self._store = store
        self._kept_ticks = store.schema.ticks(_KEPT_SECONDS)
        self._swept_at = 0
        for column in [each for columns in self.columns for each in columns] if exact else ():
            if isinstance(column, BlobColumn):
                column.be_exact()

    def save(self) -> Sheets:
        return tuple([self._freeze(table) for table in self._store.tables])

    def _freeze(self, table: Table) -> Sheet:
        columns = self.columns[table.index]
        try:
            return table.freeze(columns)
        except Exception:
            for entity in table.rows:
                for error in table.repair(entity, columns):
                    self._store.role.guard.report(error)
            return table.freeze(columns)

    def keep_despawned(self, entities: list[Any], tick: int) -> None:
        if abs(tick - self._swept_at) > self._kept_ticks:
            recent = {id: at for id, at in self.departed.items() if at[0] >= self._swept_at}
            self.departed = recent if tick > self._swept_at else {}
            self._swept_at = tick
        self.departed.update((entity.id, (tick, entity)) for entity in entities)

    def load(self, saved: Sheets) -> list[Any]:
        return self.restore(saved)[1]

    def restore(self, sheets: Sheets) -> tuple[list[Any], list[Any]]:
        """Returns the entities that have left, and those that have come."""
        store, left, came = self._store, [], []
        pairs = list(zip(store.tables, sheets, strict=True))
        changed = [(t, dict.fromkeys(array("q", s[0]))) for t, s in pairs if t.ids() != s[0]]
        # All leave before any come, since an id can be of another type after a rollback.
        for table, ids in changed:
            left += table.other_than(ids)
        for entity in left:
            store.detach(entity)
        for table, ids in changed:
            came += [self._revive(table, id) for id in ids if id not in store.entities]
        for table, sheet in pairs:
            table.thaw(self.columns[table.index], sheet, store.access)
        return left, came

    def _revive(self, table: Table, id: int) -> Any:
        _, entity = self.departed.pop(id, (0, None))
        if type(entity) is not table.shape.cls:
            return self._store.create(table, id)
        self._store.attach(entity, id)
        return entity


class ServerFrameSaver(FrameSaver):
    """Saves exact frames of a server's store.

    That store encodes its lists and dicts for the wire, which rounds the floats in them, so those
    columns are encoded again from their values.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store, exact=False)
        self._rounded, self.columns = [], []
        for table in store.tables:
            fields = list(enumerate(table.shape.fields, 1))
            rounded = {at: f for at, f in fields if f.kind.lanes[0].blob and f.kind.is_rounded}
            self._rounded.append(rounded)
            self.columns.append([table.by_name[f.name] for at, f in fields if at not in rounded])

    def save(self) -> Sheets:
        sheets = [list(sheet) for sheet in super().save()]
        for table, sheet, rounded in zip(self._store.tables, sheets, self._rounded, strict=True):
            for at, field in rounded.items():
                values = [getattr(entity, field.name) for entity in table.entities()]
                sheet.insert(at, tuple([field.kind.encode(value, True) for value in values]))
        return tuple(map(tuple, sheets))

    def load(self, saved: Sheets) -> list[Any]:
        pairs = list(zip(saved, self._rounded, strict=True))
        rest = [tuple(c for at, c in enumerate(sheet) if at not in some) for sheet, some in pairs]
        created = super().load(tuple(rest))
        for table, (sheet, rounded) in zip(self._store.tables, pairs, strict=True):
            for at, field in rounded.items():
                for entity, data in zip(table.entities(), sheet[at], strict=True):
                    reader = Reader(data)
                    reader.exact = True
                    setattr(entity, field.name, field.kind.read(reader, self._store, Access.WRITE))
        return created


class DetachedRow:
    """One entity in no world, which can be given the values of any row of an exact frame."""

    def __init__(self, shape: ClassShape, index: int, names: IdResolver) -> None:
        self.table, cls = Table(shape, index, names), cast(Any, shape.cls)
        self._entity = cls.__new__(cls)
        self._entity._tw_place.store = names
        self.table.add(self._entity)
        for column in self.table.columns:
            if isinstance(column, BlobColumn):
                column.be_exact()

    def load(self, sheet: Sheet, row: int) -> Any:
        """Returns the entity, which is the same object each time."""
        count, cells = len(sheet[0]) // 8, []
        for column in sheet:
            width = len(column) // count
            cells.append(column[row * width : (row + 1) * width])
        self._entity._tw_place.id = array("q", cells[0])[0]
        self.table.thaw(self.table.columns, tuple(cells), Access.WRITE)
        return self._entity
