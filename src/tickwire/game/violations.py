"""What `Game.on_violation` is told."""

import enum
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from tickwire.game.logs import LogThrottle

Outcome = Literal["refused", "delayed", "kicked", "flagged"]
_MOST_A_TICK = 16


class Offence(enum.StrEnum):
    """The kinds of rule that a client can break."""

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
    """One breach of a rule by a client, with what was done about it and the evidence."""

    kind: Offence
    outcome: Outcome
    """What Tickwire has done about it."""
    detail: str
    evidence: dict[str, Any]
    count: int = 1
    """How many it stands for. Past 16 in a tick, they are merged with the last of their kind."""


class ViolationLog:
    """Collects one player's violations as they are found, until the game is told at a tick."""

    def __init__(self) -> None:
        self.unreported: list[Violation] = []
        """The player's `Session` holds this same list, so it is emptied and never replaced."""
        self.totals: Counter[str] = Counter()
        self.log_throttle = LogThrottle()

    def note(self, kind: Offence, outcome: Outcome, detail: str, /, **evidence: Any) -> None:
        self.totals[kind] += 1
        for other in reversed(self.unreported) if len(self.unreported) >= _MOST_A_TICK else ():
            if other.kind is kind and other.outcome == outcome:
                other.count += 1
                return
        self.unreported.append(Violation(kind, outcome, detail, evidence))

    def take(self) -> list[Violation]:
        found = self.unreported.copy()
        self.unreported.clear()
        return found
