"""Puts entities where they were in the past while some game code runs, and then puts them back."""

from typing import Any, NamedTuple

from tickwire.codec.lanes import State
from tickwire.game.accessors import shape_of
from tickwire.game.handles import row_of
from tickwire.game.riders import state_on_carrier
from tickwire.game.schema.pose_fields import teleport_count
from tickwire.game.schema.shape import TELEPORTS, ClassShape, spliced
from tickwire.game.store import Store


class _Moved(NamedTuple):
    """An entity with the lanes that were replaced, and its states before and after that."""

    entity: Any
    lanes: list[int]
    present: State
    placed: State


def _pose_lanes(shape: ClassShape) -> list[int]:
    """The lanes that say where its hitboxes and its riders are."""
    names = {*shape.position.values(), *(hitbox.turn for hitbox in shape.hitboxes.values())}
    if shape.pose:
        names.update(shape.pose.converted, (field.name for field in shape.pose.offsets.values()))
    return [at for name, span in shape.lanes_of.items() if name in names for at in span]


class PastPoses:
    """Keeps what it has moved. Any push that an entity gets in the meantime is kept."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lanes = [_pose_lanes(table.shape) for table in store.tables]
        self.moved: dict[int, _Moved] = {}

    def move(self, entity: Any, past: State) -> None:
        """Give it the pose of this state, unless it has teleported since. It keeps its carrier."""
        table = self._store.table_of(entity)
        present, lanes = table.save(entity), self._lanes[table.index]
        if past[TELEPORTS] != present[TELEPORTS]:
            if teleport_count(past[TELEPORTS]) != teleport_count(present[TELEPORTS]):
                return
            past = state_on_carrier(self._store, table.index, past, present[-1])
        placed = spliced(present, past, lanes)
        self.moved[entity.id] = _Moved(entity, lanes, present, placed)
        table.load(entity, placed)

    def restore(self) -> None:
        moved, self.moved = self.moved, {}
        for each in moved.values():
            if row_of(each.entity) >= 0:
                self._restore(*each)

    def _restore(self, entity: Any, lanes: list[int], present: State, placed: State) -> None:
        table, layout = self._store.table_of(entity), shape_of(entity).layout
        now = table.save(entity)
        if table.converter is not None and now[-1] != present[-1]:
            return  # It was given another carrier, from where it had been put.
        items, teleported = list(now), now[TELEPORTS] != present[TELEPORTS]
        for at in lanes:
            if not (pushed := now[at] - placed[at]):
                items[at] = present[at]
            elif not teleported:
                items[at] = layout.lanes[at].moved(present[at], pushed)
        state, is_pushed = tuple(items), any(items[at] != present[at] for at in lanes)
        # Blending a state with itself gives a rotation that was pushed its unit length again.
        table.load(entity, layout.blend(state, state, 0.0, state) if is_pushed else state)
