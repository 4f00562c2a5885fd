"""What `Game.on_violation` is told."""

import enum
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from tickwire.game.logs import LogThrottle

Outcome = Literal["refused", "delayed", "kicked", "flagged"]
_MOST_A_TICK = 16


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


@dataclass
class Violation:
    kind: Offence
    outcome: Outcome
    """What Tickwire has done about it."""
    detail: str
    evidence: dict[str, Any]
    count: int = 1
    """Past sixteen in a tick, a player's violations are counted with the last one like them."""


class ViolationLog:
    """One player's violations. They are noted wherever they are found, and told at a tick."""

    def __init__(self) -> None:
        self.untold: list[Violation] = []
        self.totals: Counter[str] = Counter()
        self.log_throttle = LogThrottle()

    def note(self, kind: Offence, outcome: Outcome, detail: str, /, **evidence: Any) -> None:
        self.totals[kind] += 1
        for other in reversed(self.untold) if len(self.untold) >= _MOST_A_TICK else ():
            if other.kind is kind and other.outcome == outcome:
                other.count += 1
                return
        self.untold.append(Violation(kind, outcome, detail, evidence))

    def take(self) -> list[Violation]:
        found = self.untold.copy()
        self.untold.clear()
        return found
