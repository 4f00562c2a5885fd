"""Puts entities where they were in the past while some game code runs, and then puts them back."""

from collections.abc import Collection
from typing import Any, NamedTuple

from tickwire.codec.lanes import State
from tickwire.game.accessors import shape_of
from tickwire.game.handles import row_of
from tickwire.game.riders import set_pose, state_on_carrier, stored_pose
from tickwire.game.schema.pose_fields import teleport_count
from tickwire.game.schema.shape import TELEPORTS, ClassShape, spliced
from tickwire.game.store import Store
from tickwire.game.table import Table

LaneValues = dict[int, Any]
"""Part of an exact state, by lane."""


class _Moved(NamedTuple):
    """An entity with the lanes that were replaced, and its states before and after that."""

    entity: Any
    lanes: list[int]
    present: State
    placed: State


def pose_lanes(shape: ClassShape) -> list[int]:
    """The lanes that say where its hitboxes and its riders are."""
    names = {*shape.position.values(), *(hitbox.turn for hitbox in shape.hitboxes.values())}
    if shape.pose:
        names.update(shape.pose.converted, (field.name for field in shape.pose.offsets.values()))
    return [at for name, span in shape.lanes_of.items() if name in names for at in span]


class PastPoses:
    """Keeps what it has moved. Any push that an entity gets in the meantime is kept."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lanes = [pose_lanes(table.shape) for table in store.tables]
        self._blanks = {
            table: (0,) * len(table.shape.layout.lanes)
            for table, lanes in zip(store.tables, self._lanes, strict=True)
            if table.converter is not None and set(lanes) <= set(table.converter.lanes)
        }
        """The tables in which only the pose need be touched, so that no collection is encoded."""
        self.moved: dict[int, _Moved] = {}

    def move(self, entity: Any, past: State, kept: Collection[int] = ()) -> None:
        """Give it the pose of this state, unless it has teleported since. It keeps its carrier, and
        the lanes in `kept`.
        """
        table = self._store.table_of(entity)
        present, lanes = self._save(table, entity), self._lanes[table.index]
        if past[TELEPORTS] != present[TELEPORTS]:
            if teleport_count(past[TELEPORTS]) != teleport_count(present[TELEPORTS]):
                return
            past = state_on_carrier(self._store.find_pose, table.converter, past, present[-1])
        placed = spliced(present, past, [at for at in lanes if at not in kept])
        self.moved[entity.id] = _Moved(entity, lanes, present, placed)
        self._load(table, entity, placed)

    def state_with(self, entity: Any, values: LaneValues) -> State:
        """A state to give to `move`, which is as now in the other lanes."""
        state = self._save(self._store.table_of(entity), entity)
        return tuple([values.get(at, item) for at, item in enumerate(state)])

    def note_moved(self, entity: Any, present: LaneValues, placed: LaneValues) -> None:
        """Take over an entity that other code has moved, so that `restore` puts it back."""
        lanes = self._lanes[self._store.table_of(entity).index]
        before, after = self.state_with(entity, present), self.state_with(entity, placed)
        self.moved[entity.id] = _Moved(entity, lanes, before, after)

    def _save(self, table: Table, entity: Any) -> State:
        if table not in self._blanks or (pose := stored_pose(entity)) is None:
            return table.save(entity)
        return pose.converter.with_cells(self._blanks[table], pose.cells)

    def _load(self, table: Table, entity: Any, state: State) -> None:
        if table in self._blanks:
            set_pose(entity, table.converter.cells_in(state))
        else:
            table.load(entity, state)

    def restore(self) -> dict[int, set[int]]:
        """Returns, by id, the lanes of the fields that were changed in the meantime."""
        moved, self.moved = self.moved, {}
        return {id: self._restore(*each) for id, each in moved.items() if row_of(each.entity) >= 0}

    def _restore(self, entity: Any, lanes: list[int], present: State, placed: State) -> set[int]:
        table, layout = self._store.table_of(entity), shape_of(entity).layout
        now = self._save(table, entity)
        if table.converter is not None and now[-1] != present[-1]:
            return set()  # It was given another carrier, from where it had been put.
        items, teleported = list(now), now[TELEPORTS] != present[TELEPORTS]
        for at in lanes:
            if not (pushed := now[at] - placed[at]):
                items[at] = present[at]
            elif not teleported and placed[at] != present[at]:
                items[at] = layout.lanes[at].moved(present[at], pushed)
        state, is_pushed = tuple(items), any(items[at] != present[at] for at in lanes)
        # Blending a state with itself gives a rotation that was pushed its unit length again.
        self._load(table, entity, layout.blend(state, state, 0.0, state) if is_pushed else state)
        if not is_pushed:
            return set()
        changed = {at for at in lanes if now[at] != placed[at]}
        spans = table.shape.lanes_of.values()
        return {at for span in spans if not changed.isdisjoint(span) for at in span}
