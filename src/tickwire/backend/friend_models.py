"""The models of friends, invitations and chat."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from tickwire.backend.models import Id, Person, RequestModel, ResponseModel

LONGEST_MESSAGE = 500
MESSAGES_KEPT = 100
"""How many of a conversation's latest messages are kept."""


class ServerSummary(ResponseModel):
    """Where someone is playing, as their friends may know it."""

    game: str
    server: str
    """The id of the listed server."""
    server_name: str
    room: str | None
    """None unless the room is listed."""
    in_match: bool
    """Whether it is a match that the matchmaker made."""


class GroupSummary(ResponseModel):
    """Someone's party or lobby, as their friends may know it. It has no code."""

    id: str
    kind: Literal["party", "lobby"]
    game: str | None
    """None for a party."""
    name: str | None
    """None unless it is a listed lobby."""
    seats: int
    taken: int


class Status(ResponseModel):
    """Whether someone is online, and where."""

    online: bool = False
    playing: ServerSummary | None = None
    group: GroupSummary | None = None


class Friend(Status, Person):
    """One entry of a friend list. Its status is filled in only if `state` is "friend"."""

    state: Literal["friend", "received", "sent", "blocked"]
    since: float
    """When it came to be in this state."""


class NewInvitation(RequestModel):
    account: Id
    to: Literal["group", "room"] | None = None
    """By default your party or lobby, or your room if you are in neither."""


class Invitation(ResponseModel):
    id: str
    kind: Literal["party", "lobby", "room"]
    sender: Person
    expires: float
    group: GroupSummary | None = None
    playing: ServerSummary | None = None
    """Set in place of `group` for a room."""


class NewMessage(RequestModel):
    text: Annotated[str, StringConstraints(min_length=1, max_length=LONGEST_MESSAGE)]


class Message(ResponseModel):
    id: int
    """A later message of the same conversation has a higher id."""
    sender: Person
    text: str
    at: float
