"""Turns a snapshot of a world into the bytes of a saved game.

This runs on another thread while the game goes on, so it reads only the snapshot. Each entity's
line is kept from one save to the next, and is made again only if the entity has changed.
"""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tickwire.game import entity_json
from tickwire.game.entity_json import Leftovers, Record
from tickwire.game.json_values import AbsentReferences, json_bytes, json_pieces
from tickwire.game.player import Player
from tickwire.game.saved_state import SavedWorld
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.game.world_frames import DetachedRow, Sheet, Sheets
from tickwire.server.saving.save_format import FORMAT, VERSION

Pause = Callable[[], None]
"""Is called often during long work, and waits whenever the game should have the processor."""

_BATCH = 512
_LARGE_ROW_BYTES = 4096


class SaveSnapshot(NamedTuple):
    """All that a save holds, as of one tick. The game changes none of it afterwards."""

    world: SavedWorld[Sheets]
    seats: list[Record]
    put_away: Mapping[str, bytes]
    undeclared: Sequence[bytes]
    """The lines of the entities whose types the game does not have."""
    leftovers: Mapping[int, Leftovers]
    hidden: Mapping[int, Mapping[str, AbsentReferences]]
    entities: Mapping[int, Any]
    players: Mapping[int, Player]
    """These two are only for looking up references, of which only the ids are read."""


class _SnapshotStore:
    """Stands in for the store of the rows that are being encoded."""

    def use(self, snapshot: SaveSnapshot) -> None:
        self.leftovers, self.hidden = snapshot.leftovers, snapshot.hidden
        self._entities, self._players = snapshot.entities, snapshot.players

    def entity(self, id: int) -> Any:
        return self._entities.get(id)

    def player(self, id: int) -> Any:
        return self._players.get(id)


class _TableEncoder:
    """Keeps a line of JSON for each entity of one type."""

    def __init__(self, shape: ClassShape, index: int, store: _SnapshotStore) -> None:
        self.lines: list[bytes] = []
        self._row = DetachedRow(shape, index, store)
        self._sheet: Sheet = (b"",)

    def update(self, sheet: Sheet, pause: Pause) -> bool:
        """Returns whether any line has changed."""
        lines, count, has_changed = [], len(sheet[0]) // 8, sheet[0] != self._sheet[0]
        old_ids = np.frombuffer(self._sheet[0], np.int64)
        for start in range(0, count, _BATCH):
            rows = range(start, min(start + _BATCH, count))
            for row, old in zip(rows, self._old_rows(sheet, rows, old_ids), strict=True):
                lines.append(self.lines[old] if old >= 0 else self._line(sheet, row, pause))
                has_changed |= old < 0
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
                same &= [now[a] == before[b] for a, b in zip(rows, old.tolist(), strict=True)]
            else:
                cells = np.frombuffer(now, np.uint8).reshape(len(ids), -1)[part]
                old_cells = np.frombuffer(before, np.uint8).reshape(len(old_ids), -1)[old]
                same &= (cells == old_cells).all(axis=1)
        return list(np.where(same, old, -1).tolist())

    def _line(self, sheet: Sheet, row: int, pause: Pause) -> bytes:
        pause()
        record = entity_json.record_of(self._row.table, self._row.load(sheet, row))
        if sum(len(column[row]) for column in sheet if type(column) is tuple) < _LARGE_ROW_BYTES:
            return json_bytes(record)
        line = bytearray()
        for batch in _batches(json_pieces(record)):
            line += b"".join(batch)
            pause()
        return bytes(line)


class SaveEncoder:
    """Encodes the successive saves of one game."""

    def __init__(self, schema: Schema) -> None:
        self._store = _SnapshotStore()
        self._tables = [_TableEncoder(s, at, self._store) for at, s in enumerate(schema.shapes)]
        self._rest: object = None

    def update(self, snapshot: SaveSnapshot, pause: Pause) -> bool:
        """Encode what has changed. Returns whether anything has, apart from the tick."""
        self._store.use(snapshot)
        before, self._rest = self._rest, None  # If this fails, the next must count as a change.
        pairs = zip(self._tables, snapshot.world.entities, strict=True)
        changed = [table.update(sheet, pause) for table, sheet in pairs]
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
        yield self._tables[0].lines[0]
        yield b',\n"entities": ['
        groups = [*(table.lines for table in self._tables[1:]), snapshot.undeclared]
        yield from _with_commas(line for lines in groups for line in lines)
        yield b'\n],\n"put_away": {'
        owners = snapshot.put_away.items()
        yield from _with_commas(json_bytes(owner) + b": " + records for owner, records in owners)
        yield b"\n}}\n"


def _batches(items: Iterable[bytes]) -> Iterator[list[bytes]]:
    iterator = iter(items)
    while batch := list(islice(iterator, _BATCH)):
        yield batch


def _with_commas(lines: Iterable[bytes]) -> Iterator[bytes]:
    for number, batch in enumerate(_batches(lines)):
        yield b",\n" if number else b"\n"
        yield b",\n".join(batch)
