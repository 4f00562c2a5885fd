"""Plays a game under the tracer on each link, and turns what that shows into findings."""

from collections.abc import Callable, Iterator

import tickwire as tw
from tickwire.testing import Link
from tickwire.tools.lab import run_findings
from tickwire.tools.lab.blame import blame
from tickwire.tools.lab.findings import Finding
from tickwire.tools.lab.game_errors import ErrorCollector
from tickwire.tools.lab.global_sources import GlobalSources
from tickwire.tools.lab.misprediction_findings import finding_for
from tickwire.tools.lab.suspects import MispredictionCause as Why
from tickwire.tools.lab.traced_run import RunEvidence, TracedRun

_GLOBAL = (Why.RANDOM, Why.CLOCK)


class Investigation:
    """The traced runs of one game. Call `play` for each link, and then `findings`."""

    def __init__(
        self, game: type[tw.Game], seconds: float, seed: int, sources: GlobalSources
    ) -> None:
        self.errors = ErrorCollector()
        """Install this for as long as the game is run, here or in trials."""
        self.runs: dict[str, RunEvidence] = {}
        self._game, self._seconds, self._seed, self._sources = game, seconds, seed, sources

    def play(self, name: str, link: Callable[[], Link]) -> None:
        seed = self._seed + len(self.runs)  # so that the bots go somewhere else on each link
        run = self._run(link(), seed, aligned=False)
        if any(each.suspect.cause in _GLOBAL for each in blame({name: run})):
            # A game may use them only for sparks or for a log. Then aligning them changes nothing.
            aligned = self._run(link(), seed, aligned=True)
            if _outcome(aligned) == _outcome(run):
                for incident in run.incidents:
                    kept = (each for each in incident.suspects if each.cause not in _GLOBAL)
                    incident.suspects = {each: incident.suspects[each] for each in kept}
        self.runs[name] = run

    def _run(self, link: Link, seed: int, *, aligned: bool) -> RunEvidence:
        try:
            run = TracedRun(self._game, link, seed, self._sources, aligned=aligned)
        except Exception as error:  # The game's own __init__ and on_start have no guard.
            self.errors.add(error)
            return RunEvidence(disconnection="The game could not be started.")
        return run.run(self._seconds, self.errors)

    def findings(self) -> Iterator[Finding]:
        yield from run_findings.error_findings(self.errors.errors.values())
        played = {link: run for link, run in self.runs.items() if run.seconds}
        if not played:
            yield run_findings.not_started(next(iter(self.runs.values())).disconnection)
            return
        yield from run_findings.disconnections(self.runs)
        yield from run_findings.untried(self._game, played.values())
        yield from run_findings.declaration_findings(self._game)
        seconds = {link: run.seconds for link, run in played.items()}
        for blamed in blame(played):
            if blamed.suspect.cause is not Why.ERROR:  # The error itself has been reported.
                yield finding_for(blamed, seconds)


def _outcome(run: RunEvidence) -> list[str]:
    return [str(incident.report) for incident in run.incidents]
