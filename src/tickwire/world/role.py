"""What game code can ask of the place where it runs. The answers here are a client's."""

import random
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tickwire.schema.errors import UsageError
from tickwire.schema.inputs import Input
from tickwire.schema.signatures import Arguments, Signature
from tickwire.world.player import Player

if TYPE_CHECKING:
    from tickwire.world.store import Store

Brain = Callable[[Player], Input | None]


class Role:
    is_authority = False

    def __init__(self, seed: bytes) -> None:
        self.tick = 0
        self.random = random.Random(seed)
        self.caller: Player | None = None

    def player(self, id: int) -> Player | None:
        raise NotImplementedError

    def call(
        self, target: Any, rpc: Signature, arguments: Arguments, to: Sequence[Player] | None
    ) -> None:
        raise NotImplementedError

    def seen_by(self, player: Player) -> "Store | None":
        """The world as this player drew it, or None for the present one."""
        return None

    def add_bot(self, play: Brain | None) -> Player:
        raise UsageError("add_bot() is for the server")

    def kick(self, player: Player, reason: str) -> None:
        raise UsageError("kick() is for the server")
