"""Finds the walls that a `tw.LineOfSight` or a `tw.FogOfWar` names, for each snapshot."""

from collections.abc import Mapping
from typing import Any

from tickwire.game.schema.errors import UsageError
from tickwire.game.store import AuthorityStore
from tickwire.game.vision import Vision
from tickwire.game.walls import Walls
from tickwire.replication.viewpoints import group_key


class WallFinder:
    """The walls are the game's, or else each level has its own: in a dict, or on an entity."""

    def __init__(self, vision: Vision, store: AuthorityStore) -> None:
        self._vision, self._store = vision, store
        game, *shapes = store.schema.shapes
        self._declared = vision.walls_in(game)
        holders = vision.wall_holders(game, shapes)
        self._holders = [(t, vision.walls_in(t.shape)) for t in store.tables if t.shape in holders]

    def find(self) -> dict[Any, Walls | None]:
        """By the key of a level, or under None if they are the same for all."""
        within, game = self._vision.within, self._store.game
        if within and self._holders:
            return {
                group_key(within, getattr(each, within)): self._bound(_read(each, walls), each)
                for table, walls in self._holders
                for each in table.entities()
            }
        found = _read(game, self._declared)
        if within and isinstance(found, Mapping):
            return {group_key(within, key): self._bound(each, game) for key, each in found.items()}
        return {None: self._bound(found, game)}

    def _bound(self, walls: Any, holder: Any) -> Walls | None:
        if walls is None:
            return None
        if not isinstance(walls, Walls):
            vision, name = self._vision, f"{type(holder).__name__}.{self._vision.walls}"
            hint = ". A dict of them needs within=" if isinstance(walls, Mapping) else ""
            raise UsageError(f"{vision.name} needs {name} to be a tw.Walls or None{hint}")
        return walls.__get__(holder, type(holder))


def _read(holder: Any, walls: Any) -> Any:
    return getattr(holder, walls, walls) if isinstance(walls, str) else walls
