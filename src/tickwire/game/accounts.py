"""Who a player is to a backend, as their ticket says."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Account:
    id: str
    name: str | None = None
    """None for a guest."""


@dataclass(frozen=True)
class Ticket:
    account: Account
    match: str | None = None
    """The id of the match, if the matchmaker sent them."""
    team: int = 0
    teams: int = 1
    players: int = 1
    """How many of each that match has."""
    private: bool = False
    """Whether it is a lobby's, whose players chose each other."""
