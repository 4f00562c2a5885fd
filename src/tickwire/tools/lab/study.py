"""Everything that one `tickwire lab` measures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import tickwire as tw
from tickwire.client.tuning import Tuning
from tickwire.testing import Link
from tickwire.tools.bench.recording import Recording
from tickwire.tools.lab.race import Races, race
from tickwire.tools.lab.reckoning import Reckoned, reckon, thresholds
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

    game: str
    seconds: float
    seed: int
    links: dict[str, dict[str, Figures]] = field(default_factory=dict)
    """By link and variant."""
    races: list[Races] = field(default_factory=list)
    reckoning: list[Reckoned] = field(default_factory=list)


def run_study(
    game: type[tw.Game],
    links: Mapping[str, Callable[[], Link]],
    recording: Recording | None,
    seconds: float,
    seed: int,
    progress: Callable[[float], None],
) -> Study:
    study = Study(game.__name__, seconds, seed)

    def trial(link: str, variant: str) -> None:
        setup = TrialSetup(game, links[link], seed=seed, **VARIANTS[variant])
        trace = links[link]().down.trace
        figures = Trial(setup, max(trace.duration, seconds) if trace else seconds).run()
        figures.response = response_time(setup)
        study.links.setdefault(link, {})[variant] = figures

    def races(cap: float) -> None:
        study.races.append(race(cap, max(round(seconds * _RACES_A_SECOND), 1), seed))

    def reckoning(match: Recording, model: Any, threshold: float | None) -> None:
        study.reckoning.append(reckon(match, model, threshold, seconds))

    jobs: list[Callable[[], None]] = [partial(trial, link, v) for link in links for v in VARIANTS]
    jobs += [partial(races, cap) for cap in (0, _EVEN_LATENCY)]
    if recording:
        jobs.append(partial(reckoning, recording, "velocity", None))
        for model in ("velocity", "acceleration"):
            jobs += [partial(reckoning, recording, model, each) for each in thresholds(recording)]
    for done, job in enumerate(jobs):
        progress(done / len(jobs))
        job()
    return study
