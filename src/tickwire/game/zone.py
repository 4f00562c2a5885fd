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
    """The world's zones, each with only those three."""
    _ghosts: Container[int] = ()

    def owns(self, entity: Any) -> bool:
        """False for the ghost of one that a neighbour has."""
        return entity.id not in self._ghosts
