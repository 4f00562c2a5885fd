"""What a zone has to save: whatever has changed since it last did."""

import base64
from collections.abc import Iterable
from typing import Any

from tickwire.cluster.zones import entity_json
from tickwire.cluster.zones.handoffs import Handoffs
from tickwire.cluster.zones.zone_map import SavedRow
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.frames import saved_extra

VERSION = 1


class CheckpointWriter:
    def __init__(self, store: ZoneStore, handoffs: Handoffs, zone: int) -> None:
        self._store, self._handoffs, self._zone = store, handoffs, zone
        self._saved: dict[int, Any] = {}
        self._given: list[SavedRow] = []

    def note_given(self, item: dict[str, Any], zone: int) -> None:
        """The other zone has it, or has started afresh and will find it in the database."""
        self._given += [SavedRow.given(zone, record) for record in item["things"]]

    def rows(self, unacked: Iterable[dict[str, Any]]) -> list[SavedRow]:
        """What is on its way is still ours, since it may never arrive."""
        store, zone, before, self._saved = self._store, self._zone, self._saved, {}
        rows, self._given = self._given, []
        for table in store.tables[1:]:
            for entity in table.entities():
                if (id := entity.id) not in store.ghosts:
                    hops = store.hops.get(id, 0)
                    self._saved[id] = hops, store.ghost_codec_of(entity).take(entity)
                    if before.get(id) != self._saved[id]:
                        rows.append(SavedRow.owned(id, zone, hops, store.record_of(entity)))
        for player in store.players:
            record = self._saved[-player.id] = self._handoffs.record_of(player)
            if before.get(-player.id) != record:
                rows.append(SavedRow.owned(-player.id, zone, record["hops"], record))
        things = [each for item in unacked if item["kind"] == "handoff" for each in item["things"]]
        rows += [SavedRow.owned(each["id"], zone, each["hops"] - 1, each) for each in things]
        rows += [
            SavedRow.owned(id, zone, n, None) for id, n in store.dead.items() if n or id in before
        ]
        store.dead.clear()
        return rows

    def state(self) -> dict[str, Any]:
        store = self._store
        extra = store.role.guard.run(saved_extra, store.game) or b""
        fields = entity_json.fields_of(store.tables[0], store.game)
        return {"version": VERSION, "fields": fields, "extra": base64.b64encode(extra).decode()}

    def restore(self, state: dict[str, Any], rows: list[SavedRow]) -> None:
        """Raises one of `UNSOUND` if the game's own state cannot be read."""
        store = self._store
        if state.get("version", VERSION) > VERSION:
            raise ValueError("it was saved by a newer Tickwire")
        self._saved = dict.fromkeys(row.id for row in rows)
        things = [row.record | {"hops": row.hops} for row in rows if row.record]
        self._handoffs.adopt(things, store.role.tick)
        if state:
            entity_json.fill(store.tables[0], store.game, state["fields"], store)
            store.role.guard.run(store.game.on_restore, base64.b64decode(state["extra"]))
