"""`tw.Entity`."""

from typing import Any, dataclass_transform

from tickwire.schema.references import Referent
from tickwire.world.player import Player
from tickwire.world.replicated import Replicated, built_in_fields

_RESERVED = ("id", "owner", "world", "game", "caller", "teleport", "control", "step")


@dataclass_transform(kw_only_default=True, eq_default=False)
class Entity(Replicated, Referent):
    """A thing in the world. Annotate its fields, and they are replicated.

    Define `control(self, controls, dt)` to have it driven by its owner's input and predicted on
    their client. Define `step(self, dt)` to have it run each tick wherever it is simulated.
    """

    owner: Player | None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._declare(built_in_fields("owner"), _RESERVED, settings=())
        cls._check_hook("control", "controls", "dt")
        cls._check_hook("step", "dt")

    @property
    def id(self) -> int:
        """Unique in the game, and never reused. Zero until the entity is spawned."""
        return self._place.id

    @property
    def game(self) -> Any:
        return self._in_store().game

    def teleport(self, **fields: Any) -> None:
        """Set fields so that clients draw a jump, and nothing in between."""
        self._assign(fields)
        self._teleports: int = self._teleports + 1
