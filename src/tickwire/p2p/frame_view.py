"""A view that is drawn from whole frames, a column at a time: that of a peer or a replay."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tickwire.client.roles import ViewRole
from tickwire.game.columns import Column
from tickwire.game.events import Changed, Despawned, Event, Spawned, expect_change
from tickwire.game.player_fields import with_players
from tickwire.game.schema.fields import Field
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.references import is_entity_reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import TELEPORTS, ClassShape
from tickwire.game.store import GAME_ID, Store
from tickwire.game.table import Table
from tickwire.game.world_frames import Frame, FrameSaver, Sheet, Sheets, fields_of
from tickwire.replication.frame_codec import cells_of, ids_of, shared_rows

_LONGEST_GLIDE = 2.0**62


class _Glide(NamedTuple):
    """A column that glides, and differs between two frames."""

    table: Table
    column: Column
    at: int
    """Its place in the table's sheet."""
    end: Any
    change: Any

    def cells(self, left: float) -> Any:
        """Its values when this share of the change has yet to happen."""
        lane: Any = self.column.kind.lanes[0]
        if not lane.real:
            cells = self.end[:, 0] - np.rint(self.change[:, 0] * left).astype(np.int64)
            return (
                lane.least + (cells - lane.least) % lane.period
                if lane.wraps
                else cells.clip(lane.least, lane.most)
            )
        cells = self.end - self.change * left
        if cells.shape[1] > 1:
            return cells / np.linalg.norm(cells, axis=1, keepdims=True)
        if lane.wraps:
            wrapped = lane.low + (cells - lane.low) % lane.turn
            wrapped[wrapped >= lane.high] = lane.low
            cells = np.where((cells < lane.low) | (cells >= lane.high), wrapped, cells)
        return np.minimum(np.maximum(cells[:, 0], lane.low), lane.high)


class FrameView(Store):
    """Shows the world between two frames, and notes the events of each change in it."""

    def __init__(self, schema: Schema, role: ViewRole, game: Any, exact: bool) -> None:
        super().__init__(schema, role, game, Access.REFUSE)
        role.players.store = self
        self.events: list[Event] = []
        self._frame_saver = FrameSaver(self, exact)
        self._decoding = Decoding(self, self.access, exact)
        self._reported = [list(_reported_columns(shape, exact)) for shape in schema.shapes]
        leaves = [leaf for columns in self._reported for _, leaf, _ in columns]
        self._has_references = any(is_entity_reference(leaf.kind) for leaf in leaves)
        self._old: Frame | None = None
        self._new: Frame | None = None
        self._shown: Sheets | None = None
        """The sheets of the new frame, with the ints that glide as they are drawn."""
        self._time = 0.0
        self._floats: list[tuple[Table, list[_Glide]]] = []
        self._ints: list[_Glide] = []

    @property
    def time(self) -> float:
        return self._time

    def show(self, old: Frame, new: Frame, time: float, *, is_passing: bool = False) -> None:
        """Numbers that glide are interpolated from `old` to `new`. The rest are as in `new`.

        `is_passing` says that another frame will be shown before the game sees the events.
        """
        if has_moved := new is not self._new or old is not self._old:
            self._old, self._new = old, new
            self._plan(old, new)
        self._time, self.role.tick = time, new.tick
        left = min(max((new.tick - time) / max(new.tick - old.tick, 1), 0), 1)
        changes = []
        if has_moved or self._ints:
            sheets = self._with_drawn_ints(new.sheets, left)
            changes = list(self._expected_changes(sheets, is_passing))
            self._load(sheets)
        for table, glides in self._floats:
            for glide in glides:
                glide.column.cells[: len(glide.end)] = glide.cells(left)
            table.forget_values([glide.column for glide in glides])
        self.events += [change() for change in changes]
        if self.player_table:
            self.events[:] = with_players(self.events, listed=())

    def _with_drawn_ints(self, sheets: Sheets, left: float) -> Sheets:
        if not self._ints:
            return sheets
        drawn = list(map(list, sheets))
        for glide in self._ints:
            drawn[glide.table.index][glide.at] = glide.cells(left).tobytes()
        return tuple(map(tuple, drawn))

    def _load(self, sheets: Sheets) -> None:
        self._shown = sheets
        left, came = self._frame_saver.restore(sheets)
        self._frame_saver.keep_despawned(left, self.role.tick)
        if self.new_copies:
            self.run_post_init(came)
        self.events += [*map(Despawned, left), *map(Spawned, came)]

    def _expected_changes(
        self, sheets: Sheets, is_passing: bool
    ) -> Iterator[Callable[[], Changed]]:
        """One for each declared field of each entity that differs from what is shown."""
        if self._shown is None:
            return
        gone = _gone(self._shown, sheets) if self._has_references else []
        for columns, old, new in zip(self._reported, self._shown, sheets, strict=True):
            are_same_rows = old[0] == new[0] and not gone
            changed = [
                each for each in columns if not are_same_rows or old[each[0]] != new[each[0]]
            ]
            if not (changed and old[0] and new[0]):
                continue
            (was, now), ids, found = shared_rows(old, new), ids_of(new), set()
            for at, leaf, field in changed:
                differs = _differing(leaf, old[at], new[at], was, now)
                if gone and is_entity_reference(leaf.kind):  # It keeps the id, and reads as None.
                    differs |= np.isin(cells_of(leaf.kind, new[at])[now, 0], gone)
                for a, b in zip(was[differs].tolist(), now[differs].tolist(), strict=True):
                    if (b, field.name) not in found:
                        found.add((b, field.name))
                        x, y = (old[at][a], new[at][b]) if field.is_mutable_blob else (None, None)
                        entity, how = self.target(int(ids[b])), self._decoding
                        yield expect_change(entity, field, x, y, how, is_passing=is_passing)

    def _plan(self, before: Frame, after: Frame) -> None:
        self._floats, self._ints = [], []
        for table, old, new in zip(self.tables, before.sheets, after.sheets, strict=True):
            floats: list[_Glide] = []
            for glide in self._glides(table, old, new) if old[0] and new[0] else ():
                (floats if glide.column.kind.lanes[0].real else self._ints).append(glide)
            if floats:
                self._floats.append((table, floats))

    def _glides(self, table: Table, old: Sheet, new: Sheet) -> Iterator[_Glide]:
        moving = [
            (at, column)
            for at, column in enumerate(self._frame_saver.columns[table.index], 1)
            if column.kind.lanes[0].glides and (old[at] != new[at] or old[0] != new[0])
        ]
        if not moving:
            return
        was, now = shared_rows(old, new)
        teleports = [np.frombuffer(sheet[1 + TELEPORTS], np.int64) for sheet in (old, new)]
        steady = teleports[0][was] == teleports[1][now]
        was, now = was[steady], now[steady]
        for at, column in moving:
            lane = column.kind.lanes[0]
            start, end = cells_of(column.kind, old[at])[was], cells_of(column.kind, new[at])
            if end.shape[1] > 1:  # q and -q are one rotation
                start = start * np.where((start * end[now]).sum(axis=1) < 0, -1, 1)[:, None]
            change = np.zeros(end.shape)
            change[now] = np.subtract(end[now], start, dtype=np.float64)
            if lane.turn:
                change = (change + lane.turn / 2) % lane.turn - lane.turn / 2
            if not lane.real:
                change = change.clip(-_LONGEST_GLIDE, _LONGEST_GLIDE)
            yield _Glide(table, column, at, end, change)

    def recall(self, id: int, original: Any = None) -> Any:
        """The entity, even if it has gone. One that was never drawn is copied from `original`."""
        if id == GAME_ID:
            return self.game
        entity = self.entities.get(id)
        if entity is None and id in self._frame_saver.departed:
            return self._frame_saver.departed[id][1]
        if entity is None and original is not None:
            entity = self.copy_despawned(original, id)
            self._frame_saver.keep_despawned([entity], self.role.tick)
        return entity


def _gone(before: Sheets, after: Sheets) -> list[int]:
    """The ids of the entities that are only in `before`."""
    ids = [
        set(ids_of(a).tolist()) - set(ids_of(b).tolist())
        for a, b in zip(before, after, strict=True)
        if a[0] != b[0]
    ]
    return list(set[int]().union(*ids))


def _differing(field: Field, old: Any, new: Any, was: Any, now: Any) -> Any:
    if isinstance(new, tuple):
        rows = zip(was.tolist(), now.tolist(), strict=True)
        return np.array([old[a] != new[b] for a, b in rows], bool)
    return (cells_of(field.kind, old)[was] != cells_of(field.kind, new)[now]).any(axis=1)


def _reported_columns(shape: ClassShape, exact: bool) -> Iterator[tuple[int, Field, Field]]:
    """Each column that gives `Changed`: its place in a sheet, its leaf and its declared field."""
    for at, leaf in enumerate(fields_of(shape, exact), 1):
        lane, field = leaf.kind.lanes[0], shape.declared[leaf.declared_name]
        if field.is_public and not (lane.real and lane.glides):
            yield at, leaf, field
