"""A view that is drawn from whole frames, a column at a time: that of a peer or a replay."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tickwire.client.carrier_blends import CarrierBlends
from tickwire.client.rider_changes import RiderChanges
from tickwire.client.roles import ViewRole
from tickwire.game.columns import Column
from tickwire.game.events import Changed, Despawned, Event, Spawned, expect_change
from tickwire.game.player_fields import with_players
from tickwire.game.schema.fields import Field
from tickwire.game.schema.kinds import Access, Decoding
from tickwire.game.schema.pose_fields import Cells
from tickwire.game.schema.references import is_entity_reference
from tickwire.game.schema.schema import Schema
from tickwire.game.schema.shape import ClassShape
from tickwire.game.store import GAME_ID, Store
from tickwire.game.table import Table
from tickwire.game.world_frames import Frame, FrameSaver, Sheet, Sheets, fields_of
from tickwire.p2p.glides import Glide, cells_in, glide_between, steady_rows
from tickwire.p2p.rollback_fade import ColumnFade
from tickwire.replication.frame_codec import cells_of, ids_of, shared_rows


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
        self._floats: list[tuple[Table, list[Glide]]] = []
        self._ints: list[Glide] = []
        self._gliding = [
            [(at, column) for at, column in enumerate(columns, 1) if column.kind.lanes[0].glides]
            for columns in self._frame_saver.columns
        ]
        """By table, the columns that glide, each with its place in a sheet."""
        self._fades: dict[Column, ColumnFade] = {}
        self._now = 0.0
        """The time in seconds, by which errors fade."""
        self._carrier_blends = CarrierBlends(self, players_lag=not exact)
        self._rider_changes = RiderChanges(self, self._carrier_blends)
        self._blends = True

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
        left, changes, first_event = self._share_left(old, new), [], len(self.events)
        recarried = self._with_new_carriers(new.sheets) if has_moved else {}
        if has_moved or self._ints or self._fades or any(self._carrier_blends.active):
            self._fades = {
                column: fade
                for column, fade in self._fades.items()
                if fade.follow(new.sheets[fade.table.index], self._now)
            }
            sheets = self._with_drawn_ints(new.sheets, left)
            changes = list(self._expected_changes(sheets, is_passing))
            self._load(sheets)
        for table, glides in self._floats:
            for glide in glides:
                cells_in(glide.column)[: len(glide.end)] = glide.cells(left)
            table.forget_values([glide.column for glide in glides])
        for column, fade in self._fades.items():
            if column.kind.lanes[0].real:
                fade.apply(cells_in(column))
                fade.table.forget_values([column])
        for table in self.rider_tables:
            self._carrier_blends.apply(table, recarried.get(table, {}), time * self.schema.dt)
        self.events += [change() for change in changes]
        for table in self.rider_tables:
            self._rider_changes.revise(table, self.events, first_event)
        if self.player_table:
            self.events[:] = with_players(self.events, listed=())

    def _with_new_carriers(self, sheets: Sheets) -> dict[Table, dict[int, Cells]]:
        """The entities that these sheets give another carrier, with their cells as now drawn."""
        found: dict[Table, dict[int, Cells]] = {}
        for table, old, new in zip(self.tables, self._shown or (), sheets, strict=False):
            if (
                not self._blends
                or table.converter is None
                or (old[0], old[-1]) == (new[0], new[-1])
            ):
                continue
            if table in self.rider_tables or new[-1].strip(b"\0"):
                was, now = shared_rows(old, new)
                differs = _differing(table.shape.fields[-1], old[-1], new[-1], was, now)
                poses = {id: self.find_pose(id) for id in ids_of(old)[was[differs]].tolist()}
                found[table] = {id: pose.cells for id, pose in poses.items() if pose}
        return found

    def allow_blends(self, *, blends: bool) -> None:
        """Without them, as in a seek, a change of carrier is shown at once."""
        self._blends = blends
        if not blends and any(self._carrier_blends.active):
            self._carrier_blends.active, self._new = [{} for _ in self.tables], None

    def fade_corrections(self, frames: Mapping[int, Frame], newest: int, now: float) -> None:
        """Call before each `show` in rollback, with the frames up to the tick `newest`.

        If they have replaced those that were last shown, the difference is faded out.
        """
        self._now, old, new = now, self._old, self._new
        if old is None or new is None:
            return
        true_new = frames.get(min(new.tick, newest), new)
        if true_new is new:
            return
        true_old = frames.get(true_new.tick - 1, true_new)
        for table in self.tables:
            self._fade_table(table, (old, new), (true_old, true_new))

    def _fade_table(self, table: Table, *pairs: tuple[Frame, Frame]) -> None:
        """The pairs of frames are those that were shown, and those that should have been."""
        sheets = [(old.sheets[table.index], new.sheets[table.index]) for old, new in pairs]
        (old, new), (true_old, true_new) = sheets
        for at, column in self._gliding[table.index] if new[0] and true_new[0] else ():
            if (new[0], new[at], old[at]) == (true_new[0], true_new[at], true_old[at]):
                continue
            drawn, true = (
                glide_between(table, column, at, *both, steady_rows(*both)).cells(
                    self._share_left(*pair)
                )
                for both, pair in zip(sheets, pairs, strict=True)
            )
            was, now = steady_rows(new, true_new)
            if (wrong := (drawn[was] != true[now]).any(axis=1)).any():
                fade = self._fades.setdefault(column, ColumnFade(table, column, at))
                fade.follow(new, self._now)
                fade.apply(drawn)
                fade.hide(true_new, now[wrong], drawn[was[wrong]], true[now[wrong]])

    def _share_left(self, old: Frame, new: Frame) -> float:
        """How much of the change from `old` to `new` has yet to happen at the view's time."""
        return min(max((new.tick - self._time) / max(new.tick - old.tick, 1), 0), 1)

    def _with_drawn_ints(self, sheets: Sheets, left: float) -> Sheets:
        if not (self._ints or self._fades):
            return sheets
        drawn = list(map(list, sheets))
        for glide in self._ints:
            drawn[glide.table.index][glide.at] = glide.cells(left).tobytes()
        for column, fade in self._fades.items():
            if not column.kind.lanes[0].real:
                sheet = drawn[fade.table.index]
                fade.apply(cells := cells_of(column.kind, sheet[fade.at]).copy())
                sheet[fade.at] = cells.tobytes()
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
            floats: list[Glide] = []
            for glide in self._glides(table, old, new) if old[0] and new[0] else ():
                (floats if glide.column.kind.lanes[0].real else self._ints).append(glide)
            if floats:
                self._floats.append((table, floats))

    def _glides(self, table: Table, old: Sheet, new: Sheet) -> Iterator[Glide]:
        rows = None
        for at, column in self._gliding[table.index]:
            if old[at] != new[at] or old[0] != new[0]:
                rows = rows or steady_rows(old, new)
                yield glide_between(table, column, at, old, new, rows)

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
