"""Statistics, leaderboards and the results of matches."""

from typing import Annotated, Literal

from pydantic import Field

from tickwire.backend.models import base_models as base

Value = Annotated[int, Field(ge=-base.LARGEST_NUMBER, le=base.LARGEST_NUMBER)]


class Board(base.RequestModel):
    name: base.Label
    keep: Literal["best", "sum", "latest"] = "best"
    lowest_first: bool = False
    """Whether lower is better, as with times."""
    season_days: Annotated[int, Field(ge=1, le=3650)] | None = None
    """Without it, a season lasts until a game server ends it."""
    listed: bool = True
    """If not, it is a statistic that only its owner and game servers can read."""
    players_write: bool = False
    """Players can then give themselves any score."""


class Submission(base.RequestModel):
    value: Value
    account: base.Id | None = None
    """Whose score it is, when a game server submits it."""


class Score(base.ResponseModel):
    account: base.Person
    value: int
    rank: int
    """Counted from 1. Equal values have equal ranks."""
    cursor: str = Field(repr=False)
    """Its place in the order as it was read. The next page begins there, whatever has changed."""


class Standings(base.ResponseModel):
    season: int
    ends: float | None
    players: int
    scores: list[Score]


class MatchResult(base.RequestModel):
    ranks: Annotated[list[base.Count], Field(max_length=128)] | None = None
    """Each team's place: the lowest has won, and equals have drawn. This changes the ratings."""
    scores: Annotated[
        dict[base.Label, Annotated[dict[base.Id, Value], Field(max_length=1024)]],
        Field(max_length=32),
    ] = {}
    """By board, and then by account."""


class Receipt(base.ResponseModel):
    counted: bool
    """False if it had been counted already."""


class Statistics(base.ResponseModel):
    scores: dict[str, int]
    """By board, in its present season."""
    ratings: dict[str, float]
    """By queue. A newcomer has 25."""
