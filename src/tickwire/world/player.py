"""`tw.Player`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tickwire.schema.references import Person


@dataclass(slots=True)
class InputStats:
    """The server's counts for one player."""

    used: int = 0
    missed: int = 0
    """Ticks whose input had not arrived."""
    presses: int = 0
    """Ticks on which a press acted."""
    waited: float = 0.0
    """The seconds that the used inputs spent waiting for their ticks, in all."""
    false_claims: int = 0
    """Inputs whose drawn time was moved, because it could not be true or was too far behind."""
    refused_moves: int = 0


class Player(Person):
    """Someone in the game. Other attributes may be set on a player; they stay local.

    A client knows only the `id`. The rest is filled in on the server.
    """

    def __init__(self, id: int) -> None:
        self._tw_id = id
        self.key: bytes | None = None
        """The public half of the player's `Identity`; None for a bot."""
        self.connected = False
        self.rtt = 0.0
        self.added_delay = 0.0
        """The part of `rtt` that `even_latency` has added."""
        self.inputs = InputStats()

    @property
    def id(self) -> int:
        return self._tw_id

    def __repr__(self) -> str:
        return f"Player({self._tw_id})"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
