"""What game code can do on a client: in the view, and in prediction."""

from collections.abc import Callable, Sequence
from typing import Any

from tickwire.client.effects import EffectLog
from tickwire.game.accessors import (
    shape_of,
)
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Request
from tickwire.game.handles import id_of
from tickwire.game.player import Player, PlayerCache
from tickwire.game.role import Brain, Role
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.ids import LOCAL_IDS, NOBODY
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.game.store import GAME_ID
from tickwire.replication.messages import CallMessage


class ViewRole(Role):
    def __init__(
        self, seed: bytes, guard: ErrorGuard, send: Callable[[CallMessage, RpcArguments], Any]
    ) -> None:
        super().__init__(seed, guard)
        self.me: Player | None = None
        self._send = send
        self.players = PlayerCache()

    def player(self, id: int) -> Player:
        return self.players.get(id)

    def call(
        self, target: Any, rpc: RpcSignature, arguments: RpcArguments, to: Sequence[Player] | None
    ) -> Any:
        if rpc.to != "server" or to is not None:
            raise UsageError(f"{rpc.label} goes to clients, so only the server can call or aim it")
        if id_of(target) != GAME_ID and target.owner is not self.me:
            raise UsageError(f"only its owner may call {rpc.label}")
        return self._send(CallMessage.of(target, rpc, arguments), arguments)


class PredictionRole(Role):
    """A predicted tick may be run many times, so nothing comes of it but state and effects."""

    def __init__(self, view: ViewRole, effects: EffectLog, seeds: dict[int, int]) -> None:
        super().__init__(view.random.randbytes(32), view.guard)
        self.seeds = seeds
        self._view = view
        self._effects = effects

    def player(self, id: int) -> Player | None:
        return self._view.player(id)

    def call(
        self, target: Any, rpc: RpcSignature, arguments: RpcArguments, to: Sequence[Player] | None
    ) -> Any:
        # Code that the owner alone runs is never replayed, and no server will repeat it.
        alone = self._actor is not None and shape_of(self._actor).owner_sent
        unspawned = id_of(target) in LOCAL_IDS
        if alone and rpc.to == "server" and not unspawned:
            return self._view.call(target, rpc, arguments, to)
        if not rpc.effect:
            return Request("refused", reason="calls are dropped in predicted code")
        for_us = to is None or any(player is self._view.me for player in to)
        if for_us and not (self.muted or unspawned) and (alone or self.slot != NOBODY):
            self._effects.predict(target, rpc, arguments, self.tick, certain=alone)
        return None

    def add_bot(self, play: Brain | None) -> Player:
        return Player(0)

    def kick(self, player: Player, reason: str) -> None:
        pass

    def ban(self, player: Player, reason: str, seconds: float, address: bool) -> None:
        pass
