"""Statistics, leaderboards and the results of matches."""

from typing import Annotated, Literal

from pydantic import Field

from tickwire.backend.models.base_models import (
    LARGEST_NUMBER,
    Count,
    Id,
    Label,
    Person,
    RequestModel,
    ResponseModel,
)

Value = Annotated[int, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]


class Board(RequestModel):
    name: Label
    keep: Literal["best", "sum", "latest"] = "best"
    lowest_first: bool = False
    """Whether lower is better, as with times."""
    season_days: Annotated[int, Field(ge=1, le=3650)] | None = None
    """Without it, a season lasts until a game server ends it."""
    listed: bool = True
    """If not, it is a statistic that only its owner and game servers can read."""
    players_write: bool = False
    """Players can then give themselves any score."""


class Submission(RequestModel):
    value: Value
    account: Id | None = None
    """Whose score it is, when a game server submits it."""


class Score(ResponseModel):
    account: Person
    value: int
    rank: int
    """Counted from 1. Equal values have equal ranks."""
    cursor: str = Field(repr=False)
    """Its place in the order as it was read. The next page begins there, whatever has changed."""


class Standings(ResponseModel):
    season: int
    ends: float | None
    players: int
    scores: list[Score]


class MatchResult(RequestModel):
    ranks: Annotated[list[Count], Field(max_length=128)] | None = None
    """Each team's place: the lowest has won, and equals have drawn. This changes the ratings."""
    scores: Annotated[
        dict[Label, Annotated[dict[Id, Value], Field(max_length=1024)]], Field(max_length=32)
    ] = {}
    """By board, and then by account."""


class Receipt(ResponseModel):
    counted: bool
    """False if it had been counted already."""


class Statistics(ResponseModel):
    scores: dict[str, int]
    """By board, in its present season."""
    ratings: dict[str, float]
    """By queue. A newcomer has 25."""
