"""`tw.Player`."""

from typing import TYPE_CHECKING, Any

from tickwire.schema.references import Referent


class Player(Referent):
    """Someone in the game. Other attributes may be set on a player; they stay local.

    A client knows only the `id`. The rest is filled in on the server.
    """

    def __init__(self, id: int) -> None:
        self._id = id
        self.key: bytes | None = None
        """The public half of the player's `Identity`; None for a bot."""
        self.connected = False
        self.rtt = 0.0

    @property
    def id(self) -> int:
        return self._id

    def __repr__(self) -> str:
        return f"Player({self._id})"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
