"""What the server keeps up to date about a player on every tick. `tw.Player` shows it."""

from typing import Any

_COUNTS = ("used", "missed", "presses", "waited", "false_claims", "refused_moves")


class InputStats:
    def __init__(self) -> None:
        self.used = 0
        self.missed = 0
        """Ticks whose input had not arrived."""
        self.presses = 0
        """Ticks on which a press acted."""
        self.waited = 0.0
        """The seconds that the used inputs spent waiting for their ticks, in all."""
        self.false_claims = 0
        """Inputs whose drawn time was moved, because it could not be true or was too far behind."""
        self.refused_moves = 0

    def __copy__(self) -> "InputStats":
        copy = InputStats()
        for name in _COUNTS:
            setattr(copy, name, getattr(self, name))
        return copy

    def __repr__(self) -> str:
        return f"InputStats({', '.join([f'{name}={getattr(self, name)}' for name in _COUNTS])})"


class PlayerStatus:
    def __init__(self) -> None:
        self.rtt = 0.0
        self.lag = 0.0
        """The seconds from what they were drawing to the tick of the input that they gave then."""
        self.thinned = 0
        self.eyes: list[Any] | None = None
        """The viewpoint, as a list of entities and (x, y, z)."""
