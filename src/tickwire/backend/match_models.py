"""The models of game servers, parties, lobbies, the matchmaker and turn-based matches."""

import hashlib
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, JsonValue, StringConstraints, model_validator

from tickwire.backend.changes import Changes
from tickwire.backend.models import Count, Id, Label, Person, RequestModel, ResponseModel, Title
from tickwire.backend.room_models import ReportedRoom
from tickwire.backend.room_models import Version as Version

MAX_PLAYERS = 128
SERVERS_A_PAGE = 500
NO_SHOW = 90
"""The seconds for which a match waits for players who have not come."""
TICKET_LIFE = 60
BUSY_INTERVAL, IDLE_INTERVAL = 3.0, 10.0
"""The seconds between a client's heartbeats while others wait on its player, and otherwise."""

Seats = Annotated[int, Field(ge=1, le=MAX_PLAYERS)]
Amount = Annotated[float, Field(ge=0, le=1e6)]
Details = Annotated[dict[Label, Title], Field(max_length=16)]
Hex32 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Queue(RequestModel):
    """The rules by which the matchmaker forms one kind of match."""

    name: Label
    teams: Seats = 2
    size: Seats = 1
    """The players on each team."""
    least: Seats | None = None
    """A match may start with this few, once one of them has waited for `patience` seconds."""
    patience: Amount = 30
    skill: Amount = 3
    skill_growth: Amount = 0.5
    """How far apart ratings may be, and how much further for each second of waiting."""
    ping: Amount = 60
    ping_growth: Amount = 5
    """Likewise, the milliseconds to a region other than a player's nearest."""
    backfill: bool = False
    """Whether the free seats of a running match are offered to those who are searching."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not (self.least or 1) <= self.teams * self.size <= MAX_PLAYERS:
            raise ValueError(f"teams times size must be from `least` to {MAX_PLAYERS}")
        return self


class Whereabouts(NamedTuple):
    """Where on a server an account is. `room` is empty if the server has no rooms."""

    room: Annotated[str, StringConstraints(max_length=64, pattern=r"^[^\x00]*$")]
    match: Id | None


class Heartbeat(RequestModel):
    """What a game server sends to stay on the list."""

    secret: Hex32 = Field(repr=False)
    """New for each run. The server's answers to pings show that it knows this."""
    key: Hex32
    host: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.:-]{1,253}$")] | None = None
    """By default, the address that this comes from."""
    port: Annotated[int, Field(ge=1, le=65535)]
    game: Label
    version: Version | None = None
    """A client that states its version is sent only to a server that states the same."""
    game_version: Title = ""
    name: Title = ""
    region: Label = "default"
    details: Details = {}
    players: Count = 0
    max_players: Count = 1
    password: bool = False
    tickets_only: bool = False
    queue: Label | None = None
    """The queue whose matches it takes, if any."""
    rooms: Annotated[int, Field(ge=0, le=10_000)] = 1
    """How many matches it can run at once."""
    playing: Annotated[list[Id], Field(max_length=10_000)] = []
    """The matches that it has players of."""
    arrived: Annotated[dict[Id, list[Id]], Field(max_length=10_000)] = {}
    """For each match that is empty again while some have yet to come, the accounts that came.
    A server that sends `attendance` leaves this out."""
    locked: Annotated[list[Id], Field(max_length=10_000)] = []
    """The matches that take no backfill."""
    draining: bool = False
    """Whether it is finishing its matches, and is to be sent no more players."""
    one_game: bool = False
    """Whether it has no rooms, so that a new match takes the place of the last."""
    attendance: Changes[Whereabouts] | None = None
    """The accounts that are connected, by id."""
    room_list: Changes[ReportedRoom] | None = None
    """By name, the rooms of a server to which the backend may send players who look for one."""
    room_seats: Count = 0
    """The `max_players` of a new room."""


def server_id(secret: bytes) -> str:
    """A hash of the server's secret, so that nobody can take an id that they see on the list."""
    return hashlib.sha256(secret).hexdigest()[:32]


class AccountBan(ResponseModel):
    account: str
    notice: str
    """What the player is told."""


class Listed(ResponseModel):
    """The answer to a `Heartbeat`."""

    id: str
    issuer: str
    """The key that tickets are signed with, in hex."""
    now: float
    matches: int = 0
    """How many matches have been given to this server and are not over, and seats in its rooms
    are being kept for players on their way.
    """
    resync: list[str] = []
    """The fields of the heartbeat whose changes were not applied, and are to be sent whole."""
    banned: list[AccountBan] = []
    """The banned accounts that are on this server, or may still hold a ticket for it."""
    cancelled: list[str] = []
    """The cancelled matches that have players on this server, or may still have tickets."""
    unseated: dict[str, str] = {}
    """By account, the match that it is still connected to although its seat is free for others."""


class GameServer(ResponseModel):
    id: str
    invite: str
    game: str
    name: str
    region: str
    details: dict[str, str]
    players: int
    max_players: int
    password: bool
    tickets_only: bool
    queue: str | None
    version: str | None = None
    game_version: str = ""
    draining: bool = False
    ping: float | None = None
    """In seconds. The client measures it."""


class Admission(ResponseModel):
    """Permission for one account to join one server, once. Give it to `tw.connect`."""

    ticket: str = Field(repr=False)
    """The same as text, which names the server and any room."""
    expires: float
    """When it can no longer be used, in Unix seconds by the backend's clock."""


class NewParty(RequestModel):
    seats: Seats = 4
    version: Version | None = None


class NewLobby(RequestModel):
    game: Label
    name: Title = ""
    seats: Seats = 4
    listed: bool = True
    details: Details = {}
    version: Version | None = None


class Code(RequestModel):
    code: Annotated[str, StringConstraints(max_length=32)]
    version: Version | None = None


class Readiness(RequestModel):
    ready: bool


class GroupMember(Person):
    ready: bool


class Lobby(ResponseModel):
    """What anyone may know of a listed lobby."""

    id: str
    code: str
    game: str
    name: str
    details: dict[str, str]
    seats: int
    taken: int


class PlayerGroup(Lobby):
    kind: Literal["party", "lobby"]
    members: list[GroupMember]
    """In the order in which they joined. The first is the leader."""


class Search(RequestModel):
    queue: Label
    region: Label | None = None
    pings: Annotated[dict[Label, Amount], Field(max_length=32)] = {}
    """Milliseconds, by region."""
    version: Version | None = None
    client: Id | None = None
    """The id under which this client sends heartbeats. It must then confirm its match."""


class Match(Admission):
    id: str
    queue: str
    teams: list[list[Person]]
    details: dict[str, str] = {}
    """Those of the lobby that started it."""


class QueueStatus(ResponseModel):
    """Where an account stands with the matchmaker."""

    state: Literal["idle", "waiting", "matched"]
    match: Match | None = None
    notices: int
    """The number of its last notice."""


class RematchRequest(RequestModel):
    of: Id | None = None
    """The match to play again, as the first answer names it. By default, the caller's last."""
    version: Version | None = None


class RematchStatus(QueueStatus):
    of: str
    waiting_for: list[Person] = []
    """The players who have yet to ask."""


class Presence(ResponseModel):
    """The answer to a client's heartbeat."""

    account: str
    interval: float
    """The seconds until the next is due."""


class NewTurnMatch(RequestModel):
    game: Label
    invited: Annotated[list[Id], Field(max_length=15)] = []
    """With nobody, it is against whoever else asks for one."""
    players: Annotated[int, Field(ge=1, le=16)] | None = None
    """The size of a match with no invitations. By default, the fewest that the game allows."""


class Move(RequestModel):
    turn: Count
    """The `turn` of the view from which the move was chosen."""
    move: JsonValue


class TurnSeat(ResponseModel):
    account: Person | None
    """None while it is empty, or if the account has been deleted."""
    joined: bool
    deadline: float | None
    """Set while it is this seat's turn."""
    rank: int | None


class TurnMatch(ResponseModel):
    id: str
    game: str
    status: Literal["waiting", "playing", "ended", "cancelled"]
    turn: int
    seats: list[TurnSeat]
    seat: int
    """The index of your own seat."""
    view: JsonValue
    """What the rules let you see. A list of matches leaves it out."""

    @property
    def my_turn(self) -> bool:
        return self.seats[self.seat].deadline is not None
