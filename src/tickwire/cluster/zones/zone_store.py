"""A zone's world: its own entities, and the ghosts of its neighbours'.

Game code may write to a ghost. `control`, an entity's `step` and a handler run in one zone only, so
what they do to a ghost is sent to its owner, as a *touch*. The game's `step` runs in every zone, so
what it does counts only for the zone's own: the owner's copy does the rest.
"""

from typing import Any

from tickwire.cluster.zones import entity_json
from tickwire.cluster.zones.absent_references import AbsentReferences, holds_entities, merged, named
from tickwire.cluster.zones.entity_json import whole
from tickwire.cluster.zones.ghost_codec import Ghost, GhostCodec, Image, touched
from tickwire.codec.buffers import Malformed, Reader
from tickwire.game.handles import id_of
from tickwire.game.role import Role
from tickwire.game.schema.kinds import Access, Number
from tickwire.game.schema.schema import Schema
from tickwire.game.store import AuthorityStore
from tickwire.game.table import Table

_BURIAL_SECONDS = 0.5


class ZoneStore(AuthorityStore):
    def __init__(self, schema: Schema, role: Role, game: Any) -> None:
        super().__init__(schema, role, game)
        self.ghosts: dict[int, Ghost] = {}
        self.ghost_codecs = [GhostCodec(table) for table in self.tables]
        self.hops: dict[int, int] = {}
        """By id, and a player's by its negative. One that is absent has 0."""
        self.dead: dict[int, int] = {}
        """Our own that have gone since the last checkpoint, with their hops."""
        self.just_dead: dict[int, list[Any] | None] = {}
        """The same, since the neighbours were last told. One that the game's step despawned has
        its last image, so that their steps see what ours did."""
        self.buried: dict[int, int] = {}
        """Ghosts that we have despawned, each until the tick by which its owner should have."""
        self.touches: list[tuple[int, dict[str, Any]]] = []
        """Each with the zone that it is for."""
        self.hidden: dict[int, dict[str, AbsentReferences]] = {}
        """By id and field."""
        self.anchors: dict[int, int] = {}
        """By player, the id of the entity that says where they are."""
        self.is_in_step = False
        """Of the game."""
        self._came: set[int] = set()
        self._went: set[int] = set()
        self._holders = [
            (table, field)
            for table in self.tables
            for field in table.shape.fields
            if holds_entities(field.kind)
        ]
        self._by_name = {table.shape.name: table for table in self.tables[1:]}

    def ghost_codec_of(self, entity: Any) -> GhostCodec:
        return self.ghost_codecs[self.table_of(entity).index]

    def having(self, method: str) -> list[Any]:
        return [entity for entity in super().having(method) if id_of(entity) not in self.ghosts]

    def despawn(self, entity: Any) -> None:
        if ghost := self.ghosts.get(id := entity.id):
            if not self.is_in_step:
                self.touches.append((ghost.zone, {"id": id, "changes": None}))
            self.buried[id] = self.role.tick + self.schema.ticks(_BURIAL_SECONDS)
            self.forget(id, is_dead=True)
        elif id in self.entities:
            ghost_codec, self.just_dead[id] = self.ghost_codec_of(entity), None
            self.dead[id] = hops = self.hops.pop(id, 0)
            if self.is_in_step:
                self.just_dead[id] = ghost_codec.line(entity, hops, ghost_codec.take(entity))
            super().despawn(entity)
            self.hidden.pop(id, None)

    def forget(self, id: int, *, is_dead: bool = False) -> None:
        """Take a ghost away."""
        super().despawn(self.ghosts.pop(id).entity)
        self.hops.pop(id, None)
        self.hidden.pop(id, None)
        if not is_dead:
            self._went.add(id)

    def hide(self, id: int, field: str, hidden: AbsentReferences) -> None:
        if hidden.ids:
            self.hidden.setdefault(id, {})[field] = hidden
        elif self.hidden.get(id, {}).pop(field, None) and not self.hidden[id]:
            del self.hidden[id]

    def mend_lists(self) -> None:
        """After entities have come into reach, and gone out of it."""
        came, went, self._came, self._went = self._came, self._went, set(), set()
        for table, field in self._holders if went or (came and self.hidden) else ():
            for entity in table.entities():
                hidden = self.hidden.get(id := id_of(entity), {}).get(field.name)
                is_fuller = hidden and not came.isdisjoint(hidden.ids)
                if id in self.ghosts or not (is_fuller or (went and getattr(entity, field.name))):
                    continue
                value = entity_json.read_field(table, entity, field)
                ids = {*named(field.kind, value)}
                if is_fuller or not went.isdisjoint(ids):
                    entity_json.write_field(table, entity, field, value, self)

    def bring_in(self, table: Table, id: int) -> Any:
        """The object for an entity from elsewhere. It is a ghost's, if there is one."""
        if id in self.ghosts and self.ghosts[id].ghost_codec.table is not table:
            self.forget(id)
        if id not in self.entities:
            self.spawned.append(entity := self.create(table, id))
            self._came.add(id)
            if hasattr(entity, "__post_init__"):
                self.role.guard.run(entity.__post_init__)
        return self.entities[id]

    def haunt(self, entity: Any, zone: int, hops: int) -> Ghost:
        self.hops[entity.id] = hops
        self.ghosts[entity.id] = ghost = Ghost(entity, self.ghost_codec_of(entity), zone)
        return ghost

    def record_of(self, entity: Any) -> dict[str, Any]:
        table = self.table_of(entity)
        about = {"id": entity.id, "type": table.shape.name, "hops": self.hops.get(entity.id, 0)}
        return about | {"fields": entity_json.fields_of(table, entity)}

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
                entity_json.fill(table, entity, record["fields"], self)
            except entity_json.UNSOUND as error:
                failures[entity.id] = error
                super().despawn(entity)
        return [entity for *_, entity in made if entity.id not in failures], failures

    def note_touches(self) -> None:
        for ghost in touched(self.ghosts):
            image = ghost.ghost_codec.take(ghost.entity)
            touch = {"id": ghost.entity.id, "changes": self._changes(ghost, image)}
            self.touches.append((ghost.zone, touch))
            ghost.image = image

    def _changes(self, ghost: Ghost, image: Image) -> dict[str, list[Any]]:
        """For each field, what it was and what it is."""
        table, (before, unsent), changes = ghost.ghost_codec.table, ghost.image, {}
        shape = table.shape
        for field in shape.sent:
            lanes = shape.lanes_of[field.name]
            if before[lanes.start : lanes.stop] != image[0][lanes.start : lanes.stop]:
                was = before[lanes.start]
                if holds_entities(field.kind):
                    value = field.kind.read(Reader(bytes(was)), self, Access.WRITE)
                    was = entity_json.to_json(field.kind, value)
                elif not isinstance(field.kind, Number):
                    was = None
                changes[field.name] = [was, entity_json.read_field(table, ghost.entity, field)]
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
                elif holds_entities(field.kind):
                    ours = entity_json.read_field(table, entity, field)
                    unseen = {*named(field.kind, ours)} - {*named(field.kind, was)}
                    new = merged(field.kind, ours, new, unseen)
                entity_json.write_field(table, entity, field, new, self)

    def settle(self) -> list[str]:
        problems = super().settle()
        for ghost in touched(self.ghosts):
            ghost.show(*ghost.image, self)
        return problems
