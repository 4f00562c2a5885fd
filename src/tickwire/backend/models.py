"""What the backend and its clients say about accounts, saves and scores. Times are Unix seconds."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StringConstraints

LARGEST_NUMBER = 2**53 - 1
"""The largest integer that every JSON reader gets right."""
SERVER_KEYS = "server/"
"""What the keys of the records that only game servers write begin with."""
ID_PATTERN = r"^[0-9a-f]{32}$"

Id = Annotated[str, StringConstraints(pattern=ID_PATTERN)]
Label = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$")]
"""The name of a game, a board, a queue or a region."""
Title = Annotated[str, StringConstraints(max_length=64, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
Value = Annotated[int, Field(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)]
Name = Annotated[str, StringConstraints(max_length=128)]
Password = Annotated[str, StringConstraints(max_length=256)]
NewPassword = Annotated[str, StringConstraints(min_length=8, max_length=256)]
Key = Annotated[str, StringConstraints(max_length=128, pattern=r"^[^\x00-\x1f\x7f]+$")]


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
    """The login name, which is unique. None for a guest."""
    display_name: str | None = None
    """What the player has chosen to be called. It is never another account's login name."""

    @property
    def shown_name(self) -> str:
        """The display name, or else the login name, or else "Guest" with the start of the id."""
        return self.display_name or self.name or f"Guest {self.id[:4]}"


class Notice(ResponseModel):
    """A numbered notification to one account."""

    number: int
    kind: str
    """For matchmaking: "match", "cancelled", "group", "confirm", "absent", "requeued" or "rematch".
    For turn-based play: "invited", "turn", "moved" or "ended". For friends: "requests", "friend",
    "status", "invitation", "declined" or "message"."""
    subject: str
    """The id of what it is about, or "" if that is no one thing."""
    at: float


class Login(RequestModel):
    name: Name
    password: Password


class Registration(RequestModel):
    name: Name
    password: NewPassword


class PasswordChange(RequestModel):
    password: Password
    new_password: NewPassword


class DisplayName(RequestModel):
    display_name: Name
    """Empty to have none."""


class Confirmation(RequestModel):
    password: Password = ""
    """Empty for a guest, who has no password."""


class BanRequest(RequestModel):
    reason: Annotated[str, StringConstraints(max_length=500, pattern=r"^[^\x00]*$")] = ""
    seconds: Annotated[float, Field(gt=0, le=1e10)] | None = None
    """None means for ever."""
    erase_scores: bool = False


class LoginSession(ResponseModel):
    token: str = Field(repr=False)
    expires: float
    account: Person


class RecordInfo(ResponseModel):
    key: str
    etag: str
    public: bool
    size: int
    updated: float


class Record(ResponseModel):
    value: JsonValue
    etag: str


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


class Statistics(ResponseModel):
    scores: dict[str, int]
    """By board, in its present season."""
    ratings: dict[str, float]
    """By queue. A newcomer has 25."""
