"""What is near a border, or past one, and what has to go with it."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tickwire.cluster.zones.chains import goes_with_carrier, riders_going_with
from tickwire.cluster.zones.zone_store import ZoneStore
from tickwire.game.accessors import shape_of
from tickwire.game.field_json import named_by
from tickwire.game.handles import id_of
from tickwire.game.player import Player
from tickwire.game.schema.zoning import Area
from tickwire.game.world_arrays import world_column


class HandoffGroup(NamedTuple):
    """What changes zones together: one entity, or a player with the entities that they control
    and those of theirs that have no position.
    """

    entities: list[Any]
    x: float
    y: float
    player: Player | None = None
    is_tied: bool = False
    """Whether this is an entity that goes only with its player's group, or with its carrier."""


class BorderArea:
    """Finds the groups of entities that are near a zone's border or past it."""

    def __init__(self, store: ZoneStore, area: Area) -> None:
        self.home = _within(area.left, area.right), _within(area.low, area.high)
        """A point in the zone's area, which stands for the place of what has no position."""
        self._store, self._axes = store, store.game.zones.axes
        tables = store.tables[1:]
        self._placed = [table for table in tables if {*self._axes} <= {*table.shape.axes}]
        self._unplaced = [table for table in tables if table not in self._placed]
        self._personal = [t for t in tables if t.shape.controlled or t in self._unplaced]
        names = {cls.__name__ for table in self._unplaced for cls in table.shape.cls.__mro__}
        self._holders = [
            table for table in store.tables if any(f.kind.names & names for f in table.shape.fields)
        ]

    def players(self) -> list[HandoffGroup]:
        """A player is where the first entity is that they control; or else the first that they
        own; or else at `home`.
        """
        owned: dict[Any, list[Any]] = {player: [] for player in self._store.players}
        for entity in self._store.own_entities(self._personal):
            if entity.owner in owned:
                owned[entity.owner].append(entity)
        anchors = {p: self._anchor(p, filter(self.has_place, each)) for p, each in owned.items()}
        lacking = {player.id: list[Any]() for player, each in anchors.items() if each is None}
        for entity in self._store.owned_by(list(lacking), self._placed):
            lacking[entity.owner.id].append(entity)
        groups = []
        for player, entities in owned.items():
            if lacking.get(player.id):
                anchors[player] = self._anchor(player, lacking[player.id])
                entities.append(anchors[player])
            x, y = self.home if anchors[player] is None else self.place_of(anchors[player])
            groups.append(HandoffGroup(entities, x, y, player))
        self._store.anchors = {
            player.id: each.id for player, each in anchors.items() if each is not None
        }
        return groups

    def _anchor(self, player: Player, entities: Iterable[Any]) -> Any:
        """A player's first entity. Ids do not show which came first, so the choice is kept."""
        known = self._store.anchors.get(player.id)
        return min(entities, key=lambda each: (each.id != known, each.id), default=None)

    def misplaced(self) -> list[Any]:
        """The entities that belong with a player who is not here."""
        here, personal = {None, *self._store.players}, self._store.own_entities(self._personal)
        return [entity for entity in personal if entity.owner not in here]

    def place_of(self, entity: Any) -> tuple[float, float]:
        position = shape_of(entity).position
        return getattr(entity, position[self._axes[0]]), getattr(entity, position[self._axes[1]])

    def has_place(self, entity: Any) -> bool:
        return self._store.table_of(entity) in self._placed

    def dependents(self, entities: list[Any]) -> list[Any]:
        """The entities with no position and no owner here that these name, directly or not."""
        if not self._holders:
            return []
        store, todo = self._store, list(entities)
        found: dict[int, Any] = {}
        while todo:
            if (table := store.table_of(holder := todo.pop())) not in self._holders:
                continue
            for id in sorted(named_by(table, holder) - found.keys()):
                entity = store.entity(id)
                if entity is None or id in store.ghosts or self.has_place(entity):
                    continue
                if entity not in entities and entity.owner not in store.players:
                    todo.append(found.setdefault(id, entity))
        return list(found.values())

    def with_dependents(self, group: HandoffGroup) -> HandoffGroup:
        """The group with its riders and its dependents, except the dependents that an entity which
        stays also names.
        """
        if riders := riders_going_with(self._store, group.entities):
            group = group._replace(entities=group.entities + riders)
        if not (dependents := self.dependents(group.entities)):
            return group
        leaving = {entity.id for entity in (*group.entities, *dependents)}
        staying = [e for e in self._store.own_entities(self._holders) if id_of(e) not in leaving]
        needed = {entity.id for entity in self.dependents(staying)}
        going = [entity for entity in dependents if entity.id not in needed]
        return group._replace(entities=group.entities + going)

    def outside(self, core: Area | None) -> Iterator[HandoffGroup]:
        """The groups that are outside the `core`, or all of them if there is none."""
        players, ghosts = self.players(), self._store.ghosts
        yield from (each for each in players if not (core and core.contains(each.x, each.y)))
        taken = {entity.id: group for group in players for entity in group.entities}
        has_riders = bool(self._store.rider_tables)
        for table in self._placed:
            table.tidy()
            xs, ys = (world_column(table, table.shape.position[axis]) for axis in self._axes)
            inside = np.zeros(len(xs), bool)
            if core:
                inside = (xs >= core.left) & (xs < core.right) & (ys >= core.low) & (ys < core.high)
            rows = np.flatnonzero(~inside)
            for row, x, y in zip(rows.tolist(), xs[rows].tolist(), ys[rows].tolist(), strict=True):
                entity = table.rows[row]
                group = taken.get(id := id_of(entity))
                if id not in ghosts and not (group and (group.x, group.y) == (x, y)):
                    is_carried = has_riders and goes_with_carrier(self._store, entity)
                    yield HandoffGroup([entity], x, y, None, group is not None or is_carried)
        if not core:
            named = self.dependents(list(self._store.own_entities(self._placed)))
            held = {*taken, *(entity.id for entity in named)}
            unplaced = self._store.own_entities(self._unplaced)
            yield from (HandoffGroup([e], *self.home) for e in unplaced if e.id not in held)


def _within(least: float, most: float) -> float:
    if math.isfinite(least) and math.isfinite(most):
        return (least + most) / 2
    return least if math.isfinite(least) else min(most - 1, 0.0)
