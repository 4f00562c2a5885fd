"""Everything that one `tickwire lab` measures."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import tickwire as tw
from tickwire.client.tuning import Tuning
from tickwire.testing import Link
from tickwire.tools.bench.recording import Recording
from tickwire.tools.lab.findings import LabVerdict
from tickwire.tools.lab.global_sources import GlobalSources
from tickwire.tools.lab.investigation import Investigation
from tickwire.tools.lab.link_words import describe_link
from tickwire.tools.lab.race import Races, race
from tickwire.tools.lab.reckoning import Reckoned, reckon, thresholds
from tickwire.tools.lab.shooting_range import Range
from tickwire.tools.lab.trial import Figures, Trial, TrialSetup, response_time

DEFAULTS = "defaults"
FIXED = "fixed 100 ms buffer"
VARIANTS: dict[str, dict[str, Any]] = {
    DEFAULTS: {},
    "no prediction": {"tuning": Tuning(prediction=False)},
    "no interpolation": {"tuning": Tuning(interpolation=False)},
    "no extrapolation": {"tuning": Tuning(extrapolation=False)},
    "no input redundancy": {"tuning": Tuning(redundancy=False)},
    FIXED: {"tuning": Tuning(fixed_buffer=0.1)},
    "20 frames a second": {"fps": 20},
    "240 frames a second": {"fps": 240},
}
_EVEN_LATENCY = 0.25
_RACES_A_SECOND = 10


@dataclass
class Study:
    """All the results of one `tickwire lab`."""

    verdict: LabVerdict
    game: str
    is_built_in: bool
    """Whether the game is the lab's own, since the user gave none."""
    seconds: float
    seed: int
    link_descriptions: dict[str, str]
    links: dict[str, dict[str, Figures]] = field(default_factory=dict)
    """By link and variant."""
    races: list[Races] = field(default_factory=list)
    reckoning: list[Reckoned] = field(default_factory=list)

    def defaults(self) -> dict[str, Figures]:
        """By link, the run with every technique on."""
        return {link: runs[DEFAULTS] for link, runs in self.links.items()}


def run_study(
    game: type[tw.Game],
    links: Mapping[str, Callable[[], Link]],
    recording: Recording | None,
    seconds: float,
    seed: int,
    sources: GlobalSources,
    progress: Callable[[float], None],
    *,
    verdict_only: bool = False,
) -> Study:
    """`sources` must have been made before the game was imported.

    The figures take most of the time, and `verdict_only` leaves them out.
    """
    described = {name: describe_link(name, link()) for name, link in links.items()}
    study = Study(LabVerdict.of([]), game.__name__, game is Range, seconds, seed, described)
    investigation = Investigation(game, seconds, seed, sources)

    def trials(link: str) -> Iterator[Callable[[], None]]:
        runs: dict[str, Figures] = {}

        def trial(variant: str) -> None:
            setup = TrialSetup(game, links[link], seed=seed, **VARIANTS[variant])
            trace = links[link]().down.trace
            if investigation.runs[link].seconds:
                with contextlib.suppress(tw.Disconnected):  # The verdict says why.
                    runs[variant] = Trial(setup, max(trace.duration if trace else 0, seconds)).run()
                    runs[variant].response = response_time(setup)
            if len(runs) == len(VARIANTS):
                study.links[link] = runs

        return (partial(trial, variant) for variant in VARIANTS)

    def races(cap: float) -> None:
        study.races.append(race(cap, max(round(seconds * _RACES_A_SECOND), 1), seed))

    def reckoning(match: Recording, model: Any, threshold: float | None) -> None:
        study.reckoning.append(reckon(match, model, threshold, seconds))

    jobs: list[Callable[[], None]] = [partial(investigation.play, *each) for each in links.items()]
    if not verdict_only:
        jobs += [trial for link in links for trial in trials(link)]
    if study.is_built_in and not verdict_only:
        jobs += [partial(races, cap) for cap in (0, _EVEN_LATENCY)]
    if recording:
        jobs.append(partial(reckoning, recording, "velocity", None))
        for model in ("velocity", "acceleration"):
            jobs += [partial(reckoning, recording, model, each) for each in thresholds(recording)]
    with investigation.errors.installed():
        for done, job in enumerate(jobs):
            progress(done / len(jobs))
            job()
    study.verdict = LabVerdict.of(investigation.findings())
    return study
