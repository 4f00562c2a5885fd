"""Runs `"owner"` and `"all"` calls on the view, once each, when their ticks are confirmed.

As under a server, an effect of code that this player predicts is raised at once, and then confirmed
or cancelled. A player who is cut off may have confirmed ticks that the others never will, so other
calls, and the answers to its commands, are held until every player has confirmed their tick.
"""

from typing import Any, NamedTuple

from tickwire.client.effects import EffectLog
from tickwire.codec.buffers import Reader
from tickwire.game.accessors import (
    shape_of,
)
from tickwire.game.events import Event, Request, events_of
from tickwire.game.handles import id_of
from tickwire.game.player import Player
from tickwire.game.schema.ids import EVERYONE, slot_of
from tickwire.game.schema.references import PlayerReferent
from tickwire.game.schema.signatures import RpcSignature
from tickwire.p2p.frame_view import FrameView
from tickwire.p2p.peer_match import ClientCall, CommandResult, TickResult
from tickwire.replication.messages import CallMessage


class UnansweredCall(NamedTuple):
    rpc: RpcSignature
    request: Request[Any]
    command: bytes
    """To send again, if the turn that had it is undone."""


class RpcQueue:
    def __init__(self, view: FrameView) -> None:
        self.me: Player | None = None
        self.token = b""
        self.requests: dict[int, UnansweredCall] = {}
        self.effects_through = 0
        """Up to this tick, effects have been raised already, before the timeline went back."""
        self.schema, self.role = view.schema, view.role
        self.events: list[Event] = view.events
        self._view = view
        self._effects = EffectLog(self)
        self._calls: list[tuple[RpcSignature, int, bytes]] = []
        self._answers: list[tuple[UnansweredCall, CommandResult]] = []
        self._originals: dict[int, Any] = {}

    @property
    def game(self) -> Any:
        return self._view.game

    def entity(self, id: int) -> Any:
        return self._view.recall(id, self._originals.get(id))

    def player(self, id: int) -> Any:
        return self._view.player(id)

    def foresee(self, run: TickResult) -> None:
        for cue in run.cues if run.tick > self.effects_through else ():
            if self._is_ours(cue) and self._is_predicted(cue):
                self._note(cue)
                self._effects.predict(cue.target, cue.rpc, cue.arguments, run.tick, certain=False)

    def roll_back(self, tick: int) -> None:
        self._effects.roll_back(tick)

    def confirm(self, run: TickResult, *, hold: bool = False) -> None:
        """With `hold`, only the effects are raised, and the rest wait for `release`."""
        for cue in run.cues:
            if run.tick > self.effects_through if cue.rpc.effect else not hold:
                self._raise(cue, run.tick)
        if not hold:
            self._take_answers(run)
        self._effects.cancel_before(run.tick, 0)

    def release(self, run: TickResult, *, answers: bool = True) -> None:
        for cue in run.cues:
            if not cue.rpc.effect:
                self._raise(cue, run.tick)
        if answers:
            self._take_answers(run)

    def _raise(self, cue: ClientCall, tick: int) -> None:
        if self._is_ours(cue):
            target = id_of(cue.target)
            call = CallMessage(0, cue.rpc, target, b"", tick)
            if not (self._is_predicted(cue) and self._effects.confirm(call)):
                self._note(cue)
                self.add(cue.rpc, target, cue.arguments.data)

    def _take_answers(self, run: TickResult) -> None:
        for answer in run.answers:
            if answer.token == self.token and answer.number in self.requests:
                self._answers.append((self.requests.pop(answer.number), answer))

    def add(self, rpc: RpcSignature, target: int, arguments: bytes) -> None:
        self._calls.append((rpc, target, arguments))

    def _is_ours(self, cue: ClientCall) -> bool:
        return cue.to is None or (self.me is not None and self.me in cue.to)

    def _is_predicted(self, cue: ClientCall) -> bool:
        return (
            cue.rpc.effect and self.me is not None and cue.slot in (EVERYONE, slot_of(self.me.id))
        )

    def _note(self, cue: ClientCall) -> None:
        named: list[Any] = [cue.target, *cue.arguments.referents]
        for each in named:
            if not isinstance(each, PlayerReferent):
                self._originals[id_of(each)] = each

    def deliver(self) -> None:
        """Call after the view has been drawn."""
        self._effects.deliver()
        calls, self._calls = self._calls, []
        for rpc, id, arguments in calls:
            target, values = self.entity(id), rpc.unpack(Reader(arguments), self)
            if target is None or values is None or rpc not in shape_of(target).rpcs:
                continue
            self.events += events_of(rpc, target, values)
            self.role.guard.run(rpc.bind(target, values))
        answers, self._answers, self._originals = self._answers, [], {}
        for (rpc, request, _), answer in answers:
            if answer.refusal is None:
                request.result = rpc.unpack_result(Reader(answer.result), self)
            request.status = "confirmed" if answer.refusal is None else "refused"
            request.reason = answer.refusal or ""

    def discard(self) -> None:
        self._calls, self._originals = [], {}

    def abandon(self) -> None:
        self._effects.cancel_before(float("inf"), 0)
        self.deliver()
        self.refuse_requests("the match ended before the answer came")

    def refuse_requests(self, reason: str) -> None:
        for _, request, _ in self.requests.values():
            request.status, request.reason = "refused", reason
        self.requests.clear()
