"""Lag compensation: the server draws what a client drew, from what that client acknowledged."""

from typing import Any

from tickwire.game.accessors import shape_of, twin_of
from tickwire.game.field_filter import Wanted, tables_with
from tickwire.game.history import Track
from tickwire.game.player import Player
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

    def create(self, table: Table, id: int) -> Any:
        entity = super().create(table, id)
        entity.__dict__ = vars(self._seen[table.index][id].captured.entity)
        return entity

    def entity(self, id: int) -> Any:
        return self._or_present(super().entity(id))

    def all(self, cls: type) -> list[Any]:
        return [self._or_present(entity) for entity in super().all(cls)]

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

    def _or_present(self, entity: Any) -> Any:
        live = None if entity is None else self._present.entity(entity.id)
        ahead = live is not None and shape_of(live).is_ahead_for(live, self._player)
        return live if ahead else entity
