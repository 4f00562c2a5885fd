"""Effects that this client predicts: each is raised once, and then confirmed or cancelled.

A replay raises the same effects again, perhaps a tick or two from where they were, and so does the
server. Each is paired with the nearest one of the same method and source that is not yet paired.
Only the server's word settles an effect. Snapshots say how many it has sent us, so we can tell one
that will never come from one that is still on its way.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tickwire.codec.buffers import Reader
from tickwire.game.events import Cancelled, Confirmed, Effect, Event, Raised
from tickwire.game.handles import id_of
from tickwire.game.schema.ids import PREDICTED
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.signatures import RpcArguments, RpcSignature
from tickwire.game.store import GAME_ID, Store
from tickwire.replication.messages import CallMessage

_SHIFT_SECONDS = 0.25
"""How far apart two may be and still be the same, as when a press reaches the server late."""
_KEEP_SECONDS = 2.0


@dataclass(slots=True)
class _EffectEntry:
    """One effect that prediction or the server has raised."""

    rpc: RpcSignature
    source: int
    tick: int
    predicted: bool
    """Whether the present run of the prediction has raised it."""
    settled: bool
    effect: Effect | None = None


class EffectLog:
    """Pairs predicted effects with the server's, and gives the events for them."""

    def __init__(self, view: Store, names: IdResolver) -> None:
        """`names` finds the view's objects for the ids in an effect."""
        self._view, self._names = view, names
        self._shift = view.schema.ticks(_SHIFT_SECONDS)
        self._keep = view.schema.ticks(_KEEP_SECONDS)
        self._entries: list[_EffectEntry] = []
        self._new: list[tuple[_EffectEntry, Any, RpcArguments]] = []
        self._verdicts: list[tuple[_EffectEntry, Callable[[Effect], Event]]] = []
        self._predicted: dict[int, Any] = {}

    def predict(
        self, source: Any, rpc: RpcSignature, arguments: RpcArguments, tick: int, *, certain: bool
    ) -> None:
        unpaired = (entry for entry in self._entries if not entry.predicted)
        if entry := self._nearest(unpaired, rpc, id_of(source), tick):
            entry.predicted, entry.tick = True, tick
            return
        entry = _EffectEntry(rpc, id_of(source), tick, True, False)
        self._new.append((entry, source, arguments))
        if certain:
            self._verdicts.append((entry, Confirmed))
        else:
            self._entries.append(entry)

    def roll_back(self, tick: int) -> None:
        for entry in self._entries:
            entry.predicted &= entry.tick <= tick

    def confirm(self, call: CallMessage) -> bool:
        """The server has raised one in code that we predict. False if we had not predicted it."""
        pending = (entry for entry in self._entries if not entry.settled)
        if entry := self._nearest(pending, call.rpc, call.target, call.tick):
            entry.settled = True
            self._verdicts.append((entry, Confirmed))
            return True
        self._entries.append(_EffectEntry(call.rpc, call.target, call.tick, False, True))
        return False

    def cancel_before(self, tick: float) -> None:
        """Call this once every effect that the server raised up to this tick has arrived."""
        for entry in self._entries:
            if not entry.settled and entry.tick + self._shift <= tick:
                entry.settled = entry.predicted = True
                self._verdicts.append((entry, Cancelled))
        self._entries = [e for e in self._entries if not e.settled or e.tick + self._keep > tick]

    def deliver(self, events: list[Event]) -> None:
        """Run the new effects, and add to the view's `events`. Call once it has been drawn."""
        new, self._new = self._new, []
        for entry, source, arguments in new:
            self._predicted = {e.id: e for e in arguments.referents if e is not self.player(e.id)}
            self._predicted[entry.source] = source
            target = self._view.game if entry.source == GAME_ID else self.entity(entry.source)
            if (values := entry.rpc.unpack(Reader(arguments.data), self)) is not None:
                entry.effect = Effect(entry.rpc.name, target, values)
                events.append(Raised(entry.effect))
                self._view.role.guard.run(entry.rpc.bind(target, values))
        verdicts, self._verdicts = self._verdicts, []
        events += [event(entry.effect) for entry, event in verdicts if entry.effect]

    def entity(self, id: int) -> Any:
        """The view's, or prediction's own if it has gone before it could be drawn."""
        found = self._names.entity(id)
        return self._predicted.get(id) if found is None else found

    def player(self, id: int) -> Any:
        return self._names.player(id)

    def _nearest(
        self, entries: Iterable[_EffectEntry], rpc: RpcSignature, source: int, tick: int
    ) -> _EffectEntry | None:
        # A projectile that started in the past is on another timeline, so allow it more.
        reach = self._keep if source >= PREDICTED else self._shift
        alike = [
            e for e in entries if (e.rpc, e.source) == (rpc, source) and abs(e.tick - tick) <= reach
        ]
        return min(alike, key=lambda entry: abs(entry.tick - tick), default=None)
