"""A zone's `SavedWorld` as rows of the database. A checkpoint has only the rows that changed."""

import base64
from collections.abc import Iterable
from typing import Any, NamedTuple

from tickwire.cluster.zones.zone_map import SavedRow
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game import entity_json
from tickwire.game.saved_state import SavedWorld, capture_world, restore_world
from tickwire.server.seats import Seats

VERSION = 1


class _Records(NamedTuple):
    """The records of the game and of some entities."""

    game: dict[str, Any]
    entities: list[dict[str, Any]]


class CheckpointWriter:
    """Makes a zone's checkpoints, and starts a zone from what the database has.

    It is the `EntityEncoding` of both, and saves only the zone's own entities that have changed.
    """

    def __init__(self, store: ZoneStore, seats: Seats, zone: int) -> None:
        self._store, self._seats, self._zone = store, seats, zone
        self._entities: dict[int, Any] = {}
        self._players: dict[int, Any] = {}
        """By row id, what each entity and each player was when it was last saved."""

    def save(self) -> _Records:
        store, before = self._store, self._entities
        owned = list(store.own_entities(store.tables[1:]))
        self._entities = {e.id: (store.hops.get(e.id, 0), store.world_image(e)) for e in owned}
        changed = [store.record_of(e) for e in owned if before.get(e.id) != self._entities[e.id]]
        return _Records(entity_json.contents_of(store.tables[0], store.game), changed)

    def load(self, saved: _Records) -> list[Any]:
        store, self._entities = self._store, dict.fromkeys(each["id"] for each in saved.entities)
        store.adopt(saved.entities)
        entity_json.fill(store.tables[0], store.game, saved.game, store)
        return []  # `adopt` has run their `__post_init__`.

    def write(self, unacked: Iterable[dict[str, Any]]) -> tuple[dict[str, Any], list[SavedRow]]:
        """The zone's state and rows. An `unacked` handoff is still ours, as it may never arrive."""
        store, zone, before = self._store, self._zone, self._players
        had_rows = self._entities.keys() | before.keys()
        world = capture_world(store, self, self._seats.save_players())
        self._players = {-saved.id: store.player_record(saved) for saved in world.players}
        changed = world.entities.entities
        changed += [record for id, record in self._players.items() if before.get(id) != record]
        sent = [each for item in unacked if item["kind"] == "handoff" for each in item["records"]]
        rows, store.given = store.given, []
        rows += [SavedRow.owned(r["id"], zone, r["hops"], r) for r in changed]
        rows += [SavedRow.owned(r["id"], zone, r["hops"] - 1, r) for r in sent]
        dead = [(id, hops) for id, hops in store.dead.items() if hops or id in had_rows]
        rows += [SavedRow.owned(id, zone, hops, None) for id, hops in dead]
        store.dead.clear()
        extra = base64.b64encode(world.extra or b"").decode()
        return {"version": VERSION, **world.entities.game, "extra": extra}, rows

    def restore(self, state: dict[str, Any], rows: list[SavedRow]) -> None:
        """`state` is empty for a new zone. Raises one of `UNSOUND` if it cannot be read."""
        store = self._store
        if state.get("version", VERSION) > VERSION:
            raise ValueError("it was saved by a newer Tickwire")
        records = [row.record | {"hops": row.hops} for row in rows if row.record]
        players = [store.adopt_player(record) for record in records if record["id"] < 0]
        self._players = dict.fromkeys(-saved.id for saved in players)
        self._seats.restore_players(players)
        entities = _Records(state or {"fields": {}}, [r for r in records if r["id"] > 0])
        extra = base64.b64decode(state["extra"]) if state else None
        # Neither the tick nor the ids are stored: they come from the calendar and from the fence.
        world = SavedWorld(store.role.tick, store.next_id, 0, entities, players, extra)
        restore_world(store, self, world)
