"""What `Game.on_violation` is told."""

import enum
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal

from tickwire.world.logs import Sparing

Outcome = Literal["refused", "delayed", "kicked", "flagged"]


class Offence(enum.StrEnum):
    PROTOCOL = "protocol"
    LIMIT = "limit"
    RATE = "rate"
    VALUE = "value"
    OWNERSHIP = "ownership"
    HIDDEN = "hidden"
    SPEED = "speed"
    MOVE = "move"
    REWIND = "rewind"
    AIM = "aim"


@dataclass(frozen=True)
class Violation:
    kind: Offence
    outcome: Outcome
    """What Tickwire has done about it."""
    detail: str
    evidence: dict[str, Any]
    count: int = 1
    """Of this kind and outcome since the last tick. The detail and evidence are of the first."""


class Conduct:
    """One player's violations. They are noted wherever they are found, and told at a tick."""

    def __init__(self) -> None:
        self.untold: dict[tuple[Offence, Outcome], Violation] = {}
        self.totals: Counter[Offence] = Counter()
        self.sparing = Sparing()
        self._repeats: Counter[tuple[Offence, Outcome]] = Counter()

    def note(self, kind: Offence, outcome: Outcome, detail: str, /, **evidence: Any) -> None:
        self.totals[kind] += 1
        self._repeats[kind, outcome] += 1
        if (kind, outcome) not in self.untold:
            self.untold[kind, outcome] = Violation(kind, outcome, detail, evidence)

    def take(self) -> list[Violation]:
        found = [replace(each, count=self._repeats[key]) for key, each in self.untold.items()]
        self.untold.clear()
        self._repeats.clear()
        return found
