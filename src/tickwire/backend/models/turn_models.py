"""Turn-based matches."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from tickwire.backend.models import base_models as base


class NewTurnMatch(base.RequestModel):
    game: base.Label
    invited: Annotated[list[base.Id], Field(max_length=15)] = []
    """With nobody, it is against whoever else asks for one."""
    players: Annotated[int, Field(ge=1, le=16)] | None = None
    """The size of a match with no invitations. By default, the fewest that the game allows."""


class Move(base.RequestModel):
    turn: base.Count
    """The `turn` of the view from which the move was chosen."""
    move: JsonValue


class TurnSeat(base.ResponseModel):
    account: base.Person | None
    """None while it is empty, or if the account has been deleted."""
    joined: bool
    deadline: float | None
    """Set while it is this seat's turn."""
    rank: int | None


class TurnMatch(base.ResponseModel):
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
