"""Lag compensation: the server draws what a client drew, from what that client acknowledged.

A shot concerns few entities. So a query draws only those that its broad phase finds, and a lookup
by id draws one. A whole table is drawn only when the game asks for all of it.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.accessors import shape_of, twin_of
from tickwire.game.box_tree import Sweep
from tickwire.game.broad_phase import broad_phase_of
from tickwire.game.field_filter import Wanted, tables_with
from tickwire.game.handles import id_of
from tickwire.game.history import ViewTime
from tickwire.game.player import Player
from tickwire.game.riders import StoredPose, carrier_id, carriers_of, frame_of, stored_pose
from tickwire.game.schema.ids import PREDICTED
from tickwire.game.schema.kinds import Access
from tickwire.game.store import Store
from tickwire.game.table import Table
from tickwire.replication.acked_tracks import AckedTracks
from tickwire.replication.interpolated_store import InterpolatedStore
from tickwire.server.rewind_bounds import RewindBounds

_DEEPEST_LOOKUP = 4
"""Loading an entity looks up those that it names. Below so many, whole tables are drawn, so that a
long chain of references is not followed by recursion.
"""


class Rewind(InterpolatedStore):
    """The world as one player drew it. What they predict was not in the past, so it is as now."""

    has_own_objects = False

    def __init__(self, present: Store, player: Player, tracks: AckedTracks) -> None:
        game = twin_of(present.game)
        super().__init__(present.schema, present.role, game, Access.REFUSE, tracks.by_type)
        self._present = present
        self._player = player
        self._seen: list[dict[int, Any]] = tracks.by_type
        self._acked, self._bounds = tracks, RewindBounds(present.schema, tracks)
        self._drawn_alone: set[int] = set()
        """The ids that have been drawn at this view time, in tables that have not."""
        self._drawn_before: set[int] = set()
        self._stale_before: set[int] = set()
        """`_drawn_alone` and `_stale` as they were left at the last view time."""
        self._swept_at = 0.0
        self._made_present: set[tuple[int, int]] = set()
        """The types and ids of the copies that have been given their present state."""
        self._just_loaded: set[int] = set()
        """Loading one looks up those that it names. These ids keep that from going in circles."""

    def look(self, moment: ViewTime) -> None:
        for type, id in self._made_present:
            if id in self._shown[type]:
                self._shown[type][id] = ()  # It no longer has the state of its track.
        self._made_present.clear()
        self._drawn_before, self._drawn_alone = self._drawn_alone, set()
        self._stale_before = self._stale
        super().look(moment)
        self._bounds.forget()
        if (moment.time - self._swept_at) * self.schema.dt > 1:
            # A copy is otherwise removed only when it is next drawn, which may be never.
            self._swept_at = moment.time
            for id in sorted(self.entities.keys() - self._acked.by_id.keys()):
                self._copy(id)

    def create(self, table: Table, id: int) -> Any:
        entity = super().create(table, id)
        entity.__dict__ = vars(self._seen[table.index][id].captured.entity)
        return entity

    def entity(self, id: int) -> Any:
        return self._or_present(self._copy(id))

    def _copy(self, id: int) -> Any:
        """This store's own object for an entity, as it was drawn, or None."""
        if id not in self._drawn_alone and self.moment is not None:
            if (track := self._acked.by_id.get(id)) is not None:
                self._draw_alone(self.tables[track.captured.type], id, self.moment)
            elif id in self.entities:
                self._draw_alone(self.table_of(self.entities[id]), id, self.moment)
        return self.entities.get(id)

    def _draw_alone(self, table: Table, id: int, moment: ViewTime) -> None:
        if table.index not in self._stale:
            return
        state = self._state_at(table, id, moment)
        needs_table = not table.index or hasattr(table.shape.cls, "constrain")
        is_held_back = state is not None and not self.can_place(table, state)
        if needs_table or is_held_back or self._loading >= _DEEPEST_LOOKUP:
            self._draw(table)
            return
        self._drawn_alone.add(id)
        self._loading += 1
        try:
            if state is not None:
                self._shown[table.index][id] = state
                entity = self.entities[id] if id in self.entities else self.create(table, id)
                table.load(entity, state)
            elif id in self.entities:
                del self._shown[table.index][id]
                self.remove(self.entities.pop(id))
        finally:
            self._loading -= 1

    def _state_at(self, table: Table, id: int, moment: ViewTime) -> State | None:
        self._acked.load(id)
        track = self._seen[table.index].get(id)
        return None if track is None else self.interpolators[table.index].drawn(track, moment)

    def _draw(self, table: Table) -> None:
        if table.index in self._stale:
            self._acked.load_type(table.index)
            super()._draw(table)

    def _leave_chain(self, entity: Any) -> None:
        """A copy that has not been drawn lately says less about where it went than its track."""
        super()._leave_chain(entity)
        if (
            self.table_of(entity).index in self._stale_before
            and entity.id not in self._drawn_before
        ):
            self.gone_carriers.pop(entity.id, None)

    def _nearest_pose(self, id: int) -> StoredPose | None:
        self._acked.load(id)
        return super()._nearest_pose(id)

    def all(self, cls: type) -> list[Any]:
        found = super().all(cls)
        if found and any(_may_be_ahead(table, id_of(found[-1])) for table in self.family(cls)):
            found = [self._or_present(entity) for entity in found]
        unseen = self._unseen_carriers(cls)
        return sorted(found + unseen, key=id_of) if unseen else found

    def near(self, tables: list[Table], sweep: Sweep, wanted: Wanted) -> list[Any]:
        found = []
        for table in tables:
            cls, ids = (
                table.shape.cls,
                self._drawn_near(table, sweep) | self._ahead_near(table, sweep),
            )
            entities = [*map(self.entity, sorted(ids)), *self._unseen_carriers(cls)]
            found += [entity for entity in entities if type(entity) is cls]
        return sorted(self._with_values(found, wanted), key=id_of)

    def _drawn_near(self, table: Table, sweep: Sweep) -> set[int]:
        if (bounds := self._bounds.of_type(table.index)).can_bound and self.moment is not None:
            return set(bounds.near(sweep, self.moment))
        self._draw(table)  # The game's own code has a say in where they are, or how large.
        return {*map(id_of, broad_phase_of(self, table).near(sweep) + table.riders(0))}

    def _ahead_near(self, table: Table, sweep: Sweep) -> set[int]:
        """What the player predicts is where it is now, unless its carrier is in the past."""
        if not (table.shape.steps or _may_be_ahead(table, 0)):
            return set()
        present = self._present.tables[table.index]
        live = broad_phase_of(self._present, present).near(sweep)
        if present in self._present.rider_tables:
            live += present.riders(0)
        return {
            id
            for id in map(id_of, live)
            if _may_be_ahead(table, id) and self._ahead(id) is not None
        }

    def _unseen_carriers(self, cls: type) -> list[Any]:
        """What the server has put the player on is there before they have seen it. Otherwise a
        `control` that looks for ground here would find none, and step off.
        """
        rider = self.role.actor
        if rider is None or rider is self._present.game:
            return []
        if not carrier_id(rider) or rider.owner is not self._player:
            return []
        carriers = carriers_of(self._present, rider)
        return [e for e in carriers if issubclass(type(e), cls) and self._copy(e.id) is None]

    def matching(self, cls: type, wanted: Wanted) -> list[Any]:
        types = {table.shape.cls for table in tables_with(cls, self.family(cls), wanted)}
        found = [entity for entity in self.all(cls) if type(entity) in types]
        return self._with_values(found, wanted)

    def _with_values(self, found: list[Any], wanted: Wanted) -> list[Any]:
        for name, value in wanted.items():
            found = [entity for entity in found if self._value(entity, name) == value]
        return found

    def _value(self, entity: Any, name: str) -> Any:
        """A field that is not sent to everyone has no past here, so it is read as it is now."""
        if shape_of(entity).declared[name].audience != "all":
            seen = self._seen[self.table_of(entity).index].get(entity.id)
            entity = entity if seen is None else seen.captured.entity
        return getattr(entity, name)

    def find_pose(self, id: int) -> StoredPose | None:
        """A rider is on its carrier as that was drawn, whichever of them was in the past."""
        if (live := self._ahead(id)) is not None:
            return stored_pose(live)
        return super().find_pose(id)

    def drawn_state(self, live: Any) -> State | None:
        """The exact state in which the player drew an entity. None if they did not draw it."""
        table = self.tables[self._present.table_of(live).index]
        if hasattr(live, "constrain"):
            entity = self._copy(live.id)
            return None if entity is None else table.save(entity)
        return None if self.moment is None else self._state_at(table, live.id, self.moment)

    def _ahead(self, id: int) -> Any:
        live = self._present.entity(id)
        is_ahead = live is not None and shape_of(live).is_ahead_for(live, self._player)
        return live if is_ahead else None

    def _or_present(self, entity: Any) -> Any:
        if entity is None or (live := self._ahead(entity.id)) is None:
            return entity
        id = carrier_id(live)
        if not id or self.find_pose(id) is None:  # The player cannot see its carrier.
            return live
        if frame_of(self.find_pose, id) == frame_of(self._present.find_pose, id):
            return live
        if entity.id not in self._just_loaded:
            table, is_first = self.table_of(entity), not self._just_loaded
            self._made_present.add((table.index, entity.id))
            self._just_loaded.add(entity.id)
            try:
                table.load(entity, self._present.table_of(live).save(live))
            finally:
                if is_first:
                    self._just_loaded.clear()
        return entity


def _may_be_ahead(table: Table, id: int) -> bool:
    """False if no player predicts any of the table's entities up to this id."""
    return bool(table.shape.predicted or table.shape.owner_sent or id >= PREDICTED)
