"""The rules of a peer-to-peer match. Whoever starts it sets them, and the others are told."""

from dataclasses import dataclass

from tickwire.codec.buffers import Malformed, Reader, Writer, naturals
from tickwire.p2p.turns import MAX_PLAYERS

MODES = ("rollback", "lockstep")
MAX_DELAY = 2.0


@dataclass(frozen=True)
class MatchRules:
    """The settings that all the peers of a match share."""

    mode: str = "rollback"
    players: int = 1
    """How many players must have met for the match to start."""
    max_rollback: float = 0.3
    input_delay: float = 0.0
    """In seconds. In lockstep this is a minimum, and slow links add to it."""
    commit: bool = False

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise ValueError(f"mode must be 'rollback' or 'lockstep', not {self.mode!r}")
        if not (isinstance(self.players, int) and 1 <= self.players <= MAX_PLAYERS):
            raise ValueError(f"players must be from 1 to {MAX_PLAYERS}, not {self.players!r}")
        for name in ("max_rollback", "input_delay"):
            value = getattr(self, name)
            if not (isinstance(value, int | float) and 0 <= value <= 1):
                raise ValueError(f"{name} must be from 0 to 1 second, not {value!r}")
        if self.commit and self.mode != "lockstep":
            raise ValueError("commit is for lockstep: a rollback peer sees inputs as they come")

    def write(self, writer: Writer) -> None:
        writer.raw(naturals(MODES.index(self.mode), self.players, bool(self.commit)))
        writer.real(self.max_rollback)
        writer.real(self.input_delay)

    @classmethod
    def read(cls, reader: Reader) -> "MatchRules":
        mode, players, commit = MODES[reader.below(2)], reader.natural(), bool(reader.below(2))
        try:
            return cls(mode, players, reader.real(), reader.real(), commit)
        except ValueError as error:
            raise Malformed(str(error)) from None
