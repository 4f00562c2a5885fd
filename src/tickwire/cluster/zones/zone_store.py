"""A zone's world: its own entities, and the ghosts of its neighbours'.

Game code may write to a ghost. `control`, an entity's `step` and a handler run in one zone only, so
what they do to a ghost is sent to its owner, as a *ghost write*. The game's `predicted_step` and
`step` run in every zone, so what they do counts only for the zone's own entities: the owner's copy
does the rest.
"""

import base64
import contextlib
import ipaddress
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tickwire.cluster.zones.ghost_codec import Ghost, GhostCodec, Image, written_to
from tickwire.cluster.zones.ghost_writes import apply_changes, changes_between
from tickwire.cluster.zones.zone_map import MAX_HOPS, SavedRow
from tickwire.game import entity_json
from tickwire.game.field_json import clear_references
from tickwire.game.handles import id_of, row_of
from tickwire.game.hidden_parts import holds_entities
from tickwire.game.json_values import UNSOUND, whole
from tickwire.game.logs import log
from tickwire.game.riders import carrier_id, on_carrier
from tickwire.game.role import Role
from tickwire.game.saved_state import SavedPlayer
from tickwire.game.schema.schema import Schema
from tickwire.game.store import AuthorityStore
from tickwire.game.table import Table
from tickwire.transport.handshake import KEY_BYTES

_DESPAWN_SECONDS = 0.5
_UNREADABLE = "entity %d cannot be read, and is left in the database as it is: %s"


class ZoneStore(AuthorityStore):
    """The store of a zone, which knows which entities are ghosts and what is done to them."""

    def __init__(self, schema: Schema, role: Role, game: Any) -> None:
        super().__init__(schema, role, game)
        self.ghosts: dict[int, Ghost] = {}
        self.codecs = [GhostCodec(table) for table in self.tables]
        self.hops: dict[int, int] = {}
        """How often each entity has changed zones, by id. A player is under their id's negative."""
        self.dead: dict[int, int] = {}
        """Our own entities that have gone since the last checkpoint, with their hops."""
        self.given: list[SavedRow] = []
        """What has been handed to other zones since the last checkpoint."""
        self.just_dead: dict[int, list[Any] | None] = {}
        """Entities that have gone since the neighbours were last told. One that the game's step
        despawned has its last image, so that their steps see what ours did.
        """
        self.despawned_ghosts: dict[int, int] = {}
        """By id, the tick until which we ignore images of a ghost that we have despawned."""
        self.ghost_writes: list[tuple[int, dict[str, Any]]] = []
        """Changes to ghosts that have yet to be sent, each with the zone that it is for."""
        self.anchors: dict[int, int] = {}
        """By player, the id of the entity that says where they are."""
        self.is_in_step = False
        """Whether the game's `predicted_step` or `step` is running."""
        self._came: set[int] = set()
        self._went: set[int] = set()
        self._holders = [
            (table, field)
            for table in self.tables
            for field in table.shape.fields
            if holds_entities(field.kind)
        ]
        self._holding_tables = {table for table, _ in self._holders}

    def codec_of(self, entity: Any) -> GhostCodec:
        return self.codecs[self.table_of(entity).index]

    def world_image(self, entity: Any) -> Image:
        """Its image with a rider's pose in world coordinates, followed by its carrier's id."""
        image, carrier = self.codec_of(entity).take(entity), carrier_id(entity)
        return (*self.unattached(entity, image), carrier) if carrier else image

    def unattached(self, entity: Any, image: Image) -> Image:
        """An image of this entity, as it would be with no carrier."""
        if (converter := self.table_of(entity).converter) is None:
            return image
        cells = on_carrier(self.find_pose, converter, converter.cells_in(image), 0)
        in_world: Image = converter.with_cells(image, cells)
        return in_world

    def own_entities(self, tables: list[Table]) -> Iterator[Any]:
        return (e for table in tables for e in table.entities() if id_of(e) not in self.ghosts)

    def owned_by(self, players: list[int], tables: list[Table]) -> Iterator[Any]:
        """Those of our own entities whose owners have these ids."""
        for table in tables if players else ():
            table.tidy()
            owners = table.by_name["owner"].cells[: len(table.rows)]
            owned = [table.rows[row] for row in np.flatnonzero(np.isin(owners, players))]
            yield from (entity for entity in owned if entity.id not in self.ghosts)

    def having(self, method: str) -> Iterable[Any]:
        return (entity for entity in super().having(method) if id_of(entity) not in self.ghosts)

    def decides_for(self, entity: Any) -> bool:
        return id_of(entity) not in self.ghosts

    def despawn(self, entity: Any) -> None:
        if ghost := self.ghosts.get(id := entity.id):
            if not self.is_in_step:
                self.ghost_writes.append((ghost.zone, {"id": id, "changes": None}))
            self.despawned_ghosts[id] = self.role.tick + self.schema.ticks(_DESPAWN_SECONDS)
            self.forget(id, is_dead=True)
        elif id in self.entities:
            codec, self.just_dead[id] = self.codec_of(entity), None
            self.dead[id] = hops = self.hops.pop(id, 0)
            if self.is_in_step:
                self.just_dead[id] = codec.line(entity, hops, codec.take(entity), None)
            super().despawn(entity)

    def forget(self, id: int, *, is_dead: bool = False) -> None:
        """Take a ghost away."""
        super().despawn(self.ghosts.pop(id).entity)
        self.hops.pop(id, None)
        if not is_dead:
            self._went.add(id)

    def may_appear(self, id: int) -> bool:
        """Any entity that is not here may be in another zone."""
        return True

    def refresh_references(self) -> None:
        """Update the collections that name entities which have come into reach or left it."""
        came, went, self._came, self._went = self._came, self._went, set(), set()
        for ghost in self.ghosts.values() if came else ():
            if ghost.codec.table in self._holding_tables:
                ghost.show(ghost.image, self)
        for table, field in self._holders if went or (came and self.hidden) else ():
            for entity in table.entities():
                hidden = self.hidden.get(id := id_of(entity), {}).get(field.name)
                is_fuller = hidden and not came.isdisjoint(hidden.ids)
                if id in self.ghosts or not (is_fuller or went):
                    continue
                named = field.kind.referents(getattr(entity, field.name))
                if is_fuller or not went.isdisjoint(each.id for each in named):
                    entity_json.reload_leaf(table, entity, field)

    def bring_in(self, table: Table, id: int) -> Any:
        """The object for an entity from another zone: its ghost's, or else a new one."""
        if id in self.ghosts and self.ghosts[id].codec.table is not table:
            self.forget(id)
        if id not in self.entities:
            self.spawned.append(self.create(table, id))
            self._came.add(id)
        return self.entities[id]

    def set_up(self, entity: Any) -> bool:
        """Run the `__post_init__` of an entity that is new here. Returns whether it has one, in
        which case its fields must be loaded again.

        It sees no other entity, or it would change those again in each zone that it comes to.
        """
        if hasattr(entity, "__post_init__"):
            clear_references(self.table_of(entity), entity)
        return self.run_post_init([entity])

    def make_ghost(self, entity: Any, zone: int, hops: int) -> Ghost:
        self.hops[entity.id] = hops
        self.hidden.pop(entity.id, None)  # Only its owner keeps those.
        self.ghosts[entity.id] = ghost = Ghost(entity, self.codec_of(entity), zone)
        return ghost

    def record_of(self, entity: Any) -> dict[str, Any]:
        table = self.table_of(entity)
        about = {"id": entity.id, "type": table.shape.name, "hops": self.hops.get(entity.id, 0)}
        return about | entity_json.contents_of(table, entity)

    def player_record(self, player: SavedPlayer) -> dict[str, Any]:
        """Its id is the negative of the player's, since players share a table with entities."""
        hops, anchor = self.hops.get(-player.id, 0), self.anchors.get(player.id, 0)
        about = {"id": -player.id, "hops": hops, "key": player.key.hex() or None}
        rest = {"brain": player.brain, "anchor": anchor, "eyes": player.viewpoint}
        rest["attributes"] = base64.b64encode(player.attributes).decode()
        if player.holding:
            rest["holding"] = list(player.holding)
        if player.is_joining:
            rest["joining"] = True
        return about | {"address": player.address or None} | rest

    def adopt_player(self, record: dict[str, Any]) -> SavedPlayer:
        """A human counts as connected until they have had time to connect, and have not."""
        id = whole(-record["id"], 1)
        player = SavedPlayer(id, brain=record["brain"], viewpoint=record["eyes"])
        player.attributes = base64.b64decode(record.get("attributes", ""), validate=True)
        player.holding = list(record.get("holding", ()))
        player.is_joining = bool(record.get("joining"))
        if record["key"] is not None:
            player.key = bytes.fromhex(record["key"]).ljust(KEY_BYTES)[:KEY_BYTES]
            player.address, player.connected = str(ipaddress.ip_address(record["address"])), True
        hops, anchor = whole(record["hops"], 0, MAX_HOPS), whole(record["anchor"])
        self.hops[-id], self.anchors[id] = hops, anchor
        self.dead.pop(-id, None)
        return player

    def adopt(self, records: list[dict[str, Any]]) -> list[Any]:
        """Make these entities our own. Returns the objects of those that could be read."""
        made = []
        for record in records:
            id, table = whole(record["id"], 1), self.tables_by_name.get(record["type"])
            if table is None:
                log.error(_UNREADABLE, id, f"the game has no entity type {record['type']!r:.40}")
            elif id in self.ghosts or id not in self.entities:
                made.append((record, id not in self.entities, self.bring_in(table, id)))
                self.ghosts.pop(id, None)
                self.dead.pop(id, None)
        for record, is_new, entity in made:  # They all exist first, since they may name each other.
            try:
                self.hops[entity.id] = whole(record["hops"], 0, MAX_HOPS)
                entity_json.fill(self.table_of(entity), entity, record, self)
                if is_new and self.set_up(entity):
                    entity_json.fill(self.table_of(entity), entity, record, self)
            except UNSOUND as error:
                log.error(_UNREADABLE, entity.id, error)
                super().despawn(entity)
        pairs = [(entity, record) for record, _, entity in made if entity.id in self.entities]
        entity_json.attach_as_recorded(pairs, to_any=True)
        return [entity for entity, _ in pairs]

    @contextlib.contextmanager
    def only_changing(self, entities: list[Any]) -> Iterator[None]:
        """Undoes what is spawned in the block, and what is written to the game and to any other
        entity. Despawns stand, since one that is repeated does no harm.
        """
        kept, first_spawn = set(map(id_of, entities)), len(self.spawned)
        others = [self.game, *(each for id, each in self.entities.items() if id not in kept)]
        images = [self.codec_of(each).take(each) for each in others]
        try:
            yield
        finally:
            for entity in self.spawned[first_spawn:]:
                self.despawn(entity)
            for entity, image in zip(others, images, strict=True):
                if row_of(entity) >= 0 and (codec := self.codec_of(entity)).take(entity) != image:
                    codec.show(entity, image, self)

    def note_ghost_writes(self) -> None:
        for ghost in written_to(self.ghosts):
            image = ghost.codec.take(ghost.entity)
            write = {"id": ghost.entity.id, "changes": changes_between(ghost, image)}
            self.ghost_writes.append((ghost.zone, write))
            ghost.image = image

    def take_ghost_write(self, write: dict[str, Any]) -> None:
        """A number that has changed here too gets the same difference, so that both hits count."""
        if ghost := self.ghosts.get(id := whole(write["id"])):
            self.ghost_writes.append((ghost.zone, {"id": id, "changes": write["changes"]}))
        elif id in self.entities and write["changes"] is None:
            self.despawn(self.entities[id])
        elif id in self.entities:
            apply_changes(self.entities[id], write["changes"])

    def settle(self) -> list[str]:
        problems = super().settle()
        for ghost in written_to(self.ghosts):
            ghost.show(ghost.image, self)
        return problems
