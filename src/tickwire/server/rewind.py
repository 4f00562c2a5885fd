"""Lag compensation: the server draws what a client drew, from what that client acknowledged."""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.game.accessors import shape_of, twin_of
from tickwire.game.field_filter import Wanted, tables_with
from tickwire.game.handles import id_of
from tickwire.game.history import Track, ViewTime
from tickwire.game.player import Player
from tickwire.game.riders import StoredPose, carrier_id, carriers_of, frame_of, stored_pose
from tickwire.game.schema.kinds import Access
from tickwire.game.store import Store
from tickwire.game.table import Table
from tickwire.replication.interpolated_store import InterpolatedStore


class Rewind(InterpolatedStore):
    """The world as one player drew it. What they predict was not in the past, so it is as now."""

    has_own_objects = False

    def __init__(self, present: Store, player: Player, tracks: list[dict[int, Track]]) -> None:
        game = twin_of(present.game)
        super().__init__(present.schema, present.role, game, Access.REFUSE, tracks)
        self._present = present
        self._player = player
        self._seen: list[dict[int, Any]] = tracks
        self._made_present: set[tuple[int, int]] = set()
        """The types and ids of the copies that have been given their present state."""
        self._just_loaded: set[int] = set()
        """Loading one looks up those that it names. These ids keep that from going in circles."""

    def look(self, moment: ViewTime) -> None:
        for type, id in self._made_present:
            if id in self._shown[type]:
                self._shown[type][id] = ()  # It no longer has the state of its track.
        self._made_present.clear()
        super().look(moment)

    def create(self, table: Table, id: int) -> Any:
        entity = super().create(table, id)
        entity.__dict__ = vars(self._seen[table.index][id].captured.entity)
        return entity

    def entity(self, id: int) -> Any:
        return self._or_present(super().entity(id))

    def all(self, cls: type) -> list[Any]:
        found = [self._or_present(entity) for entity in super().all(cls)]
        unseen = self._unseen_carriers(cls)
        return sorted(found + unseen, key=id_of) if unseen else found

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
        return [each for each in carriers if each.id not in self.entities and isinstance(each, cls)]

    def matching(self, cls: type, wanted: Wanted) -> list[Any]:
        types = {table.shape.cls for table in tables_with(cls, self.family(cls), wanted)}
        found = [entity for entity in self.all(cls) if type(entity) in types]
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
            entity = super().entity(live.id)
            return None if entity is None else table.save(entity)
        track = self._seen[table.index].get(live.id)
        if track is None or self.moment is None:
            return None
        return self.interpolators[table.index].drawn(track, self.moment)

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
