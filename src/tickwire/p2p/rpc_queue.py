"""Runs `"owner"` and `"all"` calls on the view, once each, when their ticks are confirmed.

As under a server, an effect of code that this player predicts is raised at once, and then confirmed
or cancelled. A player who is cut off may have confirmed ticks that the others never will, so other
calls, and the answers to its commands, are held until every player has confirmed their tick.
"""

from typing import Any

from tickwire.client.call_queue import PendingCall, refuse
from tickwire.client.effects import EffectLog
from tickwire.game.handles import id_of
from tickwire.game.player import Player
from tickwire.game.role import RpcCall
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.schema.references import PlayerReferent
from tickwire.game.schema.signatures import RpcSignature
from tickwire.p2p.frame_view import FrameView
from tickwire.p2p.peer_match import TickResult
from tickwire.replication.call_handling import is_client_rpc, run_client_call, take_reply
from tickwire.replication.messages import CallMessage, CallReply


class RpcQueue:
    """Holds the calls and replies from a match's ticks until they may run on the view."""

    def __init__(self, view: FrameView) -> None:
        self.me: Player | None = None
        self.token = b""
        self.requests: dict[int, PendingCall] = {}
        self.effects_through = 0
        """Up to this tick, effects have been raised already, before the timeline went back."""
        self._view = view
        self._effects = EffectLog(view, self)
        self._calls: list[tuple[RpcSignature, int, bytes]] = []
        self._answers: list[tuple[PendingCall, CallReply]] = []
        self._originals: dict[int, Any] = {}
        """The match's objects for what the calls name, since the view may never have had them."""

    def entity(self, id: int) -> Any:
        return self._view.recall(id, self._originals.get(id))

    def player(self, id: int) -> Any:
        return self._view.player(id)

    def predict_effects(self, run: TickResult) -> None:
        for call in run.calls if run.tick > self.effects_through else ():
            if self._is_ours(call) and self._is_predicted(call):
                self._keep_originals(call)
                target, rpc, arguments = call.target, call.rpc, call.arguments
                self._effects.predict(target, rpc, arguments, run.tick, certain=False)

    def roll_back(self, tick: int) -> None:
        self._effects.roll_back(tick)

    def confirm(self, run: TickResult, *, hold: bool = False) -> None:
        """With `hold`, only the effects are raised, and the rest wait for `release`."""
        for call in run.calls:
            if run.tick > self.effects_through if call.rpc.effect else not hold:
                self._queue(call, run.tick)
        if not hold:
            self._take_answers(run)
        self._effects.cancel_before(run.tick)

    def release(self, run: TickResult, *, answers: bool = True) -> None:
        for call in run.calls:
            if not call.rpc.effect:
                self._queue(call, run.tick)
        if answers:
            self._take_answers(run)

    def _queue(self, call: RpcCall, tick: int) -> None:
        if self._is_ours(call):
            target = id_of(call.target)
            message = CallMessage(0, call.rpc, target, b"", tick)
            if not (self._is_predicted(call) and self._effects.confirm(message)):
                self._keep_originals(call)
                self.add(call.rpc, target, call.arguments.data)

    def _take_answers(self, run: TickResult) -> None:
        for token, reply in run.answers:
            if token == self.token and reply.number in self.requests:
                self._answers.append((self.requests.pop(reply.number), reply))

    def add(self, rpc: RpcSignature, target: int, arguments: bytes) -> None:
        self._calls.append((rpc, target, arguments))

    def _is_ours(self, call: RpcCall) -> bool:
        return call.to is None or (self.me is not None and self.me in call.to)

    def _is_predicted(self, call: RpcCall) -> bool:
        return self.me is not None and call.slot in (EVERYONE, slot_of(self.me.id))

    def _keep_originals(self, call: RpcCall) -> None:
        named: list[Any] = [call.target, *call.arguments.referents]
        for each in named:
            if not isinstance(each, PlayerReferent):
                self._originals[id_of(each)] = each

    def deliver(self) -> None:
        """Call after the view has been drawn."""
        self._effects.deliver(self._view.events)
        calls, self._calls = self._calls, []
        for rpc, id, arguments in calls:
            # An id may name an entity of another type after a rollback.
            if (target := self.entity(id)) is not None and is_client_rpc(target, rpc):
                run_client_call(self._view.role, self._view.events, target, rpc, arguments, self)
        answers, self._answers, self._originals = self._answers, [], {}
        for call, reply in answers:
            take_reply(call.request, call.message.rpc, reply, self)

    def discard(self) -> None:
        self._calls, self._originals = [], {}

    def abandon(self) -> None:
        self._effects.cancel_before(float("inf"))
        self.deliver()
        self.refuse_requests("the match ended before the answer came")

    def refuse_requests(self, reason: str) -> None:
        refuse(self.requests.values(), reason)
        self.requests.clear()
