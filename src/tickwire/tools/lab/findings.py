"""What the lab tells its user: findings, and the verdict that they add up to."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field

NOTHING_MEASURED = "nothing_measured"


class Severity(enum.StrEnum):
    """From the most serious down."""

    FAULT = "fault"
    WARNING = "warning"
    NORMAL = "normal"


@dataclass
class Mispredicted:
    """How often one entity type was mispredicted, for one cause."""

    entity: str
    fields: list[str]
    count: int
    seconds: float
    """The length of play, over all the links, in which they were counted."""
    by_link: dict[str, int]
    example: str


@dataclass
class Finding:
    severity: Severity
    cause: str
    """A word for scripts, such as "random" or "control_never_ran"."""
    title: str
    evidence: str
    advice: str
    mispredicted: Mispredicted | None = None

    @property
    def rank(self) -> tuple[int, float]:
        """Errors and missing measurements come before mispredictions, which they may explain."""
        count = self.mispredicted.count if self.mispredicted else float("inf")
        return list(Severity).index(self.severity), -count


@dataclass
class LabVerdict:
    status: str
    """"fault", "warning" or "ok"."""
    summary: str
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def of(cls, found: Iterable[Finding]) -> "LabVerdict":
        findings = sorted(found, key=lambda finding: finding.rank)
        severities = [finding.severity for finding in findings]
        serious = [each for each in (Severity.FAULT, Severity.WARNING) if each in severities]
        if not serious:
            is_empty = any(finding.cause == NOTHING_MEASURED for finding in findings)
            but = ", but there was no prediction to test" if is_empty else ""
            return cls("ok", f"Nothing wrong was found{but}.", findings)
        counts = " and ".join(counted(severities.count(each), each) for each in serious)
        return cls(serious[0].value, f"The lab found {counts}.", findings)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
