"""`game.zone`."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from tickwire.game.schema.zoning import Area


@dataclass
class Zone:
    """The part of the world that a copy of the game runs. On one server, that is all of it."""

    id: int = 0
    area: Area = field(default_factory=Area)
    server: str = ""
    """The address of its node."""
    all: Sequence["Zone"] = ()
    """All the zones of the world, each with only its `id`, `area` and `server` filled in."""
    _ghosts: Container[int] = ()

    def owns(self, entity: Any) -> bool:
        """False for a ghost, which is this zone's copy of an entity that a neighbour runs."""
        return entity.id not in self._ghosts
