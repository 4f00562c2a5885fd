"""The models of the rooms that players can list, create and join through a backend."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, StringConstraints

from tickwire.backend.models import Id, Label, RequestModel, ResponseModel
from tickwire.game.room_listing import MOST_DETAILS, checked_details
from tickwire.transport.room_names import room_name

Version = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,3}-[0-9a-f]{2,64}$")]
"""What `versions.version_of` gives."""


def _checked(details: dict[str, Any]) -> dict[str, Any]:
    try:
        checked_details(details)
    except TypeError as error:
        raise ValueError(str(error)) from None
    return details


RoomName = Annotated[str, StringConstraints(max_length=256), AfterValidator(room_name)]
RoomDetails = Annotated[dict[str, Any], Field(max_length=MOST_DETAILS), AfterValidator(_checked)]
_Seats = Annotated[int, Field(ge=0, le=1 << 20)]


class ReportedRoom(NamedTuple):
    """A room in its server's heartbeat."""

    players: _Seats
    max_players: _Seats
    locked: bool
    hidden: bool
    has_password: bool
    details: RoomDetails


class ListedRoom(ResponseModel):
    """Give it to `join_room`, or as `after` for the next page."""

    name: str
    players: int
    """These include the players who have been given a ticket, and are on their way."""
    max_players: int
    locked: bool
    has_password: bool
    details: dict[str, Any]
    server: str
    region: str
    slot: int = Field(repr=False)
    """Its place in the order of the list."""


class RoomWanted(RequestModel):
    """The backend is never told a room's password, which the client shows only to the server."""

    game: Label
    version: Version | None = None
    region: Label | None = None
    intent: Literal["open", "join", "create", "find"] = "open"
    """As in a client's request to a server."""
    name: RoomName = ""
    server: Id | None = None
    """Where the room with that name is, if the caller knows."""
    hidden: bool = True
    has_password: bool = False
    options: RoomDetails = {}
    where: RoomDetails = {}
