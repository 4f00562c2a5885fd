"""One run in which two bots play, and each misprediction is traced to what may have caused it."""

import contextlib
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import tickwire as tw
from tickwire.game.events import Misprediction
from tickwire.game.game import schema_of
from tickwire.testing import Link, Simulation
from tickwire.tools.lab.call_tracer import CallTracer, Subject
from tickwire.tools.lab.game_errors import ErrorCollector
from tickwire.tools.lab.generated_input import InputGenerator, any_call, any_hello
from tickwire.tools.lab.global_sources import GlobalSources, seed_generators
from tickwire.tools.lab.seeking_bot import SeekingBot
from tickwire.tools.lab.suspects import Suspect, SuspectFinder

_JOIN_SECONDS = 3.0
_SWEEPING = 0.25
"""For this share of a run the watched bot sweeps its controls. After that it seeks contact."""
_CALLING = 0.75
"""From this share of a run on, it also calls RPCs. They come last, since one may end the match."""
_READS_A_SECOND = 40_000
_LEAST_SECONDS = 10.0
_STEP_SECONDS = 0.5
_KEPT_SECONDS = 6.0


@dataclass
class Incident:
    """A misprediction, with everything that differed in the ticks that led to it."""

    report: Misprediction
    cls: Any
    suspects: dict[Suspect, float]


@dataclass
class RunEvidence:
    """What one traced run saw."""

    seconds: float = 0.0
    incidents: list[Incident] = field(default_factory=list)
    harmless: Counter[tuple[str, Suspect]] = field(default_factory=Counter)
    """By entity type, on how many ticks each difference was there and the prediction was right."""
    predicted_ticks: int = 0
    spawned: set[type] = field(default_factory=set)
    owned: set[type] = field(default_factory=set)
    controlled: set[type] = field(default_factory=set)
    """The types of which an entity existed, had an owner, and had its `control` run."""
    disconnection: str = ""


class TracedRun:
    """Plays one game on one link, with a `CallTracer` on the server and on the first client."""

    def __init__(
        self, game: type[tw.Game], link: Link, seed: int, sources: GlobalSources, *, aligned: bool
    ) -> None:
        seed_generators(seed)
        self._game, self._rng, self._evidence = game, random.Random(seed), RunEvidence()
        self._sim: Simulation[Any] = Simulation(game, seed, raise_errors=False)
        self._tracer = CallTracer(game, sources, lambda: self._sim.now, aligned=aligned)
        self._sweep, self._seek = InputGenerator(game, seed), SeekingBot(game, seed)
        self._other = SeekingBot(game, seed + 1)
        self._client = self._sim.join(link, self._frame, hello=any_hello(game, 0))
        self._share = 0.0
        self._reported = self._reviewed = 0
        self._wrong_ticks: set[int] = set()

    def run(self, seconds: float, errors: ErrorCollector) -> RunEvidence:
        sim, client, evidence = self._sim, self._client, self._evidence
        with self._tracer.installed():
            while not client.connected and not client.error:
                sim.run(0.1)
            sim.join(Link(), self._other_frame, 30, hello=any_hello(self._game, 1))
            while (share := self._share_done(seconds + _JOIN_SECONDS)) < 1 and not client.error:
                self._share = share
                if self._share >= _CALLING:
                    errors.has_made_up_calls |= self._call_an_rpc()
                sim.run(_STEP_SECONDS)
                evidence.seconds += _STEP_SECONDS
                self._take_census()
                self._review(sim.game.tick - schema_of(self._game).ticks(_KEPT_SECONDS))
            self._review(sim.game.tick - schema_of(self._game).ticks(1))
        if client.error and not errors.has_made_up_calls:
            evidence.disconnection = str(client.error)
        errors.has_made_up_calls, evidence.controlled = False, self._tracer.controlled
        return evidence

    def _share_done(self, length: float) -> float:
        """A game that is costly to trace is played for less time."""
        played, cost = self._evidence.seconds, self._tracer.reads / (_READS_A_SECOND * length)
        return max(played / length, min(cost, played / _LEAST_SECONDS))

    def _frame(self, client: tw.Client[Any]) -> tw.Input | None:
        self._tracer.is_clients_turn, now = True, self._sim.now
        if client.player is None:
            return None
        for report in client.mispredictions:
            if report.tick > self._reported:
                self._reported = report.tick
                self._examine(report, client.player)
        if self._share < _SWEEPING:
            return self._sweep.controls(now, pressing=True)
        return self._seek.controls(now, self._sim.game.world, client.player.id)

    def _other_frame(self, client: tw.Client[Any]) -> tw.Input | None:
        self._tracer.is_clients_turn = False
        if client.player is None:
            return None
        return self._other.controls(self._sim.now, self._sim.game.world, client.player.id)

    def _call_an_rpc(self) -> bool:
        client = self._client
        call = client.player and any_call(client.game, client.player, self._rng)
        if call:
            target, rpc, values = call
            with contextlib.suppress(TypeError, ValueError, ConnectionError):
                getattr(target, rpc.name)(**values)
        return bool(call)

    def _take_census(self) -> None:
        for entity in self._sim.game.world.all(tw.Entity):
            self._evidence.spawned.add(type(entity))
            if entity.owner is not None:
                self._evidence.owned.add(type(entity))

    def _examine(self, report: Misprediction, player: tw.Player) -> None:
        cls = next(each for each in self._game.entities if each.__name__ == report.entity)
        first = min(report.agreed_tick + 1, report.tick)
        subjects = [Subject(cls, report.id)]
        if report.field == "exists":  # Any predicted code may have spawned or despawned it.
            first = report.agreed_tick
            calls = (self._tracer.client.get(tick, {}) for tick in range(first, report.tick + 1))
            subjects += dict.fromkeys(actor for each in calls for actor, _ in each)
        ticks = range(max(first, self._reviewed), report.tick + 1)
        self._wrong_ticks.update(ticks)
        suspects = SuspectFinder(self._tracer, player.id).find(subjects, ticks)
        self._evidence.incidents.append(Incident(report, cls, suspects))

    def _review(self, until: int) -> None:
        """Count what differed on the ticks that were predicted rightly, and then forget them."""
        tracer, player = self._tracer, self._client.player
        for tick in range(self._reviewed, until):
            calls = tracer.client.get(tick, {})
            self._evidence.predicted_ticks += bool(calls)
            if player and tick not in self._wrong_ticks:
                subjects = {s for call in calls.values() for s in (call.actor, *call.changes)}
                finder = SuspectFinder(tracer, player.id)
                self._evidence.harmless.update(
                    {
                        (s.cls.__name__, found)
                        for s in subjects
                        for found in finder.find([s], [tick])
                    }
                )
            tracer.client.pop(tick, None)
            tracer.server.pop(tick, None)
        self._reviewed = max(self._reviewed, until)
