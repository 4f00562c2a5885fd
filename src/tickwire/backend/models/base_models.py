"""The parts that every message is made of."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

LARGEST_NUMBER = 2**53 - 1
"""The largest integer that every JSON reader gets right."""

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
Label = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$")]
"""The name of a game, a board, a queue or a region."""
Title = Annotated[str, StringConstraints(max_length=64, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]


class RequestModel(BaseModel):
    """The base of what clients send. An unknown field is an error, to catch misspellings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ResponseModel(BaseModel):
    """The base of what a backend sends. A field from a newer backend is ignored."""

    model_config = ConfigDict(frozen=True)


class ErrorResponse(ResponseModel):
    error: str
    """A fixed word, such as "conflict", for code to test."""
    message: str
    """A sentence for people to read."""


class Person(ResponseModel):
    """An account, as other accounts see it."""

    id: str
    name: str | None
    """None for a guest."""


class Notice(ResponseModel):
    """A numbered notification to one account."""

    number: int
    kind: str
    """One of "match", "cancelled", "group", "invited", "turn", "moved" or "ended"."""
    subject: str
    """The id of what it is about."""
    at: float
