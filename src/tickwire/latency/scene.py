"""A world that is drawn from tracks, at one moment.

There are three: the client's view, the world that its prediction runs in, and the server's
`as_seen_by`. They agree because this is the only code that turns tracks into entities. A table is
drawn when it is first asked for, so a replay or a rewind pays only for the types that it reads.
"""

from typing import Any

from tickwire.codec.lanes import State
from tickwire.schema.kinds import Access
from tickwire.schema.schema import Schema
from tickwire.world.history import Moment, Track
from tickwire.world.role import Role
from tickwire.world.store import GAME_ID, Store
from tickwire.world.table import Table

KEEP: State = ()
"""As an override: the entity is there, and someone else sets its fields."""


class Scene(Store):
    def __init__(
        self, schema: Schema, role: Role, game: Any, access: Access, tracks: list[dict[int, Track]]
    ) -> None:
        self._stale: set[int] = set()
        super().__init__(schema, role, game, access)
        self.moment: Moment | None = None
        self.overrides: dict[int, State | None] = {}
        """By id: what to show in place of the track's state, or None to show nothing."""
        self._tracks = tracks
        self._shown: list[dict[int, State]] = [{} for _ in self.tables]
        self._refers = [
            any(f.kind.names and not f.kind.indirect for f in shape.sent) for shape in schema.shapes
        ]

    def look(self, moment: Moment) -> None:
        self.moment = moment
        self._stale = set(range(len(self.tables)))

    def draw_all(self) -> None:
        for table in self.tables:
            self._draw(table)

    @property
    def game(self) -> Any:
        self._draw(self.tables[0])
        return self._game

    def entity(self, id: int) -> Any:
        for index in self._stale:
            if id in self._tracks[index] or id in self._shown[index]:
                self._draw(self.tables[index])
                break
        return self.entities.get(id)

    def family(self, cls: type) -> list[Table]:
        tables = super().family(cls)
        for table in tables:
            self._draw(table)
        return tables

    def create(self, table: Table, id: int) -> Any:
        """An object for an entity. As for a copy, its class's `__init__` is not run."""
        cls: Any = table.shape.cls
        entity = cls.__new__(cls)
        self.attach(entity, id)
        return entity

    def _draw(self, table: Table) -> None:
        if table.index not in self._stale or self.moment is None:
            return
        self._stale.remove(table.index)
        before, states = self._shown[table.index], {}
        for id, track in self._tracks[table.index].items():
            state = self.overrides[id] if id in self.overrides else track.drawn(self.moment)
            if state is not None:
                states[id] = state
        self._shown[table.index] = states
        if table.index == 0:
            if states:
                table.load(self._game, states[GAME_ID])
            return
        # Who is there comes first, because loading a list of entities looks them up.
        for entity in table.entities():
            if entity.id not in states:
                self.detach(entity)
        for id in states:
            if id not in self.entities:
                self.create(table, id)
                before.pop(id, None)
        refers = self._refers[table.index]
        for id, state in states.items():
            if state and (refers or state != before.get(id)):
                table.load(self.entities[id], state)
