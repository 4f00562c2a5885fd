"""A zone's `SavedWorld` as rows of the database. A checkpoint has only the rows that changed."""

import base64
from collections.abc import Iterable
from typing import Any, NamedTuple

from tickwire.cluster.zones import entity_json
from tickwire.cluster.zones.zone_map import SavedRow
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.saved_state import SavedWorld, capture_world, restore_world
from tickwire.server.seats import Seats

VERSION = 1


class _Records(NamedTuple):
    """The game's fields and some entities, as JSON."""

    fields: dict[str, Any]
    entities: list[dict[str, Any]]


class _RecordEncoding:
    """The `EntityEncoding` of checkpoints. It saves the zone's own entities that have changed."""

    def __init__(self, store: ZoneStore) -> None:
        self.saved: dict[int, Any] = {}
        """By id, what each entity was when it was last saved."""
        self._store = store

    def save(self) -> _Records:
        store, before = self._store, self.saved
        owned = [e for t in store.tables[1:] for e in t.entities() if e.id not in store.ghosts]
        self.saved = {e.id: (store.hops.get(e.id, 0), store.codec_of(e).take(e)) for e in owned}
        changed = [store.record_of(e) for e in owned if before.get(e.id) != self.saved[e.id]]
        return _Records(entity_json.fields_of(store.tables[0], store.game), changed)

    def load(self, saved: _Records) -> list[Any]:
        store, self.saved = self._store, dict.fromkeys(each["id"] for each in saved.entities)
        store.adopt(saved.entities)
        entity_json.fill(store.tables[0], store.game, saved.fields, store)
        return []  # `adopt` has run their `__post_init__`.


class CheckpointWriter:
    """Makes a zone's checkpoints, and starts a zone from what the database has."""

    def __init__(self, store: ZoneStore, seats: Seats, zone: int) -> None:
        self._store, self._seats, self._zone = store, seats, zone
        self._encoding = _RecordEncoding(store)
        self._players: dict[int, Any] = {}
        """By row id, each player's record when it was last saved."""
        self._given: list[SavedRow] = []

    def note_given(self, item: dict[str, Any], zone: int) -> None:
        """Another zone has this handoff, or has started afresh and will find it in the database."""
        self._given += [SavedRow.given(zone, record) for record in item["records"]]

    def save(self, unacked: Iterable[dict[str, Any]]) -> tuple[dict[str, Any], list[SavedRow]]:
        """The zone's state and rows. An `unacked` handoff is still ours, as it may never arrive."""
        store, zone, before = self._store, self._zone, self._players
        had_rows = self._encoding.saved.keys() | before.keys()
        world = capture_world(store, self._encoding, self._seats.save_players())
        self._players = {-saved.id: store.player_record(saved) for saved in world.players}
        changed = world.entities.entities
        changed += [record for id, record in self._players.items() if before.get(id) != record]
        sent = [each for item in unacked if item["kind"] == "handoff" for each in item["records"]]
        rows, self._given = self._given, []
        rows += [SavedRow.owned(r["id"], zone, r["hops"], r) for r in changed]
        rows += [SavedRow.owned(r["id"], zone, r["hops"] - 1, r) for r in sent]
        dead = [(id, hops) for id, hops in store.dead.items() if hops or id in had_rows]
        rows += [SavedRow.owned(id, zone, hops, None) for id, hops in dead]
        store.dead.clear()
        extra = base64.b64encode(world.extra or b"").decode()
        return {"version": VERSION, "fields": world.entities.fields, "extra": extra}, rows

    def restore(self, state: dict[str, Any], rows: list[SavedRow]) -> None:
        """`state` is empty for a new zone. Raises one of `UNSOUND` if it cannot be read."""
        store = self._store
        if state.get("version", VERSION) > VERSION:
            raise ValueError("it was saved by a newer Tickwire")
        records = [row.record | {"hops": row.hops} for row in rows if row.record]
        players = [store.adopt_player(record) for record in records if record["id"] < 0]
        self._players = dict.fromkeys(-saved.id for saved in players)
        self._seats.restore_players(players)
        entities = _Records(state["fields"] if state else {}, [r for r in records if r["id"] > 0])
        extra = base64.b64decode(state["extra"]) if state else None
        # Neither the tick nor the ids are stored: they come from the calendar and from the fence.
        world = SavedWorld(store.role.tick, store.next_id, 0, entities, players, extra)
        restore_world(store, self._encoding, world)
