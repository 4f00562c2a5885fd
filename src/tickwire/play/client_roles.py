"""What game code can do on a client: in the view, and in prediction."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from tickwire.replication.messages import CallMessage
from tickwire.schema.errors import UsageError
from tickwire.schema.signatures import Arguments, Signature
from tickwire.world.player import Player
from tickwire.world.role import Brain, Role
from tickwire.world.store import GAME_ID


class ViewRole(Role):
    def __init__(self, seed: bytes, send: Callable[[CallMessage], None]) -> None:
        super().__init__(seed)
        self.me: Player | None = None
        self._send = send
        self._players: weakref.WeakValueDictionary[int, Player] = weakref.WeakValueDictionary()

    def player(self, id: int) -> Player:
        if (player := self._players.get(id)) is None:
            player = self._players[id] = Player(id)
        return player

    def call(
        self, target: Any, rpc: Signature, arguments: Arguments, to: Sequence[Player] | None
    ) -> None:
        if rpc.to != "server" or to is not None:
            raise UsageError(f"{rpc.label} goes to clients, so only the server can call or aim it")
        call = CallMessage(rpc, target._place.id, arguments.data)
        if call.target != GAME_ID and target.owner is not self.me:
            raise UsageError(f"only its owner may call {rpc.label}")
        call.check_size()
        self._send(call)


class PredictionRole(Role):
    """A predicted tick may be run many times, so it has no effect on anything else."""

    def __init__(self, seed: bytes, view: ViewRole) -> None:
        super().__init__(seed)
        self._view = view

    def player(self, id: int) -> Player:
        return self._view.player(id)

    def call(
        self, target: Any, rpc: Signature, arguments: Arguments, to: Sequence[Player] | None
    ) -> None:
        pass

    def add_bot(self, play: Brain | None) -> Player:
        return Player(0)

    def kick(self, player: Player, reason: str) -> None:
        pass
