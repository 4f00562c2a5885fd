"""Finds the entities whose `control` may run, with no visit to those that have no owner."""

from bisect import insort
from collections.abc import Iterator
from functools import partial
from typing import Any

from tickwire.game.handles import id_of
from tickwire.game.table import Table, owned_in_id_order


class ControlledEntities:
    """The owned entities of the types that have a `control` method."""

    def __init__(self, tables: list[Table]) -> None:
        self.tables = [table for table in tables if hasattr(table.shape.cls, "control")]
        self._given: list[Any] | None = None
        """During a walk, the entities that have just been given an owner."""
        for table in self.tables:
            table.owners.on_fill = partial(self._note_owner, table)

    def _note_owner(self, table: Table, row: int) -> None:
        if self._given is not None and row < len(table.rows):  # If not, it is being spawned.
            self._given.append(table.rows[row])

    def walk(self, spawned: list[Any]) -> Iterator[Any]:
        """In id order. One that is given an owner before its turn has that turn, unless it has
        been spawned since the walk began. `spawned` is the list to which spawns are added.
        """
        due, first_spawn = owned_in_id_order(self.tables, 0), len(spawned)
        given: list[Any] = []
        self._given = given
        try:
            for entity in due:
                yield entity
                while given:
                    other = given.pop()
                    is_in_time = id_of(other) > id_of(entity) and other not in spawned[first_spawn:]
                    if is_in_time and other not in due:
                        insort(due, other, key=id_of)
        finally:
            self._given = None
