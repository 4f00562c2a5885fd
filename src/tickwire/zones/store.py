"""A zone's world: its own entities, and the ghosts of its neighbours'.

Game code may write to a ghost. `control`, an entity's `step` and a handler run in one zone only, so
what they do to a ghost is sent to its owner, as a *touch*. The game's `step` runs in every zone, so
what it does to a ghost is undone: the owner's own copy does the same there.
"""

import math
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Malformed
from tickwire.schema.kinds import Number
from tickwire.schema.references import Reference
from tickwire.schema.schema import Schema
from tickwire.world.role import Role
from tickwire.world.store import TrueStore
from tickwire.world.table import Table
from tickwire.zones import records
from tickwire.zones.records import Image, whole

_BURIAL_SECONDS = 0.5


@dataclass(slots=True)
class Ghost:
    entity: Any
    table: Table
    zone: int
    image: Image
    expires: float = math.inf
    """A tick."""


class ZoneStore(TrueStore):
    def __init__(self, schema: Schema, role: Role, game: Any) -> None:
        super().__init__(schema, role, game)
        self.ghosts: dict[int, Ghost] = {}
        self.hops: dict[int, int] = {}
        """By id, and a player's by its negative. None means 0."""
        self.dead: dict[int, int] = {}
        """Our own that have gone since the last checkpoint, with their hops."""
        self.just_dead: set[int] = set()
        """The same, since the neighbours were last told."""
        self.buried: dict[int, int] = {}
        """Ghosts that we have despawned, each until the tick by which its owner should have."""
        self.touches: list[tuple[int, dict[str, Any]]] = []
        """Each with the zone that it is for."""
        self.spares_ghosts = False
        self._by_name = {table.shape.name: table for table in self.tables[1:]}

    def having(self, method: str) -> list[Any]:
        return [entity for entity in super().having(method) if entity.id not in self.ghosts]

    def despawn(self, entity: Any) -> None:
        if ghost := self.ghosts.get(id := entity.id):
            if not self.spares_ghosts:
                self.touches.append((ghost.zone, {"id": id, "changes": None}))
                self.buried[id] = self.role.tick + self.schema.ticks(_BURIAL_SECONDS)
                self.forget(id)
        elif id in self.entities:
            super().despawn(entity)
            self.dead[id] = self.hops.pop(id, 0)
            self.just_dead.add(id)

    def forget(self, id: int) -> None:
        """Take a ghost away."""
        super().despawn(self.ghosts.pop(id).entity)
        self.hops.pop(id, None)

    def bring_in(self, table: Table, id: int) -> Any:
        """The object for an entity from elsewhere. It is a ghost's, if there is one."""
        if id in self.ghosts and self.ghosts[id].table is not table:
            self.forget(id)
        if id not in self.entities:
            self.spawned.append(entity := self.create(table, id))
            if hasattr(entity, "__post_init__"):
                self.role.guard.run(entity.__post_init__)
        return self.entities[id]

    def haunt(self, entity: Any, zone: int, hops: int) -> Ghost:
        table = self.table_of(entity)
        self.hops[entity.id] = hops
        self.ghosts[entity.id] = ghost = Ghost(entity, table, zone, records.image_of(table, entity))
        return ghost

    def record_of(self, entity: Any) -> dict[str, Any]:
        table = self.table_of(entity)
        about = {"id": entity.id, "type": table.shape.name, "hops": self.hops.get(entity.id, 0)}
        return about | {"fields": records.fields_of(table, entity)}

    def adopt(self, things: list[dict[str, Any]]) -> tuple[list[Any], dict[int, Exception]]:
        """Make these our own. Returns their objects, and by id why any could not be read."""
        made, failures = [], dict[int, Exception]()
        for record in things:
            id, table = whole(record["id"], 1), self._by_name.get(record["type"])
            if table is None:
                failures[id] = Malformed(f"the game has no entity type {record['type']!r:.40}")
            elif id in self.ghosts or id not in self.entities:
                made.append((record, table, self.bring_in(table, id)))
                self.ghosts.pop(id, None)
                self.dead.pop(id, None)
        for record, table, entity in made:  # only now, since they may name each other
            try:
                self.hops[entity.id] = whole(record["hops"], 0, 1 << 60)
                records.fill(table, entity, record["fields"], self)
            except records.UNSOUND as error:
                failures[entity.id] = error
                super().despawn(entity)
        return [entity for *_, entity in made if entity.id not in failures], failures

    def note_touches(self) -> None:
        for id, ghost in self.ghosts.items():
            if (image := records.image_of(ghost.table, ghost.entity)) != ghost.image:
                self.touches.append(
                    (ghost.zone, {"id": id, "changes": self._changes(ghost, image)})
                )
                ghost.image = image

    def _changes(self, ghost: Ghost, image: Image) -> dict[str, list[Any]]:
        """For each field, what it was and what it is."""
        shape, (before, unsent), changes = ghost.table.shape, ghost.image, {}
        for field in shape.sent:
            lanes = shape.lanes_of[field.name]
            if before[lanes.start : lanes.stop] != image[0][lanes.start : lanes.stop]:
                was = before[lanes.start] if isinstance(field.kind, Number | Reference) else None
                changes[field.name] = [was, records.read_field(ghost.table, ghost.entity, field)]
        pairs = zip(shape.unsent, unsent, image[1], strict=True)
        return changes | {field.name: [was, now] for field, was, now in pairs if was != now}

    def take_touch(self, touch: dict[str, Any]) -> None:
        """A number that has changed here too gets the same difference, so that both hits count."""
        if ghost := self.ghosts.get(id := whole(touch["id"])):
            self.touches.append((ghost.zone, {"id": id, "changes": touch["changes"]}))
        elif (entity := self.entities.get(id)) and touch["changes"] is None:
            self.despawn(entity)
        elif entity:
            table = self.table_of(entity)
            for name, (was, new) in touch["changes"].items():
                field, present = table.shape.by_name[name], getattr(entity, name)
                if isinstance(field.kind, Number) and present != was:
                    new = field.kind.clamp(present + new - was)
                records.write_field(table, entity, field, new, self)

    def settle(self) -> list[str]:
        problems, self.spares_ghosts = super().settle(), False
        for ghost in self.ghosts.values():
            if records.image_of(ghost.table, ghost.entity) != ghost.image:
                records.show(ghost.table, ghost.entity, ghost.image, self)
                ghost.image = records.image_of(ghost.table, ghost.entity)
        return problems
