"""Chooses one cause for each misprediction, out of the differences that came with it.

Much differs without doing harm: a hero may look at a moving enemy on every tick, and never touch
it. So a difference counts for as much as it was followed by a misprediction, over all the runs.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real

from tickwire.game.events import Misprediction
from tickwire.tools.lab.suspects import MispredictionCause as Why
from tickwire.tools.lab.suspects import Suspect, tolerance_of
from tickwire.tools.lab.traced_run import Incident, RunEvidence

Records = Mapping[tuple[str, str, Suspect], float]
"""By entity type, field and suspect, the share of its appearances that a misprediction followed."""

_ORDER = list(Why)
_DECISIVE = (Why.ERROR, Why.PACKET_LOSS, Why.TELEPORT)
"""These are enough to explain a misprediction, whatever else differed."""
_CONTACTS = (Why.CONTACT, Why.OUT_OF_RANGE)
_ALIKE = 0.8
"""A suspect whose record is this close to the worst one's counts as its equal."""
_IDLE = 0.1
"""A suspect with a record below this is not blamed for an error that rounding could make."""
_AFTERMATH_TICKS = 60
"""A correction gives the client rounded values, which may bring a few more in this time."""


@dataclass
class Blamed:
    """The mispredictions of one entity type that have one cause."""

    entity: str
    suspect: Suspect
    reports: list[Misprediction] = field(default_factory=list)
    by_link: Counter[str] = field(default_factory=Counter)
    longest_streak: int = 0
    """The most ticks for which one such misprediction followed another."""


def blame(runs: Mapping[str, RunEvidence]) -> list[Blamed]:
    records = _records(runs.values())
    found: dict[tuple[str, Suspect], Blamed] = {}
    for link, run in runs.items():
        streaks: dict[tuple[str, Suspect], tuple[int, int]] = {}
        for report, suspect in _causes(run, records):
            key = report.entity, suspect._replace(detail="")
            blamed = found.setdefault(key, Blamed(*key))
            blamed.reports.append(report)
            blamed.by_link[link] += 1
            length, last = streaks.get(key, (0, 0))
            streaks[key] = length + 1 if report.agreed_tick <= last else 1, report.tick
            blamed.longest_streak = max(blamed.longest_streak, streaks[key][0])
    return list(found.values())


def _records(runs: Collection[RunEvidence]) -> Records:
    present = sum((run.harmless for run in runs), Counter())
    harmful: Counter[tuple[str, str, Suspect]] = Counter()
    for incident in (each for run in runs for each in run.incidents):
        for suspect in incident.suspects:
            present[incident.report.entity, suspect] += 1
            harmful[incident.report.entity, incident.report.field, suspect] += 1
    return {key: count / present[key[0], key[2]] for key, count in harmful.items()}


def _causes(run: RunEvidence, records: Records) -> Iterator[tuple[Misprediction, Suspect]]:
    explained_at, latest = -_AFTERMATH_TICKS, Suspect(Why.UNKNOWN)
    for incident in run.incidents:
        report, suspect = incident.report, _likeliest(incident, records)
        if suspect and suspect.cause in _CONTACTS and report.field == "attached_to":
            suspect = suspect._replace(cause=Why.BOARDING)
        is_aftermath = report.tick - explained_at < _AFTERMATH_TICKS
        is_slight = _is_slight(incident)
        if suspect is None or (is_slight and records[report.entity, report.field, suspect] < _IDLE):
            unexplained = Suspect(Why.ROUNDING if is_slight else Why.UNKNOWN)
            yield report, latest if is_aftermath and is_slight else unexplained
        else:
            explained_at, latest = report.tick, suspect
            yield report, suspect


def _likeliest(incident: Incident, records: Records) -> Suspect | None:
    suspects = incident.suspects
    record = {
        suspect: records[incident.report.entity, incident.report.field, suspect]
        for suspect in suspects
    }
    worst = max(record.values(), default=0)
    likely = [s for s in suspects if s.cause in _DECISIVE or record[s] >= _ALIKE * worst]
    return min(likely, key=lambda s: (_ORDER.index(s.cause), suspects[s], s), default=None)


def _is_slight(incident: Incident) -> bool:
    """Whether the error is no more than the rounding of values on the wire can make."""
    predicted, actual = incident.report.predicted, incident.report.actual
    if not (isinstance(predicted, float) and isinstance(actual, Real)):
        return False
    return abs(predicted - float(actual)) <= tolerance_of(incident.cls, incident.report.field)
