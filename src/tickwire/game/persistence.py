"""Persistent entities, which are put away while their owner is not in the game.

An entity that is put away is a record of `entity_json`. It comes back as a new object with the id
that it had, so a field that referred to it does so again.
"""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tickwire.codec.buffers import Malformed, Reader, Writer
from tickwire.game import entity_json
from tickwire.game.entity_json import Record
from tickwire.game.field_json import clear_references
from tickwire.game.json_values import UNSOUND, json_bytes, listed, whole
from tickwire.game.player import Player
from tickwire.game.schema.references import FunctionResolver

if TYPE_CHECKING:
    from tickwire.game.store import AuthorityStore


def owner_key(player: Player) -> str | None:
    """What a player is known by from one visit to the next. A bot never comes again."""
    if player.account:
        return f"account {player.account.id}"
    return f"key {player.key.hex()}" if player.key else None


def load_records(
    store: "AuthorityStore", pairs: list[tuple[Any, Record]], owner: Player | None = None
) -> None:
    """Fill entities from their records. Raises `Malformed`, which names the entity and the field.

    With `owner`, that player takes the place of the one who owned them.
    """
    for entity, record in pairs:
        try:
            names = store if owner is None else _with_new_owner(store, record, owner)
            entity_json.fill(store.table_of(entity), entity, record, names)
        except Malformed as error:
            who = "the game" if entity is store.game else f"entity {entity.id}"
            raise Malformed(f"{who}: {error}") from error.__cause__
        if owner:
            entity.owner = owner
    entity_json.attach_as_recorded(pairs, to_any=False)


def _with_new_owner(store: "AuthorityStore", record: Record, owner: Player) -> Any:
    former = record["fields"].get("owner")
    return FunctionResolver(store.entity, lambda id: owner if id == former else store.player(id))


class PutAwayEntities:
    """Holds the persistent entities of the players who have left one game."""

    def __init__(self, store: "AuthorityStore") -> None:
        self._store = store
        self._by_owner: dict[str, bytes] = {}
        self._encoded: bytes | None = None

    @property
    def by_owner(self) -> Mapping[str, bytes]:
        """By `owner_key`, a JSON list of records."""
        return self._by_owner

    def add(self, owner: str, records: list[Record]) -> None:
        if records:
            self._by_owner[owner] = json_bytes(self._records_of(owner) + records)
            self._encoded = None

    def _records_of(self, owner: str) -> list[Record]:
        return listed(json.loads(self._by_owner.get(owner, b"[]")))

    def put_away(self, player: Player, entities: Iterable[Any]) -> None:
        """Keep the records of these entities, which the caller then despawns."""
        if (owner := owner_key(player)) is None:
            return
        store, records = self._store, []
        for entity in entities:
            table = store.table_of(entity)
            for error in table.repair(entity, table.columns):
                store.role.guard.report(error)
            records.append(entity_json.record_of(table, entity))
        self.add(owner, records)

    def bring_back(self, player: Player) -> list[Any]:
        """Return a player's entities to the world, but for those whose types this release of the
        game does not have, or does not make persistent.

        If any cannot be read, all stay, and this raises `Malformed`.
        """
        store, owner = self._store, owner_key(player)
        if owner not in self._by_owner:
            return []
        pairs, staying = [], []
        try:
            for record in self._records_of(owner):
                table = store.tables_by_name.get(record["type"])
                if table is None or not table.shape.is_persistent:
                    staying.append(record)
                elif (id := whole(record["id"], 1)) in store.entities:
                    raise Malformed(f"entity {id} is in the world already")
                else:
                    pairs.append((store.create(table, id), record))
            entities = [entity for entity, _ in pairs]
            store.spawned += entities
            load_records(store, pairs, player)
            for entity in filter(lambda each: hasattr(each, "__post_init__"), entities):
                # What it did to the entities that it names could not be undone.
                clear_references(store.table_of(entity), entity)
            if store.run_post_init(entities):
                load_records(store, pairs, player)
        except UNSOUND as error:
            for entity, _ in pairs:
                store.despawn(entity)
            raise Malformed(f"the entities of {owner} cannot be read: {error}") from error
        del self._by_owner[owner]
        self._encoded = None
        self.add(owner, staying)
        return entities

    def encode(self) -> bytes:
        """All of them, for another peer or a new host."""
        if self._encoded is None:
            writer = Writer()
            for owner, records in self._by_owner.items():
                writer.sized(owner.encode())
                writer.sized(records)
            self._encoded = writer.finish()
        return self._encoded

    def restore(self, data: bytes) -> None:
        """Go back to what `encode` gave. Raises `Malformed`."""
        if data != self._encoded:
            reader, by_owner = Reader(data), {}
            while reader.left():
                owner = reader.sized().decode(errors="replace")
                by_owner[owner] = bytes(reader.sized())
            self._by_owner, self._encoded = by_owner, data
