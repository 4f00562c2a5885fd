"""Replaces the world that `on_start` has made with a saved one."""

import base64
import json
from collections import Counter
from typing import Any, NamedTuple

from tickwire.codec.buffers import Malformed
from tickwire.game import entity_json
from tickwire.game.account import Ticket
from tickwire.game.entity_json import Record
from tickwire.game.history import MAX_TICK
from tickwire.game.json_values import UNSOUND, json_bytes, listed, mapping, whole
from tickwire.game.logs import log
from tickwire.game.persistence import load_records, owner_key
from tickwire.game.schema.ids import PREDICTABLE, PREDICTED
from tickwire.game.store import AuthorityStore
from tickwire.server.bots import Bot
from tickwire.server.saving.save_format import (
    FORMAT,
    MAX_PLAYER_ID,
    VERSION,
    SavedSeat,
    SaveError,
    number,
    records_in,
)
from tickwire.server.seats import Seats
from tickwire.transport.closing import Cause, Disconnected

_NAMES_SHOWN = 10


class SavedGame(NamedTuple):
    """The contents of a file, whose structure has been checked, but not yet its fields' values."""

    tick: int
    next_id: int
    last_player: int
    extra: bytes | None
    seats: list[SavedSeat]
    game: Record
    entities: list[Record]
    put_away: dict[str, list[Record]]

    @classmethod
    def parse(cls, data: bytes, name: str) -> "SavedGame":
        """`name` is the file's, for a `SaveError`."""
        try:
            top = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise SaveError(f"{name} is not a saved game, or is damaged: {error}") from None
        if not isinstance(top, dict) or top.get("format") != FORMAT:
            raise SaveError(f"{name} is not a saved game: its 'format' is not '{FORMAT}'")
        if type(version := top.get("version")) is int and version > VERSION:
            raise SaveError(f"{name} was saved by a newer Tickwire, in version {version}")
        try:
            return cls._checked(top)
        except KeyError as error:
            raise SaveError(f"{name} is damaged: a {error} is missing") from None
        except UNSOUND as error:
            raise SaveError(f"{name} is damaged: {error}") from None

    @classmethod
    def _checked(cls, top: dict[str, Any]) -> "SavedGame":
        number(top, "version", VERSION, VERSION)
        seats = [SavedSeat.from_json(each) for each in listed(top["players"])]
        owners = mapping(top["put_away"], "'put_away'")
        put_away = {owner: records_in(records) for owner, records in owners.items()}
        entities = records_in(top["entities"])
        ids = [record["id"] for records in (entities, *put_away.values()) for record in records]
        players = [seat.player.id for seat in seats]
        for kind, some in ("entities", ids), ("players", players):
            if len(set(some)) < len(some):
                raise Malformed(f"two {kind} have the id {Counter(some).most_common(1)[0][0]}")
        # Someone who adds an entity by hand need not know about the counters.
        counts = [(id & ~PREDICTABLE) + 1 for id in ids if id < PREDICTED]
        next_id = whole(max([number(top, "next_id", 1, PREDICTABLE), *counts]), 1, PREDICTABLE >> 1)
        last_player = max([number(top, "last_player", 0, MAX_PLAYER_ID), *players])
        extra = None if top["extra"] is None else base64.b64decode(top["extra"], validate=True)
        tick, game = number(top, "tick", 0, MAX_TICK >> 1), mapping(top["game"], "'game'")
        return cls(tick, next_id, last_player, extra, seats, game, entities, put_away)


class SaveLoader:
    """Loads one saved game into a server that has just run `on_start`."""

    def __init__(self, store: AuthorityStore, seats: Seats, saved: SavedGame, name: str) -> None:
        self.undeclared: list[bytes] = []
        """The lines of the entities whose types the game does not have."""
        self._store, self._seats, self._saved, self._name = store, seats, saved, name
        self._unknown_names: set[str] = set()

    def load(self) -> None:
        """Raises `SaveError`."""
        store, saved = self._store, self._saved
        store.settle()
        store.role.begin_tick(saved.tick)
        store.next_id, store.last_player = saved.next_id, saved.last_player
        leaving = self._seat_players()
        try:
            self._load_put_away()
            self._load_entities()
            for player in (players := [seat.player for seat in self._seats.bots]):
                store.ensure_record(player)
            for each, player in zip(saved.seats, players, strict=True):
                each.player.restore_references(player, store)
        except Malformed as error:
            raise SaveError(f"{self._name}: {error}") from error.__cause__
        if saved.extra is not None:
            try:
                store.game.on_restore(saved.extra)
            except Exception as error:
                raise SaveError(f"{self._name}: on_restore has raised {error!r}") from error
        for seat in leaving:
            self._seats.unseat(seat, Disconnected(Cause.CLOSED, "the server has restarted"))
        store.settle()
        store.spawned, store.despawned = [store.game, *store.entities.values()], []
        self._warn()

    def _seat_players(self) -> list[Bot]:
        """Returns the seats that cannot go on: humans', and those of bots with no known brain."""
        seats, leaving = self._seats, []
        seats.restore_players([seat.player for seat in self._saved.seats])
        for saved, seat in zip(self._saved.seats, seats.bots, strict=True):
            seat.player.ticket = Ticket(saved.account) if saved.account else None
            had_brain = saved.has_unnamed_brain or saved.player.brain
            if saved.player.key or seat.dismissal or (had_brain and seat.play is None):
                leaving.append(seat)
        self._store.players = [seat.player for seat in seats.bots if not seat.dismissal]
        return leaving

    def _load_put_away(self) -> None:
        """Each is read now, so that a release which cannot read one fails before anyone plays."""
        store = self._store
        for owner, records in self._saved.put_away.items():
            for record in records:
                table = store.tables_by_name.get(record["type"])
                if table is None or not table.shape.is_persistent:
                    self._note_undeclared(record)
                    continue
                try:
                    self._unknown_names |= entity_json.check_record(table.shape, record)
                except Malformed as error:
                    who = f"entity {record['id']}, which is put away for {owner}"
                    raise Malformed(f"{who}: {error}") from error.__cause__
            store.put_away.add(owner, records)

    def _load_entities(self) -> None:
        """An entity of `on_start` keeps its object if the save has one of its id and type, so that
        the game's local attributes still lead to it.
        """
        store = self._store
        records = [record for record in self._saved.entities if not self._set_aside(record)]
        types = {record["id"]: record["type"] for record in records}
        for id, entity in list(store.entities.items()):
            if types.get(id) != type(entity).__name__:
                store.despawn(entity)
        store.settle()  # This prunes the game's lists, before the ids come to mean other entities.
        pairs, created = [(store.game, self._saved.game)], []
        for record in records:
            table = store.tables_by_name[record["type"]]
            if (entity := store.entity(record["id"])) is None:
                created.append(entity := store.create(table, record["id"]))
            else:
                entity_json.reset(table, entity)
            pairs.append((entity, record))
        load_records(store, pairs)
        if store.run_post_init(created):
            load_records(store, pairs)  # This undoes what it did to other entities.
        for id, leftovers in store.leftovers.items():
            owner = type(store.target(id)).__name__
            self._unknown_names.update(f"{owner}.{name}" for name in leftovers.fields)
        for hidden in store.hidden.values():
            self._unknown_names.update(name for each in hidden.values() for name in each.members)

    def _set_aside(self, record: Record) -> bool:
        """Deal with a record that this release must not load, and return whether it is one.

        One that a human owned is treated as the release that saved it would have, when they left.
        """
        table, id = self._store.tables_by_name.get(record["type"]), record["fields"].get("owner")
        player = self._store.player(id) if type(id) is int else None
        owner = owner_key(player) if player else None
        if owner and record.get("persistent") and not (table and table.shape.is_persistent):
            self._store.put_away.add(owner, [record])
        elif table:
            return False
        elif owner:
            return True
        else:
            self.undeclared.append(json_bytes(record))
        self._note_undeclared(record)
        return True

    def _note_undeclared(self, record: Record) -> None:
        self._store.undeclared_ids.add(record["id"])
        name = record["type"]
        is_known = name in self._store.tables_by_name
        self._unknown_names.add(f"a persistent {name}" if is_known else name)

    def _warn(self) -> None:
        if names := sorted(self._unknown_names):
            more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
            log.warning(
                "%s has %s, which the game does not declare. That stays in the file. If a field "
                "has been renamed, give it tw.field(was=...)",
                self._name,
                ", ".join(names[:_NAMES_SHOWN]) + more,
            )
