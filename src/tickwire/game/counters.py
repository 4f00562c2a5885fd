"""What the server keeps up to date about a player on every tick. `tw.Player` shows it."""

from typing import Any

_COUNTS = ("used", "missed", "presses", "waited", "false_claims", "refused_moves")


class InputStats:
    """`player.inputs`: counts of what has become of one player's inputs on the server."""

    def __init__(self) -> None:
        self.used = 0
        self.missed = 0
        """How many ticks ran before their input had arrived."""
        self.presses = 0
        """How many ticks had a press in their input."""
        self.waited = 0.0
        """The seconds that the used inputs spent waiting for their ticks, in all."""
        self.false_claims = 0
        """How many inputs had their view time changed, as impossible or too far in the past."""
        self.refused_moves = 0

    def __copy__(self) -> "InputStats":
        copy = InputStats()
        for name in _COUNTS:
            setattr(copy, name, getattr(self, name))
        return copy

    def __repr__(self) -> str:
        return f"InputStats({', '.join([f'{name}={getattr(self, name)}' for name in _COUNTS])})"


class PlayerStatus:
    """What the server measures of one player's link, and where they look from."""

    def __init__(self) -> None:
        self.rtt = 0.0
        self.lag = 0.0
        """The seconds from what they were drawing to the tick of the input that they gave then."""
        self.thinned = 0
        """How many snapshots were skipped, or left out something due, for want of bandwidth."""
        self.viewpoints: list[Any] | None = None
        """`player.viewpoint`, as a list of entities and (x, y, z) points, if the game set it."""
        self.shared: set[int] = set()
        """The ids of the entities of shared types that their client predicts."""
