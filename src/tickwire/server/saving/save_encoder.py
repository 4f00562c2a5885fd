"""Turns a snapshot of a world into the bytes of a saved game.

This runs on another thread while the game goes on, so it reads only the snapshot. Each entity's
line is kept from one save to the next, and is made again only if the entity has changed.
"""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tickwire.game.entity_json import Leftovers, Record, assemble_record
from tickwire.game.field_json import FieldAssembler
from tickwire.game.hidden_parts import HiddenParts
from tickwire.game.json_values import blob_json, json_bytes, plain_json
from tickwire.game.saved_state import SavedWorld
from tickwire.game.schema.kinds import FieldKind
from tickwire.game.schema.references import EMPTY_RESOLVER, Reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.game.world_frames import Sheet, Sheets
from tickwire.server.saving.blob_text import LARGE_BYTES, BlobText, Pause
from tickwire.server.saving.save_format import FORMAT, VERSION
from tickwire.server.saving.sheet_poses import SheetPoses

Line = bytes | list[bytes]
"""A long one is left in pieces."""

_BATCH = 512


class SaveSnapshot(NamedTuple):
    """All that a save holds, as of one tick. The game changes none of it afterwards."""

    world: SavedWorld[Sheets]
    seats: list[Record]
    put_away: Mapping[str, bytes]
    undeclared: Sequence[bytes]
    """The lines of the entities whose types the game does not have."""
    leftovers: Mapping[int, Leftovers]
    hidden: Mapping[int, Mapping[str, HiddenParts]]


class _TableEncoder:
    """Keeps a line of JSON for each entity of one type."""

    def __init__(self, shape: ClassShape, text: BlobText) -> None:
        self.lines: list[Line] = []
        self._shape, self._text = shape, text
        self._sheet: Sheet = (b"",)

    def update(self, sheet: Sheet, snapshot: SaveSnapshot, pause: Pause) -> bool:
        """Returns whether any line has changed."""
        lines, has_changed = [], sheet[0] != self._sheet[0]
        ids, old_ids = np.frombuffer(sheet[0], np.int64), np.frombuffer(self._sheet[0], np.int64)
        columns = {
            field.name: column if type(column) is tuple else _cells(field.kind, column)
            for field, column in zip(self._shape.fields, sheet[1:], strict=True)
        }
        for start in range(0, len(ids), _BATCH):
            rows = range(start, min(start + _BATCH, len(ids)))
            for row, old in zip(rows, self._old_rows(sheet, rows, old_ids), strict=True):
                if old < 0:
                    lines.append(self._line(columns, row, int(ids[row]), snapshot))
                    has_changed = True
                    pause()
                else:
                    lines.append(self.lines[old])
            pause()
        self.lines, self._sheet = lines, sheet
        return bool(has_changed)

    def _old_rows(self, sheet: Sheet, rows: range, old_ids: Any) -> list[int]:
        """For each of these rows, the row that it had in the last save, or -1 if it has changed."""
        if not len(old_ids):
            return [-1] * len(rows)
        ids, part = np.frombuffer(sheet[0], np.int64), slice(rows.start, rows.stop)
        old = np.searchsorted(old_ids, ids[part]).clip(max=len(old_ids) - 1)
        same = np.ones(len(rows), bool)
        for now, before in zip(sheet, self._sheet, strict=True):
            if isinstance(now, tuple):
                pairs = zip(rows, old.tolist(), strict=True)
                same &= [_is_same(now[a], before[b]) for a, b in pairs]
            else:
                cells = np.frombuffer(now, np.uint8).reshape(len(ids), -1)[part]
                old_cells = np.frombuffer(before, np.uint8).reshape(len(old_ids), -1)[old]
                same &= (cells == old_cells).all(axis=1)
        return list(np.where(same, old, -1).tolist())

    def _line(self, columns: dict[str, Any], row: int, id: int, snapshot: SaveSnapshot) -> Line:
        hidden, size = snapshot.hidden.get(id, {}), 0

        def leaf_json(name: str, kind: FieldKind) -> Any:
            nonlocal size
            cell = columns[name][row]
            if not kind.lanes[0].blob:
                cell = cell.tolist()
                is_id = isinstance(kind, Reference)
                return cell if is_id else plain_json(kind.from_cell(cell, EMPTY_RESOLVER))
            size += len(cell)
            return blob_json(kind, cell) if name in hidden else self._text.lazy_json(kind, cell)

        fields = FieldAssembler(leaf_json, hidden)
        record = assemble_record(self._shape, id, fields, leftovers := snapshot.leftovers.get(id))
        is_short = size < LARGE_BYTES and not leftovers
        return json_bytes(record) if is_short else list(_joined(self._text.pieces(record)))


def _cells(kind: FieldKind, column: bytes) -> Any:
    cells = np.frombuffer(column, kind.dtype)
    return cells.reshape(-1, len(kind.lanes)) if len(kind.lanes) > 1 else cells


def _is_same(blob: Any, other: Any) -> bool:
    """A rope that has not changed is the same object, and comparing two others could take long."""
    return blob is other or (type(blob) is bytes and blob == other)


class SaveEncoder:
    """Encodes the successive saves of one game."""

    def __init__(self, schema: Schema) -> None:
        self._text = BlobText()
        self._tables = [_TableEncoder(shape, self._text) for shape in schema.shapes]
        self._poses = SheetPoses(schema)
        self._rest: object = None

    def update(self, snapshot: SaveSnapshot, pause: Pause) -> bool:
        """Encode what has changed. Returns whether anything has, apart from the tick."""
        self._text.begin_save(pause)
        before, self._rest = self._rest, None  # If this fails, the next must count as a change.
        pairs = zip(self._tables, self._poses.in_world(snapshot.world.entities, pause), strict=True)
        changed = [table.update(sheet, snapshot, pause) for table, sheet in pairs]
        self._rest = snapshot.world.extra, snapshot.seats, snapshot.put_away
        return any(changed) or self._rest != before

    def pieces(self, snapshot: SaveSnapshot) -> Iterator[bytes]:
        """The file, after `update`. It is JSON, with a line for each entity."""
        world = snapshot.world
        head = {"format": FORMAT, "version": VERSION, "tick": world.tick}
        head |= {"next_id": world.next_id, "last_player": world.last_player}
        yield json_bytes(head)[:-1] + b',\n"extra": '
        yield b"null" if world.extra is None else b'"%s"' % base64.b64encode(world.extra)
        yield b',\n"players": %s,\n"game": ' % json_bytes(snapshot.seats)
        yield from _pieces_of(self._tables[0].lines[0])
        yield b',\n"entities": ['
        groups: list[Sequence[Line]] = [
            *(table.lines for table in self._tables[1:]),
            snapshot.undeclared,
        ]
        yield from _with_commas(line for lines in groups for line in lines)
        yield b'\n],\n"put_away": {'
        owners = snapshot.put_away.items()
        yield from _with_commas(json_bytes(owner) + b": " + records for owner, records in owners)
        yield b"\n}}\n"


def _pieces_of(line: Line) -> list[bytes]:
    return line if isinstance(line, list) else [line]


def _joined(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, with each run of short pieces as one."""
    short = bytearray()
    for piece in pieces:
        if short and max(len(piece), len(short) // 16) >= LARGE_BYTES:
            yield bytes(short)
            short.clear()
        if len(piece) >= LARGE_BYTES:
            yield piece
        else:
            short += piece
    yield bytes(short)


def _with_commas(lines: Iterable[Line]) -> Iterator[bytes]:
    return _joined(
        piece
        for at, line in enumerate(lines)
        for piece in (b",\n" if at else b"\n", *_pieces_of(line))
    )
