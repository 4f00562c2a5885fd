"""Runs `"owner"` and `"all"` calls on the view, once each, when their ticks are confirmed.

As under a server, an effect of code that this player predicts is raised at once, and then confirmed
or cancelled.
"""

from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.latency.effects import EffectLog
from tickwire.match.match import Cue, Run
from tickwire.match.mirror import Mirror
from tickwire.replication.messages import CallMessage
from tickwire.schema.ids import EVERYONE, slot_of
from tickwire.schema.references import Person
from tickwire.schema.signatures import Signature
from tickwire.world.events import Event, Request, events_of
from tickwire.world.player import Player


class Cues:
    def __init__(self, view: Mirror) -> None:
        self.me: Player | None = None
        self.token = b""
        self.requests: dict[int, tuple[Signature, Request[Any]]] = {}
        self.schema, self.role = view.schema, view.role
        self.events: list[Event] = view.events
        self._view = view
        self._effects = EffectLog(self)
        self._calls: list[tuple[Signature, int, bytes]] = []
        self._runs: list[Run] = []
        self._originals: dict[int, Any] = {}

    @property
    def game(self) -> Any:
        return self._view.game

    def entity(self, id: int) -> Any:
        return self._view.recall(id, self._originals.get(id))

    def player(self, id: int) -> Any:
        return self._view.player(id)

    def foresee(self, run: Run) -> None:
        for cue in run.cues:
            if self._is_ours(cue) and self._is_predicted(cue):
                self._note(cue)
                self._effects.predict(cue.target, cue.rpc, cue.arguments, run.tick, certain=False)

    def roll_back(self, tick: int) -> None:
        self._effects.roll_back(tick)

    def confirm(self, run: Run) -> None:
        for cue in filter(self._is_ours, run.cues):
            target = cue.target._tw_place.id
            call = CallMessage(0, cue.rpc, target, b"", run.tick)
            if not (self._is_predicted(cue) and self._effects.confirm(call)):
                self._note(cue)
                self.add(cue.rpc, target, cue.arguments.data)
        if run.answers:
            self._runs.append(run)
        self._effects.cancel_before(run.tick, 0)

    def add(self, rpc: Signature, target: int, arguments: bytes) -> None:
        self._calls.append((rpc, target, arguments))

    def _is_ours(self, cue: Cue) -> bool:
        return cue.to is None or (self.me is not None and self.me in cue.to)

    def _is_predicted(self, cue: Cue) -> bool:
        return (
            cue.rpc.effect and self.me is not None and cue.slot in (EVERYONE, slot_of(self.me.id))
        )

    def _note(self, cue: Cue) -> None:
        named: list[Any] = [cue.target, *cue.arguments.referents]
        for each in named:
            if not isinstance(each, Person):
                self._originals[each._tw_place.id] = each

    def deliver(self) -> None:
        """Call after the view has been drawn."""
        self._effects.deliver()
        calls, self._calls = self._calls, []
        for rpc, id, arguments in calls:
            target, values = self.entity(id), rpc.unpack(Reader(arguments), self)
            if target is None or values is None or rpc not in target._tw_shape.rpcs:
                continue
            self.events += events_of(rpc, target, values)
            self.role.guard.run(rpc.bind(target, values))
        runs, self._runs, self._originals = self._runs, [], {}
        for answer in [answer for run in runs for answer in run.answers]:
            if answer.token == self.token and answer.number in self.requests:
                rpc, request = self.requests.pop(answer.number)
                if answer.refusal is None:
                    request.result = rpc.unpack_result(Reader(answer.result), self)
                request.status = "confirmed" if answer.refusal is None else "refused"
                request.reason = answer.refusal or ""

    def discard(self) -> None:
        self._calls, self._runs, self._originals = [], [], {}

    def abandon(self) -> None:
        self._effects.cancel_before(float("inf"), 0)
        self.deliver()
        for _, request in self.requests.values():
            request.status, request.reason = "refused", "the match ended before the answer came"
        self.requests.clear()
