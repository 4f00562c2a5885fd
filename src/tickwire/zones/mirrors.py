"""Ghosts: telling neighbours of our entities near them, and showing theirs."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tickwire.schema.zoning import Area
from tickwire.world.player import Player
from tickwire.world.table import Table
from tickwire.zones import records
from tickwire.zones.mail import Correspondence
from tickwire.zones.records import Image, whole
from tickwire.zones.store import ZoneStore

_STALE_SECONDS = 2.5
"""Each ghost is sent at least once a second."""
ORPHAN_SECONDS = 0.3
"""One that has left its zone is kept for so long, in which its next owner may speak."""


class Party(NamedTuple):
    """What changes hands together: an entity; or a player, with those that they control or that
    have no position.
    """

    entities: list[Any]
    x: float
    y: float
    player: Player | None = None


class Rim:
    """Finds the parties that are near a border, or past one."""

    def __init__(self, store: ZoneStore, axes: tuple[str, str]) -> None:
        self._store, self._axes = store, axes
        tables = store.tables[1:]
        self._placed = [table for table in tables if {*axes} <= {*table.shape.axes}]
        self._unplaced = [table for table in tables if table not in self._placed]
        self._personal = [t for t in tables if t.shape.controlled or t in self._unplaced]

    def players(self, home: tuple[float, float]) -> list[Party]:
        """A player is where their first entity with a position is, or else at `home`."""
        store = self._store
        owned: dict[Any, list[Any]] = {player: [] for player in store.game._tw_players}
        for table in self._personal:
            for entity in table.entities():
                if entity.owner in owned and entity.id not in store.ghosts:
                    owned[entity.owner].append(entity)
        parties = []
        for player, entities in owned.items():
            placed = [each for each in entities if store.table_of(each) in self._placed]
            x, y = self.place_of(min(placed, key=lambda each: each.id)) if placed else home
            parties.append(Party(entities, x, y, player))
        return parties

    def place_of(self, entity: Any) -> tuple[float, float]:
        return getattr(entity, self._axes[0]), getattr(entity, self._axes[1])

    def has_place(self, entity: Any) -> bool:
        return self._store.table_of(entity) in self._placed

    def outside(self, core: Area | None, home: tuple[float, float]) -> Iterator[Party]:
        """With no `core`, that is everything."""
        players, ghosts = self.players(home), self._store.ghosts
        yield from (each for each in players if not (core and core.contains(each.x, each.y)))
        taken = {entity.id for party in players for entity in party.entities}
        for table in self._placed:
            xs, ys = (table.by_name[axis].cells[: len(table.rows)] for axis in self._axes)
            inside = np.zeros(len(xs), bool)
            if core:
                inside = (xs >= core.left) & (xs < core.right) & (ys >= core.low) & (ys < core.high)
            rows = np.flatnonzero(~inside)
            for row, x, y in zip(rows.tolist(), xs[rows].tolist(), ys[rows].tolist(), strict=True):
                entity = table.rows[row]
                if entity.id not in ghosts and entity.id not in taken:
                    yield Party([entity], x, y)
        for table in () if core else self._unplaced:
            loose = (e for e in table.entities() if e.id not in ghosts and e.id not in taken)
            yield from (Party([entity], *home) for entity in loose)


class Mirrors:
    def __init__(self, store: ZoneStore) -> None:
        self._store, self._schema = store, store.schema
        self._images: dict[int, tuple[Image, list[Any], bool]] = {}
        """Of ours: the last, as it is sent, and whether it is news."""
        self._before = self._images
        self._rounds, self._a_second = 0, max(round(store.schema.send_rate), 1)

    def begin_round(self) -> None:
        self._before, self._images = self._images, {}
        self._rounds += 1

    def tell(self, other: Correspondence, near: Iterable[Any]) -> dict[str, Any]:
        ids, images, dead = set(), [], self._store.just_dead
        for entity in near:
            ids.add(id := entity.id)
            _, line, is_news = self._images.get(id) or self._take(entity)
            if is_news or id not in other.mirrored:
                images.append(line)
        gone, other.mirrored = sorted(other.mirrored - ids), ids
        left = [id for id in gone if id not in dead]
        return {"images": images, "left": left, "dead": [id for id in gone if id in dead]}

    def _take(self, entity: Any) -> tuple[Image, list[Any], bool]:
        store, id = self._store, entity.id
        image, before = (
            records.image_of(table := store.table_of(entity), entity),
            self._before.get(id),
        )
        is_due = (hash((id,)) + self._rounds) % self._a_second == 0
        line = [
            id,
            table.index,
            store.hops.get(id, 0),
            records.encode_state(table, image[0]),
            image[1],
        ]
        self._images[id] = image, line, is_due or before is None or before[0] != image
        return self._images[id]

    def show(self, zone: int, lines: Any) -> None:
        store, tick = self._store, self._store.role.tick
        expires = tick + self._schema.ticks(_STALE_SECONDS)
        for id, type, hops, state, unsent in lines:
            table: Table = store.tables[whole(type, 1, len(store.tables) - 1)]
            is_ours = whole(id, 1) in store.entities and id not in store.ghosts
            if is_ours or whole(hops) < store.hops.get(id, 0) or store.buried.get(id, 0) > tick:
                continue
            image = records.decode_state(table, state), unsent
            entity = store.bring_in(table, id)
            try:
                records.show(table, entity, image, store)
            finally:
                store.haunt(entity, zone, hops).expires = expires

    def hide(self, zone: int, left: Any, dead: Any) -> None:
        store = self._store
        for id in left:
            if (ghost := store.ghosts.get(id)) and ghost.zone == zone:
                ghost.expires = min(
                    ghost.expires, store.role.tick + self._schema.ticks(ORPHAN_SECONDS)
                )
        for id in dead:
            if id in store.ghosts:
                store.forget(id)

    def disown(self, zone: int) -> None:
        """It has started afresh, perhaps from before the hops that we know of."""
        for id, ghost in self._store.ghosts.items():
            if ghost.zone == zone:
                self._store.hops.pop(id, None)
                ghost.expires = min(
                    ghost.expires, self._store.role.tick + self._schema.ticks(_STALE_SECONDS)
                )

    def sweep(self) -> None:
        store, tick = self._store, self._store.role.tick
        for id in [id for id, ghost in store.ghosts.items() if ghost.expires <= tick]:
            store.forget(id)
        store.buried = {id: until for id, until in store.buried.items() if until > tick}
