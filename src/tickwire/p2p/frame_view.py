"""A view that is drawn from whole frames, a column at a time: that of a peer or a replay."""

from typing import Any

import numpy as np

from tickwire.client.roles import ViewRole
from tickwire.game.events import Changed, Despawned, Event, Spawned
from tickwire.game.player_fields import with_players
from tickwire.game.schema.fields import Field
from tickwire.game.schema.kinds import Access
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import TELEPORTS
from tickwire.game.store import GAME_ID, Store
from tickwire.game.table import Table
from tickwire.game.world_frames import Frame, FrameSaver, Sheet, fields_of
from tickwire.replication.frame_codec import cells_of, ids_of, shared_rows


class FrameView(Store):
    """Shows the world between two frames, and notes the events of each change of frame."""

    def __init__(self, schema: Schema, role: ViewRole, game: Any, exact: bool) -> None:
        super().__init__(schema, role, game, Access.REFUSE)
        role.players.store = self
        self.events: list[Event] = []
        self._frame_saver = FrameSaver(self, exact)
        self._fields = [fields_of(shape, exact) for shape in schema.shapes]
        self._old: Frame | None = None
        self._new: Frame | None = None
        self._time = 0.0
        self._interpolated: list[tuple[Table, list[tuple[Any, Any, Any]]]] = []
        """For each float column that differs between the frames: it, its end and its change."""

    @property
    def time(self) -> float:
        return self._time

    def show(self, old: Frame, new: Frame, time: float) -> None:
        """Floats are interpolated from `old` to `new`. All other fields are as in `new`."""
        if new is not self._new or old is not self._old:
            self._take(new)
            self._old, self._interpolated = old, self._plan(old, new)
        self._time, self.role.tick = time, new.tick
        left = min(max((new.tick - time) / max(new.tick - old.tick, 1), 0), 1)
        for table, columns in self._interpolated:
            for column, end, change in columns:
                column.cells[: len(end)] = _usable(column.kind, end - change * left)
            table.forget_values([each[0] for each in columns])

    def _take(self, frame: Frame) -> None:
        before, self._new = self._new, frame
        changed = [] if before is None else self._changed_fields(before, frame)
        old = [getattr(entity, field.name) for entity, field in changed]
        left, came = self._frame_saver.restore(frame.sheets)
        self._frame_saver.keep_despawned(left, frame.tick)
        if self.new_copies:
            self.run_post_init(came)
        self.events += [*map(Despawned, left), *map(Spawned, came)]
        self.events += [
            Changed(entity, field.public_name, value, getattr(entity, field.name))
            for (entity, field), value in zip(changed, old, strict=True)
        ]
        if self.player_table:
            self.events[:] = with_players(self.events, listed=())

    def _changed_fields(self, before: Frame, after: Frame) -> list[tuple[Any, Field]]:
        """The public fields that change, other than the floats, which are interpolated."""
        found = []
        for fields, old, new in zip(self._fields, before.sheets, after.sheets, strict=True):
            changed = [
                (field, a, b)
                for field, a, b in zip(fields, old[1:], new[1:], strict=True)
                if not field.kind.lanes[0].real and (old[0] != new[0] or a != b) and field.is_public
            ]
            if not (changed and old[0] and new[0]):
                continue
            (was, now), ids = shared_rows(old, new), ids_of(new)
            for field, a, b in changed:
                for id in ids[now[_differing(field, a, b, was, now)]].tolist():
                    found.append((self.game if id == GAME_ID else self.entities[id], field))
        return found

    def _plan(self, before: Frame, after: Frame) -> list[tuple[Table, list[tuple[Any, Any, Any]]]]:
        plans = []
        for table, old, new in zip(self.tables, before.sheets, after.sheets, strict=True):
            if old[0] and new[0] and old != new and (changes := self._changes(table, old, new)):
                plans.append((table, changes))
        return plans

    def _changes(self, table: Table, old: Sheet, new: Sheet) -> list[tuple[Any, Any, Any]]:
        was, now = shared_rows(old, new)
        teleports = [np.frombuffer(sheet[1 + TELEPORTS], np.int64) for sheet in (old, new)]
        steady = teleports[0][was] == teleports[1][now]
        was, now, found = was[steady], now[steady], []
        columns = self._frame_saver.columns[table.index]
        for column, a, b in zip(columns, old[1:], new[1:], strict=True):
            lane = column.kind.lanes[0]
            if not lane.real or (a == b and old[0] == new[0]):
                continue
            start, end = cells_of(column.kind, a)[was], cells_of(column.kind, b)
            if end.shape[1] > 1:  # q and -q are one rotation
                start = start * np.where((start * end[now]).sum(axis=1) < 0, -1, 1)[:, None]
            change = np.zeros_like(end)
            change[now] = end[now] - start
            if lane.turn:
                change = (change + lane.turn / 2) % lane.turn - lane.turn / 2
            found.append((column, end, change))
        return found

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


def _differing(field: Field, old: Any, new: Any, was: Any, now: Any) -> Any:
    if isinstance(new, tuple):
        rows = zip(was.tolist(), now.tolist(), strict=True)
        return np.array([old[a] != new[b] for a, b in rows], bool)
    return (cells_of(field.kind, old)[was] != cells_of(field.kind, new)[now]).any(axis=1)


def _usable(kind: Any, cells: Any) -> Any:
    if cells.shape[1] > 1:
        return cells / np.linalg.norm(cells, axis=1, keepdims=True)
    return np.minimum(np.maximum(cells[:, 0], kind.low), kind.high)
