"""A world's entities at one tick, as bytes.

A frame has one `bytes` object for each column of numbers, and a blob for each other value. So
saving is a copy of memory, a frame can never change, and it fits any world of the same game. Frames
share what has not changed in their blobs, so a large value costs only its edits.
"""

import contextlib
import zlib
from array import array
from collections import deque
from typing import Any, NamedTuple

from tickwire.codec.buffers import Reader, Writer
from tickwire.codec.patch_series import read_series, write_series
from tickwire.codec.rope import summary
from tickwire.game.blob_column import BlobColumn
from tickwire.game.flat_fields import refresh_structures
from tickwire.game.schema.fields import Field
from tickwire.game.schema.grid_kind import GridKind
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.references import EMPTY_RESOLVER
from tickwire.game.schema.shape import ClassShape
from tickwire.game.store import Store
from tickwire.game.table import Table

Sheet = tuple[Any, ...]
"""One table: its ids, and then its columns. A blob's column is a tuple of each row's blob."""
Sheets = tuple[Sheet, ...]

_LARGE_BYTES = 1 << 16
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

    def checksum(self, so_far: int, *, flat: bool = False) -> int:
        """With `flat`, it is over all the bytes of each blob, as in replays of format 1."""
        parts, digest = [self.seats, self.extra], bytes if flat else summary
        for sheet in self.sheets:
            for column in sheet if sheet[0] else ():
                parts += map(digest, column) if isinstance(column, tuple) else (column,)
        return zlib.crc32(b"".join(parts), so_far)


def fields_of(shape: ClassShape, exact: bool) -> list[Field]:
    """An exact frame has everything. Any other has only what every client may be sent."""
    return [field for field in shape.fields if exact or field.audience == "all"]


def initial_fields(game: Any) -> bytes:
    """The fields of a game that has not yet started."""
    writer = Writer()
    writer.exact = True
    for field in _own_fields(game):
        kind, value = field.kind, getattr(game, field.name)
        if isinstance(kind, GridKind):
            deque(write_series(writer, kind, None, value.rope()), 0)
        else:
            kind.write(writer, value)
    return writer.finish()


def set_initial_fields(game: Any, fields: bytes) -> None:
    reader, how = Reader(fields), Decoding(EMPTY_RESOLVER, Access.WRITE, True)
    reader.exact = True
    for field in _own_fields(game):
        if isinstance(kind := field.kind, GridKind):
            value = kind.thaw(read_series(reader, kind, None, True), how)
        else:
            value = kind.read(reader, how.names, how.access)
        setattr(game, field.name, value)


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
        self._with_structures = [
            table
            for table in (store.tables if store.access is Access.WRITE else ())
            if any(f.kind.is_flat and f.kind.is_mutable for f in table.shape.declared.values())
        ]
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
            store.remove(entity)
        for table, ids in changed:
            came += [self._revive(table, id) for id in ids if id not in store.entities]
        for table, sheet in pairs:
            self._thaw(table, sheet)
        if store.rider_tables:
            store.refresh_world_arrays(take_writes=False)
        for table in self._with_structures:
            refresh_structures(table.rows)
        return left, came

    def _thaw(self, table: Table, sheet: Sheet) -> None:
        table.thaw(self.columns[table.index], sheet, self._store.access)

    def _revive(self, table: Table, id: int) -> Any:
        _, entity = self.departed.pop(id, (0, None))
        if type(entity) is not table.shape.cls:
            return self._store.create(table, id)
        self._store.insert(entity, id)
        return entity


class ServerFrameSaver(FrameSaver):
    """Saves exact frames of a server's store.

    That store encodes its collections for the wire, which rounds the floats that have a step. So in
    those columns, what has changed is encoded again.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store, exact=False)
        self.columns = [table.columns for table in store.tables]
        self._rounded = [
            {
                at: c
                for at, c in enumerate(columns, 1)
                if isinstance(c, BlobColumn) and c.kind.is_rounded
            }
            for columns in self.columns
        ]
        """For each table, those columns by their places in its sheet."""
        self._large: list[tuple[Table, BlobColumn]] = []
        """Those of them whose values were large in the last frame."""

    def save(self) -> Sheets:
        sheets = super().save()
        self._large = [
            (table, column)
            for table, sheet in zip(self._store.tables, sheets, strict=True)
            for at, column in self._rounded[table.index].items()
            if sum(map(len, sheet[at])) > _LARGE_BYTES * len(sheet[at])
        ]
        return sheets

    def keep_up(self) -> None:
        """Encode this tick's edits to large values, so that they do not pile up until a frame."""
        for table, column in self._large:
            with contextlib.suppress(TypeError, ValueError):  # `save` repairs such a value.
                table.tidy()
                column.exact_blobs(len(table.rows))

    def _freeze(self, table: Table) -> Sheet:
        sheet = list(super()._freeze(table))
        for at, column in self._rounded[table.index].items():
            sheet[at] = column.exact_blobs(len(table.rows))
        return tuple(sheet)

    def _thaw(self, table: Table, sheet: Sheet) -> None:
        rounded, how = self._rounded[table.index], Decoding(self._store, Access.WRITE, True)
        rest = [at for at in range(1, len(sheet)) if at not in rounded]
        columns = [table.columns[at - 1] for at in rest]
        table.thaw(columns, (sheet[0], *[sheet[at] for at in rest]), Access.WRITE)
        for at, column in rounded.items():
            for entity, blob in zip(table.entities(), sheet[at], strict=True):
                setattr(entity, table.shape.fields[at - 1].name, column.kind.thaw(blob, how))
