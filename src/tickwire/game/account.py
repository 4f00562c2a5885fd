"""Who a player is to a backend, as their ticket says."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Account:
    """A player's identity on a backend."""

    id: str
    name: str | None = None
    """The account's name, or None for a guest."""
    display_name: str | None = None
    """What they have chosen to be called, if anything. Unlike a name, it is not unique."""


@dataclass(frozen=True)
class Ticket:
    """What a backend has vouched for about a joining player: their account and their match."""

    account: Account
    match: str | None = None
    """The id of the match, if the matchmaker sent them."""
    team: int = 0
    teams: int = 1
    players: int = 1
    """How many teams and players that match has."""
    private: bool = False
    """Whether the match comes from a lobby, whose players chose each other."""
    details: Mapping[str, str] = field(default_factory=dict, hash=False)
    """That lobby's details, such as the map that its leader chose."""
