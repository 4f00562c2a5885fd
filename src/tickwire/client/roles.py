"""What game code can do on a client: in the view, and in prediction."""

from collections.abc import Callable
from typing import Any

from tickwire.client.effects import EffectLog
from tickwire.game.error_guard import ErrorGuard
from tickwire.game.events import Request
from tickwire.game.handles import id_of
from tickwire.game.player import Player, PlayerCache
from tickwire.game.role import RepeatedRole, Role, RpcCall
from tickwire.game.schema.errors import UsageError
from tickwire.game.schema.ids import LOCAL_IDS, NOBODY
from tickwire.game.schema.signatures import RpcArguments
from tickwire.replication.call_handling import may_call
from tickwire.replication.messages import CallMessage

_DROPPED = "calls are dropped in predicted code"
_IGNORING_ERRORS = ErrorGuard(lambda error: None)


class ViewRole(Role):
    """The role of a client's view, from which the player's program calls the server."""

    def __init__(
        self, seed: bytes, guard: ErrorGuard, send: Callable[[CallMessage, RpcArguments], Any]
    ) -> None:
        super().__init__(seed, guard)
        self.me: Player | None = None
        self._send = send
        self.players = PlayerCache()

    def player(self, id: int) -> Player:
        return self.players.get(id)

    def _call_server(self, call: RpcCall) -> Any:
        target, rpc, arguments, to, _ = call
        if to is not None:
            raise UsageError(f"{rpc.label} goes to the server, so it cannot be aimed at players")
        if not may_call(self.me, target):
            raise UsageError(f"only its owner may call {rpc.label}")
        return self._send(CallMessage.of(target, rpc, arguments), arguments)


class PredictionRole(RepeatedRole):
    """The role of predicted code, which may run many times, so only state and effects count."""

    def __init__(self, view: ViewRole, effects: EffectLog) -> None:
        super().__init__(view.random.randbytes(32), view.guard)
        self._view = view
        self._effects = effects

    def act(self, entity: Any, controlling: bool = False) -> None:
        """Some errors are not the game's. What the old states of muted code name may have gone,
        and the code of another player's entity may lack the fields that only they are sent.
        """
        super().act(entity, controlling)
        lacks_fields = controlling or (entity is not None and entity._tw_shape.owner_only)
        is_guessed = lacks_fields and getattr(entity, "owner", None) not in (None, self._view.me)
        self.guard = _IGNORING_ERRORS if self.muted or is_guessed else self._view.guard

    def player(self, id: int) -> Player | None:
        return self._view.player(id)

    def _call_server(self, call: RpcCall) -> Any:
        # Code that the owner alone runs is never replayed, and no server will repeat it.
        if self._is_in_owner_code and id_of(call.target) not in LOCAL_IDS:
            return self._view.call(call.target, call.rpc, call.arguments, call.to)
        return Request("refused", reason=_DROPPED)

    def _call_clients(self, call: RpcCall) -> Any:
        target, rpc, arguments, to, slot = call
        if not rpc.effect:
            return Request("refused", reason=_DROPPED)
        alone, for_us = self._is_in_owner_code, to is None or self._view.me in to
        if for_us and not (self.muted or id_of(target) in LOCAL_IDS) and (alone or slot != NOBODY):
            self._effects.predict(target, rpc, arguments, self.tick, certain=alone)
        return None
